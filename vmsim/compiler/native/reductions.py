"""Sums, extremes and products of arrays: written out along a short axis, else as a loop."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from vmsim.compiler.native.arithmetic import JOINS, Rule, each
from vmsim.compiler.native.arrays import (
    Array,
    Element,
    Large,
    at,
    build,
    is_short,
    is_small,
    small,
    tabulate,
    written_axes,
)
from vmsim.compiler.native.control import total
from vmsim.compiler.native.graph import BOOL, Graph, Node
from vmsim.compiler.native.indices import Index, Shape, count_of

# A product of small arrays that takes more multiplications than this is made by loops.
_MOST_PRODUCTS = 8192


def neutral(g: Graph, kind: str, dtype: np.dtype) -> Node:
    if kind not in ("min", "max"):
        return g.constant(~dtype.type(0) if kind == "and" else kind == "prod", dtype)
    if dtype.kind in "iu":
        return g.constant(np.iinfo(dtype).max if kind == "min" else np.iinfo(dtype).min, dtype)
    return g.constant(kind == "min" if dtype == BOOL else np.inf * (-1) ** (kind == "max"), dtype)


def _joined(g: Graph, kind: str, dtype: np.dtype, shape: Shape, term: Element) -> Node:
    """The terms at all indices of a shape."""
    written, join = written_axes(shape), JOINS[kind]
    rolled = [axis for axis in range(len(shape)) if axis not in written]

    def nest(given: dict[int, Index]) -> Node:
        if len(given) < len(rolled):
            axis, first = rolled[len(given)], neutral(g, kind, dtype)
            return total(g, shape[axis], lambda i: nest(given | {axis: i}), kind, join, first)
        ranges = ([given[a]] if a in given else range(shape[a]) for a in range(len(shape)))
        terms = [term(index) for index in itertools.product(*ranges)]
        return functools.reduce(functools.partial(join, g), terms or [neutral(g, kind, dtype)])

    return nest({})


def _by_loops(g: Graph, shape: Shape, dtype: np.dtype, over: Shape, element: Element) -> Array:
    """A result whose numbers each take a loop is stored, with few of them in one iteration."""
    is_wide = len(written_axes(shape)) < len(shape) and count_of(shape) != 0
    if is_wide and (len(written_axes(over)) < len(over) or is_small(shape)):
        return tabulate(g, shape, dtype, element)
    return build(g, shape, dtype, element)


def reduce(g: Graph, kind: str, a: Array, axes: Sequence[int], dtype: np.dtype) -> Array:
    rest = [axis for axis in range(a.ndim) if axis not in axes]
    shape, over = (tuple(a.shape[axis] for axis in part) for part in (rest, axes))
    if isinstance(a, Large):
        order = np.argsort([*rest, *axes])

        def element(index: Sequence[Index]) -> Node:
            return _joined(g, kind, dtype, over, lambda i: a.at([(*index, *i)[k] for k in order]))

        return _by_loops(g, shape, dtype, over, element)
    rows = a.transpose(*axes, *rest).reshape(count_of(over), *shape)
    if not len(rows):
        return np.full(shape, neutral(g, kind, dtype), object)
    return np.asarray(_ufunc(g, kind).reduce(rows, 0), object)


def _ufunc(g: Graph, kind: str) -> np.ufunc:
    return np.frompyfunc(functools.partial(JOINS[kind], g), 2, 1)


def _reduction(kind: str) -> Rule:
    def rule(g: Graph, a: Array, axes: Sequence[int], shape: Shape, dtype: Any, **_: Any) -> Array:
        if count_of(a.shape) == 0:
            return build(g, shape, dtype, lambda _: neutral(g, kind, dtype))
        return reduce(g, kind, a, axes, dtype)

    return rule


def _accumulation(kind: str) -> Rule:
    def rule(g: Graph, a: Array, axis: int, reverse: bool, **_: Any) -> Array | None:
        if isinstance(a, Large):
            return None
        flipped = axis if reverse else ()
        return np.flip(_ufunc(g, kind).accumulate(np.flip(a, flipped), axis), flipped)

    return rule


def _in_any_run(g: Graph, a: Array, negated: bool) -> Node:
    """Whether any number holds in any lane, or else whether all do in all."""
    found = small(reduce(g, "and" if negated else "or", a, range(a.ndim), BOOL)).item()
    flip = functools.partial(g.apply, "not") if negated else lambda node: node
    return flip(g.apply("any", flip(found)))


def _contract(
    g: Graph, a: Array, b: Array, dimension_numbers: Any, shape: Shape, dtype: Any, **_: Any
) -> Array:
    summed, shared = dimension_numbers
    owns = [
        [axis for axis in range(x.ndim) if axis not in (*shared[k], *summed[k])]
        for k, x in enumerate((a, b))
    ]
    over = tuple(a.shape[axis] for axis in summed[0])
    times, plus = ("and", "or") if dtype == BOOL else ("mul", "sum")

    def product(x: Node, y: Node) -> Node:
        return g.apply(times, g.convert(x, dtype), g.convert(y, dtype))

    if count_of(over) == 0:
        return build(g, shape, dtype, lambda _: neutral(g, plus, dtype))
    both_small = isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
    if both_small and is_small(shape, (a, b)) and count_of(shape + over) <= _MOST_PRODUCTS:
        x, y = (small(v).transpose(*summed[k], *shared[k], *owns[k]) for k, v in enumerate((a, b)))
        common = len(over) + len(shared[0])
        x = x.reshape((*x.shape, *[1] * len(owns[1])))
        y = y.reshape((*y.shape[:common], *[1] * len(owns[0]), *y.shape[common:]))
        return reduce(g, plus, each(product, x, y), range(len(over)), dtype)
    for array, other, own in ((a, b, owns[1]), (b, a, owns[0])):
        if isinstance(array, Large) and not all(is_short(other.shape[axis]) for axis in own):
            array.store()  # Each of its numbers is used many times.
    orders = [np.argsort([*shared[k], *owns[k], *summed[k]]) for k in (0, 1)]
    first, second = len(shared[0]), len(shared[0]) + len(owns[0])

    def element(index: Sequence[Index]) -> Node:
        def term(within: Sequence[Index]) -> Node:
            left, right = (*index[:second], *within), (*index[:first], *index[second:], *within)
            x = at(g, a, [left[k] for k in orders[0]])
            return product(x, at(g, b, [right[k] for k in orders[1]]))

        return _joined(g, plus, dtype, over, term)

    return _by_loops(g, shape, dtype, over, element)


RULES: dict[str, Rule] = {
    **{f"reduce_{kind}": _reduction(kind) for kind in JOINS},
    **{f"cum{kind}": _accumulation(kind) for kind in ("sum", "prod", "min", "max")},
    "unvmap_any": lambda g, a, **_: _in_any_run(g, a, negated=False),
    "unvmap_all": lambda g, a, **_: _in_any_run(g, a, negated=True),
    "dot_general": _contract,
}
