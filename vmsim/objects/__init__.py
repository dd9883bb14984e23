"""Dynamic objects: the interface in `object`, its `system`, and ready-made ones."""
