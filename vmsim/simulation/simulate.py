"""From a scenario to its trajectory."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from vmsim.compiling.wrappers import compiled, traced_once
from vmsim.coupling.group import Group
from vmsim.dynamics.outputs import Stacked, unstack
from vmsim.dynamics.records import Output
from vmsim.errors import InputError, Problem
from vmsim.maths.tracing import is_traced
from vmsim.runtime import require_64_bits
from vmsim.simulation.assembly import Assembly, assemble
from vmsim.simulation.checks.sizes import check_recorded
from vmsim.simulation.failures import Verdict, judge, raise_if_failed, spoil_if_failed
from vmsim.simulation.grid import Grid
from vmsim.simulation.integrate import History
from vmsim.simulation.scenario import Scenario, parts_of
from vmsim.simulation.setup import Setup, grid_of, set_up
from vmsim.simulation.trajectory import Trajectory

T = TypeVar("T")

_FEW_PARTS = 48


class Record(NamedTuple):
    """A trajectory whose outputs are still in their stacks."""

    times: Array
    outputs: Stacked
    events: dict[str, Array]
    steps: Any


def simulate(scenario: Scenario) -> Trajectory:
    """Run a scenario. `jit`, `vmap`, `grad` and `jacfwd` all apply, with no extra argument.

    A run that fails raises `SimulationError`. Inside `jit` or `vmap`, where it cannot, its outputs
    and their derivatives are NaN, and `Trajectory.status` says why.
    """
    check_ready(scenario)
    trajectory, verdict = run_with_verdict(scenario)
    raise_if_failed(verdict)
    return trajectory


def check_ready(scenario: Scenario) -> None:
    require_64_bits()
    if not isinstance(scenario, Scenario):
        reason = (
            f"is a {type(scenario).__name__}. Give a Scenario; vmsim.load reads one from a file."
        )
        raise InputError(Problem("scenario", reason))


def shapes_of(scenario: Scenario) -> Trajectory:
    """A trajectory with the shapes of this scenario's outputs in place of their values."""
    return eqx.filter_eval_shape(run_with_verdict, scenario)[0]


def run_with_verdict(scenario: Scenario) -> tuple[Trajectory, Verdict]:
    results, verdict = run_unfinished(scenario)
    if isinstance(results, Record) and not is_traced(results):
        return jax.device_put(finished(scenario, *jax.device_get((results, verdict)))), verdict
    return finished(scenario, results, verdict), verdict


def run_unfinished(scenario: Scenario) -> tuple[Trajectory | Record, Verdict]:
    """Each output of each effector takes code of its own, so many are left in their stacks."""
    program: compiled[..., Any] = _run_whole if len(parts_of(scenario)) <= _FEW_PARTS else _run
    return run_over(program, set_up(scenario), grid_of(scenario))


def finished(scenario: Scenario, results: Trajectory | Record, verdict: Verdict) -> Trajectory:
    return as_trajectory(scenario, results, verdict) if isinstance(results, Record) else results


def run_over(program: compiled[..., T], setup: Setup, grid: Grid, *more: Any) -> T:
    """A program whose last result is a verdict, unless it would record too much."""
    if jax.config.jax_disable_jit:  # pyright: ignore[reportAttributeAccessIssue]
        return program(setup, grid, *more)
    bound: Any = program.bind(setup, grid, *more)
    states, results = bound.example[-1].widths
    samples = grid.times if grid.samples is None else grid.samples
    check_recorded(max(states * len(grid.times), results * len(samples)))
    return bound()


def as_trajectory(scenario: Scenario, results: Record, verdict: Verdict) -> Trajectory:
    others = (*scenario.objects, *scenario.controllers)
    owners = (*scenario.effectors, *others)
    outputs = {"time": Output(results.times, "s")}
    outputs |= unstack(owners, results.outputs, results.times.ndim)
    return Trajectory(outputs, results.events, verdict.status, results.steps, others)


@compiled
def _run(setup: Setup, grid: Grid) -> tuple[Record, Verdict]:
    assembly = assemble(setup)
    return record(setup.scenario, assembly, assembly.integrate(grid, assembly.start()))


@compiled
def _run_whole(setup: Setup, grid: Grid) -> tuple[Trajectory, Verdict]:
    results, verdict = _run(setup, grid)
    return as_trajectory(setup.scenario, results, verdict), verdict


def record(
    scenario: Scenario, assembly: Assembly, histories: Sequence[History]
) -> tuple[Record, Verdict]:
    times, outputs, events, warned = histories[0].times, OrderedDict(), OrderedDict(), {}
    for group, history in zip(assembly.groups, histories, strict=True):
        if (stops := group.stop_times(history.end.held)).size:
            # The samples after a stop repeat the state at the stop, and its time.
            times = jnp.where(times < stops.min(), times, stops.min())
        observed, cautions = _observe(group, (times, history.state, history.held))
        outputs, warned = outputs | observed, warned | cautions
        for member, held in zip(group.members, history.end.held.members, strict=True):
            events |= member.events(held)
    verdict = judge(assembly, histories, outputs, warned)
    outputs, events = spoil_if_failed((outputs, events), verdict, scenario)
    return Record(times, outputs, events, sum(h.steps for h in histories)), verdict


def _observe(group: Group, samples: tuple[Any, ...]) -> tuple[Stacked, dict[str, Array]]:
    """The outputs and the warnings. A loop compiles sooner than `vmap`, and takes less memory."""

    @traced_once
    def at(group: Group, sample: tuple[Any, ...]) -> tuple[Stacked, dict[str, Array]]:
        found = group.each(lambda member, *own: member.cautions(*own), *sample)
        return group.outputs(*sample), {text: on for own in found for text, on in own.items()}

    return jax.lax.map(partial(at, group), samples)
