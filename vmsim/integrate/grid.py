"""The times at which an integration halts, and where it starts from."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Bool, Float, Int

from vmsim.compiler.tracing import is_traced
from vmsim.maths.arrays import Scalar
from vmsim.systems.diagram import DiagramContext

# As a fraction of the period: a tick this near another time is the same one.
_NEAR = 1e-7


class Point(NamedTuple):
    """All that a diagram needs to go on."""

    context: DiagramContext
    """The derivative of its time is that of an event which it has just handled."""
    size: Scalar
    """Of the next adaptive step; zero if none is known."""


class Grid(NamedTuple):
    times: Float[Array | np.ndarray, " times"]
    """In order. The first is the start."""
    ticks: Bool[Array | np.ndarray, " times"] | None = None
    """Marks those at which solvers exchange their signals."""
    samples: Int[Array | np.ndarray, " samples"] | None = None
    """The indices of those that are recorded; None for all."""

    def __resizable__(self) -> dict[str, Any]:
        return {"times": (self.times, self.ticks), "samples": self.samples}


def sample_grid(samples: np.ndarray, period: float | None) -> Grid:
    """Return the samples, and any ticks between them."""
    if period is None:
        return Grid(samples)
    phases = samples / period
    on_tick = np.abs(phases - np.round(phases)) < _NEAR
    counts = np.arange(math.ceil(phases[0]), math.floor(phases[-1]) + 1)
    extra = np.setdiff1d(counts, np.round(phases[on_tick])) * period
    order = np.argsort(times := np.append(samples, extra), kind="stable")
    ticks = np.append(on_tick, np.ones(len(extra), bool))
    ticks[0] = samples[0] == 0  # A later start has had its exchange.
    return Grid(times[order], ticks[order], np.flatnonzero(order < len(samples)))


def step_grid(start: Any, end: Any, period: float | None, ticks: int) -> Grid:
    """From a time that may be traced to another, with room for so many ticks between them."""
    xp = jnp if is_traced((start, end)) else np
    if period is None:
        return Grid(xp.array([start, end]), samples=np.array([1]))
    coming = (xp.floor(start / period + _NEAR) + 1 + np.arange(ticks + 1)) * period
    times = xp.append(start, xp.where(coming < end - _NEAR * period, coming, end))
    return Grid(times, xp.append(end == 0, coming < end + _NEAR * period), np.array([ticks + 1]))
