"""JAX's arithmetic on arrays of nodes."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from vmsim.native.graph import BOOL, FLOAT, INT, Graph, Node
from vmsim.native.sines import sine

FROM_THE_C_LIBRARY = frozenset(
    (
        *("tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh"),
        *("acosh", "atanh", "exp", "exp2", "expm1", "log", "log1p", "pow", "cbrt", "erf", "erfc"),
    )
)
_PLAIN = (
    *("add", "sub", "mul", "neg", "rem", "abs", "sqrt", "floor", "ceil", "eq", "ne", "lt", "le"),
    *(
        "and",
        "or",
        "xor",
        "not",
        "shift_left",
        "shift_right_logical",
        "shift_right_arithmetic",
        *FROM_THE_C_LIBRARY,
    ),
)
# A division takes as long as ten products, so this many by one number share its reciprocal.
_SHARED_DIVISOR = 3

Rule = Callable[..., Any]
"""From the graph, the operands and the equation's parameters to the results."""


def each(function: Callable[..., Node], *arrays: Any) -> np.ndarray:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _elementwise(function: Callable[..., Node]) -> Rule:
    return lambda g, *arrays, **_: each(functools.partial(function, g), *arrays)


def _plain(op: str) -> Callable[..., Node]:
    return lambda g, *args: g.apply(op, *args)


def _inverse(g: Graph, a: Node) -> Node:
    return g.apply("div", g.constant(1, a.dtype), a)


def _divide(g: Graph, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = np.broadcast_arrays(a, b)
    above: dict[Node, set[Node]] = {}
    for top, bottom in zip(a.flat, b.flat, strict=True):
        above.setdefault(bottom, set()).update(() if top.equals(0) else (top,))

    def quotient(top: Node, bottom: Node) -> Node:
        if top.dtype != FLOAT:
            return g.apply("div", top, bottom)
        # XLA too takes a constant's reciprocal, which decides what floor(0.3 / 0.1) is.
        shared = len(above[bottom]) >= _SHARED_DIVISOR and top is not bottom
        if shared or bottom.op == "constant":
            return g.apply("mul", top, _inverse(g, bottom))
        return g.apply("div", top, bottom)

    return each(quotient, a, b)


def _whole_power(g: Graph, a: Node, exponent: int) -> Node:
    if exponent < 0:
        return _inverse(g, _whole_power(g, a, -exponent))
    if exponent < 2:
        return a if exponent else g.constant(1, a.dtype)
    half = _whole_power(g, a, exponent // 2)
    square = g.apply("mul", half, half)
    return g.apply("mul", square, a) if exponent % 2 else square


def _power(g: Graph, a: Node, b: Node) -> Node:
    b = g.convert(b, a.dtype)
    if b.op != "constant" or not abs(b.detail) <= 8 or b.detail % 0.5:
        return g.apply("pow", a, b)
    base = g.apply("sqrt", a) if b.detail % 1 else a
    return _whole_power(g, base, int(b.detail * (2 if b.detail % 1 else 1)))


def _sign(g: Graph, a: Node) -> Node:
    zero, one = g.constant(0, a.dtype), g.constant(1, a.dtype)
    lower = g.select(g.apply("lt", a, zero), g.apply("neg", one), a)
    return g.select(g.apply("lt", zero, a), one, lower)


def _logistic(g: Graph, a: Node) -> Node:
    return _inverse(g, g.apply("add", g.constant(1, FLOAT), g.apply("exp", g.apply("neg", a))))


def _select(g: Graph, which: Node, *cases: Node) -> Node:
    return g.select(which, cases[-1], cases[0]) if which.dtype == BOOL else g.pick(which, cases)


def _bitcast(g: Graph, a: np.ndarray, new_dtype: Any) -> np.ndarray:
    return each(lambda node: g.node("bitcast", np.dtype(new_dtype), (node,)), a)


_JOINS: dict[str, Callable[[Graph, Node, Node], Node]] = {
    "sum": _plain("add"),
    "prod": _plain("mul"),
    "and": _plain("and"),
    "or": _plain("or"),
    "min": lambda g, a, b: g.extreme(a, b, least=True),
    "max": lambda g, a, b: g.extreme(a, b, least=False),
}


def _neutral(kind: str, dtype: Any) -> Any:
    if kind not in ("min", "max"):
        return kind in ("prod", "and")
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if kind == "min" else np.iinfo(dtype).min
    return kind == "min" if dtype == BOOL else np.inf if kind == "min" else -np.inf


def reduce(g: Graph, kind: str, a: np.ndarray, axes: Any, dtype: Any) -> np.ndarray:
    rest = [axis for axis in range(a.ndim) if axis not in axes]
    shape = [a.shape[axis] for axis in rest]
    rows = a.transpose(*axes, *rest).reshape(math.prod(a.shape[axis] for axis in axes), *shape)
    if not len(rows):
        return np.full(shape, g.constant(_neutral(kind, dtype), dtype), object)
    return np.asarray(_ufunc(g, kind).reduce(rows, 0), object)


def _ufunc(g: Graph, kind: str) -> Any:
    return np.frompyfunc(functools.partial(_JOINS[kind], g), 2, 1)


def _reduction(kind: str) -> Rule:
    return lambda g, a, axes, dtype, **_: reduce(g, kind, a, axes, dtype)


def _accumulation(kind: str) -> Rule:
    def rule(g: Graph, a: np.ndarray, axis: int, reverse: bool, **_: Any) -> np.ndarray:
        flipped = axis if reverse else ()
        return np.flip(_ufunc(g, kind).accumulate(np.flip(a, flipped), axis), flipped)

    return rule


def _position(kind: str) -> Rule:
    """Of the first extreme, or of the first NaN."""

    def rule(g: Graph, a: np.ndarray, axes: Any, dtype: Any, **_: Any) -> np.ndarray:
        def first(best: Any, *row: Node) -> Node:
            index = g.constant(len(row) - 1, INT)
            for number, value in reversed(list(enumerate(row[:-1]))):
                found = g.apply("or", g.apply("eq", value, best), g.apply("ne", value, value))
                index = g.select(found, g.constant(number, INT), index)
            return g.convert(index, dtype)

        best, rows = reduce(g, kind, a, axes, None), np.moveaxis(a, axes[0], -1)
        found = [first(best[at], *rows[at]) for at in np.ndindex(best.shape)]
        return np.array(found, object).reshape(best.shape)

    return rule


def _in_any_run(g: Graph, a: np.ndarray, **_: Any) -> Node:
    return g.apply("any", reduce(g, "or", a, range(a.ndim), BOOL).item())


def _contract(g: Graph, a: Any, b: Any, dimension_numbers: Any, dtype: Any, **_: Any) -> np.ndarray:
    (summed_a, summed_b), (shared_a, shared_b) = dimension_numbers

    def ordered(array: np.ndarray, shared: Any, summed: Any) -> tuple[np.ndarray, int]:
        own = [axis for axis in range(array.ndim) if axis not in (*shared, *summed)]
        array = each(lambda node: g.convert(node, dtype), array)
        return array.transpose(*summed, *shared, *own), len(own)

    (a, own_a), (b, own_b) = ordered(a, shared_a, summed_a), ordered(b, shared_b, summed_b)
    common = a.ndim - own_a
    a = a.reshape((*a.shape, *[1] * own_b))
    b = b.reshape((*b.shape[:common], *[1] * own_a, *b.shape[common:]))
    times, plus = ("and", "or") if dtype == BOOL else ("mul", "sum")
    return reduce(g, plus, RULES[times](g, a, b), range(len(summed_a)), dtype)


_BY_ELEMENT: dict[str, Callable[..., Node]] = {
    **{op: _plain(op) for op in _PLAIN},
    "add_any": _plain("add"),
    "min": _JOINS["min"],
    "max": _JOINS["max"],
    "pow": _power,
    "sign": _sign,
    "logistic": _logistic,
    "select_n": _select,
    "gt": lambda g, a, b: g.apply("lt", b, a),
    "ge": lambda g, a, b: g.apply("le", b, a),
    "sin": lambda g, a: sine(g, a, 0),
    "cos": lambda g, a: sine(g, a, 1),
    "square": lambda g, a: g.apply("mul", a, a),
    "rsqrt": lambda g, a: _inverse(g, g.apply("sqrt", a)),
    "is_finite": lambda g, a: g.apply("lt", g.apply("abs", a), g.constant(np.inf, FLOAT)),
    "clamp": lambda g, low, a, high: g.extreme(g.extreme(a, low, False), high, True),
}
RULES: dict[str, Rule] = {
    **{name: _elementwise(function) for name, function in _BY_ELEMENT.items()},
    **{f"reduce_{kind}": _reduction(kind) for kind in _JOINS},
    **{f"cum{kind}": _accumulation(kind) for kind in ("sum", "prod", "min", "max")},
    **{f"arg{kind}": _position(kind) for kind in ("min", "max")},
    "unvmap_any": _in_any_run,
    "unvmap_all": lambda g, a, **_: g.apply("not", _in_any_run(g, RULES["not"](g, a))),
    "dot_general": _contract,
    "div": lambda g, a, b, **_: _divide(g, a, b),
    "integer_pow": lambda g, a, y, **_: each(lambda node: _whole_power(g, node, y), a),
    "round": lambda g, a, rounding_method, **_: each(
        lambda node: g.apply("roundeven" if rounding_method else "round", node), a
    ),
    "convert_element_type": lambda g, a, dtype, **_: each(lambda node: g.convert(node, dtype), a),
    "bitcast_convert_type": lambda g, a, dtype, **_: _bitcast(g, a, dtype),
}
