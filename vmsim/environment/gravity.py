"""Gravity fields."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.effector import Output
from vmsim.dynamics.field import AbstractGravity
from vmsim.maths.orbits import semi_major_axis
from vmsim.maths.vectors import apply, cross, dot
from vmsim.parameters import fields
from vmsim.parameters.fields import Value

# mu / r^3 at the surface of a body is 4/3 pi G times its density: 1.5e-6 for the Earth. The first
# limit catches a position in kilometers, or an altitude. A smaller mu than any moon's may be in
# scaled units, with mu = r = 1, so there only a position that was left out is caught.
_DENSEST, _DENSEST_IF_SCALED, _SMALLEST_MOON = 1e-3, 100.0, 1e9


class UniformGravity(AbstractGravity):
    """The same acceleration everywhere."""

    acceleration: Value = fields.vector("m/s^2", "Inertial")

    def at(self, position: Array) -> Array:
        return jnp.broadcast_to(self.acceleration, position.shape)


class PointGravity(AbstractGravity):
    """A point mass at the inertial origin."""

    mu: Value = fields.number("m^3/s^2", "Gravitational parameter", above=0)
    applied: str = fields.choice(
        "The field at the system's center of mass acts on every body; or that at each body's "
        "center; or that, with each body's gravity-gradient torque",
        "center",
        "bodies",
        "distributed",
    )

    @property
    def varies_over_vehicle(self) -> bool:
        return self.applied != "center"

    def at(self, position: Array) -> Array:
        square = dot(position, position)[..., None]
        return -self.mu / (square * jnp.sqrt(square)) * position

    def torque(self, position: Array, inertia: Array) -> Array | None:
        if self.applied != "distributed":
            return None
        square = dot(position, position)[..., None]
        scale = 3 * self.mu / (square**2 * jnp.sqrt(square))
        return scale * cross(position, apply(inertia, position))

    def fault_at(self, position: np.ndarray) -> str | None:
        limit = _DENSEST if self.mu > _SMALLEST_MOON else _DENSEST_IF_SCALED
        if self.mu < limit * np.linalg.norm(position) ** 3:
            return None
        return "is far inside any real body of this mu. Give it in meters from the body's center."

    def outputs(self, position: Array, velocity: Array) -> dict[str, Any]:
        return {"orbit.semi_major_axis": Output(semi_major_axis(position, velocity, self.mu), "m")}
