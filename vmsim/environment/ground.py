"""The ground: a plane, and a smooth height field over it."""

from collections.abc import Iterator

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.errors import Problem
from vmsim.maths.vectors import apply, clip, dot
from vmsim.parameters import fields
from vmsim.parameters.component import AbstractComponent
from vmsim.parameters.fields import Value

# The weights of four neighbors in a Catmull-Rom spline, by powers of the place between the middle
# two. Its slope is continuous, so a ball meets no kink between cells.
_SPLINE = np.array([[0, -1, 2, -1], [2, 0, -5, 3], [0, 1, 4, -3], [0, 0, -1, 1]]) / 2


class Ground(AbstractComponent):
    """A fixed plane with solid beneath it, and perhaps heights on top."""

    normal: Value = fields.direction("Out of the ground, inertial", default=(0.0, 0.0, 1.0))
    position: Value = fields.vector("m", "A point of the plane, and the middle of the heights")
    material: str = fields.text("Its name in `[contact.pairs]`", default="ground")
    heights: Value = fields.data(
        "m", "Above the plane, with a row for each x; in a file, also a table's name", default=None
    )
    spacing: Value = fields.number(
        "m", "Of the heights, along x and y", default=None, shape=(2,), above=0
    )

    def problems(self) -> Iterator[Problem]:
        if (self.heights is None) != (self.spacing is None):
            yield Problem("heights", "and spacing go together. Give both, or neither.")
        elif self.heights is not None and (self.heights.ndim != 2 or min(self.heights.shape) < 2):
            reason = f"has the shape {self.heights.shape}. Give at least two rows of two heights."
            yield Problem("heights", reason)
        elif self.heights is not None and abs(self.normal[2]) < 0.1:
            reason = (
                "makes the ground a wall, but heights lie on a grid in x and y. Turn it toward z."
            )
            yield Problem("normal", reason, self.normal)

    def with_border(self) -> "Ground":
        """With one more height on each side, in a straight line, which `distance` needs."""
        if self.heights is None:
            return self
        heights = jnp.asarray(self.heights)
        for _ in range(2):
            before, after = 2 * heights[:1] - heights[1:2], 2 * heights[-1:] - heights[-2:-1]
            heights = jnp.concatenate([before, heights, after]).T
        return self.replace_unchecked(heights=heights)

    def distance(self, points: Array) -> tuple[Array, Array]:
        """How far rows of points are above the tangent plane beneath each, and its normal."""
        offset = points - self.position
        above = dot(offset, self.normal)
        if self.heights is None:
            return above, jnp.broadcast_to(self.normal, points.shape)
        height, slope = self._height(offset[:, :2])
        gradient = self.normal - jnp.pad(slope, ((0, 0), (0, 1)))
        steepness = jnp.sqrt(dot(gradient, gradient))
        return (above - height) / steepness, gradient / steepness[:, None]

    def _height(self, offset: Array) -> tuple[Array, Array]:
        """Beyond the grid, the heights of its edge go on."""
        cells = np.array(self.heights.shape) - 3.0
        free = offset / self.spacing + cells / 2
        place = clip(free, 0.0, cells)
        cell = jnp.minimum(jnp.floor(place), cells - 1)
        s, one = place - cell, jnp.ones_like(place)
        weights = apply(_SPLINE, jnp.stack([one, s, s**2, s**3], -1))
        slopes = apply(_SPLINE, jnp.stack([0 * one, one, 2 * s, 3 * s**2], -1))
        index = cell.astype(int)[..., None] + np.arange(4)
        near = self.heights[index[:, 0, :, None], index[:, 1, None, :]]
        along_x = apply(near, weights[:, 1])
        slope = [dot(along_x, slopes[:, 0]), dot(apply(near, slopes[:, 1]), weights[:, 0])]
        return dot(along_x, weights[:, 0]), jnp.stack(slope, -1) * (free == place) / self.spacing
