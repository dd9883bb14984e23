"""Pumping liquid from one tank to another."""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.records import Now, Outflow, Output, State
from vmsim.effectors.schedule import is_on, next_edge
from vmsim.errors import Problem
from vmsim.parameters import fields
from vmsim.parameters.fields import Value


class Transfer(AbstractEffector):
    """It runs while its source has liquid. A full target shuts it off until its next start."""

    source: str = fields.reference("The tank that it drains")
    target: str = fields.reference("The tank that it fills")
    rate: Value = fields.number("kg/s", "While it runs", at_least=0, input=True)
    times: Value = fields.intervals("[on, off] times; always on if left out")

    def problems(self) -> Iterator[Problem]:
        if self.source == self.target:
            yield Problem("target", "is the source too. Name another tank.", self.target)

    def tank_names(self) -> tuple[str, ...]:
        return self.source, self.target

    def initial_state(self) -> State:
        return State(held={"edges_passed": 0, "shut": False})

    def next_switch(self, now: Now) -> Array | None:
        return next_edge(self.times, now.held["edges_passed"])

    def condition(self, now: Now) -> Array:
        target = now.tanks[1]
        watched = (self._flow(now) > 0) & (target.room < jnp.inf)
        return jnp.where(watched, target.room - target.mass, 1.0)

    def switch(self, now: Now) -> State:
        edges = now.held["edges_passed"] + now.on_schedule
        return State(held={"edges_passed": edges, "shut": ~now.on_schedule})

    def outflows(self, now: Now) -> tuple[Outflow, ...]:
        return Outflow(self._flow(now)), Outflow(-self._flow(now))

    def outputs(self, now: Now) -> dict[str, Any]:
        return {"flow": Output(self._flow(now), "kg/s")}

    def _flow(self, now: Now) -> Array:
        running = is_on(self.times, now.held["edges_passed"]) & ~now.held["shut"]
        return jnp.where(running & ~now.tanks[0].dry, self.rate, 0.0)
