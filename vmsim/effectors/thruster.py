"""A rocket engine."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.effector import AbstractEffector, Now, Outflow, Output, State, Wrench
from vmsim.parameters import fields
from vmsim.parameters.fields import Value

STANDARD_GRAVITY = 9.80665


class Thruster(AbstractEffector):
    """It pushes at its exit and drains its tank, until a burn ends or the tank is dry."""

    tank: str = fields.reference("The tank that feeds it")
    thrust: Value = fields.number("N", "At full throttle", default=0.0, at_least=0)
    isp: Value = fields.number("s", "Specific impulse", above=0)
    position: Value = fields.vector("m", "Of the nozzle's exit")
    direction: Value = fields.direction("Of the force")
    exit_radius: Value = fields.number(
        "m", "Instantaneous mass flow ignores it", default=0.0, at_least=0
    )
    burns: Value = fields.intervals("[on, off] times; always on if left out")
    throttle: Value = fields.number(
        "", "Share of the thrust", default=1.0, at_least=0, at_most=1, input=True
    )

    def initial_state(self) -> State:
        return State(held={"edges_passed": 0} if self.burns is not None else {})

    def next_switch(self, now: Now) -> Array | None:
        if self.burns is None:
            return None
        return jnp.append(self.burns, jnp.inf)[now.held["edges_passed"]]

    def switch(self, now: Now) -> State:
        return State(held={"edges_passed": now.held["edges_passed"] + 1})

    def delivered_thrust(self, now: Now) -> Array:
        lit = ~now.tanks[0].dry
        if self.burns is not None:
            lit &= now.held["edges_passed"] % 2 == 1
        return jnp.where(lit, self.throttle * self.thrust, 0.0)

    def wrench(self, now: Now) -> Wrench:
        return Wrench(force=self.delivered_thrust(now) * self.direction, position=self.position)

    def outflows(self, now: Now) -> tuple[Outflow, ...]:
        return (Outflow(self.delivered_thrust(now) / (self.isp * STANDARD_GRAVITY)),)

    def outputs(self, now: Now) -> dict[str, Any]:
        return {"force": Output(self.delivered_thrust(now), "N")}
