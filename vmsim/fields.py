"""Declarations for the fields of your own effectors."""

from vmsim.parameters.fields import direction, inertia, number, reference, vector

__all__ = ["direction", "inertia", "number", "reference", "vector"]
