"""Reading and changing arrays at places that are computed."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.lax import GatherScatterMode

from vmsim.compiler.native.arithmetic import JOINS, Rule
from vmsim.compiler.native.arrays import (
    SHORT,
    Array,
    all_same,
    as_buffer,
    at,
    build,
    for_each,
    in_buffer,
    load,
    small,
    store,
)
from vmsim.compiler.native.control import Join
from vmsim.compiler.native.graph import BOOL, Graph, Node
from vmsim.compiler.native.indices import (
    Index,
    Shape,
    as_index,
    clamped,
    count_of,
    extent,
    plus,
    raveled,
)
from vmsim.compiler.native.rearranging import moved

Update = Callable[[Sequence[Index]], tuple[Sequence[Index], Node]]
"""From an index of the updates to its place in the array, and whether it is made."""


def _clamped(g: Graph, starts: Sequence[Index], shape: Shape, window: Shape) -> list[Index]:
    spans = zip(starts, shape, window, strict=True)
    return [clamped(g, start, extent(g, whole - part)) for start, whole, part in spans]


def _shifted(g: Graph, starts: Sequence[Index], offsets: Sequence[Index]) -> list[Index]:
    return [plus(g, start, offset) for start, offset in zip(starts, offsets, strict=True)]


def _starts(g: Graph, scalars: Sequence[np.ndarray], shape: Shape, window: Shape) -> list[Index]:
    return _clamped(g, [as_index(g, scalar.item()) for scalar in scalars], shape, window)


def _dynamic_slice(g: Graph, a: Array, *scalars: Any, shape: Shape, dtype: Any, **_: Any) -> Array:
    starts = _starts(g, scalars, a.shape, shape)
    return moved(g, a, shape, dtype, lambda index: _shifted(g, starts, index))


def _window(
    g: Graph, indices: Array, batch: Sequence[Index], axes: Any, shared: Any, own: Any, rank: int
) -> list[Index]:
    """Where one starts: along `axes` at its row of indices, along `shared` at its own place."""
    given = {axis: as_index(g, at(g, indices, [*batch, k])) for k, axis in enumerate(axes)}
    given |= {axis: batch[other] for axis, other in zip(shared, own, strict=True)}
    return [given.get(axis, 0) for axis in range(rank)]


def _parted(
    index: Sequence[Index], window_axes: Sequence[int], single: Sequence[int], rank: int
) -> tuple[list[Index], list[Index]]:
    """Which window an index is in, and where in it along each of the operand's axes."""
    within = iter([index[axis] for axis in window_axes])
    batch = [i for axis, i in enumerate(index) if axis not in window_axes]
    return batch, [0 if axis in single else next(within) for axis in range(rank)]


def _gather(g: Graph, a: Array, indices: Array, shape: Shape, dtype: Any, **settings: Any) -> Array:
    numbers, sizes = settings["dimension_numbers"], settings["slice_sizes"]
    batching = (numbers.operand_batching_dims, numbers.start_indices_batching_dims)
    single = (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims)

    @functools.cache
    def window(*batch: Index) -> tuple[list[Index], Node]:
        asked = _window(g, indices, batch, numbers.start_index_map, *batching, a.ndim)
        starts = _clamped(g, asked, a.shape, sizes)
        fills = settings["mode"] == GatherScatterMode.FILL_OR_DROP
        return starts, all_same(g, asked, starts) if fills else g.constant(True, BOOL)

    def element(index: Sequence[Index]) -> Node:
        batch, offsets = _parted(index, numbers.offset_dims, single, a.ndim)
        starts, within = window(*batch)
        value = at(g, a, _shifted(g, starts, offsets))
        if within.equals(True):
            return value
        return g.select(within, value, g.constant(settings["fill_value"], dtype))

    return build(g, shape, dtype, element, [indices, a])


def _updated(g: Graph, a: Array, updates: Array, update: Update, join: Join | None) -> Array:
    if count_of(updates.shape) == 0 or count_of(a.shape) == 0:
        return a
    if isinstance(a, np.ndarray) and isinstance(updates, np.ndarray):
        rows = [(*update(index), updates[index]) for index in np.ndindex(updates.shape)]
        options = (zip(place, a.shape, strict=True) for place, *_ in rows)
        counts = (count_of(tuple(d for i, d in row if not isinstance(i, int))) for row in options)
        if sum(counts) <= len(rows) + a.size + SHORT * 8:
            return _selected(g, a, rows, join)

    def put(buffer: Node, index: Sequence[Index]) -> Node:
        (to, is_made), new = update(index), at(g, updates, index)
        old = load(g, buffer, place := raveled(g, to, a.shape))
        return store(g, buffer, place, g.select(is_made, join(g, old, new) if join else new, old))

    result = in_buffer(g, for_each(g, updates.shape, as_buffer(g, a), put, False), a.shape)
    return small(result) if isinstance(a, np.ndarray) else result


def _selected(g: Graph, a: np.ndarray, rows: Sequence[Any], join: Join | None) -> np.ndarray:
    """A few updates of a small array, each tried at every place where it may fall."""
    result = a.copy()
    for place, is_made, new in rows:
        spans = zip(place, a.shape, strict=True)
        for to in itertools.product(*([i] if isinstance(i, int) else range(d) for i, d in spans)):
            here, old = g.apply("and", is_made, all_same(g, place, to)), result[to]
            result[to] = g.select(here, join(g, old, new) if join else new, old)
    return result


def _update_slice(g: Graph, a: Array, updates: Array, *scalars: Any, **_: Any) -> Array:
    starts, always = _starts(g, scalars, a.shape, updates.shape), g.constant(True, BOOL)
    return _updated(g, a, updates, lambda index: (_shifted(g, starts, index), always), None)


def _scatter(join: Join | None) -> Rule:
    def rule(g: Graph, a: Array, indices: Array, updates: Array, **settings: Any) -> Array | None:
        if join is None and settings["update_jaxpr"] is not None:
            return None  # This is `x.at[i].apply(function)`.
        numbers = settings["dimension_numbers"]
        batching = (numbers.operand_batching_dims, numbers.scatter_indices_batching_dims)
        single = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
        lengths = _parted(updates.shape, numbers.update_window_dims, single, a.ndim)[1]
        sizes = tuple(1 if axis in single else length for axis, length in enumerate(lengths))

        def update(index: Sequence[Index]) -> tuple[list[Index], Node]:
            batch, offsets = _parted(index, numbers.update_window_dims, single, a.ndim)
            axes = numbers.scatter_dims_to_operand_dims
            asked = _window(g, indices, batch, axes, *batching, a.ndim)
            starts = _clamped(g, asked, a.shape, sizes)
            clips = settings["mode"] == GatherScatterMode.CLIP
            return _shifted(g, starts, offsets), all_same(g, starts, starts if clips else asked)

        return _updated(g, a, updates, update, join)

    return rule


RULES: dict[str, Rule] = {
    "gather": _gather,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _update_slice,
    "scatter": _scatter(None),
    "scatter-add": _scatter(JOINS["sum"]),
    "scatter-sub": _scatter(lambda g, a, b: g.apply("sub", a, b)),
    "scatter-mul": _scatter(JOINS["prod"]),
    "scatter-min": _scatter(JOINS["min"]),
    "scatter-max": _scatter(JOINS["max"]),
}
