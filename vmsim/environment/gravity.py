"""Gravity fields, and the constants of the Sun, the Moon and the planets."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.environment.elements import semi_major_axis
from vmsim.errors import Problem
from vmsim.maths.vectors import apply, cross, dot, norm
from vmsim.multibody.surroundings import AbstractGravity
from vmsim.parameters import fields
from vmsim.parameters.fields import Value
from vmsim.systems.ports import Output


class CelestialBody(NamedTuple):
    """Its mu in m^3/s^2, its equatorial radius in m, its J2, and its spin about z in rad/s."""

    mu: float
    radius: float
    j2: float
    spin: float


BODIES: Mapping[str, CelestialBody] = MappingProxyType(
    {
        "sun": CelestialBody(1.32712440018e20, 6.957e8, 2.2e-7, 2.865e-6),
        "venus": CelestialBody(3.24858592e14, 6_051_800.0, 4.4044e-6, -2.9924e-7),
        "earth": CelestialBody(3.986004418e14, 6_378_137.0, 1.08262668e-3, 7.292115e-5),
        "moon": CelestialBody(4.9028001e12, 1_738_000.0, 2.03223e-4, 2.6617e-6),
        "mars": CelestialBody(4.282837e13, 3_396_190.0, 1.9555e-3, 7.088218e-5),
        "jupiter": CelestialBody(1.26686534e17, 7.1492e7, 1.46965e-2, 1.75853e-4),
    }
)
"""Celestial bodies' constants by name. docs/spacecraft.md gives the sources."""


def constant(part: Any, name: str) -> Any:
    """The value that a component was given, or else that of its `body`, or else None."""
    given = getattr(part, name)
    return getattr(BODIES[part.body], name) if given is None and part.body else given


def missing(part: Any, *names: str) -> Iterator[Problem]:
    for name in names:
        if constant(part, name) is None:
            yield Problem(name, 'is missing. Give it, or name a body such as "earth".')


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
    """A central body at the inertial origin, with its pole along z."""

    body: str | None = fields.optional_choice("It gives the constants left out", *BODIES)
    mu: Value = fields.number("m^3/s^2", "Gravitational parameter", default=None, above=0)
    radius: Value = fields.number("m", "At the equator", default=None, above=0)
    oblate: bool = fields.flag("Whether to use the named body's J2")
    j2: Value = fields.number("", "In place of the named body's", default=None)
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

    @property
    def has_j2(self) -> bool:
        return self.oblate or self.j2 is not None

    def problems(self) -> Iterator[Problem]:
        return missing(self, "mu", *("j2", "radius") * self.has_j2)

    def at(self, position: Array) -> Array:
        square = dot(position, position)[..., None]
        pull = -constant(self, "mu") / (square * jnp.sqrt(square)) * position
        if not self.has_j2:
            return pull
        scale = 1.5 * constant(self, "j2") * constant(self, "radius") ** 2 / square
        return pull * (1 + scale * (np.array([1, 1, 3]) - 5 * position[..., 2:] ** 2 / square))

    def torque(self, position: Array, inertia: Array) -> Array | None:
        if self.applied != "distributed":
            return None
        square = dot(position, position)[..., None]
        scale = 3 * constant(self, "mu") / (square**2 * jnp.sqrt(square))
        return scale * cross(position, apply(inertia, position))

    def fault_at(self, position: np.ndarray) -> str | None:
        limit = _DENSEST if constant(self, "mu") > _SMALLEST_MOON else _DENSEST_IF_SCALED
        if constant(self, "mu") < limit * np.linalg.norm(position) ** 3:
            return None
        return "is far inside any real body of this mu. Give it in meters from the body's center."

    def outputs(self, position: Array, velocity: Array) -> dict[str, Any]:
        axis = semi_major_axis(position, velocity, constant(self, "mu"))
        outputs = {"orbit.semi_major_axis": Output(axis, "m")}
        if (radius := constant(self, "radius")) is not None:
            outputs["orbit.altitude"] = Output(norm(position) - radius, "m")
        return outputs
