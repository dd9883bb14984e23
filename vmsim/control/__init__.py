"""Sampled control: the interface in `controller`, its `system`, and ready-made laws."""
