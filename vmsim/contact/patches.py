"""Where one shape touches another, or the ground: a fixed number of points, each with its gap."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.contact.shapes import AbstractShape, Capsule, Ellipsoid, Polytope, Sphere
from vmsim.environment.ground import Ground
from vmsim.maths.vectors import apply, apply_transpose, cross, divide, dot, norm, product, unit

# A capsule that is tilted less than this from a surface rests on it at two points.
_LEVEL = 0.05
_HALVINGS = 40
_TERRAIN_PASSES = 6
POINTS = 8
# Each point is the outline's corner that is deepest if the faces are tilted by this much in a
# direction of its own. So it keeps its corner from step to step, and with it its friction.
_TILT = 0.05
_ANGLES = 2 * np.pi * (np.arange(POINTS) + 0.5) / POINTS
_TIE = 1e-8


class Placed(NamedTuple):
    shape: Any
    position: Array
    rotation: Array


class Patch(NamedTuple):
    """In inertial axes. The normals point toward the first shape."""

    point: Array
    normal: Array
    gap: Array
    fraction: Array
    """Points that coincide add up to one."""
    distance: Array
    """One number, which is continuous, and falls through zero as they meet."""


def on_ground(placed: Placed, ground: Ground) -> Patch:
    shape, position, rotation = placed

    def refine(up: Array, _: None) -> tuple[Array, tuple[Array, Array, Array]]:
        point = position + apply(rotation, shape.lowest(apply_transpose(rotation, up)))
        gap, normal = ground.distance(point)
        return normal, (point, normal, gap)

    up, (point, normal, gap) = refine(ground.normal, None)
    if ground.heights is not None and shape.curved:  # The slope at each point moves that point.
        passes = jax.lax.scan(refine, up, length=_TERRAIN_PASSES)[1]
        point, normal, gap = (rows[-1] for rows in passes)
    return Patch(point, normal, gap, jnp.ones_like(gap), gap.min())


def between(first: Placed, second: Placed) -> Patch:
    """The shapes are in the order of `collider.SHAPES`."""
    a, b = first.shape, second.shape
    position = apply_transpose(second.rotation, first.position - second.position)
    rotation = product(second.rotation.T, first.rotation)
    distance = None
    if isinstance(a, Sphere):
        point, normal, gap = _balls(position[None], a.rounding, b)
    elif isinstance(a, Capsule):
        centers = _nearest_on_axis(position, rotation[:, 2], a.core[2], b)
        point, normal, gap = _balls(centers, a.rounding, b)
    elif isinstance(a, Ellipsoid):
        point, normal, gap = _ellipsoid(a, position, rotation, b)
    else:
        point, normal, gap, distance = between_polytopes(
            a.mapped(rotation, rotation.T), position, b
        )
    apart = norm(point[:, None] - point) / (0.2 * jnp.minimum(a.size(), b.size()))
    fraction = 1 / jnp.where(apart < 1, (1 - apart**2) ** 2, 0.0).sum(1)
    point, normal = second.position + apply(second.rotation, point), apply(second.rotation, normal)
    return Patch(point, normal, gap, fraction, gap.min() if distance is None else distance)


def from_afar(first: Placed, second: Placed) -> Patch:
    """Between the spheres that enclose them."""
    spheres = (p._replace(shape=Sphere(jnp.zeros(3), p.shape.reach())) for p in (first, second))
    return between(*spheres)


def _balls(centers: Array, radius: Array, other: AbstractShape) -> tuple[Array, Array, Array]:
    distance, normal = jax.vmap(other.distance)(centers)
    return centers - normal * (radius + distance)[:, None] / 2, normal, distance - radius


def _nearest_on_axis(middle: Array, axis: Array, half: Array, other: AbstractShape) -> Array:
    """The point of a segment that is nearest to a shape, and the ends of any level part around it.

    The distance is convex along the segment, so each is where its slope passes a value.
    """
    levels = np.array([-_LEVEL, 0.0, _LEVEL])

    def slope(at: Array, middle: Array, axis: Array, half: Array, other: AbstractShape) -> Array:
        normals = jax.vmap(other.distance)(middle + (at * half)[:, None] * axis)[1]
        return dot(normals, axis) - levels

    fixed = jax.lax.stop_gradient((middle, axis, half, other))

    def halve(at: Array, width: Array) -> tuple[Array, tuple[Array, Array]]:
        value = slope(at, *fixed)
        return at - width * jnp.sign(value), (at, value)

    at, (tried, values) = jax.lax.scan(
        halve, jnp.zeros(3), jnp.asarray(0.5 ** np.arange(1, _HALVINGS + 1))
    )
    # Halving has no derivative. The implicit function theorem gives it, from the secant to a try
    # that is neither too near nor too far.
    value = slope(at, middle, axis, half, other)
    known = jax.lax.stop_gradient(value)
    window = slice(_HALVINGS // 2 - 3, _HALVINGS // 2)
    runs, rises = tried[window] - at, values[window] - known
    curvature = divide(dot(runs.T, rises.T), dot(runs.T, runs.T))
    inside = (jnp.abs(known) < 1e-6) & (curvature > 1e-6)
    at -= divide(value - known, jnp.where(inside, curvature, 0.0))
    return middle + (at * half)[:, None] * axis


def _ellipsoid(
    own: Ellipsoid, position: Array, rotation: Array, other: Any
) -> tuple[Array, Array, Array]:
    """Space is squeezed until the ellipsoid is a sphere, which keeps a touch a touch."""
    semi_axes = jnp.sqrt(jnp.diagonal(own.square))
    squeeze, stretch = (rotation / semi_axes).T * own.rounding, rotation * semi_axes / own.rounding
    distance, normal = other.mapped(squeeze, stretch).distance(apply(squeeze, position))
    point = position - apply(stretch, normal) * (own.rounding + distance) / 2
    scale = norm(normal := apply_transpose(squeeze, normal))
    return point[None], normal[None] / scale, (distance - own.rounding)[None] / scale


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
