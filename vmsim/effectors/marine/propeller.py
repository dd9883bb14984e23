"""A propeller, from its open-water curves."""

from collections.abc import Iterator
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.effectors.marine.servo import AbstractActuator
from vmsim.errors import Problem
from vmsim.maths.vectors import divide, dot
from vmsim.multibody.records import Now, Wrench
from vmsim.parameters import fields
from vmsim.parameters.fields import Value
from vmsim.systems.ports import Output


class Propeller(AbstractActuator):
    """Its thrust and its reaction torque fall with the advance ratio J."""

    position: Value = fields.vector("m", "Of its disc")
    direction: Value = fields.direction("Of the thrust at a positive rate", default=(1.0, 0.0, 0.0))
    diameter: Value = fields.number("m", "Of its disc", above=0)
    rate: Value = fields.number("rad/s", 'Such as "900 rpm"', default=0.0, input=True)
    max_rate: Value = fields.number("rad/s", "In either sense", default=None, above=0)
    max_acceleration: Value = fields.number(
        "rad/s^2", "Of its rate; it needs a lag", default=None, above=0
    )
    thrust_coefficient: Value = fields.number(
        "", "KT, or up to three terms of KT = a + b J + c J^2", shape=None
    )
    torque_coefficient: Value = fields.number("", "KQ, in the same way", default=0.0, shape=None)
    wake: Value = fields.number(
        "",
        "The fraction of the inflow that the hull takes away",
        default=0.0,
        at_least=0,
        at_most=1,
    )
    handedness: str = fields.choice(
        "A right-handed one turns about `direction`, and its parent the other way", "right", "left"
    )

    keys: ClassVar[tuple[str, str, str]] = ("rate", "max_rate", "max_acceleration")

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        for key in ("thrust_coefficient", "torque_coefficient"):
            if np.shape(value := getattr(self, key)) not in ((), (1,), (2,), (3,)):
                reason = "has the wrong shape. Give [a], [a, b] or [a, b, c] of a + b J + c J^2."
                yield Problem(key, reason, value)
            elif np.ravel(value)[0] < 0:
                reason = "is negative at J = 0. Put the constant term first, as in [0.4, -0.35]."
                yield Problem(key, reason, value)
        if np.shape(curve := self.thrust_coefficient) == (3,) and curve[2] > 0:
            reason = "would push on a stopped propeller. Refit it with a last term of 0 or less."
            yield Problem("thrust_coefficient", reason, curve)

    def wrench(self, now: Now) -> Wrench:
        thrust, torque, _ = self._loads(now)
        sense = -1 if self.handedness == "right" else 1
        return Wrench(thrust * self.direction, sense * torque * self.direction, self.position)

    def outputs(self, now: Now) -> dict[str, Any]:
        (thrust, torque, advance_ratio), rate = self._loads(now), self.actual(now)
        return {
            "rate": Output(rate, "rad/s"),
            "thrust": Output(thrust, "N"),
            "torque": Output(torque, "N m"),
            "power": Output(torque * rate, "W"),
            "advance_ratio": Output(advance_ratio),
        }

    def _loads(self, now: Now) -> tuple[Array, Array, Array]:
        """The curves times n^2, so that nothing divides by n. Astern mirrors ahead."""
        pace = self.actual(now) / (2 * np.pi) * self.diameter
        terms, total, weighted = jnp.zeros(3), jnp.zeros(()), jnp.zeros(())
        for density, flow in self.flows(now, self.diameter / 2):
            advance = -(1 - self.wake) * dot(flow, self.direction)
            sizes = jnp.abs(jnp.stack([pace, pace, advance]))
            terms += density * self.diameter**2 * sizes * jnp.stack([pace, advance, advance])
            total, weighted = total + density, weighted + density * advance
        thrust, torque = (
            dot(jnp.atleast_1d(curve), terms[: jnp.size(curve)])
            for curve in (self.thrust_coefficient, self.torque_coefficient)
        )
        return thrust, torque * self.diameter, divide(weighted, total * pace)
