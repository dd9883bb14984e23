"""How a parameter varies. Figures may carry a unit, and "2 %" is a share of the nominal value."""

import abc
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from vmsim.errors import InputError, Problem
from vmsim.parameters.specs import Inertia, Number, Spec, UnitVector, read_argument


class Target(NamedTuple):
    """The parameter that a dispersion is applied to."""

    path: str
    nominal: np.ndarray
    spec: Spec

    def read(self, name: str, value: Any, **limits: Any) -> np.ndarray:
        """One of a dispersion's figures, in the shape of the parameter."""
        place, spec = f"{self.path}: {name}", Number(shape=None, **limits)
        if isinstance(value, str) and value.strip().endswith("%"):
            if not self.nominal.any():
                reason = "is a share of a nominal value of zero. Give it in the parameter's unit."
                raise InputError(Problem(place, reason, value))
            sign = np.abs if name in ("sigma", "spread") else np.asarray
            return read_argument(place, value, spec) * sign(self.nominal)
        array = read_argument(place, value, Number(shape=None, unit=self.spec.unit, **limits))
        if isinstance(self.spec, Inertia) and array.shape == (3,):
            array = np.diag(array)
        if array.shape not in ((), self.nominal.shape):
            reason = f"has the wrong shape. Give one number, or the shape {self.nominal.shape}."
            raise InputError(Problem(place, reason, value))
        return np.broadcast_to(array, self.nominal.shape)


class AbstractLaw(abc.ABC):
    """A dispersion of one parameter, with its figures in SI units."""

    width: int
    """How many uniform numbers one draw takes."""
    mean: np.ndarray
    covariance: np.ndarray
    """Of the flattened value."""

    @abc.abstractmethod
    def draw(self, uniform: np.ndarray) -> np.ndarray:
        """A value for each row of numbers between 0 and 1."""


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

    An array's entries are drawn independently.
    """

    sigma: Any
    mean: Any = None
    low: Any = None
    high: Any = None

    def law(self, target: Target) -> AbstractLaw:
        mean = target.nominal if self.mean is None else target.read("mean", self.mean)
        sigma = target._replace(nominal=mean).read("sigma", self.sigma, at_least=0)
        low, high = (
            np.full(mean.shape, end) if value is None else target.read(name, value, infinite=True)
            for name, value, end in (("low", self.low, -np.inf), ("high", self.high, np.inf))
        )
        varies = sigma > 0
        _require_order(target, low[varies], high[varies], np.less)
        center, scale = mean[varies], sigma[varies]
        ends = ((limit[varies] - center) / scale for limit in (low, high))
        return _Independent(target, mean, varies, stats.truncnorm(*ends, center, scale))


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
        return _Independent(target, low, varies, stats.uniform(low[varies], (high - low)[varies]))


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
        return _Tilted(target.nominal, edge or np.pi, sigma)


class _Independent(AbstractLaw):
    def __init__(self, target: Target, rest: np.ndarray, varies: np.ndarray, law: Any) -> None:
        self.rest, self.varies, self.distribution = np.ravel(rest), np.ravel(varies), law
        self.shape, self.width = rest.shape, int(self.varies.sum())
        # An inertia's lower triangle repeats the upper one's draws.
        source = np.arange(rest.size).reshape(rest.shape)
        self.source = np.ravel(
            np.minimum(source, source.T) if isinstance(target.spec, Inertia) else source
        )
        mean, variance = np.array(self.rest), np.zeros(rest.size)
        if self.width:
            mean[self.varies], variance[self.varies] = law.stats("mv")
        self.mean = mean[self.source].reshape(self.shape)
        self.covariance = np.diag(variance)[np.ix_(self.source, self.source)]
        if isinstance(target.spec, UnitVector) and not self.mean.any():
            reason = "has a dispersion about zero, which is no direction. Use a Cone."
            raise InputError(Problem(target.path, reason))

    def draw(self, uniform: np.ndarray) -> np.ndarray:
        values = np.tile(self.rest, (len(uniform), 1))
        values[:, self.varies] = self.distribution.ppf(uniform)
        return values[:, self.source].reshape(len(uniform), *self.shape)


class _Tilted(AbstractLaw):
    width = 2

    def __init__(self, vector: np.ndarray, edge: float, sigma: float | None) -> None:
        self.mean, self.edge, self.sigma = vector, edge, sigma
        length = np.linalg.norm(vector)
        first = np.cross(vector, np.eye(3)[np.abs(vector).argmin()])
        first /= np.linalg.norm(first)
        self.across = np.array([length * first, np.cross(vector, first)])
        tilts = self._tilt((np.arange(100_000) + 0.5) / 100_000)
        self.covariance = np.mean(np.sin(tilts) ** 2) / 2 * self.across.T @ self.across

    def draw(self, uniform: np.ndarray) -> np.ndarray:
        tilt, around = self._tilt(uniform[:, :1]), 2 * np.pi * uniform[:, 1]
        sideways = np.c_[np.cos(around), np.sin(around)] @ self.across
        return np.cos(tilt) * self.mean + np.sin(tilt) * sideways

    def _tilt(self, uniform: np.ndarray) -> np.ndarray:
        if self.sigma is None:
            return 2 * np.arcsin(np.sqrt(uniform) * np.sin(self.edge / 2))
        inside = -np.expm1(-((self.edge / self.sigma) ** 2) / 2)
        return self.sigma * np.sqrt(-2 * np.log1p(-uniform * inside))


def _require_order(target: Target, low: np.ndarray, high: np.ndarray, order: Any) -> None:
    if not np.all(order(low, high)):
        raise InputError(
            Problem(f"{target.path}: low", "is not below high. Swap them.", low.squeeze())
        )
