"""The volume of a shape and its moments, exact for each primitive."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.maths.vectors import apply, cross, dot, norm, outer, turned

# The volume and the mean squares of x, y and z, of each primitive that reaches from -1 to 1.
UNIT = {
    "sphere": (4 / 3 * np.pi, np.full(3, 1 / 5)),
    "ellipsoid": (4 / 3 * np.pi, np.full(3, 1 / 5)),
    "box": (8.0, np.full(3, 1 / 3)),
    "cylinder": (2 * np.pi, np.array([1 / 4, 1 / 4, 1 / 3])),
}


class Solid(NamedTuple):
    volume: Array
    center: Array
    spread: Array
    """The mean of `r r^T` over the volume, with r from the center."""

    def placed(self, rotation: Array, position: Any) -> "Solid":
        center = position + apply(rotation, self.center)
        return Solid(self.volume, center, turned(rotation, self.spread))

    def gyration(self) -> Array:
        """The inertia about its center, per unit mass."""
        return jnp.trace(self.spread) * np.eye(3) - self.spread


def primitive(shape: str, half_sizes: Array) -> Solid:
    volume, squares = UNIT[shape]
    return Solid(volume * half_sizes.prod(), jnp.zeros(3), np.eye(3) * squares * half_sizes**2)


def hollow_primitive(shape: str, half_sizes: Array, thickness: Array) -> Solid:
    """The wall between a primitive and the one inside it."""
    whole, hole = primitive(shape, half_sizes), primitive(shape, half_sizes - thickness)
    volume = whole.volume - hole.volume
    spread = (whole.volume * whole.spread - hole.volume * hole.spread) / volume
    return Solid(volume, whole.center, spread)


def enclosed_by(corners: Array) -> Solid:
    """Of triangles (face, corner, xyz), as the tetrahedra that they make with their middle."""
    middle = corners.mean((0, 1))
    a, b, c = jnp.moveaxis(corners - middle, 1, 0)
    return _of_simplices(corners - middle, dot(a, cross(b, c)) / 6, 4, middle)


def skin_of(corners: Array, thickness: Array) -> Solid:
    """A thin wall on triangles."""
    middle, (a, b, c) = corners.mean((0, 1)), jnp.moveaxis(corners, 1, 0)
    return _of_simplices(corners - middle, thickness * norm(cross(b - a, c - a)) / 2, 3, middle)


def _of_simplices(corners: Array, volumes: Array, count: int, origin: Array) -> Solid:
    """Each has `count` corners, of which any fourth is at the origin."""
    fractions, sums = volumes / volumes.sum(), corners.sum(1)
    center = (fractions[:, None] * sums).sum(0) / count
    squares = (outer(corners, corners).sum(1) + outer(sums, sums)) / (count * (count + 1))
    spread = (fractions[:, None, None] * squares).sum(0) - outer(center, center)
    return Solid(volumes.sum(), origin + center, spread)
