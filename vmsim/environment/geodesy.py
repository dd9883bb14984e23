"""The table [home]: where on the Earth the north-east-down frame has its origin."""

from collections.abc import Iterator, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.errors import Problem
from vmsim.maths.vectors import norm
from vmsim.multibody.surroundings import AbstractSurrounding
from vmsim.parameters import fields
from vmsim.parameters.fields import Value
from vmsim.systems.ports import Output

_RADIUS, _FLATTENING = 6_378_137.0, 1 / 298.257223563  # WGS 84
_ECCENTRICITY_SQUARED = _FLATTENING * (2 - _FLATTENING)


class Home(AbstractSurrounding):
    """The origin on the WGS 84 ellipsoid. It adds the hub's latitude, longitude and altitude."""

    latitude: Value = fields.number("rad", 'Geodetic, such as "63.4 deg"')
    longitude: Value = fields.number("rad", "Positive to the east")
    altitude: Value = fields.number("m", "Of z = 0, also for the atmosphere", default=0.0)

    def problems(self) -> Iterator[Problem]:
        for key, most in (("latitude", 90), ("longitude", 360)):
            if abs(value := getattr(self, key)) > np.radians(most) * (1 + 1e-15):
                reason = f'is beyond {most} degrees. A bare number is in radians: write "N deg".'
                yield Problem(key, reason, value)

    def outputs(
        self, time: Array, position: Array, surroundings: Mapping[str, Any]
    ) -> dict[str, Output]:
        """North and east are laid on the tangent plane. Level stays level, as the sea does."""
        sine, cosine = jnp.sin(self.latitude), jnp.cos(self.latitude)
        normal = _RADIUS / jnp.sqrt(1 - _ECCENTRICITY_SQUARED * sine**2)
        north, east, down = position
        outward = (normal + self.altitude) * cosine - north * sine
        polar = (normal * (1 - _ECCENTRICITY_SQUARED) + self.altitude) * sine + north * cosine
        longitude = self.longitude + jnp.arctan2(east, outward)
        longitude -= 2 * np.pi * jnp.round(longitude / (2 * np.pi))
        return {
            "hub.latitude": Output(_latitude(norm(jnp.stack([outward, east])), polar), "rad"),
            "hub.longitude": Output(longitude, "rad"),
            "hub.altitude": Output(self.altitude - down, "m"),
        }


def altitude_of(surroundings: Mapping[str, Any]) -> Array:
    """Of z = 0."""
    return jnp.asarray(surroundings["home"].altitude if "home" in surroundings else 0.0)


def _latitude(from_axis: Array, polar: Array) -> Array:
    """Bowring's iteration on the reduced latitude. Near the surface two rounds reach rounding."""
    squash, reach = 1 - _FLATTENING, _ECCENTRICITY_SQUARED * _RADIUS
    rise, run = polar, squash**2 * from_axis
    for _ in range(2):
        reduced = jnp.arctan2(squash * rise, run)
        rise = polar + reach / squash * jnp.sin(reduced) ** 3
        run = from_axis - reach * jnp.cos(reduced) ** 3
    return jnp.arctan2(rise, run)
