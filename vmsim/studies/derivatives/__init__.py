"""Derivatives of a whole run: by its parameters, and by its first state."""
