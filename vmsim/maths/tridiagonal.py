"""Block-tridiagonal matrices, solved at a cost that is linear in the number of blocks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.maths.solves import solve
from vmsim.maths.vectors import apply, product


class Tridiagonal(NamedTuple):
    """Each is shaped (..., row of blocks, size, size). The two blocks that stick out are zero."""

    lower: Array
    diagonal: Array
    upper: Array

    def __add__(self, other: Any) -> "Tridiagonal":
        return Tridiagonal(*map(jnp.add, self, other))

    def times(self, vector: Array) -> Array:
        """The product with a vector shaped (..., row of blocks, size)."""
        before, after = jnp.roll(vector, 1, -2), jnp.roll(vector, -1, -2)
        return apply(self.lower, before) + apply(self.diagonal, vector) + apply(self.upper, after)

    def solver(self) -> Callable[[Array], Array]:
        """Its inverse, for columns shaped (..., row of blocks, size, column). Nothing pivots."""
        lower, diagonal, upper = (jnp.moveaxis(blocks, -3, 0) for blocks in self)
        identity = np.broadcast_to(np.eye(diagonal.shape[-1]), diagonal.shape[1:])

        def factor(handed: Array, row: tuple[Array, ...]) -> tuple[Array, tuple[Array, Array]]:
            inverse = solve(row[1] - product(row[0], handed), jnp.asarray(identity))
            handed = product(inverse, row[2])
            return handed, (inverse, handed)

        _, (inverses, gains) = jax.lax.scan(
            factor, jnp.zeros_like(upper[0]), (lower, diagonal, upper)
        )

        def down(before: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
            return (partial := product(row[0], row[2] - product(row[1], before))), partial

        def up(after: Array, row: tuple[Array, Array]) -> tuple[Array, Array]:
            return (unknown := row[1] - product(row[0], after)), unknown

        def solved(right: Array) -> Array:
            right = jnp.moveaxis(right, -3, 0).astype(jnp.result_type(right, diagonal))
            zero = jnp.zeros_like(right[0])
            _, partials = jax.lax.scan(down, zero, (inverses, lower, right))
            return jnp.moveaxis(jax.lax.scan(up, zero, (gains, partials), reverse=True)[1], 0, -3)

        return solved
