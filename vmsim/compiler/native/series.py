"""Sines, cosines and exponentials of whole vectors. The C library's take one lane at a time."""

import math
from collections.abc import Sequence

from vmsim.compiler.native.graph import FLOAT, INT, Graph, Node

# pi / 2 as the sum of two doubles. The rest is below 2e-33.
_QUARTER_TURN = (math.pi / 2, 6.123233995736766e-17)
# Taylor's series within an eighth of a turn are then exact to rounding.
_DEGREE = 17
# The same for the logarithm of two, and for the exponential within half of that.
_DOUBLING, _EXPONENTIAL_DEGREE = (math.log(2), 2.3190468138462996e-17), 13
# Beyond this the exponential is zero or infinite.
_LARGEST_EXPONENT = 750.0


def sine(g: Graph, angle: Node, quarter_turns: int) -> Node:
    """Of the angle plus 0 or 1 quarter turns. It holds to 2e-16 up to 1e15 rad."""

    def number(value: float) -> Node:
        return g.constant(value, FLOAT)

    def is_odd(whole: Node) -> Node:
        half = g.apply("mul", whole, number(0.5))
        return g.apply("ne", half, g.apply("floor", half))

    if angle.equals(0):
        return number(quarter_turns)
    count, rest = _divided(g, angle, _QUARTER_TURN)
    # A larger angle has no digits left, but its sine must still be a small number.
    rest = g.select(g.apply("lt", number(1), g.apply("abs", rest)), number(0), rest)
    square = g.apply("mul", rest, rest)

    def series(lowest: int) -> Node:
        powers = range(lowest, _DEGREE + 1, 2)
        return _polynomial(g, square, [(-1) ** (p // 2) / math.factorial(p) for p in powers])

    count = g.apply("add", count, number(quarter_turns))
    value = g.select(is_odd(count), series(0), g.apply("mul", rest, series(1)))
    halves = g.apply("floor", g.apply("mul", count, number(0.5)))
    return g.select(is_odd(halves), g.apply("neg", value), value)


def exponential(g: Graph, exponent: Node) -> Node:
    """It holds to a unit in the last place."""
    if exponent.equals(0):
        return g.constant(1, FLOAT)
    low, high = (g.constant(sign * _LARGEST_EXPONENT, FLOAT) for sign in (-1, 1))
    exponent = g.select(g.apply("lt", exponent, low), low, exponent)
    count, rest = _divided(g, g.select(g.apply("lt", high, exponent), high, exponent), _DOUBLING)
    value = _polynomial(g, rest, [1 / math.factorial(p) for p in range(_EXPONENTIAL_DEGREE + 1)])
    half = g.apply("floor", g.apply("mul", count, g.constant(0.5, FLOAT)))
    for doublings in (half, g.apply("sub", count, half)):  # Two to the whole count may overflow.
        # This sum has the biased exponent in its last bits.
        bits = g.node("bitcast", INT, (g.apply("add", doublings, g.constant(2**52 + 1023, FLOAT)),))
        scale = g.node("bitcast", FLOAT, (g.apply("shift_left", bits, g.constant(52, INT)),))
        value = g.apply("mul", value, scale)
    return value


def _divided(g: Graph, value: Node, unit: Sequence[float]) -> tuple[Node, Node]:
    """The nearest whole number of units, and the rest."""
    count = g.apply("roundeven", g.apply("mul", value, g.constant(1 / unit[0], FLOAT)))
    for part in unit:
        value = g.apply("fma", count, g.constant(-part, FLOAT), value)
    return count, value


def _polynomial(g: Graph, x: Node, coefficients: Sequence[float]) -> Node:
    total = g.constant(0, FLOAT)
    for coefficient in reversed(coefficients):
        total = g.apply("add", g.apply("mul", total, x), g.constant(coefficient, FLOAT))
    return total
