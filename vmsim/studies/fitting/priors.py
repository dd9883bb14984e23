"""What is known of the parameters beforehand, as further residuals."""

import numpy as np

from vmsim.errors import InputError, Problem
from vmsim.parameters.arrays import UnitVector
from vmsim.studies.search.unknowns import Unknowns
from vmsim.studies.varying.dispersions import Cone, Normal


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

    def slopes(self, x: np.ndarray) -> np.ndarray:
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
