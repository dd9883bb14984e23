"""What becomes of a run that fails: NaN inside a transformation, and an error outside."""

from typing import Any, NamedTuple

import diffrax
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.model import Model
from vmsim.dynamics.stiffness import fastest_rates
from vmsim.errors import SimulationError
from vmsim.parameters.specs import is_traced
from vmsim.simulation.integrate import History
from vmsim.simulation.run import Run
from vmsim.simulation.status import Status

# Step times rate. RK4 is unstable beyond 2.8, and higher orders, though stable a little longer,
# then have about two steps per period.
_STABILITY_LIMIT = 2.8
_RESOLVED = 0.3


class Verdict(NamedTuple):
    """How a run ended, and what a message about it needs."""

    status: Array
    reached: Array
    rates: Array


def judge(model: Model, run: Run, history: History, results: Any) -> Verdict:
    """Add to the integrator's status what it cannot see. Time is the first axis of `results`."""
    status, reached, times = history.status, history.reached, run.times()
    columns = [leaf.reshape(len(times), -1) for leaf in jax.tree.leaves(results)]
    sound = jnp.isfinite(jnp.concatenate(columns, 1)).all(1)
    spoiled = (status == Status.OK) & ~sound.all()
    first_bad = jnp.where(sound, jnp.inf, times).min()
    reached = jnp.where(spoiled, jnp.where(times < first_bad, times, 0).max(), reached)
    status = jnp.where(spoiled, Status.DIVERGED, status)
    rates = jnp.zeros(len(model.names))
    if run.step is not None and not isinstance(run.chosen_solver(), diffrax.AbstractImplicitSolver):
        rates = fastest_rates(_constant(model))
        step = run.interval() / run.steps_per_sample()
        status = jnp.where((rates * step > _STABILITY_LIMIT).any(), Status.STEP_TOO_LONG, status)
    return Verdict(status, jax.lax.stop_gradient(reached), rates)


def spoil_if_failed(results: Any, verdict: Verdict, parameters: Any) -> Any:
    """Make a failed run's results NaN, and their derivatives by every parameter too."""
    leaves = jax.tree.leaves(eqx.filter(parameters, eqx.is_inexact_array))
    numbers = jnp.concatenate([jnp.ravel(leaf) for leaf in leaves])
    poison = jnp.where(verdict.status == Status.OK, 0.0, jnp.nan)
    poison *= jnp.where(jnp.isfinite(numbers), numbers, 0.0).mean()
    return jax.tree.map(lambda values: values + poison, results)


def raise_if_failed(verdict: Verdict, run: Run, names: list[str]) -> None:
    if is_traced(verdict.status) or (status := int(verdict.status)) == Status.OK:
        return
    raise SimulationError(_explain(Status(status), verdict, run, names))


def _explain(status: Status, verdict: Verdict, run: Run, names: list[str]) -> str:
    after = f"after t = {float(verdict.reached):g} s"
    if status == Status.STEP_TOO_LONG:
        rates = np.asarray(verdict.rates)
        return (
            f"run.step = {run.step:g} is too long for effectors.{names[rates.argmax()]}, which "
            f"moves at {rates.max():.3g} rad/s, so the run diverges. Use a step of "
            f"{_RESOLVED / rates.max():.2g} s or less, or leave out step and solver for adaptive "
            "steps."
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
