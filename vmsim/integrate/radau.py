"""The implicit solver: the three-stage Radau IIA method, of order 5 and L-stable.

diffrax's implicit solvers factor a dense Jacobian, at a cost that is cubic in a cable's elements.
This one leaves the linear solve to the system, whose back-substitution is linear in them. The
error estimate is that of Hairer and Wanner's RADAU5.
"""

from typing import Any, NamedTuple

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.compiler.tracing import constant, when
from vmsim.integrate.terms import AbstractOneStep
from vmsim.maths.vectors import product, select
from vmsim.systems.system import Context

_ROOT = np.sqrt(6)
_NODES = np.array([(4 - _ROOT) / 10, (4 + _ROOT) / 10, 1.0])
_POWERS = np.arange(1, 4)
# Collocation: row i integrates from 0 to node i the parabola through the three rates.
_MATRIX = (_NODES[:, None] ** _POWERS / _POWERS) @ np.linalg.inv(_NODES[:, None] ** (_POWERS - 1))
_ERROR = np.array([-13 - 7 * _ROOT, -13 + 7 * _ROOT, -1]) / 3
# A step fails if its last correction of a state is more than this fraction of that state's change.
_UNCONVERGED, _NOISE = 0.03, 1e-7


def _decoupled() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The real eigenvalue and one of the complex pair, and the ways to and from their basis."""
    values, vectors = np.linalg.eig(_MATRIX)
    kept = np.argsort(np.imag(values))[1:]
    return values[kept], np.linalg.inv(vectors)[kept], vectors[:, kept] * [1, 2]


_WEIGHTS, _INTO, _BACK = _decoupled()


class _Guess(NamedTuple):
    stages: Array
    """Each less the step's first state."""
    last: Array
    """The latest correction of the step's end."""
    rate: Array
    """At the step's start."""
    converged: Array


class Radau5(AbstractOneStep, diffrax.AbstractAdaptiveSolver):
    """It takes a least number of Newton iterations, so that its derivatives converge too."""

    rtol: Any = 1.0
    iterations: int = 5
    """Each gains an order in the forces that the system's linear solve leaves out."""
    spare_iterations: int = 4
    """For a step that has not converged by then."""

    def order(self, terms: Any) -> int:
        return 5

    def error_order(self, terms: Any) -> int:
        return 4

    def step(
        self, terms: Any, t0: Any, t1: Any, y0: Any, args: Any, solver_state: Any, made_jump: Any
    ) -> tuple[Any, Any, dict[str, Any], None, diffrax.RESULTS]:
        length = t1 - t0
        # The solution does not depend on the matrix that leads to it, nor do its derivatives.
        (system, discrete), time, state, span = constant((args, t0, terms.unravel(y0), length))
        within = Context(time, system.predicted(_NODES[1] * span, state), discrete)

        def newton(weight: Array, residual: Array) -> Array:
            return ravel_pytree(system.newton_solve(weight, terms.unravel(residual), within))[0]

        nothing = jnp.zeros((2, len(y0)), complex)
        _, solve = jax.linearize(lambda rows: jax.vmap(newton)(span * _WEIGHTS, rows), nothing)

        def scaled(change: Array) -> Any:
            return system.scaled_error(span, terms.unravel(change))

        def improved(first: Array, guess: _Guess) -> _Guess:
            times = t0 + jnp.where(first, 0.0, _NODES) * length
            rates = jax.vmap(lambda t, z: terms.vf(t, y0 + z, args))(times, guess.stages)
            residual = length * product(_MATRIX, rates) - guess.stages
            correction = product(_BACK, solve(product(_INTO, residual))).real
            stages, last = guess.stages + correction, correction[-1]
            changes = constant((last, jnp.abs(stages).max(0)))
            parts = map(jax.tree.leaves, (*map(scaled, changes), state))
            converged = jnp.array([True, *map(_is_negligible, *parts)]).all()
            return _Guess(stages, last, jnp.where(first, rates[0], guess.rate), converged)

        def iterate(guess: _Guess, done: Array) -> tuple[_Guess, None]:
            goes_on = (done < self.iterations) | ~guess.converged
            return when(goes_on, lambda g: select(goes_on, improved(done == 0, g), g), guess), None

        zero = jnp.zeros_like(y0)
        guess = _Guess(jnp.stack([zero] * 3), zero, zero, jnp.array(False))
        counts: Any = np.arange(self.iterations + self.spare_iterations)
        (stages, last, rate, converged), _ = jax.lax.scan(iterate, guess, counts)
        y1 = y0 + stages[-1]
        embedded = _WEIGHTS[0].real * (length * rate + (_ERROR[:, None] * stages).sum(0))
        embedded = solve(nothing + embedded)[0].real
        # The estimate is of order 3, so it overstates the error more, the tighter the tolerance.
        error = jnp.minimum(10 * self.rtol ** (1 / 3), 1.0) * (jnp.abs(embedded) + jnp.abs(last))
        results: Any = diffrax.RESULTS
        result = results.where(converged, results.successful, results.nonlinear_divergence)
        return y1, ravel_pytree(scaled(error))[0], {"y0": y0, "y1": y1}, None, result


def _is_negligible(correction: Array, change: Array, value: Array) -> Array:
    correction, change, value = (jnp.abs(a).max(initial=0.0) for a in (correction, change, value))
    return correction <= _UNCONVERGED * change + _NOISE * (1 + value)
