"""A disturbance that wanders."""

from collections.abc import Iterator, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from vmsim.errors import Problem
from vmsim.objects.object import AbstractObject, Instant, Variable
from vmsim.parameters import fields
from vmsim.parameters.fields import Value


class GaussMarkov(AbstractObject):
    """An Ornstein-Uhlenbeck process: noise that is forgotten over a time constant."""

    sigma: Value = fields.number(
        "",
        "Its settled standard deviation, in SI units; a list makes a vector",
        shape=None,
        at_least=0,
    )
    time_constant: Value = fields.number("s", "Of its correlation", above=0)
    mean: Value = fields.number("", "What it returns to", default=0.0, shape=None)
    initial: Value = fields.number("", "The mean if left out", default=None, shape=None)
    source: str | None = fields.text(
        "Those that name the same one get the same noise; its own if left out", default=None
    )
    drives: str | None = fields.text(
        'An input that it commands, such as "gust.force"', default=None
    )

    def problems(self) -> Iterator[Problem]:
        for key in ("mean", "initial"):
            if np.shape(value := getattr(self, key)) not in ((), np.shape(self.sigma)):
                yield Problem(key, "does not match sigma. Give one number, or as many.", value)

    def states(self) -> Sequence[Variable]:
        first = self.mean if self.initial is None else self.initial
        return [Variable("value", first + 0 * self.sigma)]

    def rates(self, now: Instant) -> dict[str, Any]:
        return {"value": (self.mean - now.x["value"]) / self.time_constant}

    def noise(self, now: Instant) -> dict[str, Any]:
        size = self.sigma * jnp.sqrt(2 / self.time_constant)
        return {"value": size if self.source is None else {self.source: size}}

    def commands(self, now: Instant) -> dict[str, Any]:
        return {} if self.drives is None else {self.drives: now.x["value"]}
