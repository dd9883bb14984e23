"""Sines and cosines of whole vectors. The C library's take one lane at a time."""

import math

from vmsim.native.graph import FLOAT, Graph, Node

# pi / 2 as the sum of two doubles. The rest is below 2e-33.
_QUARTER_TURN = (math.pi / 2, 6.123233995736766e-17)
# Taylor's series within an eighth of a turn are then exact to rounding.
_DEGREE = 17


def sine(g: Graph, angle: Node, quarter_turns: int) -> Node:
    """Of the angle plus 0 or 1 quarter turns. It holds to 2e-16 up to 1e15 rad."""

    def number(value: float) -> Node:
        return g.constant(value, FLOAT)

    def is_odd(whole: Node) -> Node:
        half = g.apply("mul", whole, number(0.5))
        return g.apply("ne", half, g.apply("floor", half))

    if angle.equals(0):
        return number(quarter_turns)
    count, rest = g.apply("roundeven", g.apply("mul", angle, number(2 / math.pi))), angle
    for part in _QUARTER_TURN:
        rest = g.apply("fma", count, number(-part), rest)
    # A larger angle has no digits left, but its sine must still be a small number.
    rest = g.select(g.apply("lt", number(1), g.apply("abs", rest)), number(0), rest)
    square = g.apply("mul", rest, rest)

    def series(lowest: int) -> Node:
        total = number(0)
        for power in reversed(range(lowest, _DEGREE + 1, 2)):
            term = number((-1) ** (power // 2) / math.factorial(power))
            total = g.apply("add", g.apply("mul", total, square), term)
        return total

    count = g.apply("add", count, number(quarter_turns))
    value = g.select(is_odd(count), series(0), g.apply("mul", rest, series(1)))
    halves = g.apply("floor", g.apply("mul", count, number(0.5)))
    return g.select(is_odd(halves), g.apply("neg", value), value)
