"""Two polytopes: the axis that separates them best, and the outline that their faces share."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.contact.shapes import Polytope
from vmsim.maths.vectors import cross, divide, dot, norm, unit

POINTS = 8
# Each point is the outline's corner that is deepest if the faces are tilted by this much in a
# direction of its own. So it keeps its corner from step to step, and with it its friction.
_TILT = 0.05
_ANGLES = 2 * np.pi * (np.arange(POINTS) + 0.5) / POINTS
_TIE = 1e-8


def between_polytopes(a: Polytope, position: Array, b: Polytope) -> tuple[Array, ...]:
    """Points, normals, gaps and the separation, for `a` at a position in the axes of `b`."""
    tie = _TIE * (a.reach() + b.reach())
    vertices = a.vertices + position
    normal = _best_axis(a, vertices, b, tie)
    heights = dot(vertices, normal)
    separation = heights.min() - dot(b.vertices, normal).max()
    upper, down = _facing(a, -normal, tie)
    lower, up = _facing(b, normal, tie)
    upper += position

    corners, valid = _shared_outline(upper, lower, normal, tie)
    top = divide(dot(upper[0] - corners, down), dot(normal, down))
    bottom = divide(dot(lower[0] - corners, up), dot(normal, up))
    points, gaps = corners + normal * (top + bottom)[:, None] / 2, top - bottom

    y = unit(cross(normal, lower[1] - lower[0]))
    directions = np.cos(_ANGLES)[:, None] * cross(y, normal) + np.sin(_ANGLES)[:, None] * y
    chosen = jnp.where(valid, gaps - _TILT * dot(directions[:, None], points), jnp.inf).argmin(1)
    # Shapes that are apart may have no outline in common.
    point = jnp.where(valid.any(), points[chosen], vertices[heights.argmin()])
    gap = jnp.where(valid.any(), gaps[chosen], separation)
    return point, jnp.broadcast_to(normal, point.shape), gap, separation


def _best_axis(a: Polytope, vertices: Array, b: Polytope, tie: Array) -> Array:
    """Of the faces' normals and the products of edges. At a tie a face wins."""
    crossed = cross(a.directions[:, None], b.directions).reshape(-1, 3)
    sines = norm(crossed)[:, None]
    crossed = jnp.where(sines > 1e-6, divide(crossed, sines), b.normals[0])
    kinds = (b.normals, -a.normals, crossed, -crossed)
    axes = jnp.concatenate(kinds)
    ranks = np.repeat([0.0, 1.0, 2.0, 2.0], [len(kind) for kind in kinds])
    apart = dot(axes[:, None], vertices).min(1) - dot(axes[:, None], b.vertices).max(1)
    return axes[(apart - tie * ranks).argmax()]


def _facing(shape: Polytope, direction: Array, tie: Array) -> tuple[Array, Array]:
    """The face that looks most that way, of those with the foremost edge or vertex."""
    heights = dot(shape.polygons, direction)
    foremost = heights >= heights.max() - tie
    is_edge = (shape.polygons != jnp.roll(shape.polygons, -1, 1)).any(-1)
    has_edge = (foremost & jnp.roll(foremost, -1, 1) & is_edge).any(1)
    best = (3.0 * foremost.any(1) + 3.0 * has_edge + dot(shape.normals, direction)).argmax()
    return shape.polygons[best], shape.normals[best]


def _shared_outline(upper: Array, lower: Array, normal: Array, tie: Array) -> tuple[Array, Array]:
    """Candidates for the corners of the overlap, seen along the normal, and which are real."""
    start = _outside(upper, lower, normal) - tie
    end = jnp.roll(start, -1, 0)
    crossing = divide(start, start - end)
    enters = jnp.where((start > 0) & (end <= 0), crossing, 0.0).max(1)
    leaves = jnp.where((start <= 0) & (end > 0), crossing, 1.0).min(1)
    kept = ~((start > 0) & (end > 0)).any(1) & (enters <= leaves)
    along = jnp.roll(upper, -1, 0) - upper
    covered = (_outside(lower, upper, -normal) <= tie).all(1)
    corners = [upper + enters[:, None] * along, upper + leaves[:, None] * along, lower]
    return jnp.concatenate(corners), jnp.concatenate([kept, kept, covered])


def _outside(points: Array, polygon: Array, normal: Array) -> Array:
    """How far each point is beyond each side."""
    outward = cross(jnp.roll(polygon, -1, 0) - polygon, normal)
    return dot(points[:, None] - polygon, divide(outward, norm(outward)[:, None]))
