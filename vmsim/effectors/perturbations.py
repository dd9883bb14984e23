"""What disturbs an orbit besides the central body's own field."""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.environment.elements import Elements, state_from_elements
from vmsim.environment.gravity import BODIES, constant, missing
from vmsim.errors import Problem
from vmsim.maths.vectors import apply, apply_transpose, cross, dot, norm
from vmsim.multibody.effector import AbstractEffector
from vmsim.multibody.records import Now, Wrench
from vmsim.parameters import fields
from vmsim.parameters.fields import Value
from vmsim.systems.ports import Output


class ThirdBody(AbstractEffector):
    """A point mass on a circular orbit about the origin. It pulls on the central body too."""

    body: str | None = fields.optional_choice("It gives mu if that is left out", *BODIES)
    mu: Value = fields.number("m^3/s^2", "Gravitational parameter", default=None, above=0)
    distance: Value = fields.number("m", "From the central body", above=0)
    period: Value = fields.number(
        "s", "Of its orbit; it stands still if left out", default=None, above=0
    )
    inclination: Value = fields.number("rad", "Of its orbit", default=0.0)
    ascending_node: Value = fields.number("rad", "Of its orbit", default=0.0)
    phase: Value = fields.number("rad", "From the node, at the start", default=0.0)

    def problems(self) -> Iterator[Problem]:
        return missing(self, "mu")

    def attraction(self, time: Array, position: Array) -> Array:
        angle = self.phase + (0.0 if self.period is None else 2 * np.pi * time / self.period)
        orbit = Elements(self.distance, 0.0, self.inclination, self.ascending_node, 0.0, angle)
        there, _ = state_from_elements(orbit, 1.0)
        offset = there - position
        direct = offset / dot(offset, offset)[..., None] ** 1.5
        return constant(self, "mu") * (direct - there / self.distance**3)


class AtmosphericDrag(AbstractEffector):
    """Drag on a fixed area, in an exponential atmosphere that turns with a round central body."""

    area: Value = fields.number("m^2", "The same from every side", at_least=0)
    coefficient: Value = fields.number("", "Of drag", default=2.2, at_least=0)
    position: Value = fields.vector("m", "The center of pressure")
    density: Value = fields.number("kg/m^3", "At `altitude`", at_least=0)
    altitude: Value = fields.number("m", "At which the density is given", default=0.0)
    scale_height: Value = fields.number("m", "Over which the density falls by e", above=0)
    body: str | None = fields.optional_choice("It gives the radius and the spin", *BODIES)
    radius: Value = fields.number("m", "Of the central body", default=None, above=0)
    spin: Value = fields.number("rad/s", "Of the atmosphere, about z", default=None)

    def problems(self) -> Iterator[Problem]:
        return missing(self, "radius")

    def wrench(self, now: Now) -> Wrench:
        frame, spin = now.parent, constant(self, "spin")
        point = frame.position + apply(frame.rotation, self.position)
        wind = 0.0 if spin is None else spin * cross(np.eye(3)[2], point)
        flow = apply_transpose(frame.rotation, wind - frame.velocity) - cross(
            frame.omega, self.position
        )
        height = norm(point) - constant(self, "radius") - self.altitude
        density = self.density * jnp.exp(-height / self.scale_height)
        return Wrench(
            density * self.coefficient * self.area / 2 * norm(flow) * flow, position=self.position
        )

    def outputs(self, now: Now) -> dict[str, Any]:
        return {"force": Output(self.wrench(now).force, "N")}
