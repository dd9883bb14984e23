"""The inputs of every run. They depend only on the seed, the run's index and the number of runs."""

import math
import warnings
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.stats import qmc

from vmsim import limits
from vmsim.compiler.tracing import is_traced
from vmsim.errors import InputError, Problem, suggest
from vmsim.parameters.arrays import Inertia
from vmsim.parameters.specs import Number, Setting, read_argument
from vmsim.parameters.words import Choice
from vmsim.scenario.run import SEED_PATH
from vmsim.scenario.scenario import Scenario
from vmsim.studies.varying.dispersions import AbstractDispersion, Grid
from vmsim.studies.varying.laws import AbstractLaw, Target
from vmsim.studies.varying.targets import check_runs, find_targets

METHODS = ("random", "latin", "sobol")
Correlations = Mapping[tuple[str, str], float]


class Draws(NamedTuple):
    """How dispersions are drawn."""

    runs: Any = None
    seed: Any = 0
    method: str = "random"
    correlations: Correlations | None = None

    def checked(self) -> "Draws":
        if (
            isinstance(self.seed, bool)
            or not isinstance(self.seed, int | np.integer)
            or self.seed < 0
        ):
            raise InputError(Problem("seed", "is no seed. Give a whole number from 0.", self.seed))
        count = Setting(at_least=1, at_most=limits.RUNS, whole=True)
        runs = None if self.runs is None else read_argument("runs", self.runs, count)
        method = read_argument("method", self.method, Choice(options=METHODS))
        return Draws(runs, int(self.seed), method, self.correlations)


def make_inputs(
    scenario: Scenario, values: Mapping[str, Any], draws: Draws
) -> dict[str, np.ndarray]:
    """For each path, an array with a row per run. Grids vary slowest, the first of them most."""
    fresh_noise = _needs_seeds(scenario, values, draws)
    if not isinstance(values, Mapping) or not (values or fresh_noise):
        reason = 'names no parameter. Give a dict such as {"engine.thrust": [400, 450]}.'
        raise InputError(Problem("values", reason))
    targets = find_targets(scenario, [*values, *[SEED_PATH] * fresh_noise])
    laws = bind_laws(targets, values)
    grids = {p: _rows(targets[p], v.values) for p, v in values.items() if isinstance(v, Grid)}
    paired = {
        p: _rows(targets[p], v) for p, v in values.items() if p not in laws and p not in grids
    }
    count = _count(paired, draws.runs, bool(laws) or fresh_noise)
    shape = [*map(len, grids.values()), count]
    _check_size(math.prod(shape), targets)
    if fresh_noise:
        first = np.random.default_rng([draws.seed, int(scenario.get(SEED_PATH))]).integers(2**32)
        paired[SEED_PATH] = (first + np.arange(count)) % 2.0**32
    paired |= draw(laws, draws._replace(runs=count))
    *points, rows = np.indices(shape).reshape(len(shape), -1)
    picks = dict(zip(grids, points, strict=True))
    inputs = {path: (grids | paired)[path][picks.get(path, rows)] for path in targets}
    check_runs(scenario, inputs, laws)
    return inputs


def _check_size(runs: int, targets: Mapping[str, Target]) -> None:
    if runs > limits.RUNS:
        reason = f"make {runs:,} runs. Use fewer values, for {limits.RUNS:,} runs at most."
        raise InputError(Problem("The grids", reason))
    # Drawing and checking hold several copies.
    size = 4 * 8 * runs * sum(np.size(target.nominal) for target in targets.values())
    limits.check_memory(f"The inputs of {runs:,} runs", size, "Make fewer runs, or vary less.")


def _needs_seeds(scenario: Scenario, values: Any, draws: Draws) -> bool:
    """Each draw of a Monte Carlo study gets noise of its own, unless the seeds are given."""
    if scenario.noise is None or not isinstance(values, Mapping) or SEED_PATH in values:
        return False
    return draws.runs is not None or any(isinstance(v, AbstractDispersion) for v in values.values())


def bind_laws(targets: Mapping[str, Target], values: Mapping[str, Any]) -> dict[str, AbstractLaw]:
    return {p: v.law(targets[p]) for p, v in values.items() if isinstance(v, AbstractDispersion)}


def require_laws(targets: Mapping[str, Target], values: Any) -> dict[str, AbstractLaw]:
    laws = bind_laws(targets, values) if isinstance(values, Mapping) else {}
    if others := [path for path in targets if path not in laws]:
        raise InputError(Problem(others[0], "has no dispersion. Give a Normal, Uniform or Cone."))
    return laws


def draw(laws: Mapping[str, AbstractLaw], draws: Draws) -> dict[str, np.ndarray]:
    widths = {path: laws[path].width for path in sorted(laws)}
    uniform = uniform_numbers(widths, draws)
    paths, matrix = correlation_matrix(laws, draws.correlations)
    if paths:  # A Gaussian copula, which leaves each parameter's own distribution as it is.
        normal = stats.norm.ppf(np.concatenate([uniform[path] for path in paths], 1))
        mixed = _inside(stats.norm.cdf(normal @ np.linalg.cholesky(matrix).T))
        uniform |= zip(paths, mixed.T[:, :, None], strict=True)
    return {path: law.draw(uniform[path]) for path, law in laws.items()}


def uniform_numbers(widths: Mapping[str, int], draws: Draws) -> dict[str, np.ndarray]:
    """Columns for each name. Except by Sobol, they do not depend on the other names."""
    if draws.method == "sobol" and sum(widths.values()):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The balance properties")  # Best, not needed, at 2^n.
            table = qmc.Sobol(sum(widths.values()), bits=52, rng=draws.seed).random(draws.runs)
        ends = np.cumsum(list(widths.values()))[:-1]
        return dict(zip(widths, np.split(_inside(table), ends, axis=1), strict=True))
    columns = {}
    for name, width in widths.items():
        random = np.random.default_rng([draws.seed, zlib.crc32(name.encode())])
        if draws.method == "latin" and width:
            columns[name] = _inside(qmc.LatinHypercube(width, rng=random).random(draws.runs))
        else:
            columns[name] = _inside(random.random((draws.runs, width)))
    return columns


def correlation_matrix(
    laws: Mapping[str, AbstractLaw], correlations: Correlations | None
) -> tuple[list[str], np.ndarray]:
    """The correlated paths, and their matrix."""
    pairs = {} if correlations is None else correlations
    if not isinstance(pairs, Mapping) or not all(
        isinstance(pair, tuple) and len(pair) == 2 == len(set(pair)) for pair in pairs
    ):
        reason = 'must pair two paths, as in {("engine.thrust", "engine.isp"): 0.8}.'
        raise InputError(Problem("correlations", reason))
    paths = sorted({path for pair in pairs for path in pair}, key=str)
    scalars = [path for path, law in laws.items() if law.width == 1 and law.mean.ndim == 0]
    for path in paths:
        if path not in scalars:
            reason = f"is no dispersed single number. {suggest(path, scalars, 'Those are')}"
            raise InputError(Problem(f'correlations: "{path}"', reason))
    matrix = np.eye(len(paths))
    for (a, b), value in pairs.items():
        value = read_argument(
            f"The correlation of {a} and {b}", value, Number(at_least=-1, at_most=1)
        )
        if pairs.get((b, a), value) != value:
            raise InputError(
                Problem("correlations", f"gives two values for {a} and {b}. Keep one.")
            )
        # Just short of 1, so that a full correlation still has a Cholesky factor.
        matrix[paths.index(a), paths.index(b)] = value * (1 - 1e-14)
        matrix[paths.index(b), paths.index(a)] = value * (1 - 1e-14)
    if paths and np.linalg.eigvalsh(matrix)[0] <= 0:
        reason = "cannot all hold at once. Weaken them, or add the pairs that they imply."
        raise InputError(Problem("correlations", reason))
    return paths, matrix


def _inside(uniform: np.ndarray) -> np.ndarray:
    return np.clip(uniform, 2.0**-53, 1 - 2.0**-53)


def _rows(target: Target, values: Any) -> np.ndarray:
    if is_traced(values):
        reason = "is traced, but a sweep takes plain numbers. Use jax.vmap over vmsim.simulate."
        raise InputError(Problem(target.path, reason))
    values = list(values) if isinstance(values, range) else values
    rows = read_argument(
        target.path, values, Number(unit=target.spec.unit, shape=None, infinite=True)
    )
    if isinstance(target.spec, Inertia) and rows.shape[1:] == (3,):
        rows = rows[:, :, None] * np.eye(3)
    if rows.ndim == 0 or rows.shape[1:] != target.nominal.shape or len(rows) == 0:
        wanted = ", ".join(map(str, ("runs", *target.nominal.shape)))
        reason = f"has the shape {rows.shape}. Give a value for each run, in the shape ({wanted})."
        raise InputError(Problem(target.path, reason))
    return rows


def _count(paired: Mapping[str, np.ndarray], runs: int | None, dispersed: bool) -> int:
    lengths = {path: len(rows) for path, rows in paired.items()}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{path} has {length}" for path, length in lengths.items())
        reason = f"pair up, but their lengths differ: {listed}. For every combination, use a Grid."
        raise InputError(Problem("Arrays", reason))
    if runs is not None and not dispersed:
        raise InputError(
            Problem("runs", "counts draws, but nothing is dispersed. Leave it out.", runs)
        )
    for path, length in lengths.items():
        if runs not in (None, length):
            reason = f"differs from the {length} values of {path}. Leave it out, or use a Grid."
            raise InputError(Problem("runs", reason, runs))
        return length
    if dispersed and runs is None:
        raise InputError(Problem("runs", "is missing. Say how many to draw, as in runs=1000."))
    return runs or 1
