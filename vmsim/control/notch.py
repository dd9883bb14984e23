"""Notch filters, by the bilinear transform warped to be exact at their frequencies.

Each is (s^2 + g w b s + w^2) / (s^2 + w b s + w^2), with the gain g at w and the width b.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class Notch(NamedTuple):
    """(b0 + b1 / z + b2 / z^2) / (1 + b1 / z + a2 / z^2)."""

    b0: Array
    b1: Array
    b2: Array
    a2: Array


def design(frequency: Any, width: Any, gain: Any, period: Array) -> list[Notch]:
    k, width, gain = map(
        jnp.ravel, jnp.broadcast_arrays(jnp.tan(frequency * period / 2), width, gain)
    )
    even, odd = 1 + k**2, width * k
    rows = jnp.stack([even + gain * odd, 2 * (k**2 - 1), even - gain * odd, even - odd])
    return [Notch(*row) for row in (rows / (even + odd)).T]


def settled(notches: list[Notch], value: Array) -> Array:
    """The filters' states after a long time at this value."""
    return jnp.array([[(notch.b2 - notch.a2) * value] * 2 for notch in notches])


def pass_through(notches: list[Notch], value: Array, states: Array) -> tuple[Array, Array]:
    """The output for one sample, and the states after it."""
    after = []
    for (b0, b1, b2, a2), (first, second) in zip(notches, states, strict=True):
        output = b0 * value + first
        after.append([b1 * (value - output) + second, b2 * value - a2 * output])
        value = output
    return value, jnp.array(after)
