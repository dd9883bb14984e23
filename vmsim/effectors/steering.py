"""Directions that are held in axes other than a body's."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.records import Frame
from vmsim.maths.rotations import quaternion_towards, rotation_matrix
from vmsim.maths.vectors import apply, apply_transpose, cross, dot, unit

# Below this sine of the angle between position and velocity, the orbit's normal is rounding.
_NO_PLANE = 1e-9


def steered(direction: Array, axes: str, parent: Frame) -> Array:
    """A direction given in "inertial" or "velocity" axes, in the parent's."""
    if axes == "velocity":
        direction = apply(_velocity_axes(parent.position, parent.velocity), direction)
    return apply_transpose(parent.rotation, direction)


def _velocity_axes(position: Array, velocity: Array) -> Array:
    """z is along the velocity and y along the orbit's normal. At rest they are the inertial axes.

    On a straight line through the origin, y is where the shortest turn of z leaves it.
    """
    z = unit(jnp.where(dot(velocity, velocity) > 0, velocity, np.array([0.0, 0.0, 1.0])))
    normal = cross(position, z)
    has_plane = dot(normal, normal) > _NO_PLANE**2 * dot(position, position)
    y = unit(jnp.where(has_plane, normal, rotation_matrix(quaternion_towards(z))[:, 1]))
    return jnp.stack([cross(y, z), y, z], -1)
