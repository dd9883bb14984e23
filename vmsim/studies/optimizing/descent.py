"""A search from one start by SLSQP, on scaled numbers, with its own test of convergence.

SLSQP reports success whenever its steps get small. So its end is scaled anew and held to the
first-order conditions, and another round follows if it fails them.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, least_squares, minimize, nnls

from vmsim.studies.optimizing.goals import Goals
from vmsim.studies.search.trials import Trial, Trials

_ROUNDS = 5
# Gradients are also taken this fraction of the scale away, since at an optimum they vanish.
_PROBE = 0.03
# SLSQP's first step is the objective's gradient, which this keeps to a fraction of the scale.
_FIRST_STEP = 0.2
# What a failed run scores, so that the line search steps back.
_FAILED = 1e6


class Settings(NamedTuple):
    goals: Goals
    sign: float
    tolerance: float
    iterations: int


class Outcome(NamedTuple):
    x: np.ndarray
    values: np.ndarray
    """The rows of the goals."""
    misses: np.ndarray
    """How far each is outside its limits, scaled; zero within the tolerance."""
    ending: str
    """ "converged", "infeasible", "flat", "iterations", "failures" or "stalled"."""
    history: list[float]
    idle: np.ndarray
    """Marks the unknowns that change nothing."""
    runs: int
    why: str
    """Of the last failed run."""


class _NoSlopeError(Exception):
    """SLSQP gave up stepping back from failed runs, and took one as its next point."""


def descend(settings: Settings, trials: Trials, x: np.ndarray) -> Outcome:
    history = [float(trials.require(x).values[0])]
    view, ending = _Scaled(settings, trials, x), "stalled"
    for _ in range(_ROUNDS):
        failures, before = trials.failures, x
        x = view.minimize(settings.iterations + 1 - len(history), history)
        view = _Scaled(settings, trials, x)
        if view.misses.any() and len(history) <= settings.iterations:
            view = _Scaled(settings, trials, x := view.nearest_feasible())
            if view.misses.any():
                ending = "infeasible"
                break
        if not view.misses.any() and view.is_stationary():
            if view.better is None:
                ending = "flat" if view.idle.all() else "converged"
                break
            view = _Scaled(settings, trials, x := view.better)  # It was a maximum or a saddle.
        ending = "failures" if trials.failures > failures else "stalled"
        if len(history) > settings.iterations:
            ending = "iterations"
            break
        if np.array_equal(x, before):
            break
    return Outcome(
        x, view.values, view.misses, ending, history, view.idle, trials.count, trials.why
    )


class _Scaled:
    """The problem about one point, in numbers `z` whose unit changes each row by about one.

    The rows are the goals', and then the gaps between times that must stay in order.
    """

    def __init__(self, settings: Settings, trials: Trials, x: np.ndarray) -> None:
        self.settings, self.trials, self.x = settings, trials, x
        self.unknowns = unknowns = trials.study.unknowns
        self.scale, self.zero, goals = unknowns.scale(x), np.zeros(len(x)), settings.goals
        self.bounds = (unknowns.low - x) / self.scale, (unknowns.high - x) / self.scale
        here = trials.require(x)
        # Unequal fractions, so that the probe keeps no symmetry of the point.
        offset = _PROBE * np.linspace(1, 0.5, len(x))
        probe = self.point(np.where(self.bounds[1] >= -self.bounds[0], offset, -offset))
        near = trials(probe) or here
        jacobian = np.maximum(np.abs(here.jacobian), np.abs(near.jacobian)) * self.scale
        sizes = np.linalg.norm(jacobian, axis=1)
        largest = np.array([sizes[goals.owner == goal].max(initial=0) for goal in goals.owner])
        weights = 1 / np.where(largest > 0, largest, np.maximum(np.abs(here.values), 1))
        self.values, self.idle = here.values, (jacobian * weights[:, None]).max(0) < 1e-12

        pairs = np.array(unknowns.in_order, int).reshape(-1, 2)
        self.gaps = np.eye(len(x))[pairs[:, 1]] - np.eye(len(x))[pairs[:, 0]]
        self.weights = np.r_[weights, 1 / self.scale[pairs].max(1)]
        self.low = np.r_[goals.low, np.zeros(len(pairs))] * self.weights
        self.high = np.r_[goals.high, np.full(len(pairs), np.inf)] * self.weights
        self.weights[0] *= settings.sign
        # A row that nothing moves would make SLSQP's equations singular.
        self.live = np.r_[sizes * weights > 1e-10, np.ones(len(pairs), bool)]
        self.misses = self._misses(here)
        gain = (here.values[0] - near.values[0]) * self.weights[0]
        improves = gain > 100 * settings.tolerance**2 and not self._misses(near).any()
        self.better = probe if improves else None

    def point(self, z: np.ndarray) -> np.ndarray:
        return self.unknowns.tidy(self.x + z * self.scale)

    def rows(self, z: np.ndarray) -> np.ndarray:
        if (trial := self.trials(self.point(z))) is None:
            return np.full(len(self.weights), np.nan)
        return np.r_[trial.values, self.gaps @ (self.x + z * self.scale)] * self.weights

    def jacobian(self, z: np.ndarray) -> np.ndarray:
        if (trial := self.trials(self.point(z))) is None:
            raise _NoSlopeError
        return np.r_[trial.jacobian, self.gaps] * self.scale * self.weights[:, None]

    def minimize(self, iterations: int, history: list[float]) -> np.ndarray:
        first, reached = self.rows(self.zero)[0], [self.zero]

        def gradient(z: np.ndarray) -> np.ndarray:
            """SLSQP asks for it once at each point that it accepts."""
            jacobian = self.jacobian(z)[0]
            if not np.array_equal(z, reached[-1]):
                reached.append(z.copy())
                history.append(float(self.rows(z)[0] / self.weights[0]))
                miss = np.abs(self._outside(self.rows(z))).max()
                text = f"objective {history[-1]:.8g}, constraints off by {miss:.0e}"
                self.trials.study.bar.set_postfix_str(text, refresh=False)
            return _FIRST_STEP * jacobian

        try:
            end = minimize(
                lambda z: np.nan_to_num(_FIRST_STEP * (self.rows(z)[0] - first), nan=_FAILED),
                self.zero,
                jac=gradient,
                method="SLSQP",
                bounds=Bounds(*self.bounds),  # pyright: ignore[reportArgumentType]
                constraints=self._constraints(),
                options={"maxiter": iterations, "ftol": self.settings.tolerance**2 / 100},
            ).x
            if np.isfinite(end).all():
                gradient(end)
        except _NoSlopeError:
            pass
        return self.point(reached[-1])

    def nearest_feasible(self) -> np.ndarray:
        """The point that misses the constraints least, whatever the objective."""
        pull = 1e-9 * np.eye(len(self.x))  # Against drift, where the constraints leave a choice.

        def jacobian(z: np.ndarray) -> np.ndarray:
            counts = (self._outside(self.rows(z - 1)) != 0) | (self.low == self.high)
            return np.r_[self.jacobian(z - 1) * counts[:, None], pull]

        # From ones, since least_squares takes its first trust radius from the start's size.
        result = least_squares(
            lambda z: np.r_[self._outside(self.rows(z - 1)), pull @ (z - 1)],
            self.zero + 1,
            jacobian,  # pyright: ignore[reportArgumentType]
            (self.bounds[0] + 1, self.bounds[1] + 1),
            method="dogbox",
            xtol=1e-12,
            gtol=1e-14,
            max_nfev=60,
        )
        return self.point(result.x - 1)

    def is_stationary(self) -> bool:
        """Whether the constraints and bounds that the point touches account for the gradient."""
        rows, jacobian, eye = self.rows(self.zero), self.jacobian(self.zero), np.eye(len(self.x))
        near = 100 * self.settings.tolerance**2
        normals = np.r_[
            jacobian[self.live & (rows - self.low <= near)],
            -jacobian[self.live & (self.high - rows <= near)],
            eye[self.bounds[0] >= -near],
            -eye[self.bounds[1] <= near],
            [self.zero],
        ]
        return nnls(normals.T, jacobian[0], maxiter=30 * len(normals))[1] <= self.settings.tolerance

    def _constraints(self) -> list[dict[str, Any]]:
        def one(kind: str, chosen: np.ndarray, sign: float, limits: np.ndarray) -> dict[str, Any]:
            return {
                "type": kind,
                "fun": lambda z: np.nan_to_num(
                    sign * (self.rows(z) - limits)[chosen], nan=-_FAILED
                ),
                "jac": lambda z: sign * self.jacobian(z)[chosen],
            }

        equal = self.live & (self.low == self.high)
        if np.linalg.matrix_rank(self.jacobian(self.zero)[equal], 1e-9) < equal.sum():
            equal[:] = False  # SLSQP takes equalities that repeat each other only as two limits.
        kinds = [
            ("eq", equal, 1.0, self.low),
            ("ineq", self.live & ~equal & (self.low > -np.inf), 1.0, self.low),
            ("ineq", self.live & ~equal & (self.high < np.inf), -1.0, self.high),
        ]
        return [one(*kind) for kind in kinds if kind[1].any()]

    def _outside(self, rows: np.ndarray) -> np.ndarray:
        return rows - np.clip(rows, self.low, self.high)

    def _misses(self, trial: Trial) -> np.ndarray:
        count = len(trial.values)
        rows = np.r_[trial.values * self.weights[:count], self.low[count:]]
        misses = np.abs(self._outside(rows))[:count]
        return np.where(misses > self.settings.tolerance**2, misses, 0.0)
