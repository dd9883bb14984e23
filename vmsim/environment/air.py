"""The table [air]: the 1976 standard atmosphere, and wind."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.environment.flows import by_function, by_level, profile_problems
from vmsim.environment.geodesy import altitude_of
from vmsim.errors import Problem
from vmsim.maths.vectors import clip
from vmsim.multibody.surroundings import AbstractSurrounding
from vmsim.parameters import fields
from vmsim.parameters.callables import Callable
from vmsim.parameters.fields import Value
from vmsim.systems.ports import Output

_GAS_CONSTANT, _GRAVITY, _EARTH_RADIUS = 8314.32 / 28.9644, 9.80665, 6_356_766.0
# The geopotential height of each layer's base, and its temperature's slope. The standard ends at
# the last base, and the air above is taken as isothermal.
_BASES = np.array([0.0, 11e3, 20e3, 32e3, 47e3, 51e3, 71e3, 84_852.0])
_SLOPES = np.array([-6.5, 0.0, 1.0, 2.8, 0.0, -2.8, -2.0, 0.0]) / 1e3
_TEMPERATURES = 288.15 + np.r_[0.0, np.cumsum(_SLOPES[:-1] * np.diff(_BASES))]
_LOWEST, _LEAST_HEIGHT = -5e3, 1e-3


class Weather(NamedTuple):
    temperature: Array
    pressure: Array
    density: Array
    viscosity: Array


class Air(AbstractSurrounding):
    """Air above the water, or everywhere if there is none. Its winds all add."""

    density: Value = fields.number(
        "kg/m^3", "At every height; the standard atmosphere's if left out", default=None, above=0
    )
    temperature_offset: Value = fields.number(
        "K", "From the standard day, at the same pressure", default=0.0, above=-150
    )
    wind: Value = fields.vector("m/s", "The air's velocity, the same everywhere")
    profile_heights: Value = fields.number(
        "m", "Of a wind that varies with height above z = 0, in order", default=None, shape=None
    )
    profile_winds: Value = fields.number(
        "m/s", "A row of north, east and down for each height", default=None, shape=None
    )
    wind_function: Any = fields.declare(
        Callable(meaning="In Python: `f(time, position)` gives a velocity"), None
    )

    def problems(self) -> Iterator[Problem]:
        return profile_problems(self, "profile_heights", "profile_winds")

    def flow(self, time: Array, points: Array, over_water: bool = False) -> Array:
        velocity = jnp.asarray(self.wind)[:, None]
        if self.profile_heights is not None:
            velocity += by_level(self.profile_heights, self.profile_winds, -points[2])
        if self.wind_function is not None:
            if over_water:  # A power or a logarithm of the height has no value below the surface.
                points = jnp.stack([*points[:2], clip(points[2], -np.inf, -_LEAST_HEIGHT)])
            velocity += by_function("air.wind_function", self.wind_function, time, points)
        return velocity

    def weather(self, altitude: Array) -> Weather:
        temperature, pressure = standard_atmosphere(altitude)
        temperature += self.temperature_offset
        density = pressure / (_GAS_CONSTANT * temperature) if self.density is None else self.density
        sutherland = 1.458e-6 * temperature * jnp.sqrt(temperature) / (temperature + 110.4)
        return Weather(temperature, pressure, jnp.asarray(density), sutherland)

    def outputs(
        self, time: Array, position: Array, surroundings: Mapping[str, Any]
    ) -> dict[str, Output]:
        weather = self.weather(altitude_of(surroundings) - position[2])
        return {
            "air.velocity": Output(
                self.flow(time, position[:, None], "water" in surroundings)[:, 0], "m/s"
            ),
            "air.density": Output(weather.density, "kg/m^3"),
            "air.pressure": Output(weather.pressure, "Pa"),
            "air.temperature": Output(weather.temperature, "K"),
        }


def standard_atmosphere(altitude: Array) -> tuple[Array, Array]:
    """The temperature and the pressure at a geometric altitude."""
    altitude = clip(altitude, _LOWEST, np.inf)
    height = _EARTH_RADIUS * altitude / (_EARTH_RADIUS + altitude)
    # On a boundary the upper layer alone takes the derivative.
    floors, tops = np.r_[-np.inf, _BASES[1:]], np.r_[_BASES[1:], np.inf]
    climbed = jnp.where(height >= tops, tops, jnp.where(height < floors, floors, height)) - _BASES
    level = _SLOPES == 0
    sloping = jnp.log1p(_SLOPES * climbed / _TEMPERATURES) / np.where(level, 1.0, _SLOPES)
    exponent = jnp.where(level, climbed / _TEMPERATURES, sloping).sum()
    temperature = _TEMPERATURES[0] + (_SLOPES * climbed).sum()
    return temperature, 101_325.0 * jnp.exp(-_GRAVITY / _GAS_CONSTANT * exponent)
