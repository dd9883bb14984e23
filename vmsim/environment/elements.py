"""Classical elements of a two-body orbit."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.compiler.tracing import is_traced
from vmsim.errors import InputError, Problem
from vmsim.maths.rotations import rotation_about
from vmsim.maths.vectors import apply, cross, dot, norm, product, unit

_X, _, _Z = np.eye(3)
# An eccentricity or a sine of the inclination below this is rounding, and has no direction.
_DEGENERATE = 1e-11


class Elements(NamedTuple):
    """An orbit, in meters and radians. A hyperbola has a negative semi-major axis.

    An equatorial orbit has its node on x, and a circular one its periapsis at the node.
    """

    semi_major_axis: Any
    eccentricity: Any = 0.0
    inclination: Any = 0.0
    ascending_node: Any = 0.0
    argument_of_periapsis: Any = 0.0
    true_anomaly: Any = 0.0


def semi_major_axis(position: Array, velocity: Array, mu: Any) -> Array:
    return 1 / (2 / norm(position) - dot(velocity, velocity) / mu)


def state_from_elements(elements: Elements, mu: Any) -> tuple[Array, Array]:
    """The inertial position and velocity on an orbit about a body of parameter `mu`."""
    if any(isinstance(value, str) for value in elements):
        raise InputError(Problem("elements", "hold text. Give numbers, in meters and radians."))
    a, e, inclination, node, periapsis, anomaly = jnp.broadcast_arrays(*map(jnp.asarray, elements))
    parameter = a * (1 - e**2)
    possible = ((e >= 0) & (parameter > 0) & (1 + e * jnp.cos(anomaly) > 0)).all()
    if not is_traced(possible) and not possible:
        reason = (
            "are on no orbit. An ellipse has a positive axis and an eccentricity from 0 to 1; a "
            "hyperbola has a negative axis, and a true anomaly between its asymptotes."
        )
        raise InputError(Problem("elements", reason))
    cos, sin, zero = jnp.cos(anomaly), jnp.sin(anomaly), jnp.zeros(anomaly.shape)
    position = (parameter / (1 + e * cos))[..., None] * jnp.stack([cos, sin, zero], -1)
    velocity = jnp.sqrt(mu / parameter)[..., None] * jnp.stack([-sin, e + cos, zero], -1)
    plane = product(rotation_about(_Z, node), rotation_about(_X, inclination))
    turn = product(plane, rotation_about(_Z, periapsis))
    return apply(turn, position), apply(turn, velocity)


def elements_from_state(position: Any, velocity: Any, mu: Any) -> Elements:
    """The osculating elements of an inertial position and velocity. Angles are in [0, 2 pi)."""
    position, velocity = jnp.asarray(position, float), jnp.asarray(velocity, float)
    momentum = cross(position, velocity)
    normal = unit(momentum)
    eccentricity = cross(velocity, momentum) / jnp.asarray(mu)[..., None] - unit(position)
    to_node = cross(_Z, normal)
    node = jnp.where(norm(to_node)[..., None] < _DEGENERATE, _X, to_node)
    periapsis = jnp.where(norm(eccentricity)[..., None] < _DEGENERATE, node, eccentricity)
    return Elements(
        semi_major_axis(position, velocity, mu),
        norm(eccentricity),
        jnp.arctan2(norm(to_node), normal[..., 2]),
        _angle_about(_Z, _X, node),
        _angle_about(normal, node, periapsis),
        _angle_about(normal, periapsis, position),
    )


def _angle_about(axis: Any, start: Any, end: Any) -> Array:
    angle = jnp.arctan2(dot(axis, cross(start, end)), dot(start, end))
    return jnp.where(angle < -_DEGENERATE, angle + 2 * np.pi, angle)
