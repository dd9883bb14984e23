"""The vehicle's main body and its initial state."""

from collections.abc import Iterator

import numpy as np

from vmsim.errors import Problem
from vmsim.parameters import fields
from vmsim.parameters.component import AbstractComponent
from vmsim.parameters.fields import Value


class Hub(AbstractComponent):
    """The rigid body that carries everything else. Its frame's origin may be anywhere."""

    mass: Value = fields.number("kg", "Without its effectors", default=0.0, at_least=0)
    inertia: Value = fields.inertia("About its own center of mass")
    com: Value = fields.vector("m", "Its own center of mass, from its origin")
    fixed: bool = fields.flag("Whether it is clamped to the ground")
    massless: bool = fields.flag("Whether it may lack mass, since hulls with a density give it")

    def problems(self) -> Iterator[Problem]:
        if self.fixed or self.massless:
            return
        if self.mass == 0:
            reason = "leaves a free hub without mass. Give its dry mass, or set fixed = true."
            yield Problem("mass", reason, self.mass)
        moments = np.linalg.eigvalsh(self.inertia)
        if moments[0] <= 1e-12 * moments[2]:
            reason = "leaves a free hub without inertia about an axis. Give three positive moments."
            yield Problem("inertia", reason, moments)


class Initial(AbstractComponent):
    """The hub's state at time zero."""

    position: Value = fields.vector("m", "Of the hub's origin, inertial")
    velocity: Value = fields.vector("m/s", "Of the hub's origin, inertial")
    attitude: Value = fields.quaternion("w, x, y, z; it turns body vectors into inertial ones")
    omega: Value = fields.vector("rad/s", "Angular velocity, in the hub's axes")
