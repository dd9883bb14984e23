"""What becomes of a run that fails: NaN inside a transformation, and an error outside."""

import warnings
from collections.abc import Mapping
from typing import Any

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.model import Model
from vmsim.dynamics.stiffness import fastest_rates
from vmsim.errors import SimulationError
from vmsim.maths.tracing import is_traced
from vmsim.simulation.integrate import History
from vmsim.simulation.run import Run
from vmsim.simulation.status import Status

# Step times rate. RK4 is unstable beyond 2.8, and higher orders, though stable a little longer,
# then have about two steps per period.
_STABILITY_LIMIT = 2.8
_RESOLVED = 0.3


class Verdict(eqx.Module):
    """How a run ended, and what a message about it needs."""

    status: Array
    reached: Array
    rates: Array
    """Of each effector by itself."""
    spoiled: Array
    """For each column of the results, when it is first not finite although the state is."""
    cautions: dict[str, Array]
    """The first sample time of each warning; infinite if it never applied."""
    run: Run = eqx.field(static=True)
    effectors: tuple[str, ...] = eqx.field(static=True)
    results: tuple[str, ...] = eqx.field(static=True)


def judge(
    model: Model,
    run: Run,
    history: History,
    results: Mapping[tuple[str, ...], Any],
    cautions: Mapping[str, Array] | None = None,
) -> Verdict:
    """Add to the integrator's status what it cannot see.

    The axes of a result are time, then its names if it has several.
    """
    times = run.times()
    tables = [
        jnp.concatenate([leaf.reshape(len(times), -1) for leaf in jax.tree.leaves(result)], 1)
        for result in results.values()
    ]
    widths = [t.shape[1] // len(key) for key, t in zip(results, tables, strict=True) for _ in key]
    names = tuple(np.repeat([name for key in results for name in key], widths).tolist())
    effectors = tuple(name for stack in model.stacks for name in stack.names)
    first = jnp.where(jnp.isfinite(jnp.concatenate(tables, 1)), jnp.inf, times[:, None]).min(0)
    spoiled = jnp.where(history.status == Status.OK, first, jnp.inf)
    status = jnp.where((spoiled < jnp.inf).any(), Status.DIVERGED, history.status)
    rates = jnp.zeros(len(model.names))
    if run.step is not None and not isinstance(run.chosen_solver(), diffrax.AbstractImplicitSolver):
        rates = fastest_rates(_constant(model))
        step = run.interval() / run.steps_per_sample()
        status = jnp.where((rates * step > _STABILITY_LIMIT).any(), Status.STEP_TOO_LONG, status)
    since = {text: jnp.where(on, times, jnp.inf).min() for text, on in (cautions or {}).items()}
    return Verdict(status, history.reached, rates, spoiled, since, run, effectors, names)


def spoil_if_failed(results: Any, verdict: Verdict, parameters: Any) -> Any:
    """Make a failed run's results NaN, and their derivatives by every parameter too."""
    leaves = jax.tree.leaves(eqx.filter(parameters, eqx.is_inexact_array))
    numbers = jnp.concatenate([jnp.ravel(leaf) for leaf in leaves])
    poison = jnp.where(verdict.status == Status.OK, 0.0, jnp.nan)
    poison *= jnp.where(jnp.isfinite(numbers), numbers, 0.0).mean()
    return jax.tree.map(lambda values: values + poison, results)


def raise_if_failed(verdict: Verdict) -> None:
    """Raise the error of a failed run, or give the warnings of a finished one."""
    if is_traced((verdict.status, verdict.cautions)):
        return
    if int(verdict.status) != Status.OK:
        raise SimulationError(explain(verdict))
    for message in warnings_of(verdict):
        warnings.warn(message, stacklevel=3)


def warnings_of(verdict: Verdict) -> list[str]:
    times = {text: float(time) for text, time in verdict.cautions.items()}
    return [f"{text}, first at t = {time:g} s." for text, time in times.items() if time < np.inf]


def explain(verdict: Verdict) -> str:
    """Why a run failed, and the remedy."""
    status, run, names = int(verdict.status), verdict.run, verdict.effectors
    after = f"after t = {float(verdict.reached):g} s"
    if status == Status.STEP_TOO_LONG:
        rates = np.asarray(verdict.rates)
        return (
            f"run.step = {run.step:g} is too long for effectors.{names[rates.argmax()]}, which "
            f"moves at {rates.max():.3g} rad/s, so the run diverges. Use a step of "
            f"{_RESOLVED / rates.max():.2g} s or less, or leave out step and solver for adaptive "
            "steps."
        )
    if np.isfinite(spoiled := np.asarray(verdict.spoiled)).any():
        return (
            f"{verdict.results[spoiled.argmin()]} is not finite at t = {spoiled.min():g} s, "
            "although the state is. Look for a division by zero, as in a parabolic orbit."
        )
    if status == Status.TOO_MANY_STEPS:
        return (
            f"The run used up its steps between two samples {after}. Look for a very stiff spring "
            "or a switch that keeps repeating; otherwise loosen run.rtol and run.atol, or raise "
            "run.max_steps."
        )
    if status == Status.STALLED or run.step is None:
        return (
            f"The run diverged {after}: no step is short enough to give finite, accurate values. "
            "Look for a force that grows without bound, or a pass through the center of "
            "gravity's field."
        )
    return (
        f"The run diverged {after} with run.step = {run.step:g}. Use a shorter step, or leave out "
        "step and solver for adaptive steps."
    )


def _constant(tree: Any) -> Any:
    arrays, rest = eqx.partition(tree, eqx.is_array)
    return eqx.combine(jax.lax.stop_gradient(arrays), rest)
