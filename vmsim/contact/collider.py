"""A shape on a body, which the ground and other vehicles can touch."""

from collections.abc import Hashable, Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from vmsim import limits
from vmsim.compiler.tracing import is_traced
from vmsim.contact.convex import convex_hull
from vmsim.contact.shapes import (
    AbstractShape,
    Capsule,
    Ellipsoid,
    Polytope,
    Sphere,
    scaled_template,
)
from vmsim.errors import InputError, Problem
from vmsim.maths.rotations import rotation_matrix
from vmsim.maths.vectors import apply, apply_transpose
from vmsim.multibody.effector import AbstractEffector
from vmsim.multibody.records import Now, Wrench
from vmsim.parameters import fields
from vmsim.parameters.component import size_problems
from vmsim.parameters.fields import Value
from vmsim.parameters.specs import Nested
from vmsim.systems.ports import Output

_SIZES = {
    "sphere": ("radius",),
    "capsule": ("radius", "length"),
    "ellipsoid": ("semi_axes",),
    "box": ("size",),
    "cylinder": ("radius", "length"),
    "mesh": ("vertices",),
}
SHAPES = tuple(_SIZES)
"""Of two shapes that meet, the earlier is tested against the later."""


class Collider(AbstractEffector):
    """A convex shape without mass that touches the ground and other vehicles' colliders."""

    shape: str = fields.choice("A capsule's or a cylinder's axis is z", *SHAPES)
    material: str = fields.text("Its name in `[contact.pairs]`", default="vehicle")
    position: Value = fields.vector("m", "Of its center, or of a mesh's origin")
    attitude: Value = fields.quaternion("It turns the shape's vectors into the parent's")
    radius: Value = fields.number("m", "Of a sphere, capsule or cylinder", default=None, above=0)
    length: Value = fields.number(
        "m", "Of a cylinder, or of a capsule without its caps", default=None, above=0
    )
    size: Value = fields.number("m", "A box's three sides", default=None, shape=(3,), above=0)
    semi_axes: Value = fields.number("m", "Of an ellipsoid", default=None, shape=(3,), above=0)
    vertices: Value = fields.data(
        "m", "Rows of points, whose convex hull is the mesh", default=None
    )
    topology: Any = fields.declare(
        Nested(meaning="A mesh's faces, which are found from its vertices"), None, static=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.vertices is None or (is_traced(self.vertices) and self.topology is not None):
            return
        corners, topology = self._hull()
        corners.flags.writeable = False
        object.__setattr__(self, "vertices", corners)
        object.__setattr__(self, "topology", topology)

    def problems(self) -> Iterator[Problem]:
        return size_problems(self, _SIZES, "a file, or vertices")

    def kind(self) -> Hashable:
        """What colliders must share to be traced as one."""
        return self.shape, self.topology if self.shape == "mesh" else None

    def solid(self) -> tuple[AbstractShape, Array, Array]:
        """Its shape, with that shape's middle and rotation in the parent."""
        middle, rotation = jnp.asarray(self.position), rotation_matrix(self.attitude)
        z = np.eye(3)[2]
        if self.shape == "sphere":
            shape = Sphere(jnp.zeros(3), self.radius)
        elif self.shape == "capsule":
            shape = Capsule(self.length / 2 * z, self.radius)
        elif self.shape == "ellipsoid":
            least = self.semi_axes.min()
            shape = Ellipsoid(self.semi_axes - least, least, self.semi_axes**2 * np.eye(3))
        elif self.shape == "box":
            shape = scaled_template("box", self.size / 2)
        elif self.shape == "cylinder":
            shape = scaled_template("cylinder", self.radius * (1 - z) + self.length / 2 * z)
        else:
            offset = (self.vertices.min(0) + self.vertices.max(0)) / 2
            shape = Polytope.of(self.vertices - offset, self.topology)
            middle += apply(rotation, offset)
        return shape, middle, rotation

    def applied_defaults(self) -> dict[str, ArrayLike]:
        """The torque is about the parent's origin."""
        vectors = dict.fromkeys(("force", "torque", "impulse"), np.zeros(3))
        return {**vectors, "slip": 0.0, "depth": 0.0}

    def wrench(self, now: Now) -> Wrench:
        rotation = now.parent.rotation
        return Wrench(*(apply_transpose(rotation, now.applied[key]) for key in ("force", "torque")))

    def outputs(self, now: Now) -> dict[str, Any]:
        units = {"force": "N", "impulse": "N s", "slip": "m/s", "depth": "m"}
        return {key: Output(now.applied[key], unit) for key, unit in units.items()}

    def _hull(self) -> tuple[np.ndarray, Any]:
        if is_traced(self.vertices):
            reason = (
                "are traced, but they fix the faces. Build the collider outside jit, and `set`."
            )
        elif self.vertices.ndim != 2 or self.vertices.shape[1] != 3:
            reason = f"has the shape {self.vertices.shape}. Give rows of three numbers."
        elif (hull := convex_hull(self.vertices, limits.CORNERS)) is None:
            reason = "enclose no volume. Give at least four points that are not in one plane."
        elif len(hull[0]) > limits.CORNERS:
            reason = (
                f"have a hull with {len(hull[0]):,} corners, and each costs time in every step. "
                f"Simplify the mesh to {limits.CORNERS} or fewer, or use a primitive shape."
            )
        else:
            return hull
        raise InputError(Problem(f"{type(self).__name__}.vertices", reason))
