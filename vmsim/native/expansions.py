"""Operations that have no rule of their own, written in JAX in terms of those that have."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

# Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011.
_ROTATIONS, _PARITY = ((13, 15, 26, 6), (17, 29, 16, 24)), np.uint32(0x1BD11BDA)


def _threefry(first_key: Array, second_key: Array, a: Array, b: Array) -> tuple[Array, Array]:
    keys = (first_key, second_key, first_key ^ second_key ^ _PARITY)
    a, b = a + keys[0], b + keys[1]
    for done in range(1, 6):
        for turn in _ROTATIONS[(done - 1) % 2]:
            a += b
            b = ((b << np.uint32(turn)) | (b >> np.uint32(32 - turn))) ^ a
        a, b = a + keys[done % 3], b + keys[(done + 1) % 3] + np.uint32(done)
    return a, b


def _erf_inv(value: Array) -> Array:
    """From the normal distribution's lower tail, where no digits are lost."""
    return -jnp.sign(value) * jax.scipy.special.ndtri((1 - jnp.abs(value)) / 2) / np.sqrt(2)


def _in_total_order(compare: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    """As `searchsorted` compares: by the bits, so that a NaN has a place too."""

    def key(value: Array) -> Array:
        bits = value.view(np.int64) if value.dtype == np.float64 else None
        return value if bits is None else jnp.where(bits < 0, bits ^ np.iinfo(np.int64).max, bits)

    return lambda a, b: compare(key(a), key(b))


def expansion(equation: Any) -> Callable[..., Any] | None:
    name = equation.primitive.name
    if name == "maybe_set":  # Of equinox's loops, which go on turning for runs that are done.
        settings = equation.params | {"makes_false_steps": False}
        return lambda *arrays: equation.primitive.impl(*arrays, **settings)
    if name == "call_hi_primitive":  # JAX 0.12 keeps `searchsorted` and others whole.
        whole = equation.params["_prim"]
        return lambda *a: jax.tree.leaves(whole.expand(*jax.tree.unflatten(whole.in_tree, a)))
    return _BY_NAME.get(name)


_BY_NAME: dict[str, Callable[..., Any]] = {
    "threefry2x32": _threefry,
    "erf_inv": _erf_inv,
    **{f"{name}_to": _in_total_order(getattr(jax.lax, name)) for name in ("eq", "lt", "le")},
    "polynomial": lambda x, *terms: functools.reduce(lambda p, a: p * x + a, terms[::-1]),
    "fmuladd": lambda a, b, c: a * b + c,
    "select_if_vmap": jnp.where,
}
