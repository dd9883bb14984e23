"""Hybrid dynamical systems and their composition. Nothing here knows of vehicles.

`system` has the protocols, and a `diagram` joins systems into one. Signals pass between `ports` by
one `routing`. A `block` is the base of the effectors and objects that users write.
"""
