"""A small catalog of engines."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from vmsim.effectors.thruster import STANDARD_GRAVITY


class Engine(NamedTuple):
    """Steady vacuum thrust in N, and specific impulse in s."""

    thrust: float
    isp: float

    @property
    def mass_flow(self) -> float:
        """In kg/s."""
        return self.thrust / (self.isp * STANDARD_GRAVITY)


ENGINES: Mapping[str, Engine] = MappingProxyType(
    {
        "monarc-1": Engine(0.9, 227.5),
        "monarc-5": Engine(4.5, 226.1),
        "monarc-22-6": Engine(22.0, 229.5),
        "monarc-22-12": Engine(22.0, 228.1),
        "monarc-90lt": Engine(90.0, 232.1),
        "monarc-90ht": Engine(116.0, 234.0),
        "monarc-445": Engine(445.0, 234.0),
    }
)
"""Moog's hydrazine thrusters, at the nominal figures that Basilisk's catalog also uses."""
