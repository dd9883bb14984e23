"""An input that follows a table over time."""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.records import Now, State
from vmsim.effectors.schedule import next_edge
from vmsim.errors import Problem
from vmsim.maths.vectors import divide
from vmsim.parameters import fields
from vmsim.parameters.fields import Value


class Profile(AbstractEffector):
    """It commands an input along straight lines between points, and holds the first and last."""

    input: str = fields.text('Such as "engine.gimbal" or "engine.throttle"')
    times: Value = fields.number(
        "s", "Of the points, in order; one that repeats makes a jump", shape=None, at_least=0
    )
    values: Value = fields.number("", "One for each time, in the input's SI unit", shape=None)

    def problems(self) -> Iterator[Problem]:
        if np.ndim(self.times) != 1 or not len(self.times) or (np.diff(self.times) < 0).any():
            yield Problem("times", "is not a list in order. Give one like [0, 30, 60].", self.times)
        elif np.shape(self.values)[:1] != self.times.shape:
            reason = f"does not match the times. Give {len(self.times)} numbers, or rows."
            yield Problem("values", reason, self.values)

    def initial_state(self) -> State:
        return State(held={"points_passed": 0})

    def next_switch(self, now: Now) -> Array | None:
        return next_edge(self.times, now.held["points_passed"])

    def switch(self, now: Now) -> State:
        return now.state._replace(held={"points_passed": now.held["points_passed"] + 1})

    def commands(self, now: Now) -> dict[str, Any]:
        passed = now.held["points_passed"]
        before, after = jnp.maximum(passed - 1, 0), jnp.minimum(passed, len(self.times) - 1)
        share = divide(now.time - self.times[before], self.times[after] - self.times[before])
        return {self.input: (1 - share) * self.values[before] + share * self.values[after]}

    def outputs(self, now: Now) -> dict[str, Any]:
        return {"value": self.commands(now)[self.input]}
