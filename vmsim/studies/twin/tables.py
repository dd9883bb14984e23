"""A scenario's numbers and timetables, and where each effector is in MuJoCo's arrays."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.effectors.joints import AbstractJointedBody
from vmsim.effectors.slosh import AbstractSlosh
from vmsim.effectors.sloshing_tank import SloshingTank
from vmsim.effectors.tank import Transfer
from vmsim.effectors.thruster import Thruster
from vmsim.multibody.roles import AbstractReservoir
from vmsim.scenario.scenario import Scenario
from vmsim.studies.twin import tanks
from vmsim.studies.twin.inertials import Inertial, bob_name, body_name


class Timetable(NamedTuple):
    """Pieces of time, in each of which a level goes from one value to another."""

    edges: Any
    """The start and the end of each piece in turn, and then infinity."""
    levels: Any
    """At each of those times."""

    def ramp(self, passed: Array, time: Array) -> Array:
        """The level on a straight line through a piece, and zero between pieces."""
        low, rise, fraction, _ = self._piece(passed, time)
        return jnp.where(passed % 2 == 1, jnp.where(rise == 0, low, low + rise * fraction), 0.0)

    def least_jerk(self, passed: Array, time: Array) -> Array:
        """The level's second derivative, if it moves from rest to rest with the least jerk."""
        _, rise, fraction, duration = self._piece(passed, time)
        bend = jnp.polyval(np.polyder(np.array([6.0, -15, 10, 0, 0, 0]), 2), fraction)
        return jnp.where((passed % 2 == 1) & (rise != 0), rise * bend / duration**2, 0.0)

    def _piece(self, passed: Array, time: Array) -> tuple[Array, Array, Array, Array]:
        ends = jnp.array([passed - 1, passed])
        (start, end), (low, high) = self.edges[ends], self.levels[ends]
        return low, high - low, (time - start) / (end - start), end - start


def timetable(effector: Any) -> Timetable | None:
    if isinstance(effector, Thruster) and effector.curve is not None:
        pieces = _curve_pieces(effector.curve, _intervals(effector.burns))
    elif isinstance(effector, Thruster | Transfer):
        times = effector.burns if isinstance(effector, Thruster) else effector.times
        pieces = [[on, off, 1.0, 1.0] for on, off in _intervals(times)]
    elif isinstance(effector, AbstractJointedBody) and effector.given("motion") is not None:
        points = [[0.0, effector.given(effector.names[0])], *effector.given("motion")]
        pieces = [[a[0], b[0], a[1], b[1]] for a, b in itertools.pairwise(points)]
    else:
        return None
    rows = np.array(pieces, float).reshape(-1, 4)
    return Timetable(np.append(rows[:, :2], np.inf), np.append(rows[:, 2:], 0.0))


def _intervals(times: Any) -> Any:
    return [[0.0, np.inf]] if times is None else times


def _curve_pieces(curve: np.ndarray, burns: Any) -> list[list[float]]:
    pieces = []
    for on, off in burns:
        for (start, low), (end, high) in itertools.pairwise([[0.0, 0.0], *curve]):
            # A piece ends on the very bits that start the next, so no stop sees a gap in thrust.
            first, last = on + start, min(on + end, off)
            if last > first:
                cut = low + (high - low) * (last - first) / (end - start)
                pieces.append([first, last, low, cut if last == off else high])
    return pieces


class Place(NamedTuple):
    """Indices into MuJoCo's arrays."""

    body: int
    moving: int
    """The body that has its joints: for a sloshing tank the bob, and otherwise the same."""
    qpos: int
    dof: int


class Tables(NamedTuple):
    """Its dictionaries go by effector's name. Only its arrays are traced."""

    effectors: Mapping[str, Any]
    places: dict[str, Place]
    """Of those with mass."""
    actuators: tuple[str, ...]
    sensors: tuple[str, ...]
    timetables: dict[str, Timetable]
    load: dict[str, Any]
    """Each tank's liquid at the start, with its slosh masses."""
    room: dict[str, Any]
    drains: dict[str, Any]
    """For each tank, which bodies are its slosh masses."""
    mass: Any
    """Of each body at the start."""
    inertia: Any
    subtree: Any
    """(body, body): 1 where the second is the first or hangs from it."""
    qpos: Any
    qvel: Any
    ctrl: Any

    def of_type(self, kind: Any) -> dict[str, Any]:
        return {name: e for name, e in self.effectors.items() if isinstance(e, kind)}


def fill_tables(scenario: Scenario, model: Any, bodies: Mapping[str, Inertial]) -> Tables:
    effectors: Any = scenario.effectors
    mass, inertia = np.zeros(model.nbody), np.zeros((model.nbody, 3))
    for name, body in bodies.items():
        mass[model.body(name).id], inertia[model.body(name).id] = body.mass, body.moments
    subtree = np.eye(model.nbody)
    for index in range(model.nbody - 1, 0, -1):
        subtree[model.body_parentid[index]] += subtree[index]

    places = {n: _place(n, e, model) for n, e in effectors.items() if body_name(n) in bodies}
    load = {
        n: np.float64(tanks.load_of(n, scenario))
        for n, e in effectors.items()
        if isinstance(e, AbstractReservoir)
    }
    drains = {tank: np.zeros(model.nbody, bool) for tank in load}
    for name, effector in effectors.items():
        if isinstance(effector, AbstractSlosh) and effector.tank is not None:
            drains[effector.tank][places[name].body] = True
    key = model.key("initial")
    return Tables(
        effectors,
        places,
        tuple(model.actuator(index).name for index in range(model.nu)),
        tuple(model.sensor(index).name for index in range(model.nsensor)),
        {n: table for n, e in effectors.items() if (table := timetable(e)) is not None},
        load,
        {tank: np.float64(tanks.room(effectors[tank], load[tank])) for tank in load},
        drains,
        mass,
        inertia,
        subtree,
        *(np.array(values) for values in (key.qpos, key.qvel, key.ctrl)),
    )


def _place(name: str, effector: Any, model: Any) -> Place:
    body = model.body(body_name(name)).id
    moving = model.body(bob_name(name)).id if isinstance(effector, SloshingTank) else body
    joint = model.body_jntadr[moving]
    qpos = int(model.jnt_qposadr[joint]) if joint >= 0 else -1
    return Place(body, moving, qpos, int(model.body_dofadr[moving]))
