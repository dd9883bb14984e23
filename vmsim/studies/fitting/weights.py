"""How much each residual counts: the noise of a column, the loss, and the priors."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from vmsim.errors import InputError, Problem, suggest
from vmsim.parameters.arrays import UnitVector
from vmsim.parameters.specs import Number, read_argument
from vmsim.studies.fitting.data import Measurements
from vmsim.studies.search.unknowns import Unknowns
from vmsim.studies.varying.dispersions import Cone, Normal

# These widths, in standard deviations, keep 95 % of least squares' efficiency on normal noise.
_HUBER, _CAUCHY = 1.345, 2.385
# No noise is estimated below this fraction of the values, where the solver's own error lies.
_FINEST = 1e-9
_FEWEST = 3


class Loss(NamedTuple):
    """Functions of a squared residual, in units of the noise."""

    cost: Callable[[Any], Any]
    weight: Callable[[Any], Any]
    """The derivative of the cost."""
    curvature: Callable[[Any], Any]
    """Half the cost's second derivative by the residual itself."""
    robust: bool = True


LOSSES = {
    "squares": Loss(lambda z: z, np.ones_like, np.ones_like, robust=False),
    "huber": Loss(
        lambda z: np.where(z <= _HUBER**2, z, 2 * _HUBER * np.sqrt(z) - _HUBER**2),
        lambda z: _HUBER / np.maximum(np.sqrt(z), _HUBER),
        lambda z: 1.0 * (z <= _HUBER**2),
    ),
    "cauchy": Loss(
        lambda z: _CAUCHY**2 * np.log1p(z / _CAUCHY**2),
        lambda z: 1 / (1 + z / _CAUCHY**2),
        lambda z: (1 - z / _CAUCHY**2) / (1 + z / _CAUCHY**2) ** 2,
    ),
}


def spread(residuals: np.ndarray, robust: bool) -> np.ndarray:
    """The size of each column's residuals, as a standard deviation; zero if it has none."""
    sizes = []
    for column in residuals.T:
        values = np.abs(column[~np.isnan(column)])
        typical = np.median(values) / stats.norm.ppf(0.75) if robust and len(values) else 0.0
        sizes.append(typical or np.sqrt((values**2).sum() / max(len(values), 1)))
    return np.array(sizes)


def roughness(data: Measurements) -> np.ndarray:
    """A first figure for the noise, from second differences, which hardly see a smooth signal."""
    columns = (column[~np.isnan(column)] for column in data.values.T)
    return np.concatenate([spread(np.diff(c, 2)[:, None] / 6**0.5, True) for c in columns])


def least_noise(data: Measurements) -> np.ndarray:
    """A component that is zero throughout takes the size of the others in its unit."""
    sizes, units = np.nanmax(np.abs(data.values), 0), np.array(data.units)
    return np.array([_FINEST * (sizes[units == unit].max() or 1.0) for unit in units])


def read_noise(noise: Any, data: Measurements, unknowns: int) -> np.ndarray:
    """A standard deviation for each column; NaN where it is to be estimated."""
    sigmas, names = np.full(len(data.names), np.nan), data.names
    if noise is not None and not isinstance(noise, Mapping) and len(set(data.units)) > 1:
        reason = f'is one figure for several units. Give a dict, as in {{"{names[0]}": 0.01}}.'
        raise InputError(Problem("noise", reason, noise))
    given = noise if isinstance(noise, Mapping) else {} if noise is None else {None: noise}
    for key in sorted(given, key=lambda key: len(str(key))):  # A component goes before its vector.
        columns = [c for c, n in enumerate(names) if key in (None, n, n.rpartition(".")[0])]
        if not columns or len({data.units[c] for c in columns}) > 1:
            reason = f"is not a measured output. {suggest(str(key), names, 'They are')}"
            raise InputError(Problem(f'noise: "{key}"', reason))
        spec = Number(unit=data.units[columns[0]], above=0)
        sigmas[columns] = read_argument(f"noise: {key}" if key else "noise", given[key], spec)
    counts = (~np.isnan(data.values)).sum(0)
    scarce = np.isnan(sigmas) & ((counts < _FEWEST) | (counts.sum() <= unknowns))
    if scarce.any():
        column = scarce.argmax()
        reason = f"has too few values ({counts[column]}) to estimate its noise from. Give noise."
        raise InputError(Problem(names[column], reason))
    return sigmas


class Priors:
    """Each residual is a distance from the mean, in standard deviations."""

    def __init__(self, unknowns: Unknowns) -> None:
        self.unknowns, self.mean, count = unknowns, unknowns.start.copy(), len(unknowns.start)
        weights = np.zeros((count, count))
        for path, given in unknowns.given.items():
            target, slots = unknowns.targets[path], unknowns.slots[path]
            if not isinstance(given, Normal | Cone):
                continue
            law = given.law(target)
            if isinstance(given, Cone) and not isinstance(target.spec, UnitVector):
                raise InputError(Problem(path, "is not a direction. Give it a Normal prior."))
            if isinstance(given, Cone) or (isinstance(target.spec, UnitVector) and len(slots) == 4):
                variances, axes = np.linalg.eigh(law.covariance)  # The first is along it.
                sigma, block = np.sqrt(variances[1:].clip(0)), np.ix_(slots[1:], slots)
                weights[block] = axes[:, 1:].T / _positive(path, sigma)[:, None]
                continue
            mean = target.nominal if given.mean is None else target.read("mean", given.mean)
            sigma, free = target._replace(nominal=mean).read("sigma", given.sigma), slots >= 0
            unknowns.scatter(path, mean, self.mean)
            weights[slots[free], slots[free]] = 1 / _positive(path, sigma[free])
        self.weights = weights[weights.any(1)]

    def residuals(self, x: np.ndarray) -> np.ndarray:
        return self.weights @ (self.unknowns.normalized(x) - self.mean)

    def jacobian(self, x: np.ndarray) -> np.ndarray:
        return self.weights @ across(self.unknowns, x)


def across(unknowns: Unknowns, x: np.ndarray) -> np.ndarray:
    """The derivative of `unknowns.normalized`. It removes changes along a unit vector."""
    matrix = np.eye(len(x))
    for slots in unknowns.unit_vectors:
        vector, length = x[slots], np.linalg.norm(x[slots])
        block = np.eye(len(slots)) - np.outer(vector, vector) / length**2
        matrix[np.ix_(slots, slots)] = block / length
    return matrix


def _positive(path: str, sigma: np.ndarray) -> np.ndarray:
    if not (sigma > 0).all():
        reason = "has a prior whose sigma is zero. Widen it, or fit only the other entries."
        raise InputError(Problem(path, reason))
    return sigma
