"""A mass that is fixed in its parent."""

from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.records import Body, Now
from vmsim.parameters import fields
from vmsim.parameters.fields import Value


class PointMass(AbstractEffector):
    """A mass with no inertia of its own, fixed in its parent."""

    mass: Value = fields.number("kg", "Of the point", at_least=0)
    position: Value = fields.vector("m", "In the parent")

    def bodies(self, now: Now) -> Body:
        return Body(self.mass, self.position)
