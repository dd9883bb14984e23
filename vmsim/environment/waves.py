"""Linear waves, as a sum of components."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import ndtr

from vmsim.maths.random import normal, stream
from vmsim.maths.vectors import clip, divide, norm

# Of a spectrum's peak frequency. This band holds over 99.5 % of its energy.
_LOWEST, _HIGHEST = 0.6, 4.0


class Components(NamedTuple):
    amplitude: Array
    frequency: Array
    direction: Array
    phase: Array


class Motion(NamedTuple):
    """What the waves do at each of some points."""

    elevation: Array
    """Of the surface above or below the point; up is positive."""
    head: Array
    """The pressure beyond that of calm water, over density and gravity."""
    velocity: list[Array]
    acceleration: list[Array]


class Wave(NamedTuple):
    amplitude: Array
    frequency: Array
    number: Array
    north: Array
    east: Array
    phase: Array
    phase_rate: Array
    """The frequency at a fixed point, past which a current carries the waves."""


class Waves(NamedTuple):
    each: Wave
    height: Array
    """Four standard deviations of the elevation."""
    bottom: Any

    def at(self, time: Array, points: Any) -> Motion:
        """One wave at a time. XLA hands a large sum to a library, which breaks up the kernel."""
        x, y, z = points

        def raise_surface(elevation: Array, wave: Wave) -> tuple[Array, Any]:
            angle = wave.number * (wave.north * x + wave.east * y) - wave.phase_rate * time
            cosine, sine = on_circle((angle + wave.phase) / (2 * np.pi))
            return elevation + wave.amplitude * cosine, (cosine, sine)

        elevation, phases = jax.lax.scan(raise_surface, jnp.zeros_like(z), self.each)
        depth = self._stretched(z, elevation)

        def add_wave(sums: list[Array], row: Any) -> tuple[list[Array], None]:
            wave, (cosine, sine) = row
            crest, rise, rate = wave.amplitude * cosine, wave.amplitude * sine, wave.frequency
            pressure, across, upward = self._decay(wave.number, depth)
            speed, push = rate * crest * across, rate**2 * rise * across
            velocity = [speed * wave.north, speed * wave.east, -rate * rise * upward]
            acceleration = [push * wave.north, push * wave.east, rate**2 * crest * upward]
            terms = [crest * pressure, *velocity, *acceleration]
            return [a + b for a, b in zip(sums, terms, strict=True)], None

        sums, _ = jax.lax.scan(add_wave, [jnp.zeros_like(z)] * 7, (self.each, phases))
        return Motion(elevation, sums[0], sums[1:4], sums[4:])

    def _stretched(self, z: Array, elevation: Array) -> Array:
        """The depth at which linear theory is read.

        It is zero on the moving surface, so that the pressure is too, and the true depth from one
        wave height down.
        """
        under = z + elevation
        fraction = jnp.where(under < self.height, divide(under, self.height), 1.0)
        return clip(jnp.where(under > 0, under - elevation * fraction, 0.0), 0.0, np.inf)

    def _decay(self, number: Array, depth: Array) -> tuple[Array, Array, Array]:
        """Of the pressure, the level motion and the upward motion."""
        if self.bottom is None:
            decay = jnp.exp(-number * depth)
            return decay, decay, decay
        depth = clip(depth, 0.0, self.bottom)
        direct = jnp.exp(-number * depth)
        mirrored = jnp.exp(-number * (2 * self.bottom - depth))
        less = -jnp.expm1(-2 * number * self.bottom)
        both = direct + mirrored
        return both / (2 - less), both / less, (direct - mirrored) / less


def travelling(parts: list[Components], gravity: Array, bottom: Any, current: Array) -> Waves:
    amplitude, frequency, direction, phase = (
        jnp.concatenate(column) for column in zip(*parts, strict=True)
    )
    number = wave_number(frequency, gravity, bottom)
    north, east = jnp.cos(direction), jnp.sin(direction)
    phase_rate = frequency + number * (north * current[0] + east * current[1])
    each = Wave(amplitude, frequency, number, north, east, phase, phase_rate)
    return Waves(each, np.sqrt(8) * norm(amplitude), bottom)


def wave_number(frequency: Any, gravity: Any, bottom: Any, xp: Any = jnp) -> Any:
    """The root k of `frequency^2 = gravity k tanh(k bottom)`."""
    deep = frequency**2 / gravity
    if bottom is None:
        return deep
    wanted = deep * bottom
    x = wanted / xp.sqrt(xp.tanh(wanted))  # Within 5 %, so Newton's method needs four steps.
    for _ in range(4):
        slope = xp.tanh(x)
        x = x - (x * slope - wanted) / (slope + x * (1 - slope**2))
    return x / bottom


def regular(amplitude: Any, period: Any, direction: Any, phase: Any) -> Components:
    columns = map(jnp.atleast_1d, (amplitude, 2 * np.pi / period, direction, phase))
    return Components(*jnp.broadcast_arrays(*columns))


def jonswap(
    height: Any, period: Any, peak: Any, direction: Any, spreading: Any, count: int, seed: Any
) -> Components:
    """One component at a random place in each band, so that the sea never repeats."""
    place, turn, phase = normal(stream(seed, "water"), np.arange(count), 3).T
    ratio = _LOWEST * (_HIGHEST / _LOWEST) ** ((np.arange(count) + ndtr(place)) / count)
    width = jnp.where(ratio < 1, 0.07, 0.09)
    enhancement = peak ** jnp.exp(-((ratio - 1) ** 2) / (2 * width**2))
    energy = ratio**-4 * jnp.exp(-1.25 * ratio**-4) * enhancement  # The bands widen with ratio.
    amplitude = height * jnp.sqrt(energy / energy.sum() / 8)
    frequency = 2 * np.pi / period * ratio
    return Components(amplitude, frequency, direction + spreading * turn, 2 * np.pi * ndtr(phase))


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
