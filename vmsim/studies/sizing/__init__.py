"""Figures that size a vehicle before it is run, and the reference burn that follows from them."""
