"""From a scenario, an objective and constraints to the best parameters."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from vmsim.parameters.specs import Setting, read_argument
from vmsim.parameters.words import Flag
from vmsim.scenario.scenario import Scenario
from vmsim.simulation.diagnostics import warnings_of
from vmsim.simulation.trajectory import Trajectory
from vmsim.studies.derivatives.jacobians import MODE, cheaper_mode
from vmsim.studies.optimizing.descent import Outcome, Settings, descend
from vmsim.studies.optimizing.goals import Constraint, Goals, Quantity
from vmsim.studies.progress import search_bar
from vmsim.studies.search.trials import Starts, Study, Trials, from_each, starting_points
from vmsim.studies.search.unknowns import Parameters, Unknowns
from vmsim.studies.varying.targets import check_plain
from vmsim.views import View, Viewable, brief


@dataclass(frozen=True, repr=False)
class Optimum(Viewable):
    """The best point that was found, in SI units. `optimum["engine.burns"]` is one value."""

    values: dict[str, Any]
    """By the paths that were given, as `Scenario.set` takes them."""
    objective: float
    constraints: dict[str, Any]
    """The value of each one's quantity, by its name."""
    converged: bool
    """Whether it meets the constraints, and no small change improves it."""
    feasible: bool
    message: str
    """How the search ended, and if badly, what to do."""
    scenario: Scenario
    """With the values in place."""
    trajectory: Trajectory
    history: np.ndarray
    """The objective at the start and after each iteration."""
    starts: xr.Dataset
    """Along `start`, each search's `objective`, `converged`, `feasible`, `initial` and `final`."""
    runs: int
    _rows: list[list[str]] = field(default_factory=list)

    def __getitem__(self, path: str) -> Any:
        return self.values[path] if path in self.values else self.scenario.get(path)

    def _view(self) -> View:
        title = "Optimum" if self.converged else "NOT an optimum"
        return View(title, ("", "Value", "Unit", ""), self._rows, [self.message])


# Reverse mode compiles so much longer that it must save as much as this many more outputs cost.
_REVERSE_HANDICAP = 3
_MOST_NAMED = 4


def optimize(
    scenario: Scenario,
    objective: Quantity,
    parameters: Parameters,
    *,
    constraints: Constraint | Iterable[Constraint] = (),
    maximize: bool = False,
    starts: Starts = 1,
    seed: int = 0,
    tolerance: float = 1e-4,
    iterations: int = 200,
    mode: str = "auto",
    progress: bool | None = None,
) -> Optimum:
    """Find the parameters that make a function of the run least. It warns unless it converges.

    Args:
        scenario: The search starts from its values.
        objective: An output at the end of the run, an event's time, or a function of the
            trajectory that is written with `jax.numpy`. A second argument gets the scenario.
        parameters: Paths. In a dict, each has None or bounds as (low, high).
        constraints: Limits on other quantities.
        maximize: Whether to seek the largest value instead.
        starts: How many points to search from, or for some of the paths a list of values.
        seed: Of the starts that are drawn.
        tolerance: The fraction of the objective's gradient that may remain. The objective and the
            constraints are then settled to about its square.
        iterations: The most from each start.
        mode: Of the derivatives: "forward", "reverse", or "auto" for the cheaper.
        progress: Whether to show it; by default, in a terminal or a notebook.
    """
    check_plain(scenario)
    unknowns = Unknowns(scenario, parameters)
    unknowns.refuse_priors()
    points = starting_points(unknowns, starts, seed)
    sign = -1.0 if read_argument("maximize", maximize, Flag()) else 1.0
    tolerance = read_argument("tolerance", tolerance, Setting(at_least=1e-7, at_most=0.03))
    iterations = read_argument("iterations", iterations, Setting(at_least=1, whole=True))
    mode = read_argument("mode", mode, MODE)
    goals = Goals(scenario, objective, constraints)
    if mode == "auto":
        mode = cheaper_mode(len(unknowns.names), len(goals.owner) + _REVERSE_HANDICAP)
    search = partial(descend, Settings(goals, sign, tolerance, iterations))
    with search_bar(progress, "Optimizing") as bar, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Values in x were outside bounds")  # By rounding.
        study = Study(scenario, unknowns, goals, mode, bar)
        outcomes = from_each(study, points, search)
        found = [outcome for outcome in outcomes if outcome is not None]
        best = _best(found, sign, tolerance)
        trial = Trials(study).require(x := unknowns.normalized(best.x))
    runs, converged = sum(outcome.runs for outcome in found), best.ending == "converged"
    message = _message(best, goals, unknowns) + _about_starts(best, outcomes, tolerance)
    for text in [*[message] * (not converged), *warnings_of(trial.diagnostics)]:
        warnings.warn(text, stacklevel=2)
    figures = [best.values[goals.owner == i].reshape(s)[()] for i, s in enumerate(goals.shapes)]
    return Optimum(
        values=unknowns.values(x),
        objective=float(best.values[0]),
        constraints=dict(zip(goals.names[1:], figures[1:], strict=True)),
        converged=converged,
        feasible=not best.misses.any(),
        message=message,
        scenario=scenario.set(unknowns.values(x)),
        trajectory=trial.trajectory,
        history=np.array(best.history),
        starts=_by_start(outcomes, points, unknowns),
        runs=runs,
        _rows=_rows(goals, figures, unknowns, x, sign),
    )


def _best(found: list[Outcome], sign: float, tolerance: float) -> Outcome:
    """The least miss, then the best objective. Among those that tie, one that converged."""
    best = min(found, key=lambda outcome: (outcome.misses.max(), sign * outcome.values[0]))
    equals = (o for o in found if o.ending == "converged" and _ties(o, best, found, tolerance))
    return best if best.ending == "converged" else next(equals, best)


def _ties(a: Outcome, b: Outcome, found: list[Outcome], tolerance: float) -> bool:
    span = np.ptp([value for outcome in found for value in outcome.history])
    return not a.misses.any() and abs(a.values[0] - b.values[0]) <= tolerance * span / 100


def _message(outcome: Outcome, goals: Goals, unknowns: Unknowns) -> str:
    steps = f"{len(outcome.history) - 1} iterations"
    worst = {goals.owner[row]: row for row in np.argsort(outcome.misses) if outcome.misses[row]}
    missed = "; ".join(goals.against_limit(row, outcome.values[row]) for row in worst.values())
    bounds = [f"{n} is at its {side} bound" for n, side in unknowns.at_bounds(outcome.x).items()]
    idle = [name for name, is_idle in zip(unknowns.names, outcome.idle, strict=True) if is_idle]
    text = {
        "converged": f"Converged after {steps}.",
        "infeasible": (
            f"Infeasible: the search found no values that meet the constraints. At the nearest, "
            f"{missed}{', and ' * bool(bounds)}{_some(bounds)}. Relax a constraint or a bound, "
            "free more parameters, or try more starts."
        ),
        "flat": "Did not converge: it has no gradient. Start where the parameters matter.",
        "iterations": f"Did not converge in {steps}. Raise iterations, or go on from this result.",
        "failures": f"Did not converge: better values lie where the run fails. {outcome.why}",
        "stalled": (
            f"Did not converge: after {steps} no step helps, although a gradient remains. Look for "
            "a kink, as from max or abs, and make it a constraint; or tighten the run's accuracy, "
            "or loosen tolerance."
        ),
    }[outcome.ending]
    if missed and outcome.ending != "infeasible":
        text += f" So far {missed}."
    return text + f" Nothing changes with {_some(idle)} here." * bool(idle)


def _about_starts(best: Outcome, outcomes: list[Outcome | None], tolerance: float) -> str:
    found = [outcome for outcome in outcomes if outcome is not None]
    if len(outcomes) == 1 or best.misses.any():
        return f" None of {len(outcomes)} starts met them." * (len(outcomes) > 1)
    same = sum(_ties(outcome, best, found, tolerance) for outcome in found)
    return f" {same} of {len(outcomes)} starts reached this objective."


def _some(items: list[str]) -> str:
    rest = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + f" and {rest} more" * (rest > 0)


def _by_start(outcomes: list[Outcome | None], points: np.ndarray, unknowns: Unknowns) -> xr.Dataset:
    """A start whose first run fails has NaN for its end."""
    ends = [
        unknowns.normalized(o.x) if o else x * np.nan for o, x in zip(outcomes, points, strict=True)
    ]
    data = {
        "objective": ("start", [o.values[0] if o else np.nan for o in outcomes]),
        "converged": ("start", [o is not None and o.ending == "converged" for o in outcomes]),
        "feasible": ("start", [o is not None and not o.misses.any() for o in outcomes]),
        "initial": (("start", "parameter"), points),
        "final": (("start", "parameter"), np.array(ends)),
    }
    return xr.Dataset(data, {"parameter": list(unknowns.names)})


def _rows(
    goals: Goals, figures: list[np.ndarray], unknowns: Unknowns, x: np.ndarray, sign: float
) -> list[list[str]]:
    roles = ["minimized" if sign > 0 else "maximized", *["constrained"] * (len(figures) - 1)]
    rows = [
        list(row) for row in zip(goals.names, map(brief, figures), goals.units, roles, strict=True)
    ]
    bounds = {name: f"at its {side} bound" for name, side in unknowns.at_bounds(x).items()}
    chosen = zip(unknowns.names, x, unknowns.units, strict=True)
    return rows + [[name, brief(value), unit, bounds.get(name, "")] for name, value, unit in chosen]
