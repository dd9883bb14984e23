"""The times at which an integration halts, and where it starts from."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.maths.tracing import is_traced

# As a share of the period: a tick this near another time is the same one.
_NEAR = 1e-7


class Point(NamedTuple):
    """All that a system needs to go on."""

    time: Array
    """Its derivative is that of a switch which it has just made."""
    state: Any
    held: Any
    size: Array
    """Of the next adaptive step; zero if none is known."""


class Grid(NamedTuple):
    times: Any
    """In order. The first is the start."""
    ticks: Any = None
    """Marks those at which groups exchange their signals."""
    samples: Any = None
    """The indices of those that are recorded; None for all."""

    def resizable(self) -> dict[str, Any]:
        return {"times": (self.times, self.ticks), "samples": self.samples}


def sample_grid(samples: np.ndarray, period: float | None) -> Grid:
    """The samples, and any ticks between them."""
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
