"""Bodies that bend: by a few modes, or as chains of elements with no limit on deflection."""
