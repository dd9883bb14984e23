"""Cosines and sines of long arrays. XLA calls the C library for each one, ten times more slowly."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


def _lambert(depth: int) -> tuple[np.ndarray, np.ndarray]:
    """P and Q, highest power first, of the continued fraction `tan(x) = x P(x^2) / Q(x^2)`."""
    top, bottom = np.array([0.0]), np.array([1.0])
    for odd in range(2 * depth - 1, 0, -2):
        top, bottom = bottom, np.polysub(odd * bottom, np.append(top, 0.0))
    return top / bottom[-1], bottom / bottom[-1]


# This depth reaches rounding over a quarter of a turn to either side.
_TOP, _BOTTOM = _lambert(11)


@jax.custom_jvp
def on_circle(turns: Any) -> tuple[Array, Array]:
    """The cosine and the sine of an angle in whole turns, from the tangent of its half."""
    half = np.pi * (turns - jnp.floor(turns + 0.5))
    rise, run = half * _horner(_TOP, half * half), _horner(_BOTTOM, half * half)
    size = run * run + rise * rise
    return (run - rise) * (run + rise) / size, 2 * run * rise / size


@on_circle.defjvp
def _on_circle_jvp(primals: Any, tangents: Any) -> Any:
    cosine, sine = on_circle(*primals)
    change = 2 * np.pi * tangents[0]
    return (cosine, sine), (-sine * change, cosine * change)


def _horner(coefficients: np.ndarray, x: Array) -> Any:
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = value * x + coefficient
    return value
