"""A load that is fixed in a body."""

from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.records import Now, Wrench
from vmsim.parameters import fields
from vmsim.parameters.fields import Value


class Force(AbstractEffector):
    """A force and a torque that turn with their parent and use no propellant."""

    force: Value = fields.vector("N", "In the parent's axes", input=True)
    torque: Value = fields.vector("N m", "In the parent's axes", input=True)
    position: Value = fields.vector("m", "Where the force acts")

    def wrench(self, now: Now) -> Wrench:
        return Wrench(self.force, self.torque, self.position)
