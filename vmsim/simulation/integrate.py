"""Integrating systems over a grid of times, and what is recorded of them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.dynamics.system import AbstractSystem
from vmsim.maths.vectors import select
from vmsim.simulation.grid import Grid, Point
from vmsim.simulation.integrator import Carry, Integrator
from vmsim.simulation.run import Run
from vmsim.simulation.status import Status

OVER_TIME = "over_time"
"""The name by which the loops over a run's samples are found in a trace."""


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


def integrate(system: AbstractSystem, run: Run) -> History:
    start = Point(jnp.zeros(()), *system.start(), size=jnp.zeros(()))
    return integrate_together([system], [run], Grid(run.times()), [start])[0]


def integrate_together(
    systems: Sequence[AbstractSystem],
    runs: Sequence[Run],
    grid: Grid,
    starts: Sequence[Point],
    exchange: Exchange | None = None,
) -> list[History]:
    """Each system advances by itself from one time of the grid to the next."""
    sides = [
        (Integrator(run, ravel_pytree(start.state)[1]), system)
        for system, run, start in zip(systems, runs, starts, strict=True)
    ]

    def advance(carries: list[Carry], row: Any) -> tuple[list[Carry], list[Any]]:
        start, end, tick, early = row
        carries = [
            i.advance(s, start, end, early, c) for (i, s), c in zip(sides, carries, strict=True)
        ]
        if exchange is not None:
            states = [i.unravel(c.y_sample) for (i, _), c in zip(sides, carries, strict=True)]
            helds = exchange(end, states, [c.held for c in carries])
            carries = [
                i.with_held(s, select(tick, held, c.held), c)
                for (i, s), held, c in zip(sides, helds, carries, strict=True)
            ]
        return carries, [(c.y_sample, c.held, c.status, c.steps) for c in carries]

    early = np.zeros(len(grid.times), bool)
    if exchange is not None and any(system.late_switches() for system in systems):
        # Each time comes twice, so that there is an exchange both before and after late switches.
        samples = np.arange(len(early)) if grid.samples is None else grid.samples
        grid = Grid(jnp.repeat(grid.times, 2), jnp.repeat(grid.ticks, 2), 2 * samples + 1)
        early = np.tile([True, False], len(early))
    times = jnp.asarray(grid.times)
    first = [i.begin(s, start) for (i, s), start in zip(sides, starts, strict=True)]
    intervals = (jnp.append(times[0], times[:-1]), times, grid.ticks, early)
    with jax.named_scope(OVER_TIME):
        lasts, rows = jax.lax.scan(advance, first, intervals)
    histories = []
    for (i, _), c, (y, held, status, steps) in zip(sides, lasts, rows, strict=True):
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
