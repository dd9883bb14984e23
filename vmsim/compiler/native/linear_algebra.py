"""Factorizations and triangular solves of one matrix, written in JAX as plain loops."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array

T = TypeVar("T")

# Up to so many rows the loop is written out, and the half of its work that is on zeros folds away.
_WRITTEN_OUT = 8


def _over_rows(count: int, iteration: Callable[..., T], first: T) -> T:
    if count > _WRITTEN_OUT:
        return jax.lax.fori_loop(0, count, iteration, first)
    for row in range(count):
        first = iteration(row, first)
    return first


def _swapped(rows: Array, k: Array, other: Array) -> Array:
    places = jnp.arange(len(rows)).reshape(-1, *[1] * (rows.ndim - 1))
    is_other = (places == other) & (places > k)
    return jnp.where(places == k, rows[other], jnp.where(is_other, rows[k], rows))


def lu(matrix: Array) -> tuple[Array, Array, Array]:
    """The factors, the pivots and the permutation, with partial pivoting as in LAPACK."""
    rows, columns = (jnp.arange(size, dtype=jnp.int32) for size in matrix.shape)

    def eliminate(k: Array, so_far: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        a, pivots, order = so_far
        sizes = jnp.abs(a[:, k].real) + jnp.abs(a[:, k].imag)
        other = jnp.where(rows >= k, sizes, -1.0).argmax().astype(jnp.int32)
        a, order = _swapped(a, k, other), _swapped(order, k, other)
        factors = jnp.where(rows > k, a[:, k] / jnp.where(a[k, k] == 0, 1.0, a[k, k]), a[:, k])
        reduced = jnp.where((rows[:, None] > k) & (columns > k), a - jnp.outer(factors, a[k]), a)
        return jnp.where(columns == k, factors[:, None], reduced), pivots.at[k].set(other), order

    count = min(matrix.shape)
    return _over_rows(count, eliminate, (matrix, rows[:count], rows))


def permutation(pivots: Array, permutation_size: int) -> Array:
    order = jnp.arange(permutation_size, dtype=pivots.dtype)
    return _over_rows(len(pivots), lambda k, rows: _swapped(rows, k, pivots[k]), order)


def cholesky(matrix: Array) -> Array:
    """The lower factor; NaN unless the matrix is positive definite."""
    places = jnp.arange(len(matrix))

    def eliminate(k: Array, a: Array) -> Array:
        column = a[:, k] / jnp.sqrt(a[k, k])
        reduced = jnp.where(places > k, a - jnp.outer(column, column), a)
        return jnp.where(places == k, column[:, None], reduced)

    factor = jnp.tril(_over_rows(len(matrix), eliminate, matrix))
    return jnp.where((jnp.diagonal(factor) > 0).all(), factor, jnp.nan)


def triangular_solve(
    a: Array,
    b: Array,
    left_side: bool,
    lower: bool,
    transpose_a: bool,
    conjugate_a: bool,
    unit_diagonal: bool,
    **_: object,
) -> Array:
    a = a.conj() if conjugate_a else a
    if transpose_a == left_side:
        a, lower = a.T, not lower
    places = jnp.arange(len(a))[:, None]

    def substitute(done: Array, x: Array) -> Array:
        k = done if lower else len(a) - 1 - done
        row = x[k] if unit_diagonal else x[k] / a[k, k]
        rest = jnp.where(places > k if lower else places < k, x - jnp.outer(a[:, k], row), x)
        return jnp.where(places == k, row, rest)

    solution = _over_rows(len(a), substitute, b if left_side else b.T)
    return solution if left_side else solution.T
