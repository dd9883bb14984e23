"""A rod that is free to swing all the way round.

Its coordinates are a quaternion whose z axis is the rod, and its speeds the turning rates about the
other two axes. Unlike two angles, these have no pole.
"""

import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.records import State
from vmsim.maths.rotations import quaternion_rate, quaternion_towards, rotation_matrix
from vmsim.maths.vectors import apply_transpose


def start(direction: Array, direction_rate: Array) -> State:
    q = quaternion_towards(direction)
    x_rate, y_rate, _ = apply_transpose(rotation_matrix(q), direction_rate)
    return State(q=q, u=[-y_rate, x_rate])


def rate(q: Array, u: Array) -> Array:
    return quaternion_rate(q, jnp.append(u, 0.0))


def direction(q: Array) -> Array:
    """Written out, it takes a third less of a run than a column of the whole matrix."""
    w, x, y, z = q
    return jnp.array([2 * (x * z + w * y), 2 * (y * z - w * x), w * w + z * z - x * x - y * y])
