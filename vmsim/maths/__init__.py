"""Vectors, rotations, orbits and small solves. Every function broadcasts over leading axes."""
