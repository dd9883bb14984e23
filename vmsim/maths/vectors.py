"""Small products, written so that XLA keeps a whole step in one kernel.

Products are a multiplication and a sum on whole arrays. `@` becomes a library call that
costs more than the arithmetic, and formulas by component make XLA repeat their inputs' work.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def dot(a: Any, b: Any) -> Array:
    return (a * b).sum(-1)


@jax.jit  # Traced once for each shape.
def cross(a: Any, b: Any) -> Array:
    """`jnp.cross` puts the components first, and the transposes back take a tenth of a run."""
    a, b = (jnp.split(jnp.asarray(vector), 3, -1) for vector in (a, b))
    return jnp.concatenate([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)], -1)


def outer(a: Any, b: Any) -> Array:
    return a[..., :, None] * b[..., None, :]


def transpose(matrix: Any) -> Array:
    return jnp.swapaxes(matrix, -1, -2)


def apply(matrix: Any, vector: Any) -> Array:
    """`matrix @ vector`."""
    return (matrix * vector[..., None, :]).sum(-1)


def apply_transpose(matrix: Any, vector: Any) -> Array:
    """`matrix.T @ vector`."""
    return (matrix * vector[..., :, None]).sum(-2)


def product(a: Any, b: Any) -> Array:
    """`a @ b` for matrices."""
    return (a[..., :, :, None] * b[..., None, :, :]).sum(-2)


def skew(a: Any) -> Array:
    """The matrix that takes `b` to `cross(a, b)`."""
    return cross(np.eye(3), a[..., None, :])


def turned(rotation: Any, tensor: Any) -> Array:
    """`rotation @ tensor @ rotation.T`."""
    return product(product(rotation, tensor), transpose(rotation))


def root(value: Any) -> Array:
    """The square root; zero, with a finite derivative, where the value is not positive."""
    return jnp.where(value > 0, jnp.sqrt(jnp.where(value > 0, value, 1.0)), 0.0)


def norm(a: Any) -> Array:
    """The length of a vector, with a derivative of zero, not NaN, where it vanishes."""
    square = dot(a, a)
    return jnp.where(square == 0, 0.0, jnp.sqrt(jnp.where(square == 0, 1.0, square)))


def unit(a: Any) -> Array:
    return a / jnp.sqrt(dot(a, a))[..., None]


def across(vector: np.ndarray) -> np.ndarray:
    """A unit vector at right angles to a concrete one."""
    other = np.cross(vector, np.eye(3)[np.abs(vector).argmin()])
    return other / np.linalg.norm(other)


def divide(a: Any, b: Any) -> Array:
    """`a / b`, and zero with finite derivatives where `b` is zero."""
    return jnp.where(b == 0, 0.0, a / jnp.where(b == 0, 1.0, b))


def at_least(value: Any, floor: float) -> Array:
    """A floor against rounding. Unlike `maximum`, it keeps the value's derivative at the floor."""
    constant = jax.lax.stop_gradient(value)
    return jnp.maximum(constant, floor) + (value - constant)


def clip(value: Any, low: Any, high: Any) -> Array:
    """Unlike `jnp.clip`, it keeps the value's whole derivative on a bound."""
    return jnp.where(value < low, low, jnp.where(value > high, high, value))


def select(predicate: Any, chosen: Any, other: Any) -> Any:
    """`jnp.where` on every leaf of two pytrees."""
    return jax.tree.map(lambda a, b: jnp.where(predicate, a, b), chosen, other)


def to_point(position: Array, rotation: Array) -> Array:
    """The matrix that takes a frame's twist to a point in it, and into that point's own axes."""
    back = transpose(rotation)
    return jnp.block([[back, -product(back, skew(position))], [jnp.zeros_like(back), back]])


def moved(matrix: Array, shift: Array) -> Array:
    """A matrix that holds after a `shift` from `to_point`, as it is before."""
    return product(transpose(shift), product(matrix, shift))
