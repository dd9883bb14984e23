"""A linear function with a transpose of its own.

It is what lets one `while` loop serve both modes of differentiation: `custom_jvp` cannot go through
the loop backward, and `custom_vjp` refuses to go forward. JAX's `linear_call` cannot be batched.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

Map = Callable[[Sequence[Array], Sequence[Array]], Sequence[Array]]
"""From the constants and a vector to another vector."""

_linear = Primitive("vmsim_linear")
_linear.multiple_results = True


def apply_linear(
    forward: Map, backward: Map, constants: Sequence[Array], vector: Sequence[Array], outputs: int
) -> Sequence[Array]:
    """`forward(constants, vector)`, which is shaped like the vector's last `outputs` arrays."""
    maps = {"forward": forward, "backward": backward}
    return _linear.bind(*constants, *vector, **maps, split=len(constants), outputs=outputs)


def _evaluate(*arrays: Any, forward: Map, split: int, **_: Any) -> Sequence[Array]:
    return list(forward(arrays[:split], arrays[split:]))


def _shapes(*arrays: Any, outputs: int, **_: Any) -> list[Any]:
    return [array.update(weak_type=False) for array in arrays[len(arrays) - outputs :]]


def _differentiate(primals: Any, tangents: Any, **settings: Any) -> tuple[Any, Any]:
    tangents = tuple(map(ad.instantiate_zeros, tangents))
    return jax.jvp(lambda *arrays: _evaluate(*arrays, **settings), tuple(primals), tangents)


def _transpose(cotangents: Any, *arrays: Any, backward: Map, split: int, **_: Any) -> list[Any]:
    results = backward(arrays[:split], [ad.instantiate_zeros(c) for c in cotangents])
    pairs = zip(arrays[split:], results, strict=True)
    return [None] * split + [r if ad.is_undefined_primal(array) else None for array, r in pairs]


def _batch(
    arrays: Any, axes: Any, *, forward: Map, backward: Map, split: int, outputs: int
) -> tuple[Any, list[int]]:
    pairs = list(zip(arrays, axes, strict=True))
    size = next(array.shape[axis] for array, axis in pairs if axis is not None)
    vector = [
        jnp.broadcast_to(array, (size, *array.shape))
        if axis is None
        else jnp.moveaxis(array, axis, 0)
        for array, axis in pairs[split:]
    ]

    def batched(function: Map) -> Map:
        each = jax.vmap(function, (list(axes[:split]), 0))
        return lambda constants, vector: each(list(constants), vector)

    results = apply_linear(batched(forward), batched(backward), arrays[:split], vector, outputs)
    return results, [0] * outputs


_linear.def_impl(_evaluate)
_linear.def_abstract_eval(_shapes)
mlir.register_lowering(_linear, mlir.lower_fun(_evaluate, multiple_results=True))
ad.primitive_jvps[_linear] = _differentiate
ad.primitive_transposes[_linear] = _transpose
batching.primitive_batchers[_linear] = _batch
