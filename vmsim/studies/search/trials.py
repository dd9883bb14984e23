"""The runs of a search, each with its derivatives, and the points that it starts from."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from jax import Array
from scipy.stats import qmc

from vmsim import limits
from vmsim.compiler import backends
from vmsim.compiler.wrappers import jitted
from vmsim.errors import InputError, Problem, SimulationError, suggest
from vmsim.parameters.specs import Number, Setting, read_argument
from vmsim.scenario.scenario import Scenario
from vmsim.simulation.diagnostics import Diagnostics, explain
from vmsim.simulation.simulate import run_with_diagnostics
from vmsim.simulation.trajectory import Trajectory
from vmsim.studies.search.unknowns import Unknowns
from vmsim.studies.workers import count_cores
from vmsim.systems.status import Status

T = TypeVar("T")
Starts = int | Mapping[str, Any]
"""How many; or for some of the paths, a value for each start."""


class Trial(NamedTuple):
    values: np.ndarray
    jacobian: np.ndarray
    """With a last axis over the unknowns."""
    trajectory: Trajectory
    diagnostics: Diagnostics


class Study(NamedTuple):
    """What all the starts of a search share. One compiled program serves every run."""

    scenario: Scenario
    unknowns: Unknowns
    function: Callable[[Trajectory, Scenario], Array]
    mode: str
    bar: Any


class Trials:
    """The runs from one start. A run that fails, or that the scenario refuses, gives None."""

    def __init__(self, study: Study, cancelled: threading.Event | None = None) -> None:
        self.study, self.cancelled = study, cancelled or threading.Event()
        self.count, self.failures, self.why = 0, 0, ""
        self._recent: dict[bytes, Trial | None] = {}

    def __call__(self, x: np.ndarray) -> Trial | None:
        if self.cancelled.is_set():
            raise KeyboardInterrupt
        if (key := x.tobytes()) not in self._recent:
            self._recent = dict(list(self._recent.items())[-3:]) | {key: self._run(x)}
            self.count += 1
            self.failures += self._recent[key] is None
            self.study.bar.update()
        return self._recent[key]

    def require(self, x: np.ndarray) -> Trial:
        if (trial := self(x)) is None:
            raise SimulationError(f"The run at the starting values fails. {self.why}")
        return trial

    def search(self, method: Callable[["Trials", np.ndarray], T], x: np.ndarray) -> T | None:
        """What the method finds from a point whose own run does not fail."""
        found = None if self(x) is None else method(self, x)
        self._recent = {}  # Many starts would otherwise keep their last trajectories.
        return found

    def _run(self, x: np.ndarray) -> Trial | None:
        scenario, unknowns, function, mode, _ = self.study
        try:  # A traced run checks nothing, and bounds cannot express every rule.
            scenario.set(dict(zip(unknowns.names, x, strict=True)))
        except InputError as error:
            self.why = str(error)
            return None
        jacobian, (values, trajectory, diagnostics) = _run(
            scenario, unknowns.names, x, function, mode
        )
        values, jacobian = np.asarray(values), np.asarray(jacobian)
        sound = np.isfinite(jacobian).reshape(-1, len(x)).all(0)
        if int(diagnostics.status) != Status.OK:
            self.why = explain(diagnostics)
        elif not np.isfinite(values).all():
            self.why = "A result is not finite. Look for an event that does not happen, or a 0/0."
        elif not sound.all():
            self.why = (
                f"The derivative by {unknowns.names[sound.argmin()]} is not finite. "
                "Look for a norm or a square root of zero."
            )
        else:
            return Trial(values, jacobian, trajectory, diagnostics)
        return None


@jitted
def _run(scenario: Scenario, names: tuple[str, ...], x: Any, function: Any, mode: str) -> Any:
    def results(x: Array) -> tuple[Array, Any]:
        changed = scenario.set(dict(zip(names, x, strict=True)))
        trajectory, diagnostics = run_with_diagnostics(changed)
        values = function(trajectory, changed)
        return values, (values, trajectory, diagnostics)

    return (jax.jacfwd if mode == "forward" else jax.jacrev)(results, has_aux=True)(x)


def starting_points(unknowns: Unknowns, starts: Starts, seed: Any) -> np.ndarray:
    """A row for each start. Drawn ones follow the scenario's own, and fill the user's bounds."""
    if isinstance(starts, Mapping):
        return _given_points(unknowns, starts)
    count = read_argument("starts", starts, Setting(at_least=1, at_most=limits.STARTS, whole=True))
    seed = read_argument("seed", seed, Setting(at_least=0, whole=True))
    start = unknowns.start
    reach = np.where(np.isfinite(unknowns.width), np.inf, unknowns.scale(start) / 2)
    low, high = np.maximum(unknowns.low, start - reach), np.minimum(unknowns.high, start + reach)
    fractions = qmc.LatinHypercube(len(start), rng=seed).random(count - 1)
    return np.array([start, *map(unknowns.tidy, low + fractions * (high - low))])


def _given_points(unknowns: Unknowns, starts: Mapping[str, Any]) -> np.ndarray:
    points = None
    for path, values in starts.items():
        if (target := unknowns.targets.get(path)) is None:
            reason = f"is not among the parameters. {suggest(path, unknowns.targets, 'They are')}"
            raise InputError(Problem(f'starts: "{path}"', reason))
        spec = Number(unit=target.spec.unit, shape=None, infinite=True)
        rows = read_argument(f"starts: {path}", values, spec)
        if points is None and rows.ndim:
            points = np.tile(unknowns.start, (len(rows), 1))
        if points is None or rows.shape != (len(points), *target.nominal.shape):
            reason = "has the wrong shape. Give a list with one value for each start."
            raise InputError(Problem(f"starts: {path}", reason, rows))
        for point, row in zip(points, rows, strict=True):
            unknowns.scatter(path, row, point)
            if not (np.isfinite(point) & (unknowns.low <= point) & (point <= unknowns.high)).all():
                raise InputError(Problem(f"starts: {path}", "is outside its bounds. Move it.", row))
    if points is None or not len(points):
        raise InputError(Problem("starts", "lists nothing. Give a number, or values by path."))
    return points


def from_each(
    study: Study, points: np.ndarray, search: Callable[[Trials, np.ndarray], T]
) -> list[T | None]:
    """A search from each point, spread over the cores; None where the first run fails."""
    cancelled = threading.Event()
    trials = [Trials(study, cancelled) for _ in points]
    trials[0](points[0])  # Compile once, before the threads ask for it.
    if len(points) == 1:
        trials[0].require(points[0])
        return [search(trials[0], points[0])]
    backend = backends.wanted()

    def in_a_thread(own: Trials, x: np.ndarray) -> T | None:
        with backends.use_backend(backend):
            return own.search(search, x)

    with ThreadPoolExecutor(count_cores()) as pool:
        try:
            found = list(pool.map(in_a_thread, trials, points))
        finally:
            cancelled.set()
    if all(result is None for result in found):
        raise SimulationError(f"The run fails at every start. At the first: {trials[0].why}")
    return found
