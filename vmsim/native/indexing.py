"""Moving nodes about in arrays. Only an index that differs between runs costs anything."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.lax import GatherScatterMode

from vmsim.native.arithmetic import RULES as ARITHMETIC
from vmsim.native.arithmetic import Rule, each
from vmsim.native.graph import BOOL, INT, Graph, Node


def _clamped(g: Graph, start: Node, last: int) -> Node:
    low, high = g.constant(0, INT), g.constant(last, INT)
    return g.extreme(g.extreme(g.convert(start, INT), low, False), high, True) if last else low


def _window(g: Graph, a: np.ndarray, starts: Sequence[Node], sizes: Sequence[int]) -> np.ndarray:
    # The axes with a known start go first, so that less is left to pick from.
    for axis in sorted(range(a.ndim), key=lambda axis: starts[axis].op != "constant"):
        last, rows = a.shape[axis] - sizes[axis], np.moveaxis(a, axis, -1)
        start = _clamped(g, starts[axis], last)
        picked = np.empty((*rows.shape[:-1], sizes[axis]), object)
        for *at, offset in np.ndindex(picked.shape):
            picked[(*at, offset)] = g.pick(start, rows[tuple(at)][offset : offset + last + 1])
        a = np.moveaxis(picked, -1, axis)
    return a


def _put(
    g: Graph, a: np.ndarray, update: np.ndarray, starts: Sequence[Node], join: Rule, clamp: bool
) -> None:
    """Join the update to `a`, in place. Unless it is clamped, one out of bounds is dropped."""
    places = []
    for start, last in zip(starts, np.subtract(a.shape, update.shape), strict=True):
        start = _clamped(g, start, last) if clamp else g.convert(start, INT)
        tests = ((first, g.is_number(start, first)) for first in range(last + 1))
        places.append([(first, test) for first, test in tests if not test.equals(False)])
    for place in itertools.product(*places):
        here = _all(g, [test for _, test in place])
        part = (*(slice(i, i + n) for (i, _), n in zip(place, update.shape, strict=True)), ...)
        a[part] = each(functools.partial(g.select, here), join(g, a[part], update), a[part])


def _all(g: Graph, tests: Sequence[Node]) -> Node:
    return functools.reduce(functools.partial(g.apply, "and"), tests, g.constant(True, BOOL))


def _starts(
    g: Graph, rank: int, row: np.ndarray, axes: Any, at: Any, shared: Any, own: Any
) -> list[Node]:
    """Where a window starts: along `axes` at `row`, and along `shared` at its place in a batch."""
    given = dict(zip(axes, row, strict=True))
    given |= {axis: g.constant(at[other], INT) for axis, other in zip(shared, own, strict=True)}
    return [g.convert(given.get(axis) or g.constant(0, INT), INT) for axis in range(rank)]


def _gather(g: Graph, a: Any, indices: Any, dtype: Any, shape: Any, **settings: Any) -> np.ndarray:
    numbers, sizes = settings["dimension_numbers"], settings["slice_sizes"]
    batching = (numbers.operand_batching_dims, numbers.start_indices_batching_dims)
    result, count = np.empty(shape, object), len(numbers.offset_dims)
    windows = np.moveaxis(result, numbers.offset_dims, range(-count, 0))
    for at in np.ndindex(indices.shape[:-1]):
        starts = _starts(g, a.ndim, indices[at], numbers.start_index_map, at, *batching)
        window = _window(g, a, starts, sizes).reshape(windows.shape[len(at) :])
        if settings["mode"] == GatherScatterMode.FILL_OR_DROP:
            ends = zip(starts, np.subtract(a.shape, sizes), strict=True)
            within = _all(g, [g.apply("eq", s, _clamped(g, s, last)) for s, last in ends])
            fill = g.constant(settings["fill_value"], dtype)
            window = each(functools.partial(g.select, within), window, fill)
        windows[(*at, ...)] = window
    return result


def _scatter(join: Rule) -> Rule:
    def rule(g: Graph, a: Any, indices: Any, updates: Any, **settings: Any) -> np.ndarray:
        numbers, result = settings["dimension_numbers"], a.copy()
        batching = (numbers.operand_batching_dims, numbers.scatter_indices_batching_dims)
        count, axes = len(numbers.update_window_dims), numbers.scatter_dims_to_operand_dims
        windows = np.moveaxis(updates, numbers.update_window_dims, range(-count, 0))
        for at in np.ndindex(indices.shape[:-1]):
            starts = _starts(g, a.ndim, indices[at], axes, at, *batching)
            single = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
            update = np.expand_dims(windows[(*at, ...)], single)
            _put(g, result, update, starts, join, settings["mode"] == GatherScatterMode.CLIP)
        return result

    return rule


def _replace(g: Graph, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return new


def _update_slice(g: Graph, a: Any, update: Any, *starts: Any, **_: Any) -> np.ndarray:
    _put(g, result := a.copy(), update, [start.item() for start in starts], _replace, True)
    return result


def _broadcast(a: np.ndarray, shape: Any, broadcast_dimensions: Any, **_: Any) -> np.ndarray:
    new = [axis for axis in range(len(shape)) if axis not in broadcast_dimensions]
    return np.broadcast_to(
        np.expand_dims(a.transpose(np.argsort(broadcast_dimensions)), new), shape
    )


def _slice(a: Any, start_indices: Any, limit_indices: Any, strides: Any, **_: Any) -> np.ndarray:
    return a[(*map(slice, start_indices, limit_indices, strides or [1] * a.ndim), ...)]


def _pad(a: np.ndarray, value: np.ndarray, padding_config: Any, shape: Any, **_: Any) -> np.ndarray:
    result = np.full(shape, value.item(), object)
    for at in np.ndindex(a.shape):
        to = [low + i * (gap + 1) for i, (low, _, gap) in zip(at, padding_config, strict=True)]
        if all(0 <= i < size for i, size in zip(to, shape, strict=True)):
            result[tuple(to)] = a[at]
    return result


def _iota(g: Graph, shape: Any, dimension: int, dtype: Any, **_: Any) -> np.ndarray:
    return each(lambda number: g.constant(number, dtype), np.indices(shape)[dimension])


_REARRANGED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("copy", "copy_p", "stop_gradient", "nonbatchable"), lambda a, **_: a),
    "broadcast_in_dim": _broadcast,
    "slice": _slice,
    "pad": _pad,
    "optimization_barrier": lambda *arrays, **_: arrays,
    "squeeze": lambda a, shape, **_: a.reshape(shape),
    "reshape": lambda a, shape, dimensions, **_: a.transpose(dimensions or range(a.ndim)).reshape(
        shape
    ),
    "transpose": lambda a, permutation, **_: a.transpose(permutation),
    "rev": lambda a, dimensions, **_: np.flip(a, dimensions),
    "tile": lambda a, reps, **_: np.tile(a, reps),
    "concatenate": lambda *arrays, dimension, **_: np.concatenate(arrays, dimension),
    "stack": lambda *arrays, axis, **_: np.stack(arrays, axis),
    "split": lambda a, sizes, axis, **_: np.split(a, np.cumsum(sizes)[:-1], axis),
    "unstack": lambda a, axis, **_: list(np.moveaxis(a, axis, 0)),
}
RULES: dict[str, Rule] = {
    **{name: lambda g, *a, f=f, **settings: f(*a, **settings) for name, f in _REARRANGED.items()},
    **{f"scatter-{kind}": _scatter(ARITHMETIC[kind]) for kind in ("add", "mul", "min", "max")},
    "scatter": _scatter(_replace),
    "gather": _gather,
    "iota": _iota,
    "dynamic_slice": lambda g, a, *starts, slice_sizes, **_: _window(
        g, a, [start.item() for start in starts], slice_sizes
    ),
    "dynamic_update_slice": _update_slice,
}
