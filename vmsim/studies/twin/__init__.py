"""The same scenario in MJX. It shares the numbers and the integrator, and none of the dynamics."""
