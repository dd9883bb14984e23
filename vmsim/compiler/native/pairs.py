"""Complex numbers and random keys, each as two arrays of plain numbers."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from vmsim.compiler.native import arithmetic
from vmsim.compiler.native.arithmetic import Rule, apply_each
from vmsim.compiler.native.arrays import Array, build
from vmsim.compiler.native.graph import BOOL, Graph, Node
from vmsim.compiler.native.rearranging import moved, stacked


class Pair(NamedTuple):
    first: Array
    second: Array


Value = Array | Pair

# These act on each part by itself.
_LINEAR = frozenset(
    (
        *("add", "add_any", "sub", "neg", "select_n", "reduce_sum", "cumsum", "scatter-add"),
        *("copy", "copy_p", "stop_gradient", "name", "broadcast_in_dim", "transpose", "reshape"),
        *("squeeze", "slice", "split", "unstack", "rev", "tile", "concatenate", "stack", "pad"),
        *("gather", "dynamic_slice", "dynamic_update_slice", "scatter", "empty", "empty2"),
    )
)


def halves_of(value: Value) -> Sequence[Array]:
    return value if isinstance(value, Pair) else (value,)


def apply(
    g: Graph, rules: Mapping[str, Rule], name: str, operands: Sequence[Value], settings: Any
) -> Any:
    """An operation that takes or gives a pair; None if there is no rule for it."""

    def rule(name: str, *arrays: Array, **changes: Any) -> Any:
        return rules[name](g, *arrays, **settings | changes)

    if name in _LINEAR:
        fill = complex(settings.get("fill_value") or 0)
        first, second = (
            rule(name, *(v[k] if isinstance(v, Pair) else v for v in operands), fill_value=part)
            for k, part in enumerate((fill.real, fill.imag))
        )
        if isinstance(first, list):
            return list(map(Pair, first, second))
        return None if first is None else Pair(first, second)
    if name in ("mul", "dot_general"):
        return _product(functools.partial(rule, name), rule, *operands)
    if name in _OTHERS:
        return _OTHERS[name](g, *operands, **settings)
    return None


def _product(times: Callable[..., Array], rule: Callable[..., Array], a: Value, b: Value) -> Pair:
    if not isinstance(a, Pair) or not isinstance(b, Pair):
        return Pair(*(times(x, y) for x in halves_of(a) for y in halves_of(b)))
    return Pair(
        rule("sub", times(a.first, b.first), times(a.second, b.second)),
        rule("add", times(a.first, b.second), times(a.second, b.first)),
    )


def _formula(*functions: Callable[..., Node]) -> Rule:
    """Each part of the result, from the numbers of all parts of the operands."""

    def rule(g: Graph, *pairs: Pair, shape: Any, dtype: Any, **_: Any) -> Value:
        arrays = [part for pair in pairs for part in pair]
        parts = [apply_each(g, functools.partial(f, g), arrays, shape, dtype) for f in functions]
        return Pair(*parts) if len(parts) == 2 else parts[0]

    return rule


def _dot(g: Graph, a: Node, b: Node, c: Node, d: Node) -> Node:
    return g.apply("add", g.apply("mul", a, c), g.apply("mul", b, d))


def _real_quotient(g: Graph, a: Node, b: Node, c: Node, d: Node) -> Node:
    """Scaled by the divisor's larger part, so that no square overflows."""
    if d.equals(0):
        return g.apply("div", a, c)
    one = g.constant(1, a.dtype)
    scale = g.apply("div", one, g.extreme(g.apply("abs", c), g.apply("abs", d), least=False))
    c, d = g.apply("mul", c, scale), g.apply("mul", d, scale)
    return g.apply("mul", _dot(g, a, b, c, d), g.apply("div", scale, _dot(g, c, d, c, d)))


def _equal(g: Graph, a: Node, b: Node, c: Node, d: Node) -> Node:
    return g.apply("and", g.apply("eq", a, c), g.apply("eq", b, d))


def _convert(g: Graph, a: Value, new_dtype: Any, shape: Any, dtype: Any, **_: Any) -> Value | None:
    convert = arithmetic.RULES["convert_element_type"]
    parts = [convert(g, part, shape=shape, dtype=dtype) for part in halves_of(a)]
    if np.dtype(new_dtype).kind != "c":
        return None if dtype == BOOL else parts[0]
    if len(parts) == 1:
        parts.append(build(g, shape, dtype, lambda _: g.constant(0, dtype), parts))
    return Pair(*parts)


def _whole_power(g: Graph, a: Pair, y: int, **settings: Any) -> Pair | None:
    def times(a: Pair, b: Pair) -> Pair:
        return apply(g, arithmetic.RULES, "mul", (a, b), settings)

    if y >= 0:
        return functools.reduce(times, [a] * y) if y else None
    one = _formula(*(lambda g, a, b, k=k: g.constant(k, a.dtype) for k in (1, 0)))(g, a, **settings)
    return _OTHERS["div"](g, one, functools.reduce(times, [a] * -y), **settings)


def _wrap(g: Graph, a: Array, shape: Any, dtype: Any, **_: Any) -> Pair:
    return Pair(*(moved(g, a, shape, dtype, lambda i, k=k: [*i, k]) for k in (0, 1)))


def _complex(g: Graph, a: Array, b: Array, shape: Any, dtype: Any, **_: Any) -> Pair:
    return Pair(*(apply_each(g, f, (a, b), shape, dtype) for f in (lambda x, _: x, lambda _, y: y)))


_OTHERS: dict[str, Rule] = {
    "real": lambda g, a, **_: a.first,
    "imag": lambda g, a, **_: a.second,
    "complex": _complex,
    "conj": _formula(lambda g, a, b: a, lambda g, a, b: g.apply("neg", b)),
    "abs": _formula(lambda g, a, b: g.apply("hypot", a, b)),
    "eq": _formula(_equal),
    "ne": _formula(lambda g, *parts: g.apply("not", _equal(g, *parts))),
    "div": _formula(
        _real_quotient, lambda g, a, b, c, d: _real_quotient(g, b, g.apply("neg", a), c, d)
    ),
    "integer_pow": _whole_power,
    "square": lambda g, a, **settings: _whole_power(g, a, 2, **settings),
    "convert_element_type": _convert,
    "random_wrap": _wrap,
    "random_unwrap": lambda g, a, **settings: stacked(g, *a, axis=a.first.ndim, **settings),
}
