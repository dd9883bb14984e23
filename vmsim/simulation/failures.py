"""What becomes of a run that fails: NaN inside a transformation, and an error outside."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.coupling.fault import Fault, last_message
from vmsim.errors import SimulationError
from vmsim.maths.tracing import constant, is_traced
from vmsim.simulation.assembly import Assembly
from vmsim.simulation.integrate import History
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
    """Of each part by itself."""
    spoiled: Array
    """For each column of the results, when it is first not finite although the state is."""
    cautions: dict[str, Array]
    """The first sample time of each warning; infinite if it never applied."""
    culprit: Array
    """The index of the team that failed first."""
    steps: Array
    """Each team's, as it was set; NaN if they are adaptive."""
    turns: Array
    """Each rate times the longest step that its part is given."""
    tables: tuple[str, ...] = eqx.field(static=True)
    """Where each team's settings come from."""
    widths: tuple[int, int] = eqx.field(static=True)
    """The numbers in the states at one time, and in the results at one sample."""
    parts: tuple[tuple[str, int], ...] = eqx.field(static=True)
    """The place of each rate's part, and its team."""
    results: tuple[str, ...] = eqx.field(static=True)
    faults: tuple[Fault, ...] = ()
    """What the members hold against the run. The last that applies sets the status."""


def judge(
    assembly: Assembly,
    histories: Sequence[History],
    results: Mapping[tuple[str, ...], Any],
    cautions: Mapping[str, Array] | None = None,
) -> Verdict:
    """Add to the integrator's status what it cannot see.

    The axes of a result are time, then its names if it has several.
    """
    times = jax.lax.stop_gradient(histories[0].times)
    statuses, reached = (
        jnp.array([h.status for h in histories]),
        jnp.array([h.reached for h in histories]),
    )
    culprit = jnp.where(statuses == Status.OK, jnp.inf, reached).argmin()
    tables = [
        jnp.concatenate([_as_table(leaf) for leaf in jax.tree.leaves(result)], 1)
        for result in results.values()
    ]
    widths = [t.shape[1] // len(key) for key, t in zip(results, tables, strict=True) for _ in key]
    names = tuple(np.repeat([name for key in results for name in key], widths).tolist())
    finite = jnp.isfinite(jnp.concatenate([jnp.zeros((times.size, 0)), *tables], 1))
    first = jnp.where(finite, jnp.inf, times[:, None]).min(0)
    spoiled = jnp.where(statuses[culprit] == Status.OK, first, jnp.inf)
    status = jnp.where((spoiled < jnp.inf).any(), Status.DIVERGED, statuses[culprit])
    parts, rates = _fastest_rates(constant(assembly))
    longest = jnp.array([assembly.teams[index].longest_step for _, index in parts])
    turns = rates * jnp.minimum(longest, jnp.inf if assembly.period is None else assembly.period)
    status = jnp.where((turns > _STABILITY_LIMIT).any(), Status.STEP_TOO_LONG, status)
    since = {text: jnp.where(on, times, jnp.inf).min() for text, on in (cautions or {}).items()}
    faults = assembly.faults([history.end for history in histories])
    for fault in faults:
        status = jnp.where(fault.applies, Status[fault.status], status)
    states = jax.tree.leaves([(history.end.state, history.end.held) for history in histories])
    verdict = Verdict(
        *(status, reached[culprit], rates, spoiled, since, culprit),
        steps=jnp.array([jnp.nan if team.step is None else team.step for team in assembly.teams]),
        turns=turns,
        tables=tuple(team.place for team in assembly.teams),
        widths=(sum(map(np.size, states)), len(names)),
        parts=parts,
        results=names,
        faults=faults,
    )
    return constant(verdict)


def _as_table(rows: Array) -> Array:
    return rows.reshape(rows.shape[0], math.prod(rows.shape[1:]))


def _fastest_rates(assembly: Assembly) -> tuple[tuple[tuple[str, int], ...], Array]:
    """Of the parts whose steps are fixed and explicit."""
    parts, rates = [], [jnp.zeros(0)]
    for index, (group, start) in enumerate(zip(assembly.groups, assembly.start(), strict=True)):
        if not assembly.teams[index].is_explicit():
            continue
        for places, own in group.each(lambda member, *_: member.fastest_rates(), *start[:3]):
            parts += [(place, index) for place in places]
            rates.append(own)
    return tuple(parts), jnp.concatenate(rates)


def spoil_if_failed(results: Any, verdict: Verdict, parameters: Any) -> Any:
    """Make a failed run's results NaN, and their derivatives by every parameter too."""
    leaves = jax.tree.leaves(eqx.filter(parameters, eqx.is_inexact_array))
    numbers = jnp.concatenate([jnp.zeros(1), *map(jnp.ravel, leaves)])
    poison = jnp.where(verdict.status == Status.OK, 0.0, jnp.nan)
    poison *= jnp.where(jnp.isfinite(numbers), numbers, 0.0).mean()
    return jax.tree.map(lambda values: values + poison, results)


def raise_if_failed(verdict: Verdict) -> None:
    """Raise the error of a failed run, or give the warnings of a finished one."""
    if is_traced((verdict.status, verdict.cautions)):
        return
    if int(verdict.status) != Status.OK:
        raise SimulationError(" ".join([explain(verdict), *warnings_of(verdict)]))
    for message in warnings_of(verdict):
        warnings.warn(message, stacklevel=3)


def warnings_of(verdict: Verdict) -> list[str]:
    times = {text: float(time) for text, time in verdict.cautions.items()}
    return [f"{text}, first at t = {time:g} s." for text, time in times.items() if time < np.inf]


def explain(verdict: Verdict) -> str:
    """Why a run failed, and the remedy."""
    if message := last_message(verdict.faults):
        return message
    status, team, steps = int(verdict.status), int(verdict.culprit), np.asarray(verdict.steps)
    table, step = verdict.tables[team], steps[team]
    after = f"after t = {float(verdict.reached):g} s"
    if status == Status.STEP_TOO_LONG:
        rates, worst = np.asarray(verdict.rates), np.nan_to_num(verdict.turns).argmax()
        place, team = verdict.parts[worst]
        table, step = verdict.tables[team], steps[team]
        implicit = ' If its own springs are stiff, use solver = "implicit".' * (
            "effectors." in place
        )
        return (
            f"{table}.step = {step:g} is too long for {place}, which moves at "
            f"{rates[worst]:.3g} rad/s, so the run diverges. Use a step of "
            f"{_RESOLVED / rates[worst]:.2g} s or less, or leave out step and solver for adaptive "
            f"steps.{implicit}"
        )
    if np.isfinite(spoiled := np.asarray(verdict.spoiled)).any():
        return (
            f"{verdict.results[spoiled.argmin()]} is not finite at t = {spoiled.min():g} s, "
            "although the state is. Look for a division by zero, as in a parabolic orbit."
        )
    if status == Status.TOO_MANY_STEPS:
        return (
            f"The run used up its steps between two samples {after}. Look for a very stiff spring "
            f"or a switch that keeps repeating; otherwise loosen {table}.rtol and {table}.atol, or "
            "raise run.max_steps."
        )
    if status == Status.STALLED or np.isnan(step):
        return (
            f"The run diverged {after}: no step is short enough to give finite, accurate values. "
            "Look for a force that grows without bound, or a pass through the center of "
            "gravity's field."
        )
    return (
        f"The run diverged {after} with {table}.step = {step:g}. Use a shorter step, or leave "
        "out step and solver for adaptive steps."
    )
