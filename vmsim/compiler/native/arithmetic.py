"""JAX's operations that go number by number."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from vmsim.compiler.native.arrays import Array, Large, at, build, pick
from vmsim.compiler.native.graph import BOOL, FLOAT, Graph, Node
from vmsim.compiler.native.indices import Index, Shape, as_index
from vmsim.compiler.native.series import exponential, sine

FROM_THE_C_LIBRARY = frozenset(
    (
        *("tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh"),
        *("acosh", "atanh", "exp2", "expm1", "log", "log1p", "pow", "cbrt", "erf", "erfc"),
        *("log2", "lgamma", "hypot"),
    )
)
_PLAIN = (
    *("add", "sub", "mul", "neg", "rem", "abs", "sqrt", "floor", "ceil", "eq", "ne", "lt", "le"),
    *("and", "or", "xor", "not", "shift_left", "shift_right_logical", "shift_right_arithmetic"),
    *FROM_THE_C_LIBRARY,
)
# A division takes as long as ten products, so this many by one number share its reciprocal.
_SHARED_DIVISOR = 3

Rule = Callable[..., Any]
"""From the graph, the operands, and the parameters with the result's `shape` and `dtype`."""


def each(function: Callable[..., Node], *arrays: Any) -> np.ndarray:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def apply_each(
    g: Graph, function: Callable[..., Node], arrays: Sequence[Array], shape: Shape, dtype: np.dtype
) -> Array:
    """An operand may have no axes, or axes of length one."""
    if not any(isinstance(array, Large) for array in arrays):
        return each(function, *arrays)

    def element(index: Sequence[Index]) -> Node:
        places = (
            [0 if d == 1 else i for i, d in zip(index, a.shape, strict=False)] for a in arrays
        )
        return function(*(at(g, a, place) for a, place in zip(arrays, places, strict=True)))

    return build(g, shape, dtype, element, arrays)


def _elementwise(function: Callable[..., Node], *settings: str) -> Rule:
    def rule(g: Graph, *arrays: Array, **given: Any) -> Array:
        bound = functools.partial(function, g, *(given[name] for name in settings))
        return apply_each(g, bound, arrays, given["shape"], given["dtype"])

    return rule


def _plain(op: str) -> Callable[..., Node]:
    return lambda g, *args: g.apply(op, *args)


def _inverse(g: Graph, a: Node) -> Node:
    return g.apply("div", g.constant(1, a.dtype), a)


def _divide(g: Graph, a: Array, b: Array, shape: Shape, dtype: np.dtype, **_: Any) -> Array:
    above: dict[Node, set[Node]] = {}
    if not isinstance(a, Large) and not isinstance(b, Large):
        for top, bottom in np.broadcast(a, b):
            above.setdefault(bottom, set()).update(() if top.equals(0) else (top,))

    def quotient(top: Node, bottom: Node) -> Node:
        # XLA too takes a constant's reciprocal, which decides what floor(0.3 / 0.1) is.
        shared = len(above.get(bottom, ())) >= _SHARED_DIVISOR and top is not bottom
        if dtype.kind == "f" and (shared or bottom.op == "constant"):
            return g.apply("mul", top, _inverse(g, bottom))
        return g.apply("div", top, bottom)

    return apply_each(g, quotient, (a, b), shape, dtype)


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


def _exponential(g: Graph, a: Node) -> Node:
    return g.convert(exponential(g, g.convert(a, FLOAT)), a.dtype)


def _logistic(g: Graph, a: Node) -> Node:
    return _inverse(g, g.apply("add", g.constant(1, a.dtype), _exponential(g, g.apply("neg", a))))


def _select(g: Graph, which: Node, *cases: Node) -> Node:
    if which.dtype == BOOL:
        return g.select(which, cases[-1], cases[0])
    return pick(g, as_index(g, which), cases)


def _sine(quarter_turns: int) -> Callable[[Graph, Node], Node]:
    return lambda g, a: g.convert(sine(g, g.convert(a, FLOAT), quarter_turns), a.dtype)


JOINS: dict[str, Callable[[Graph, Node, Node], Node]] = {
    "sum": _plain("add"),
    "prod": _plain("mul"),
    "and": _plain("and"),
    "or": _plain("or"),
    "xor": _plain("xor"),
    "min": lambda g, a, b: g.extreme(a, b, least=True),
    "max": lambda g, a, b: g.extreme(a, b, least=False),
}
_BY_ELEMENT: dict[str, Callable[..., Node]] = {
    **{op: _plain(op) for op in _PLAIN},
    "add_any": _plain("add"),
    "min": JOINS["min"],
    "max": JOINS["max"],
    "pow": _power,
    "sign": _sign,
    "exp": _exponential,
    "logistic": _logistic,
    "select_n": _select,
    "gt": lambda g, a, b: g.apply("lt", b, a),
    "ge": lambda g, a, b: g.apply("le", b, a),
    "sin": _sine(0),
    "cos": _sine(1),
    "square": lambda g, a: g.apply("mul", a, a),
    "rsqrt": lambda g, a: _inverse(g, g.apply("sqrt", a)),
    "is_finite": lambda g, a: g.apply("lt", g.apply("abs", a), g.constant(np.inf, a.dtype)),
    "clamp": lambda g, low, a, high: g.extreme(g.extreme(a, low, False), high, True),
}
RULES: dict[str, Rule] = {
    **{name: _elementwise(function) for name, function in _BY_ELEMENT.items()},
    "div": _divide,
    "integer_pow": _elementwise(lambda g, exponent, a: _whole_power(g, a, exponent), "y"),
    "round": _elementwise(
        lambda g, to_even, a: g.apply("roundeven" if to_even else "round", a), "rounding_method"
    ),
    "convert_element_type": _elementwise(lambda g, dtype, a: g.convert(a, dtype), "dtype"),
    "bitcast_convert_type": _elementwise(lambda g, to, a: g.node("bitcast", to, (a,)), "dtype"),
}
