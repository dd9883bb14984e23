"""Scenarios, and their integration into trajectories."""
