"""A scenario as a compiled program takes it, with the numbers of its runs as operands.

So a change of the duration, a step, a tolerance or the samples compiles nothing.
"""

import copy
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from vmsim import limits
from vmsim.errors import InputError, Problem
from vmsim.parameters.frozen import Frozen
from vmsim.simulation.grid import Grid, sample_grid
from vmsim.simulation.links import Team, exchange_period, teams_of
from vmsim.simulation.run import Run
from vmsim.simulation.scenario import Scenario
from vmsim.simulation.solving import Solving

_KEPT = 8


class Setup(NamedTuple):
    scenario: Scenario
    """Its runs have only their structure."""
    teams: tuple[Solving, ...]
    period: Any
    """Between two exchanges; None if there is one team."""


def set_up(scenario: Scenario) -> Setup:
    teams = teams_of(scenario)
    period, cell = exchange_period(teams), _noise_cell(scenario, teams)
    # The integrator sizes its limits by the time between two samples, which ticks divide.
    interval = None if period is None else min(period, teams[0].run.interval())
    solving = tuple(
        _solving(team.run, team.names, team.place, interval, cell if noisy else None)
        for team, noisy in zip(teams, _noisy(scenario, teams), strict=True)
    )
    return Setup(_structure_of(scenario), solving, period and np.float64(period))


def grid_of(scenario: Scenario) -> Grid:
    """The run's samples, and the ticks between them."""
    return _grid(scenario.run, exchange_period(teams_of(scenario)))


# Runs often follow each other with other parameters and the same settings.
_solving = functools.lru_cache(_KEPT)(Solving.of)


@functools.lru_cache(_KEPT)
def _grid(run: Run, period: float | None) -> Grid:
    return sample_grid(run.times(), period)


@functools.lru_cache(_KEPT)
def _blank_run(run: Run) -> Run:
    unused = dict.fromkeys(("sample", "sample_times", "rtol", "atol", "max_steps", "exchange"))
    return run.replace_unchecked(duration=1.0, step=run.step and 1.0, **unused)


def _blank(part: Any) -> Any:
    """Of an object's own tolerances, all that matters is whether it has any."""
    tolerance = (part.rtol or part.atol) and 1.0
    return part.replace_unchecked(step=part.step and 1.0, rtol=tolerance, atol=tolerance)


def _noisy(scenario: Scenario, teams: Sequence[Team]) -> list[bool]:
    parts = ([scenario.objects.get(name) for name in team.names] for team in teams)
    return [any(getattr(part, "noisy", False) for part in own) for own in parts]


def _noise_cell(scenario: Scenario, teams: Sequence[Team]) -> float | None:
    """The time between the points of continuous noise, if there is any."""
    marks = zip(teams, _noisy(scenario, teams), strict=True)
    if not (steps := [team.run.step or math.inf for team, noisy in marks if noisy]):
        return None
    assert scenario.noise is not None
    if max(steps) / (cell := scenario.noise.step or min(steps)) > limits.REPEATS_IN_A_STEP:
        reason = f"fits over {limits.REPEATS_IN_A_STEP:,} times in a step. Lengthen it."
        raise InputError(Problem("noise.step", reason, cell))
    return cell


def _structure_of(scenario: Scenario) -> Scenario:
    objects = Frozen((name, _blank(part)) for name, part in scenario.objects.items())
    changed = copy.copy(scenario)
    object.__setattr__(changed, "run", _blank_run(scenario.run))
    object.__setattr__(changed, "objects", objects)
    return changed
