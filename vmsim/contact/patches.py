"""Where one shape touches another, or the ground: a fixed number of points, each with its gap."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.contact.clipping import between_polytopes
from vmsim.contact.ground import Ground
from vmsim.contact.shapes import AbstractShape, Capsule, Ellipsoid, Sphere
from vmsim.maths.vectors import apply, apply_transpose, divide, dot, norm, product

# A capsule that is tilted less than this from a surface rests on it at two points.
_LEVEL = 0.05
_HALVINGS = 40
_TERRAIN_PASSES = 6


class Placed(NamedTuple):
    shape: Any
    position: Array
    rotation: Array


class Patch(NamedTuple):
    """In inertial axes. The normals point toward the first shape."""

    point: Array
    normal: Array
    gap: Array
    share: Array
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
    share = 1 / jnp.where(apart < 1, (1 - apart**2) ** 2, 0.0).sum(1)
    point, normal = second.position + apply(second.rotation, point), apply(second.rotation, normal)
    return Patch(point, normal, gap, share, gap.min() if distance is None else distance)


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
