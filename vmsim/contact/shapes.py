"""Convex shapes, each in its own axes and about its own middle."""

import abc
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.contact.convex import Topology, template
from vmsim.maths.solves import solve
from vmsim.maths.vectors import apply, clip, cross, divide, dot, norm, turned, unit

_X, _Z = np.eye(3)[0], np.eye(3)[2]
_RIM_POINTS = 8
# The sines of a cylinder's tilt up to which it counts as standing, and from which it only rolls.
_STANDING, _ROLLING = 0.03, 0.5


class AbstractShape(eqx.Module):
    core: Array
    """Half the sides of a box from which its surface's normals all start."""
    rounding: Array
    """How far the surface reaches beyond that."""

    curved: ClassVar[bool] = True
    """Whether `lowest` depends on the direction."""

    @abc.abstractmethod
    def lowest(self, up: Array) -> Array:
        """Its points that can touch a plane. `up` is the normal, or has a row for each point."""

    @abc.abstractmethod
    def distance(self, point: Array) -> tuple[Array, Array]:
        """From its surface to a point, negative inside, and the outward normal there."""

    def support(self) -> int:
        """How many points it rests on, at most."""
        return 1

    def reach(self) -> Array:
        return norm(self.core) + self.rounding

    def size(self) -> Array:
        """Half its least width."""
        return self.core.min() + self.rounding


class Sphere(AbstractShape):
    def lowest(self, up: Array) -> Array:
        return -self.rounding * up.reshape(1, 3)

    def distance(self, point: Array) -> tuple[Array, Array]:
        return norm(point) - self.rounding, _direction(point)


class Capsule(AbstractShape):
    def lowest(self, up: Array) -> Array:
        return self.core * np.array([[-1.0], [1.0]]) - self.rounding * up

    def distance(self, point: Array) -> tuple[Array, Array]:
        offset = point - _Z * clip(point[2], -self.core[2], self.core[2])
        return norm(offset) - self.rounding, _direction(offset)

    def support(self) -> int:
        return 2


class Ellipsoid(AbstractShape):
    square: Array
    """The matrix whose eigenvalues are the squares of the semi-axes."""

    def lowest(self, up: Array) -> Array:
        stretched = apply(self.square, up.reshape(1, 3))
        return -stretched / jnp.sqrt(dot(stretched, up))[:, None]

    def distance(self, point: Array) -> tuple[Array, Array]:
        """Inside, the normal is that of the similar ellipsoid through the point."""
        point = jnp.where(dot(point, point) == 0, 1e-9 * self.rounding * _X, point)

        def newton(t: Array, _: None) -> tuple[Array, Array]:
            # The nearest point is `square @ w`, for the t that puts it on the surface.
            inverse = solve(self.square + t * np.eye(3), jnp.eye(3))
            nearest = apply(self.square, w := apply(inverse, point))
            level, slope = dot(w, nearest), dot(nearest, apply(inverse, w))
            return jnp.maximum(t + (jnp.sqrt(level) - 1) * level / slope, 0.0), w

        normal = unit(jax.lax.scan(newton, jnp.zeros(()), length=10)[1][-1])
        return dot(normal, point) - jnp.sqrt(dot(normal, apply(self.square, normal))), normal

    def mapped(self, matrix: Array, inverse: Array) -> "Ellipsoid":
        return Ellipsoid(self.core, self.rounding, turned(matrix, self.square))


class Polytope(AbstractShape):
    vertices: Array
    polygons: Array
    """The corners of each face. Those with fewer repeat their last."""
    normals: Array
    edges: Array
    directions: Array

    curved: ClassVar[bool] = False

    @classmethod
    def of(cls, vertices: Array, topology: Topology) -> Any:
        width = max(map(len, topology.faces))
        polygons = vertices[np.array([f + f[-1:] * (width - len(f)) for f in topology.faces])]
        normals = unit(cross(polygons, jnp.roll(polygons, -1, 1)).sum(1))
        edges, ends = vertices[np.array(topology.edges)], vertices[np.array(topology.directions)]
        directions, core = unit(ends[:, 1] - ends[:, 0]), jnp.abs(vertices).max(0)
        return cls(core, jnp.zeros(()), vertices, polygons, normals, edges, directions)

    def lowest(self, up: Array) -> Array:
        return self.vertices

    def distance(self, point: Array) -> tuple[Array, Array]:
        heights = dot(point - self.polygons[:, 0], self.normals)
        height, normal = heights[top := heights.argmax()], self.normals[top]
        over_face = (heights - height * dot(self.normals, normal)).max() <= 1e-12 * self.reach()
        start, along = self.edges[:, 0], self.edges[:, 1] - self.edges[:, 0]
        fraction = clip(dot(point - start, along) / dot(along, along), 0.0, 1.0)
        offsets = point - start - fraction[:, None] * along
        offset, flat = offsets[dot(offsets, offsets).argmin()], over_face | (height <= 0)
        return jnp.where(flat, height, norm(offset)), jnp.where(flat, normal, _direction(offset))

    def support(self) -> int:
        return max(self.polygons.shape[-2], 4)

    def mapped(self, matrix: Array, inverse: Array) -> "Polytope":
        vertices, polygons = (apply(matrix, array) for array in (self.vertices, self.polygons))
        normals, edges = unit(apply(inverse.T, self.normals)), apply(matrix, self.edges)
        directions = unit(apply(matrix, self.directions))
        return Polytope(self.core, self.rounding, vertices, polygons, normals, edges, directions)


class Cylinder(Polytope):
    """Exact against the ground and against round shapes. To the others it is a prism."""

    curved: ClassVar[bool] = True

    def lowest(self, up: Array) -> Array:
        """Each rim has points to stand on, and one to roll on. Those not in use move inward."""
        angles = np.tile(2 * np.pi * np.arange(_RIM_POINTS + 1) / _RIM_POINTS, 2)
        rolls = (angles == angles.max())[:, None]
        ends = np.repeat([-1.0, 1.0], _RIM_POINTS + 1)[:, None] * _Z
        tilt = norm(sideways := up * (1 - _Z))[..., None]
        spread = clip((_ROLLING - tilt) / (_ROLLING - _STANDING), 0.0, 1.0)
        standing = spread * np.stack([np.cos(angles), np.sin(angles), 0 * angles], -1)
        rolling = -sideways / jnp.maximum(tilt, _STANDING)
        return self.core * (ends + jnp.where(rolls, rolling, standing))

    def distance(self, point: Array) -> tuple[Array, Array]:
        radial = point * (1 - _Z)
        axes = jnp.stack([_direction(radial), jnp.where(point[2] < 0, -_Z, _Z)])
        beyond = jnp.stack([norm(radial), jnp.abs(point[2])]) - self.core[1:]
        past_rim, offset = (beyond > 0).all(), dot(axes.T, beyond)
        normal = jnp.where(past_rim, _direction(offset), axes[beyond.argmax()])
        return jnp.where(past_rim, norm(beyond), beyond.max()), normal

    def support(self) -> int:
        return _RIM_POINTS + 1

    def reach(self) -> Array:
        return norm(self.core[1:])


def scaled_template(shape: str, half_sides: Array) -> Polytope:
    corners, topology = template(shape)
    return (Polytope if shape == "box" else Cylinder).of(half_sides * corners, topology)


def _direction(vector: Array) -> Array:
    """Any direction will do for a point on an axis."""
    length = norm(vector)
    return jnp.where(length == 0, _X, divide(vector, length))
