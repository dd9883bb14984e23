"""Small systems with positive definite matrices, which need no pivoting.

They are written out, so that their zeros fold away and a run's loop has no call to LAPACK.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.maths.vectors import product, transpose

_BLOCK, _LARGEST_UNROLLED = 3, 12


def solve(matrix: Array, right: Array, symmetric: bool = False) -> Array:
    """`matrix^-1 right`. Of a symmetric matrix, the lower half need never be computed."""
    return solver(matrix, symmetric)(right)


def solver(matrix: Array, symmetric: bool = False) -> Callable[[Array], Array]:
    """`solve` for several right sides. A derivative by one of them leaves the matrix alone."""
    size = matrix.shape[-1]
    if size > _LARGEST_UNROLLED:
        return lambda right: jnp.linalg.solve(matrix, right)
    if size <= _BLOCK:
        inverse = _inverse(symmetric, matrix)
        return lambda right: product(inverse, right)
    first, beside = (
        _inverse(symmetric, matrix[..., :_BLOCK, :_BLOCK]),
        matrix[..., :_BLOCK, _BLOCK:],
    )
    below = transpose(beside) if symmetric else matrix[..., _BLOCK:, :_BLOCK]
    gain = product(first, beside)
    rest = solver(matrix[..., _BLOCK:, _BLOCK:] - product(below, gain), symmetric)

    def by_blocks(right: Array) -> Array:
        upper = product(first, right[..., :_BLOCK, :])
        lower = rest(right[..., _BLOCK:, :] - product(below, upper))
        return jnp.concatenate([upper - product(gain, lower), lower], -2)

    return by_blocks


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _inverse(symmetric: bool, matrix: Array) -> Array:
    """By Gauss-Jordan elimination in place. Cofactors would lose digits on a slender body."""
    size = matrix.shape[-1]
    places = [[sorted((i, j)) if symmetric else (i, j) for j in range(size)] for i in range(size)]
    rows = [[matrix[..., i, j] for i, j in row] for row in places]
    for k in range(size):
        scale = 1 / rows[k][k]
        pivot = [scale if j == k else scale * value for j, value in enumerate(rows[k])]
        rows = [
            pivot
            if i == k
            else [-row[k] * p if j == k else row[j] - row[k] * p for j, p in enumerate(pivot)]
            for i, row in enumerate(rows)
        ]
    return jnp.stack([rows[i][j] for row in places for i, j in row], -1).reshape(matrix.shape)


@_inverse.defjvp
def _inverse_change(symmetric: bool, primals: Any, tangents: Any) -> tuple[Array, Array]:
    inverse = _inverse(symmetric, primals[0])
    return inverse, -product(inverse, product(tangents[0], inverse))
