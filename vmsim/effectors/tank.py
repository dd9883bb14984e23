"""The part of a tank's liquid that does not slosh."""

from collections.abc import Iterator
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np

from vmsim.dynamics.effector import AbstractEffector, Body, Now, Outflow, Output
from vmsim.errors import Problem
from vmsim.parameters import fields
from vmsim.parameters.fields import Value


class Tank(AbstractEffector):
    """Liquid that moves with its parent. It drains in proportion with its slosh masses."""

    model: str = fields.choice("How the liquid is spread as it drains", "constant_volume")
    mass: Value = fields.number("kg", "The part that does not slosh", default=0.0, at_least=0)
    capacity: Value = fields.number(
        "kg", "That part's mass when full; `mass` if left out", default=None, above=0
    )
    length: Value = fields.number(
        "m", "Of a cylinder; a sphere ignores it", default=0.0, at_least=0
    )
    radius: Value = fields.number("m", "Inner radius", default=0.0, at_least=0)
    position: Value = fields.vector("m", "Of its center")
    leak: Value = fields.number(
        "kg/s", "Lost without thrust, until it is dry", default=0.0, at_least=0, input=True
    )

    is_tank: ClassVar[bool] = True

    def problems(self) -> Iterator[Problem]:
        if self.capacity is not None and self.mass > self.capacity * (1 + 1e-12):
            reason = f"overfills the tank, whose capacity is {self.capacity:g} kg. Load less."
            yield Problem("mass", reason, self.mass)

    def liquid(self) -> Any:
        return self.mass

    def bodies(self, now: Now) -> Body:
        mass = self.mass * now.tanks[0].remaining
        return Body(mass, self.position, inertia=0.4 * mass * self.radius**2 * np.eye(3))

    def outflows(self, now: Now) -> tuple[Outflow, ...]:
        return (Outflow(jnp.where(now.tanks[0].dry, 0.0, self.leak)),)

    def outputs(self, now: Now) -> dict[str, Any]:
        return {"mass": Output(self.mass * now.tanks[0].remaining, "kg")}
