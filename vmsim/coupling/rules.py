"""States with a rule of propagation of their own.

Such a state is held as its value at the start of the step, and what the solver integrates is the
change since then. With that change's exact rate, any solver keeps its order (Munthe-Kaas, 1999).
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.maths.solves import solve
from vmsim.maths.vectors import apply_transpose, product, transpose

Rule = Callable[[Array, Array], Array]


def rate_of_change(advance: Rule, base: Array, change: Array, rate: Array) -> Array:
    """How fast `change` must grow for `advance(base, change)` to move at `rate`."""
    value = advance(base, change)
    _, moving = jax.jvp(lambda more: advance(value, more), (jnp.zeros_like(rate),), (rate,))
    return least_squares(lambda change: advance(base, change), change, moving)


def least_squares(function: Callable[[Array], Array], point: Array, result: Array) -> Array:
    """The small change of the point that comes nearest to making this change of the result."""
    slopes = jax.jacfwd(function)(point).reshape(result.size, point.size)
    right = apply_transpose(slopes, result.ravel())[:, None]
    return solve(product(transpose(slopes), slopes), right).reshape(point.shape)
