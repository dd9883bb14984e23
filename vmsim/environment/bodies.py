"""The Sun, the Moon and planets."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from vmsim.errors import Problem


class CelestialBody(NamedTuple):
    """Its mu in m^3/s^2, its equatorial radius in m, its J2, and its spin about z in rad/s."""

    mu: float
    radius: float
    j2: float
    spin: float


BODIES: Mapping[str, CelestialBody] = MappingProxyType(
    {
        "sun": CelestialBody(1.32712440018e20, 6.957e8, 2.2e-7, 2.865e-6),
        "venus": CelestialBody(3.24858592e14, 6_051_800.0, 4.4044e-6, -2.9924e-7),
        "earth": CelestialBody(3.986004418e14, 6_378_137.0, 1.08262668e-3, 7.292115e-5),
        "moon": CelestialBody(4.9028001e12, 1_738_000.0, 2.03223e-4, 2.6617e-6),
        "mars": CelestialBody(4.282837e13, 3_396_190.0, 1.9555e-3, 7.088218e-5),
        "jupiter": CelestialBody(1.26686534e17, 7.1492e7, 1.46965e-2, 1.75853e-4),
    }
)
"""Celestial bodies' constants by name. docs/spacecraft.md gives the sources."""


def constant(part: Any, name: str) -> Any:
    """The value that a component was given, or else that of its `body`, or else None."""
    given = getattr(part, name)
    return getattr(BODIES[part.body], name) if given is None and part.body else given


def missing(part: Any, *names: str) -> Iterator[Problem]:
    for name in names:
        if constant(part, name) is None:
            yield Problem(name, 'is missing. Give it, or name a body such as "earth".')
