"""Operations that have no rule of their own, written in JAX in terms of those that have."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import JaxprEqn, jaxpr_as_fun
from jax.extend.random import threefry_prng_impl

from vmsim.compiler.jaxprs import jaxpr_of, while_parts
from vmsim.compiler.native import lapack, linear_algebra

# Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011.
_ROTATIONS, _PARITY = ((13, 15, 26, 6), (17, 29, 16, 24)), np.uint32(0x1BD11BDA)


def _threefry(first_key: Array, second_key: Array, a: Array, b: Array) -> tuple[Array, Array]:
    keys = (first_key, second_key, first_key ^ second_key ^ _PARITY)
    a, b = a + keys[0], b + keys[1]
    for done in range(1, 6):
        for bits in _ROTATIONS[(done - 1) % 2]:
            a += b
            b = ((b << np.uint32(bits)) | (b >> np.uint32(32 - bits))) ^ a
        a, b = a + keys[done % 3], b + keys[(done + 1) % 3] + np.uint32(done)
    return a, b


def _erf_inv(value: Array) -> Array:
    """From the normal distribution's lower tail, where no digits are lost."""
    return -jnp.sign(value) * jax.scipy.special.ndtri((1 - jnp.abs(value)) / 2) / np.sqrt(2)


def _sort_key(value: Array) -> Array:
    """The bits of a float as a whole number in the same order, so that a NaN has a place too."""
    if value.dtype.kind != "f":
        return value
    bits = value.view(f"i{value.dtype.itemsize}")
    return jnp.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _in_total_order(compare: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    return lambda a, b: compare(_sort_key(a), _sort_key(b))


def _sort(*arrays: Array, dimension: int, num_keys: int, **_: Any) -> list[Array]:
    """By merging runs of doubling length. Each number finds its place by a binary search."""
    count = arrays[0].shape[dimension]
    rounds, places = max(count - 1, 0).bit_length(), jnp.arange(count)

    def sort_row(*row: Array) -> list[Array]:
        plain = (jnp.where(a == 0, 0, jnp.where(a != a, jnp.abs(a), a)) for a in row[:num_keys])
        keys = [_sort_key(a.astype(b.dtype)) for a, b in zip(plain, row, strict=False)]

        def precedes(i: Array, j: Array) -> Array:
            earlier = i < j
            for key in reversed(keys):
                earlier = (key[i] < key[j]) | ((key[i] == key[j]) & earlier)
            return earlier

        def merge(done: Array, order: Array) -> Array:
            run = places >> done
            start, end = (jnp.minimum(count, ((run ^ 1) + k) << done) for k in (0, 1))

            def narrow(step: Array, found: Array) -> Array:
                tried = found + (1 << (done - step))
                return jnp.where((tried <= end) & precedes(order[tried - 1], order), tried, found)

            before = jax.lax.fori_loop(0, done + 1, narrow, start) - start
            return order.at[places - ((run & 1) << done) + before].set(order)

        order = jax.lax.fori_loop(0, rounds, merge, places)
        return [a[order] for a in row]

    rows = _each(sort_row, 1)(*(jnp.moveaxis(a, dimension, -1) for a in arrays))
    return [jnp.moveaxis(a, -1, dimension) for a in rows]


def _top(values: Array, k: int, axis: int = -1, **_: Any) -> list[Array]:
    places = jax.lax.broadcasted_iota(np.int32, values.shape, axis := axis % values.ndim)
    order = jax.lax.sort((~_sort_key(values), places, values), axis)
    return [jax.lax.slice_in_dim(order[which], 0, k, axis=axis) for which in (2, 1)]


def _position(extreme: Callable[..., Array]) -> Callable[..., Array]:
    """Of the first extreme, or of the first NaN."""

    def position(a: Array, axes: Sequence[int], index_dtype: Any) -> Array:
        found = (a == extreme(a, axes[0], keepdims=True)) | (a != a)
        places = jax.lax.broadcasted_iota(index_dtype, a.shape, axes[0])
        return jnp.where(found, places, a.shape[axes[0]] - 1).min(axes[0]).astype(index_dtype)

    return position


def _running(join: Callable[[Array, Array], Array]) -> Callable[..., Array]:
    def running(a: Array, axis: int, reverse: bool) -> Array:
        rows = jnp.moveaxis(jnp.flip(a, axis) if reverse else a, axis, 0)
        _, rest = jax.lax.scan(lambda total, row: (new := join(total, row), new), rows[0], rows[1:])
        totals = jnp.moveaxis(jnp.concatenate([rows[:1], rest]), 0, axis)
        return jnp.flip(totals, axis) if reverse else totals

    return running


def _counts(shape: Sequence[int], **_: Any) -> list[Array]:
    """The upper and the lower half of each number's place in an array."""
    places = jnp.arange(math.prod(shape), dtype=np.uint64).reshape(shape)
    return [(places >> 32).astype(np.uint32), places.astype(np.uint32)]


def _adds_each(jaxpr: Any) -> bool:
    count = len(jaxpr.outvars)
    sums = zip(jaxpr.invars[:count], jaxpr.invars[count:], jaxpr.outvars, strict=True)
    found = [(e.primitive.name, *e.invars, *e.outvars) for e in jaxpr.eqns]
    return found == [("add", *variables) for variables in sums]


def _reduce(*arrays: Array, jaxpr: Any, dimensions: Sequence[int], **_: Any) -> list[Array]:
    count, axes = len(arrays) // 2, range(len(dimensions))
    if _adds_each(jaxpr_of(jaxpr)):  # Sums can share a loop, and take its lanes.
        return [
            a.sum(dimensions, a.dtype) + b for a, b in zip(arrays, arrays[count:], strict=False)
        ]
    moved = [jnp.moveaxis(a, dimensions, axes) for a in arrays[:count]]
    rest = moved[0].shape[len(axes) :]
    join = jaxpr_as_fun(jaxpr)
    for _axis in rest:
        join = jax.vmap(join)
    rows = [a.reshape(math.prod(a.shape[: len(axes)]), *rest) for a in moved]
    first = [jnp.broadcast_to(a, rest) for a in arrays[count:]]
    return jax.lax.scan(lambda totals, row: (join(*totals, *row), None), first, rows)[0]


def _while_any(*arrays: Array, **settings: Any) -> list[Array]:
    """A loop with an array of tests. Each holds its own part of the values once it fails."""
    for_test, for_body, first = while_parts(settings, arrays)

    def tests(values: list[Array]) -> Array:
        return jaxpr_as_fun(settings["cond_jaxpr"])(*for_test, *values)[0]

    def iteration(values: list[Array]) -> list[Array]:
        going, following = tests(values), jaxpr_as_fun(settings["body_jaxpr"])(*for_body, *values)
        return [
            jnp.where(jnp.expand_dims(going, range(going.ndim, old.ndim)), new, old)
            for new, old in zip(following, values, strict=True)
        ]

    return jax.lax.while_loop(lambda values: tests(values).any(), iteration, first)


def _each(function: Callable[..., Any], rank: int) -> Callable[..., Any]:
    """For operands that may have further axes in front."""

    def mapped(*arrays: Array, **settings: Any) -> Any:
        if arrays[0].ndim == rank:
            return function(*arrays, **settings)
        return jax.lax.map(lambda rows: mapped(*rows, **settings), arrays)

    return mapped


def _solve(*arrays: Array, const_lengths: Any, jaxprs: Any) -> list[Array]:
    first = const_lengths.matvec + const_lengths.vecmat
    constants = arrays[first : first + const_lengths.solve]
    return jaxpr_as_fun(jaxprs.solve)(*constants, *arrays[sum(const_lengths) :])


def _each_key(function: Callable[..., Array], keys: Array, *more: Array) -> Array:
    data = jax.random.key_data(keys)
    for _axis in range(keys.ndim):
        function = jax.vmap(function)
    return function(data, *(jnp.broadcast_to(a, keys.shape) for a in more))


def _fold_in(keys: Array, data: Array) -> Array:
    keys = jnp.broadcast_to(keys, jnp.broadcast_shapes(keys.shape, data.shape))
    return _as_keys(_each_key(threefry_prng_impl.fold_in, keys, data))


def _seed(seeds: Array, **_: Any) -> Array:
    return _as_keys(jnp.vectorize(threefry_prng_impl.seed, signature="()->(2)")(seeds))


def _as_keys(data: Array) -> Array:
    return jax.random.wrap_key_data(data, impl="threefry2x32")


def _svd(a: Array, full_matrices: bool, compute_uv: bool, **_: Any) -> list[Array]:
    return lapack.decompose("full_svd" if full_matrices else "svd", a)[: 3 if compute_uv else 1]


def expansion(equation: JaxprEqn) -> Callable[..., Any] | None:
    name, settings = equation.primitive.name, equation.params
    if name in ("maybe_set", "vmsim_linear"):
        # The first is of equinox's loops, which go on turning for runs that are done.
        settings = settings | ({"makes_false_steps": False} if name == "maybe_set" else {})
        return functools.partial(equation.primitive.impl, **settings)
    if name == "call_hi_primitive":  # JAX 0.12 keeps `searchsorted` and others whole.
        whole = settings["_prim"]
        return lambda *a: jax.tree.leaves(whole.expand(*jax.tree.unflatten(whole.in_tree, a)))
    is_complex = any(jnp.issubdtype(v.aval.dtype, np.complexfloating) for v in equation.invars)  # pyright: ignore[reportAttributeAccessIssue]
    if is_complex and name in _OF_COMPLEX:
        return _OF_COMPLEX[name]
    if name not in _BY_NAME or any(map(settings.get, _UNUSUAL)):
        return None
    if is_complex and name not in _ALSO_OF_COMPLEX:
        return None
    return functools.partial(_BY_NAME[name], **settings)


_UNUSUAL = ("pivoting", "subset_by_index", "compute_left_eigenvectors")
_ALSO_OF_COMPLEX = ("custom_linear_solve", "triangular_solve", "lu", "cumprod", "while")
_OF_COMPLEX: dict[str, Callable[..., Array]] = {
    "exp": lambda z: jnp.exp(z.real) * jax.lax.complex(jnp.cos(z.imag), jnp.sin(z.imag)),
    "log": lambda z: jax.lax.complex(jnp.log(jnp.abs(z)), jnp.arctan2(z.imag, z.real)),
}
_BY_NAME: dict[str, Callable[..., Any]] = {
    "threefry2x32": _threefry,
    "erf_inv": _erf_inv,
    **{f"{name}_to": _in_total_order(getattr(jax.lax, name)) for name in ("eq", "lt", "le")},
    "polynomial": lambda x, *terms, **_: functools.reduce(lambda p, a: p * x + a, terms[::-1]),
    "fmuladd": lambda a, b, c: a * b + c,
    "one_minus_square": lambda x: (1 + x) * (1 - x),
    "select_if_vmap": jnp.where,
    "platform_index": lambda platforms: np.int32(
        next(k for k, names in enumerate(platforms) if names is None or "cpu" in names)
    ),
    "sort": _sort,
    "top_k": _top,
    "argmin": _position(jnp.min),
    "argmax": _position(jnp.max),
    "cumsum": _running(jnp.add),
    "cumprod": _running(jnp.multiply),
    "cummin": _running(jnp.minimum),
    "cummax": _running(jnp.maximum),
    "cumlogsumexp": _running(jnp.logaddexp),
    "reduce": _reduce,
    "while": _while_any,
    "custom_linear_solve": _solve,
    "lu": _each(linear_algebra.lu, 2),
    "lu_pivots_to_permutation": _each(linear_algebra.permutation, 1),
    "cholesky": _each(linear_algebra.cholesky, 2),
    "triangular_solve": _each(linear_algebra.triangular_solve, 2),
    "eigh": _each(lambda a, lower, **_: lapack.decompose("eigh", a if lower else a.T), 2),
    "eig": _each(lapack.eig, 2),
    "svd": _each(_svd, 2),
    "qr": _each(
        lambda a, full_matrices, **_: lapack.decompose("full_" * full_matrices + "qr", a), 2
    ),
    "iota_2x32_shape": _counts,
    "random_seed": _seed,
    "random_fold_in": _fold_in,
    "random_split": lambda keys, shape, **_: _as_keys(
        _each_key(lambda key: threefry_prng_impl.split(key, shape), keys)
    ),
    "random_bits": lambda keys, bit_width, shape, **_: _each_key(
        lambda key: threefry_prng_impl.random_bits(key, bit_width, shape), keys
    ),
}
