"""Six numbers, a velocity and a rate, and the 6 x 6 matrices that act on them."""

import jax.numpy as jnp
from jax import Array

from vmsim.maths.vectors import product, skew, transpose


def to_point(position: Array, rotation: Array) -> Array:
    """The matrix that takes a frame's twist to a point in it, and into that point's own axes."""
    back = transpose(rotation)
    return jnp.block([[back, -product(back, skew(position))], [jnp.zeros_like(back), back]])


def moved(matrix: Array, shift: Array) -> Array:
    """A matrix that holds after a `shift` from `to_point`, as it is before."""
    return product(transpose(shift), product(matrix, shift))
