"""Common bodies: a reaction wheel, a hinged panel and a point mass."""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.effectors.joints import (
    AbstractJoint,
    Solid,
    limit_field,
    limit_problems,
    limit_stiffness_field,
    restitution_field,
)
from vmsim.effectors.liquids import axisymmetric
from vmsim.errors import Problem
from vmsim.maths.vectors import dot, outer
from vmsim.multibody.effector import AbstractEffector
from vmsim.multibody.records import Body, Now, State
from vmsim.parameters import fields
from vmsim.parameters.fields import Value

# A wheel is driven again below this fraction of its limit, so that it cannot switch without end.
RELEASE_FRACTION = 0.999


class ReactionWheel(AbstractJoint):
    """A balanced disc whose motor is limited in torque, and cannot drive it past a speed."""

    spin_inertia: Value = fields.number("kg m^2", "About its axis; half that across", above=0)
    mass: Value = fields.number("kg", "Of the disc", default=0.0, at_least=0)
    damping: Value = fields.number("N m s/rad", "Of its bearing", default=0.0, at_least=0)
    rate: Value = fields.number("rad/s", "At the start, relative to its parent", default=0.0)
    torque: Value = fields.number("N m", "Asked of its motor, on the disc", default=0.0, input=True)
    max_torque: Value = fields.number("N m", "Unlimited if left out", default=None, above=0)
    max_rate: Value = fields.number("rad/s", "Unlimited if left out", default=None, above=0)

    def solid(self) -> Solid:
        return Solid(
            self.mass,
            np.zeros(3),
            axisymmetric(self.spin_inertia / 2, self.spin_inertia, self.axis),
        )

    def initial_state(self) -> State:
        held = {} if self.max_rate is None else {"saturated": abs(self.rate) > self.max_rate}
        return super().initial_state()._replace(held=held)

    def motor(self, now: Now) -> Any:
        torque, most = self.torque, self.max_torque
        if most is not None:
            torque = jnp.where(abs(torque) > most, jnp.sign(torque) * most, torque)
        if self.max_rate is None:
            return torque
        return jnp.where(now.held["saturated"] & (torque * now.u[0] > 0), 0.0, torque)

    def condition(self, now: Now) -> Array | None:
        if self.max_rate is None:
            return None
        fraction = abs(now.u[0]) / self.max_rate
        return jnp.where(now.held["saturated"], fraction - RELEASE_FRACTION, 1 - fraction)

    def switch(self, now: Now) -> State:
        return now.state._replace(held={"saturated": ~now.held["saturated"]})


class HingedPanel(AbstractJoint):
    """A thin, uniform rectangle with a sprung hinge along one edge."""

    mass: Value = fields.number("kg", "Of the panel", above=0)
    length: Value = fields.number("m", "Away from the hinge", above=0)
    width: Value = fields.number("m", "Along the hinge", default=0.0, at_least=0)
    direction: Value = fields.direction(
        "From the hinge to the tip; only its part across the axis counts"
    )
    stiffness: Value = fields.number("N m/rad", "Toward zero", default=0.0, at_least=0)
    damping: Value = fields.number("N m s/rad", "Of the hinge", default=0.0, at_least=0)
    angle: Value = fields.number("rad", "At the start", default=0.0)
    rate: Value = fields.number("rad/s", "At the start", default=0.0)
    min_angle: Value = limit_field("rad")
    max_angle: Value = limit_field("rad")
    limit_restitution: Value = restitution_field()
    limit_stiffness: Value = limit_stiffness_field("N m/rad")

    def problems(self) -> Iterator[Problem]:
        yield from limit_problems(self)
        if np.linalg.norm(np.cross(self.axis, self.direction)) < 1e-6:
            yield Problem("direction", "lies along the hinge. Give one across it.", self.direction)

    def solid(self) -> Solid:
        out = self.direction - dot(self.direction, self.axis) * self.axis
        span, edge = self.length * out / dot(out, out) ** 0.5, self.width * self.axis
        spread = (outer(span, span) + outer(edge, edge)) / 12
        return Solid(self.mass, span / 2, self.mass * (spread.trace() * np.eye(3) - spread))


class PointMass(AbstractEffector):
    """A mass with no inertia of its own, fixed in its parent."""

    mass: Value = fields.number("kg", "Of the point", at_least=0)
    position: Value = fields.vector("m", "In the parent")

    def bodies(self, now: Now) -> Body:
        return Body(self.mass, self.position)
