"""From a scenario to its trajectory."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from vmsim.coupling.group import Group
from vmsim.dynamics.outputs import Stacked, unstack
from vmsim.dynamics.records import Output
from vmsim.errors import InputError, Problem
from vmsim.maths.tracing import is_traced
from vmsim.runtime import require_64_bits
from vmsim.simulation.assembly import Assembly, assemble, tick_period
from vmsim.simulation.checks.sizes import check_recorded
from vmsim.simulation.failures import Verdict, judge, raise_if_failed, spoil_if_failed
from vmsim.simulation.grid import sample_grid
from vmsim.simulation.integrate import OVER_TIME, History
from vmsim.simulation.scenario import Scenario, parts_of
from vmsim.simulation.trajectory import Trajectory

_FEW_PARTS = 20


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
    few = len(parts_of(scenario)) <= _FEW_PARTS
    trajectory, verdict = (_run_whole if few else _run_and_take_apart)(scenario)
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
    results, verdict = _run(scenario)
    return as_trajectory(scenario, results, verdict), verdict


_run_whole = eqx.filter_jit(run_with_verdict)


def _run_and_take_apart(scenario: Scenario) -> tuple[Trajectory, Verdict]:
    """Each output of each effector takes a kernel to compile, which NumPy saves for 2 ms a run."""
    results, verdict = _run(scenario)
    if is_traced(results):
        return as_trajectory(scenario, results, verdict), verdict
    return jax.device_put(as_trajectory(scenario, *jax.device_get((results, verdict)))), verdict


def as_trajectory(scenario: Scenario, results: Record, verdict: Verdict) -> Trajectory:
    others = (*scenario.objects, *scenario.controllers)
    owners = (*scenario.effectors, *others)
    outputs = {"time": Output(results.times, "s"), **unstack(owners, results.outputs, 1)}
    return Trajectory(outputs, results.events, verdict.status, results.steps, others)


@eqx.filter_jit
def _run(scenario: Scenario) -> tuple[Record, Verdict]:
    assembly = assemble(scenario)
    return record(scenario, assembly, from_the_start(scenario, assembly))


def from_the_start(scenario: Scenario, assembly: Assembly) -> list[History]:
    grid = sample_grid(scenario.run.times(), tick_period(scenario))
    return assembly.integrate(grid, assembly.start())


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
    check_recorded(outputs)
    verdict = judge(assembly, histories, outputs, warned)
    outputs, events = spoil_if_failed((outputs, events), verdict, scenario)
    return Record(times, outputs, events, sum(h.steps for h in histories)), verdict


def _observe(group: Group, samples: tuple[Any, ...]) -> tuple[Stacked, dict[str, Array]]:
    """The outputs and the warnings. A loop compiles sooner than `vmap`, and takes less memory."""

    def at(sample: tuple[Any, ...]) -> tuple[Stacked, dict[str, Array]]:
        found = group.each(lambda member, *own: member.cautions(*own), *sample)
        return group.outputs(*sample), {text: on for own in found for text, on in own.items()}

    with jax.named_scope(OVER_TIME):
        return jax.lax.map(jax.checkpoint(at, prevent_cse=False), samples)  # pyright: ignore[reportPrivateImportUsage]
