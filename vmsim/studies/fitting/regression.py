"""Least squares over a growing window of the data.

A wrong frequency makes a local minimum for each cycle that the model slips against the data. Over
a short window it slips less than one. So the window grows only as far as the fit so far can
predict, which the Jacobian of the whole run tells at no cost. A window is a mask, and compiles
nothing.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from vmsim.studies.fitting.data import Measurements
from vmsim.studies.fitting.weights import Loss, Priors, least_noise, roughness, spread
from vmsim.studies.search.trials import Trial, Trials

# The variances predicted for the values that a window adds may sum to this many of the noise's.
_USUAL_REACH, _CAREFUL_REACH = 20.0, 3.0
_LEAST_GROWTH = 1.15
_OUTLIER = 3.0
# Until the last window, a guess is taken to be right within this fraction of its scale.
_TRUST_IN_GUESS = 0.5
_RUNS_PER_WINDOW, _RUNS_AT_THE_END, _PASSES = 12, 100, 8
# least_squares takes its first trust radius from the size of the start.
_FIRST_RADIUS = 0.5


class Solution(NamedTuple):
    x: np.ndarray
    noise: np.ndarray
    trouble: str
    """Why it did not converge; empty if it did."""
    score: float
    """To compare searches: twice the negative logarithm of the posterior, up to a constant."""


class Regression:
    def __init__(self, data: Measurements, given: np.ndarray, loss: Loss, priors: Priors) -> None:
        self.data, self.given, self.loss, self.priors = data, given, loss, priors
        self.unknowns, self.present = priors.unknowns, ~np.isnan(data.values)
        self.floor, self.attitudes = least_noise(data), data.attitudes()
        self.rough = np.where(np.isnan(given), np.maximum(roughness(data), self.floor), given)

    def search(self, trials: Trials, guess: np.ndarray) -> Solution:
        """The usual windows; if they leave more than noise, also smaller ones, and none."""
        found = []
        for reach in (_USUAL_REACH, _CAREFUL_REACH, None):
            x = guess if reach is None else self._grow(trials, guess, reach)
            found.append(self._finish(trials, x))
            if not found[-1].trouble and not self.misfits(trials.require(found[-1].x), found[-1]):
                break
        return min(found, key=lambda solution: solution.score)

    def measured(self, trial: Trial) -> np.ndarray:
        """The data. An attitude has two quaternions, and gets the one nearer the model's."""
        values = self.data.values.copy()
        for columns in self.attitudes:
            opposed = np.nansum((values * trial.values)[:, columns], 1) < 0
            values[np.ix_(opposed, columns)] *= -1
        return values

    def residuals(self, trial: Trial) -> np.ndarray:
        return self.measured(trial) - trial.values

    def misfits(self, trial: Trial, solution: Solution) -> list[str]:
        """The columns whose residuals are not noise: they follow each other, or are too large."""
        residuals, names = self.residuals(trial), []
        sizes = spread(residuals, self.loss.robust)
        for c, name in enumerate(self.data.names):
            if sizes[c] > 100 * self.floor[c]:
                values = np.clip(residuals[self.present[:, c], c] / sizes[c], -_OUTLIER, _OUTLIER)
                chance = 3.5 / np.sqrt(len(values))
                follow = values[1:] @ values[:-1] / (values @ values) > max(0.2, chance)
                names += [name] * bool(follow or sizes[c] > (1.3 + chance) * solution.noise[c])
        return names

    def information(self, trial: Trial, x: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Return the weighted Jacobian J, for which J^T J is the inverse of the covariance."""
        jacobian = (trial.jacobian / noise[:, None])[self.present]
        if self.loss.robust:  # Huber's factor for the variance of an M-estimate.
            squares = (self.residuals(trial) / noise)[self.present] ** 2
            pull, stiffness = self.loss.weight(squares) ** 2 * squares, self.loss.curvature(squares)
            jacobian = jacobian / np.sqrt(max(pull.mean() / max(stiffness.mean(), 0.01) ** 2, 1))
        return np.r_[jacobian, self.priors.jacobian(x)]

    def _grow(self, trials: Trials, guess: np.ndarray, reach: float) -> np.ndarray:
        x, end, total = guess, 0, len(self.data.times)
        tether = 1 / (_TRUST_IN_GUESS * self.unknowns.scale(guess))
        while end < total:
            jacobian = (trials.require(x).jacobian / self.rough[:, None]) * self.present[..., None]
            known = np.r_[
                jacobian[:end].reshape(-1, len(x)), self.priors.jacobian(x), np.diag(tether)
            ]
            root = np.linalg.inv(np.linalg.qr(known / tether, mode="r"))
            variances = ((jacobian[end:] / tether @ root) ** 2).sum((1, 2))
            within = end + int(np.searchsorted(variances.cumsum(), reach))
            end = min(max(within, int(_LEAST_GROWTH * end) + 2), total)
            # While the model is off, its error is the noise that matters.
            noise = self._noise_so_far(trials.require(x), end)
            for _ in range(3):
                x = self._solve(trials, x, end, noise, guess, tether)[0]
                before, noise = noise, self._noise_so_far(trials.require(x), end)
                if (noise > before / 2).all():
                    break
        return x

    def _noise_so_far(self, trial: Trial, end: int) -> np.ndarray:
        return np.maximum(spread(self.residuals(trial)[:end], self.loss.robust), self.rough)

    def _finish(self, trials: Trials, x: np.ndarray) -> Solution:
        """All the data, again and again until the noise that it leaves is the noise assumed."""
        noise, trouble = self._estimate(trials.require(x), x, self.rough), ""
        for _ in range(_PASSES):
            # This slight pull keeps the search from drifting where the data says nothing.
            sizes = np.linalg.norm(self.information(trials.require(x), x, noise), axis=0)
            tether = np.maximum(1e-3 / self.unknowns.scale(x), 1e-8 * sizes)
            before, (x, trouble) = x, self._solve(trials, x, None, noise, x, tether)
            assumed, noise = noise, self._estimate(trials.require(x), x, noise)
            pulled = np.abs(tether * (x - before)).max() > 0.01
            if trouble or (np.allclose(noise, assumed, 0.02, 0) and not pulled):
                break
        else:
            trouble = "The estimates kept changing with the noise. Give noise, or better guesses."
        squares = (self.residuals(trials.require(x)) / noise)[self.present] ** 2
        # Against a smaller noise outliers look larger, which must not count against a better fit.
        squares = np.minimum(squares, _OUTLIER**2) if self.loss.robust else squares
        score = squares.sum() + (self.priors.residuals(x) ** 2).sum()
        return Solution(x, noise, trouble, score + 2 * self.present.sum(0) @ np.log(noise))

    def _estimate(self, trial: Trial, x: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Each column's noise, allowing for the fraction of it that the fit has absorbed."""
        jacobian = self.information(trial, x, noise)
        left, singular, _ = np.linalg.svd(jacobian * self.unknowns.scale(x), full_matrices=False)
        leverage = (left[: self.present.sum(), singular > 1e-12 * singular[0]] ** 2).sum(1)
        counts = self.present.sum(0)
        free = np.maximum(counts - np.bincount(np.nonzero(self.present)[1], leverage), 0.5)
        sizes = spread(self.residuals(trial), self.loss.robust) * np.sqrt(counts / free)
        return np.where(np.isnan(self.given), np.maximum(sizes, self.floor), self.given)

    def _solve(
        self,
        trials: Trials,
        start: np.ndarray,
        end: int | None,
        noise: np.ndarray,
        anchor: np.ndarray,
        tether: np.ndarray,
    ) -> tuple[np.ndarray, str]:
        """Fit the rows before `end` roughly, or all rows finely, with a pull toward `anchor`."""
        unknowns, priors, used = self.unknowns, self.priors, self.present[:end]
        scale, origin, count = unknowns.scale(start), _FIRST_RADIUS / len(start) ** 0.5, used.sum()
        failures = trials.failures

        def point(z: np.ndarray) -> np.ndarray:
            return np.clip(start + (z - origin) * scale, unknowns.low, unknowns.high)

        def residuals(z: np.ndarray) -> np.ndarray:
            trial = trials(x := point(z))  # At NaN the solver shortens its step.
            own = (
                np.full(count, np.nan)
                if trial is None
                else -(self.residuals(trial) / noise)[:end][used]
            )
            return np.r_[own, priors.residuals(x), tether * (x - anchor)]

        def jacobian(z: np.ndarray) -> np.ndarray:
            own = (trials.require(x := point(z)).jacobian / noise[:, None])[:end][used]
            return np.r_[own, priors.jacobian(x), np.diag(tether)] * scale

        def loss(squares: np.ndarray) -> np.ndarray:
            """Priors stay quadratic. No curvature makes it reweighted least squares, which holds
            on even where every residual is an outlier."""
            rows = np.array([squares, np.ones_like(squares), np.zeros_like(squares)])
            rows[:2, :count] = self.loss.cost(squares[:count]), self.loss.weight(squares[:count])
            return rows

        result = least_squares(
            residuals,
            np.full(len(start), origin),
            jacobian,  # pyright: ignore[reportArgumentType]
            [(limit - start) / scale + origin for limit in (unknowns.low, unknowns.high)],
            loss=loss,  # pyright: ignore[reportArgumentType]
            ftol=1e-4 / count if end is None else 1e-2,
            xtol=1e-12,
            gtol=1e-10,
            max_nfev=_RUNS_AT_THE_END if end is None else _RUNS_PER_WINDOW,
        )
        x, free = point(result.x), result.active_mask == 0
        promise = result.grad[free] @ np.linalg.pinv((result.jac.T @ result.jac)[free][:, free])
        if trials.failures > failures and promise @ result.grad[free] > 0.1:
            return x, f"Better values lie where the run fails. {trials.why}"
        if result.status == 0:
            return (
                x,
                f"It still moved after {result.nfev} runs. Fit fewer parameters, or add priors.",
            )
        return x, ""
