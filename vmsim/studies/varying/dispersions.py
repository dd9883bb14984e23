"""How a parameter varies. Figures may carry a unit, and "2 %" is relative to the nominal value."""

import abc
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy import stats

from vmsim.errors import InputError, Problem
from vmsim.parameters.arrays import UnitVector
from vmsim.parameters.specs import Number, read_argument
from vmsim.studies.varying.laws import AbstractLaw, Independent, Target, Tilted, Turned

_FARTHEST = 5


class AbstractDispersion(abc.ABC):
    @abc.abstractmethod
    def law(self, target: Target) -> AbstractLaw: ...


@dataclass(frozen=True)
class Grid:
    """Values to be combined with every value of the other parameters."""

    values: Any


@dataclass(frozen=True, kw_only=True)
class Normal(AbstractDispersion):
    """About `mean`, or else the scenario's value. `low` and `high` truncate it.

    An array's entries are drawn independently. An attitude is turned about each of its axes.
    """

    sigma: Any
    mean: Any = None
    low: Any = None
    high: Any = None

    def law(self, target: Target) -> AbstractLaw:
        if isinstance(target.spec, UnitVector) and target.nominal.shape == (4,):
            if any(value is not None for value in (self.mean, self.low, self.high)):
                raise InputError(
                    Problem(target.path, "is an attitude. Give sigma alone, as an angle.")
                )
            angles = Target(target.path, np.zeros(3), Number(unit="rad"))
            return Turned(target.nominal, angles.read("sigma", self.sigma, at_least=0))
        mean = target.nominal if self.mean is None else target.read("mean", self.mean)
        sigma = target._replace(nominal=mean).read("sigma", self.sigma, at_least=0)
        low, high = (
            np.full(mean.shape, end) if value is None else target.read(name, value, infinite=True)
            for name, value, end in (("low", self.low, -np.inf), ("high", self.high, np.inf))
        )
        varies = sigma > 0
        _require_order(target, low[varies], high[varies], np.less)
        center, scale = mean[varies], sigma[varies]
        if (np.maximum(low[varies] - center, center - high[varies]) > _FARTHEST * scale).any():
            reason = (
                f"has limits that leave out all within {_FARTHEST} sigma of its mean. Check them."
            )
            raise InputError(Problem(target.path, reason, mean))
        ends = ((limit[varies] - center) / scale for limit in (low, high))
        return Independent(target, mean, varies, stats.truncnorm(*ends, center, scale))


@dataclass(frozen=True)
class Uniform(AbstractDispersion):
    """From `low` to `high`, or within `spread` on each side of the scenario's value."""

    low: Any = None
    high: Any = None
    _: KW_ONLY
    spread: Any = None

    def law(self, target: Target) -> AbstractLaw:
        given = [value is not None for value in (self.low, self.high, self.spread)]
        if given == [False, False, True]:
            spread = target.read("spread", self.spread, at_least=0)
            low, high = np.asarray(target.nominal - spread), np.asarray(target.nominal + spread)
        elif given == [True, True, False]:
            low, high = target.read("low", self.low), target.read("high", self.high)
        else:
            reason = "has an unclear uniform dispersion. Give low and high, or spread alone."
            raise InputError(Problem(target.path, reason))
        _require_order(target, low, high, np.less_equal)
        varies = high > low
        return Independent(target, low, varies, stats.uniform(low[varies], (high - low)[varies]))


@dataclass(frozen=True, kw_only=True)
class Cone(AbstractDispersion):
    """Tilts a vector about the scenario's value, and keeps its length.

    With `half_angle` alone, every direction inside the cone is equally likely. With `sigma`, the
    tilt is normal about each of the two axes across the vector, and `half_angle` truncates it.
    """

    half_angle: Any = None
    sigma: Any = None

    def law(self, target: Target) -> AbstractLaw:
        if target.nominal.shape != (3,) or not target.nominal.any():
            reason = "has no direction for a cone to spread about. Use a vector that is not zero."
            if target.nominal.shape == (4,):
                reason = 'is an attitude, not a vector. Use a Normal with a sigma such as "1 deg".'
            raise InputError(Problem(target.path, reason, target.nominal))
        if self.half_angle is None and self.sigma is None:
            raise InputError(
                Problem(target.path, "has a cone of no size. Give half_angle or sigma.")
            )
        spec = Number(unit="rad", above=0, at_most=np.pi)
        edge, sigma = (
            None if value is None else read_argument(f"{target.path}: {name}", value, spec)
            for name, value in (("half_angle", self.half_angle), ("sigma", self.sigma))
        )
        return Tilted(target.nominal, edge or np.pi, sigma)


def _require_order(target: Target, low: np.ndarray, high: np.ndarray, order: Any) -> None:
    if not np.all(order(low, high)):
        raise InputError(
            Problem(f"{target.path}: low", "is not below high. Swap them.", low.squeeze())
        )
