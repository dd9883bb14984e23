"""Integrating systems over a grid of times, and what is recorded of them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.dynamics.system import AbstractSystem
from vmsim.maths.vectors import select
from vmsim.simulation.grid import Grid, Point
from vmsim.simulation.integrator import Carry, Integrator, Span
from vmsim.simulation.solving import Solving
from vmsim.simulation.status import Status


class History(NamedTuple):
    """The states at the sample times, and how the run ended."""

    state: Any
    held: Any
    status: Array
    reached: Array
    """The last sample time with a sound state."""
    steps: Array
    times: Array
    end: Point


Exchange = Callable[[Array, Sequence[Any], Sequence[Any]], Sequence[Any]]
"""From the time, and each system's state and held values, to their new held values."""


def integrate(system: AbstractSystem, run: Solving, grid: Grid) -> History:
    start = Point(jnp.zeros(()), *system.start(), size=jnp.zeros(()))
    return integrate_together([system], [run], grid, [start])[0]


def integrate_together(
    systems: Sequence[AbstractSystem],
    runs: Sequence[Solving],
    grid: Grid,
    starts: Sequence[Point],
    exchange: Exchange | None = None,
) -> list[History]:
    """Each system advances by itself from one time of the grid to the next."""
    sides = [
        (Integrator(run, ravel_pytree(start.state)[1]), system, run)
        for system, run, start in zip(systems, runs, starts, strict=True)
    ]

    def advance(carries: list[Carry], row: tuple[Span, Any]) -> tuple[list[Carry], list[Any]]:
        span, tick = row
        carries = [i.advance(s, r, span, c) for (i, s, r), c in zip(sides, carries, strict=True)]
        if exchange is not None:
            states = [i.unravel(c.y_sample) for (i, *_), c in zip(sides, carries, strict=True)]
            helds = exchange(span.end, states, [c.held for c in carries])
            carries = [
                i.with_held(s, r, select(tick, held, c.held), c)
                for (i, s, r), held, c in zip(sides, helds, carries, strict=True)
            ]
        return carries, [(c.y_sample, c.held, c.status, c.steps) for c in carries]

    early = jnp.zeros_like(grid.times, bool)
    if exchange is not None and any(system.late_switches() for system in systems):
        # Each time comes twice, so that there is an exchange both before and after late switches.
        samples = jnp.arange(early.size) if grid.samples is None else grid.samples
        grid = Grid(
            _paired(grid.times, grid.times), _paired(grid.ticks, grid.ticks), 2 * samples + 1
        )
        early = _paired(~early, early)
    times = jnp.asarray(grid.times)
    first = [i.begin(s, r, start) for (i, s, r), start in zip(sides, starts, strict=True)]
    before = times[jnp.maximum(jnp.arange(times.size) - 1, 0)]
    lasts, rows = jax.lax.scan(advance, first, (Span(before, times, early), grid.ticks))
    histories = []
    for (i, *_), c, (y, held, status, steps) in zip(sides, lasts, rows, strict=True):
        reached = jnp.where(status == Status.OK, times, times[0]).max()
        kept = (y, held, times)
        y, held, at = (
            kept if grid.samples is None else jax.tree.map(lambda a: a[grid.samples], kept)
        )
        size = jnp.zeros(()) if c.memory.size is None else c.memory.size
        end = Point(c.t, i.unravel(c.y), c.held, size)
        histories.append(
            History(jax.vmap(i.unravel)(y), held, c.status, reached, steps.sum(), at, end)
        )
    return histories


def _paired(first: Any, second: Any) -> Array:
    return jnp.stack([first, second], 1).ravel()
