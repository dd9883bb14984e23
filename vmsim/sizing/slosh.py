"""The mechanical equivalent of a settled liquid's first slosh mode."""

import math
from typing import Any

from vmsim.effectors.slosh import SloshParameters
from vmsim.parameters.specs import Number, Setting, read_argument


def slosh_parameters(
    mass: Any, length: Any, acceleration: Any, damping_ratio: Any = 0.0
) -> SloshParameters:
    """The slosh of a `mass` that swings as a pendulum of `length` under an acceleration."""
    mass = read_argument("mass", mass, Number(unit="kg", above=0))
    length = read_argument("length", length, Number(unit="m", above=0))
    acceleration = read_argument("acceleration", acceleration, Number(unit="m/s^2", above=0))
    damping_ratio = read_argument("damping_ratio", damping_ratio, Number(at_least=0))
    square = acceleration / length
    frequency = square**0.5
    return SloshParameters(
        mass, length, frequency, mass * square, 2 * damping_ratio * mass * frequency
    )


def slosh_step(frequency: Any, steps_per_period: float = 100) -> float:
    """A round step (1, 2 or 5 times a power of ten) that resolves a `frequency` in rad/s."""
    frequency = read_argument("frequency", frequency, Setting(unit="rad/s", above=0))
    steps = read_argument("steps_per_period", steps_per_period, Setting(above=0))
    longest = 2 * math.pi / frequency / steps
    power = math.floor(math.log10(longest))
    steps = (float(f"{digit}e{power + shift}") for digit in (1, 2, 5) for shift in (-1, 0))
    return max(step for step in steps if step <= longest)
