"""The mass, center and principal moments of each of MuJoCo's bodies at the start."""

from typing import Any, NamedTuple

import numpy as np

from vmsim.effectors.joints import AbstractJoint
from vmsim.effectors.slosh import SphericalPendulum, SpringMass
from vmsim.effectors.sloshing_tank import SloshingTank
from vmsim.effectors.tank import Tank
from vmsim.maths.vectors import across
from vmsim.scenario.scenario import Scenario
from vmsim.studies.twin import slosh, tanks

BOB_INERTIA = 1e-4
# A small bob gets this fraction of its m L^2 instead, so that it changes the swing just as little.
_BOB_FRACTION = 2e-6
_PARENTS_AXES = np.eye(3)[:2]


class Inertial(NamedTuple):
    mass: Any
    center: Any
    moments: Any
    axes: Any
    """The first two principal axes."""


def body_name(name: str) -> str:
    return "world.body" if name == "world" else name


def bob_name(name: str) -> str:
    """Of a sloshing tank's pendulum. The body with the tank's own name is its bulk."""
    return f"{name}.bob"


def inertials(scenario: Scenario, bob_inertia: float | None) -> dict[str, Inertial]:
    """By the body's name in MuJoCo."""
    hub = scenario.hub
    bodies = {"hub": _solid(hub.mass, hub.com, hub.inertia)}
    for name, e in scenario.effectors.items():
        body = body_name(name)
        if isinstance(e, AbstractJoint):
            bodies[body] = _solid(*e.solid())
        elif isinstance(e, SpringMass):
            bodies[body] = Inertial(e.mass, np.zeros(3), np.zeros(3), _PARENTS_AXES)
        elif isinstance(e, SphericalPendulum):
            bodies[body] = _bob(e.mass, e.length, bob_inertia)
        elif isinstance(e, Tank):
            load = tanks.load_of(name, scenario)
            height, moments = tanks.shape(e, load / tanks.room(e, load) if load else 0.0)
            bodies[body] = _on_axis(e.axis, e.mass, height, e.mass * moments)
        elif isinstance(e, SloshingTank):
            p = slosh.equivalent(e, e.liquid())
            bodies[body] = _on_axis(e.axis, p.bulk_mass, p.bulk_height, p.bulk_moments)
            # The bob's inertia goes with its mass, so a tank that starts empty has none to give.
            inertia = bob_inertia if e.liquid() > 0 or bob_inertia == 0 else None
            bodies[bob_name(name)] = _bob(float(p.bob_mass), float(p.length), inertia)
    return bodies


def _solid(mass: Any, center: Any, inertia: Any) -> Inertial:
    moments, axes = np.linalg.eigh(inertia)
    return Inertial(mass, center, moments, axes.T[:2])


def _bob(mass: float, length: float, inertia: float | None) -> Inertial:
    inertia = min(BOB_INERTIA, _BOB_FRACTION * mass * length**2) if inertia is None else inertia
    return Inertial(mass, [length, 0, 0], np.full(3, inertia), _PARENTS_AXES)


def _on_axis(axis: np.ndarray, mass: Any, height: Any, moments: Any) -> Inertial:
    first = across(axis)
    axes = [first, np.cross(axis, first)]
    return Inertial(float(mass), float(height) * axis, np.asarray(moments), axes)
