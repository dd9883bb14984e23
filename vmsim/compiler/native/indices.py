"""Arithmetic on indices and sizes. One that is known when compiling stays a plain number."""

import math
from collections.abc import Sequence
from typing import Any

from vmsim.compiler.native.graph import BOOL, INT, Graph, Node

Index = int | Node
Dimension = Any
"""A whole number, or one of JAX's symbolic dimensions."""
Shape = tuple[Dimension, ...]


def extent(g: Graph, dimension: Dimension) -> Index:
    return dimension if isinstance(dimension, int) else g.node("size", INT, (), str(dimension))


def as_node(g: Graph, index: Index) -> Node:
    return g.constant(index, INT) if isinstance(index, int) else index


def as_index(g: Graph, value: Node) -> Index:
    return int(value.detail) if value.op == "constant" else g.convert(value, INT)


def _apply(g: Graph, op: str, a: Index, b: Index) -> Index:
    return as_index(g, g.apply(op, as_node(g, a), as_node(g, b)))


def plus(g: Graph, a: Index, b: Index) -> Index:
    return a + b if isinstance(a, int) and isinstance(b, int) else _apply(g, "add", a, b)


def minus(g: Graph, a: Index, b: Index) -> Index:
    return a - b if isinstance(a, int) and isinstance(b, int) else _apply(g, "sub", a, b)


def times(g: Graph, a: Index, b: Index) -> Index:
    return a * b if isinstance(a, int) and isinstance(b, int) else _apply(g, "mul", a, b)


def divided(g: Graph, a: Index, b: Index) -> tuple[Index, Index]:
    """The quotient and the remainder of an index that is not negative."""
    if isinstance(a, int) and isinstance(b, int):
        return divmod(a, b)
    quotient = _apply(g, "div", a, b)
    return quotient, minus(g, a, times(g, quotient, b))


def below(g: Graph, a: Index, b: Index) -> Node:
    if isinstance(a, int) and isinstance(b, int):
        return g.constant(a < b, BOOL)
    return g.apply("lt", as_node(g, a), as_node(g, b))


def clamped(g: Graph, index: Index, last: Index) -> Index:
    if isinstance(last, int) and (last == 0 or isinstance(index, int)):
        return min(max(index, 0), last) if isinstance(index, int) else 0
    capped = g.extreme(as_node(g, index), as_node(g, last), least=True)
    return as_index(g, g.extreme(capped, g.constant(0, INT), least=False))


def same(g: Graph, a: Index, b: Index) -> Node:
    return g.constant(True, BOOL) if a is b else g.apply("eq", as_node(g, a), as_node(g, b))


def raveled(g: Graph, index: Sequence[Index], shape: Shape) -> Index:
    place: Index = 0
    for at, dimension in zip(index, shape, strict=True):
        place = plus(g, times(g, place, extent(g, dimension)), at)
    return place


def unraveled(g: Graph, place: Index, shape: Shape) -> list[Index]:
    index: list[Index] = []
    for dimension in reversed(shape[1:]):
        place, at = divided(g, place, extent(g, dimension))
        index.append(at)
    return [place, *reversed(index)] if shape else []


def count_of(shape: Shape) -> Dimension:
    return math.prod(shape)
