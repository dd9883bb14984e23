"""A point at which something outside the vehicle pulls on it."""

from typing import Any

from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.records import Now, Output, Wrench
from vmsim.maths.vectors import apply, apply_transpose, cross
from vmsim.parameters import fields
from vmsim.parameters.fields import Value


class Anchor(AbstractEffector):
    """A point that gives its inertial position and velocity, and takes a force in inertial axes."""

    position: Value = fields.vector("m", "Of the point")
    force: Value = fields.vector("N", "In inertial axes", input=True)

    def wrench(self, now: Now) -> Wrench:
        return Wrench(apply_transpose(now.parent.rotation, self.force), position=self.position)

    def outputs(self, now: Now) -> dict[str, Any]:
        position, velocity, rotation, omega = now.parent
        return {
            "position": Output(position + apply(rotation, self.position), "m"),
            "velocity": Output(velocity + apply(rotation, cross(omega, self.position)), "m/s"),
        }
