"""From a scenario to its trajectory."""

from collections import OrderedDict
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp

from vmsim.dynamics.effector import Output
from vmsim.dynamics.outputs import cautions, observe_stacks, unstack
from vmsim.dynamics.vehicle import Vehicle
from vmsim.errors import InputError, Problem
from vmsim.maths.tracing import is_traced
from vmsim.runtime import require_64_bits
from vmsim.simulation.failures import Verdict, judge, raise_if_failed, spoil_if_failed
from vmsim.simulation.integrate import integrate
from vmsim.simulation.scenario import Scenario, build_model
from vmsim.simulation.trajectory import Trajectory

_FEW_EFFECTORS = 16


def simulate(scenario: Scenario) -> Trajectory:
    """Run a scenario. `jit`, `vmap`, `grad` and `jacfwd` all apply, with no extra argument.

    A run that fails raises `SimulationError`. Inside `jit` or `vmap`, where it cannot, its outputs
    and their derivatives are NaN, and `Trajectory.status` says why.
    """
    check_ready(scenario)
    few = len(scenario.effectors) <= _FEW_EFFECTORS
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
    return _trajectory(scenario, results, verdict), verdict


_run_whole = eqx.filter_jit(run_with_verdict)


def _run_and_take_apart(scenario: Scenario) -> tuple[Trajectory, Verdict]:
    """Each output of each effector takes a kernel to compile, which NumPy saves for 2 ms a run."""
    results, verdict = _run(scenario)
    if is_traced(results):
        return _trajectory(scenario, results, verdict), verdict
    return jax.device_put(_trajectory(scenario, *jax.device_get((results, verdict)))), verdict


def _trajectory(scenario: Scenario, results: Any, verdict: Verdict) -> Trajectory:
    times, stacked, events, steps = results
    outputs = {"time": Output(times, "s"), **unstack(scenario.effectors, stacked, 1)}
    return Trajectory(outputs, events, verdict.status, steps)


@eqx.filter_jit
def _run(scenario: Scenario) -> tuple[Any, Verdict]:
    model, run = build_model(scenario), scenario.run
    history = integrate(Vehicle(model), run)
    times, last = jnp.asarray(run.times()), jax.tree.map(lambda rows: rows[-1], history.held)
    if model.stops:  # The samples after a stop repeat the state at the stop, and its time.
        times = jnp.where(times < last.stopped_at.min(), times, last.stopped_at.min())
    samples = (times, history.state, history.held)
    outputs = jax.vmap(lambda *sample: observe_stacks(model, *sample))(*samples)
    names = [f"{tank}.dry" for tank in model.tanks] + [f"{stop}.time" for stop in model.stops]
    events = OrderedDict(zip(names, [*last.dry_since, *last.stopped_at], strict=True))
    warned = jax.vmap(lambda *sample: cautions(model, *sample))(*samples)
    verdict = judge(model, run, history, outputs, warned)
    outputs, events = spoil_if_failed((outputs, events), verdict, scenario)
    return (times, outputs, events, history.steps), verdict
