"""A dispersion applied to one parameter: its draws and its moments, in SI units."""

import abc
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from vmsim.errors import InputError, Problem
from vmsim.maths.vectors import across
from vmsim.parameters.arrays import Inertia, UnitVector
from vmsim.parameters.specs import Number, Spec, read_argument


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
                reason = (
                    "is a fraction of a nominal value of zero. Give it in the parameter's unit."
                )
                raise InputError(Problem(place, reason, value))
            is_size = name in ("sigma", "spread")
            if not is_size and not value.strip().startswith(("+", "-", "\N{MINUS SIGN}")):
                reason = (
                    'could be a value or an offset. Sign an offset, as in "+3 %", or give a number.'
                )
                raise InputError(Problem(place, reason, value))
            change = read_argument(place, value, spec) * np.abs(self.nominal)
            return np.asarray(change if is_size else self.nominal + change)
        array = read_argument(place, value, Number(shape=None, unit=self.spec.unit, **limits))
        if isinstance(self.spec, Inertia) and array.shape == (3,):
            array = np.diag(array)
        if array.shape not in ((), self.nominal.shape):
            reason = f"has the wrong shape. Give one number, or the shape {self.nominal.shape}."
            raise InputError(Problem(place, reason, value))
        if isinstance(self.spec, Inertia) and not np.array_equal(array, array.T):
            raise InputError(
                Problem(place, "is not symmetric. Mirror each product of inertia.", value)
            )
        return np.broadcast_to(array, self.nominal.shape)


def entry_sources(spec: Spec, shape: tuple[int, ...]) -> np.ndarray:
    """For each entry, the flat index of the one that sets it. An inertia mirrors its upper half."""
    places = np.arange(math.prod(shape)).reshape(shape)
    return np.minimum(places, places.T) if isinstance(spec, Inertia) else places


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


class Independent(AbstractLaw):
    def __init__(self, target: Target, rest: np.ndarray, varies: np.ndarray, law: Any) -> None:
        self.rest, self.varies, self.distribution = np.ravel(rest), np.ravel(varies), law
        self.shape, self.width = rest.shape, int(self.varies.sum())
        self.source = entry_sources(target.spec, rest.shape).ravel()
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


class Tilted(AbstractLaw):
    width = 2

    def __init__(self, vector: np.ndarray, edge: float, sigma: float | None) -> None:
        self.mean, self.edge, self.sigma = vector, edge, sigma
        first = across(vector)
        self.across = np.array([np.linalg.norm(vector) * first, np.cross(vector, first)])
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


class Turned(AbstractLaw):
    width = 3

    def __init__(self, attitude: np.ndarray, sigma: np.ndarray) -> None:
        self.mean, self.sigma = attitude, sigma
        w, x, y, z = attitude
        self.products = np.array([[-x, w, z, -y], [-y, -z, w, x], [-z, y, -x, w]])
        """Of the attitude with i, j and k."""
        self.covariance = self.products.T * (sigma / 2) ** 2 @ self.products

    def draw(self, uniform: np.ndarray) -> np.ndarray:
        half = stats.norm.ppf(uniform) * self.sigma / 2
        size = np.linalg.norm(half, axis=1, keepdims=True)
        return np.cos(size) * self.mean + np.sinc(size / np.pi) * half @ self.products
