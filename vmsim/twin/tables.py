"""A scenario's numbers, sorted by MuJoCo's indices."""

from typing import Any, NamedTuple

import numpy as np

from vmsim.effectors.joints import AbstractJoint
from vmsim.effectors.slosh import SphericalPendulum, SpringMass
from vmsim.effectors.tank import Tank
from vmsim.effectors.thruster import STANDARD_GRAVITY, Thruster
from vmsim.simulation.scenario import Scenario
from vmsim.twin.engines import pieces
from vmsim.twin.mjcf import body_name, inertial, load_of
from vmsim.twin.tanks import capacity


class Tables(NamedTuple):
    """Arrays over bodies, joints, degrees of freedom, tanks and actuators."""

    mass: Any
    inertia: Any
    holds: Any
    """(tank, body): 1 where the body's mass belongs to the tank's load."""
    subtree: Any
    """(body, body): 1 where the second is the first or hangs from it."""
    leak: Any
    draws: Any
    """(tank, actuator): kg/s per unit of control."""
    feeds: Any
    """(tank, actuator): 1 where the tank feeds it."""
    edges: Any
    """(actuator, edge): the times at which it lights and cuts off in turn, then infinity."""
    levels: Any
    """(actuator, edge): an engine's demand at each of those times."""
    engines: Any
    """By actuator."""
    shapes: Any
    """By body: each tank whose shape changes as it drains, and its capacity."""
    qpos: Any
    qvel: Any
    ctrl: Any


class Place(NamedTuple):
    """Where an effector with mass is in MuJoCo's arrays."""

    name: str
    kind: str
    """One of "tank", "pendulum", "displacement" and "angle"."""
    body: int
    qpos: int
    dof: int


def tank_names(scenario: Scenario) -> tuple[str, ...]:
    return tuple(name for name, effector in scenario.effectors.items() if type(effector) is Tank)


def find_places(scenario: Scenario, model: Any) -> tuple[Place, ...]:
    places = []
    for name, effector in scenario.effectors.items():
        if isinstance(effector, Tank | SpringMass | SphericalPendulum | AbstractJoint):
            kinds = {Tank: "tank", SphericalPendulum: "pendulum", SpringMass: "displacement"}
            kind = (
                effector.names[0] if isinstance(effector, AbstractJoint) else kinds[type(effector)]
            )
            body = model.body(body_name(name)).id
            joint = model.body_jntadr[body]
            qpos = int(model.jnt_qposadr[joint]) if joint >= 0 else -1
            places.append(Place(name, kind, body, qpos, int(model.body_dofadr[body])))
    return tuple(places)


def fill_tables(scenario: Scenario, model: Any, bob_inertia: float | None) -> Tables:
    tanks: tuple[str, ...] = tank_names(scenario)
    effectors: dict[str, Any] = dict(scenario.effectors)
    mass, inertia = np.zeros(model.nbody), np.zeros((model.nbody, 3))
    mass[1], _, inertia[1], _ = inertial("hub", scenario, bob_inertia)
    holds, shapes = np.zeros((len(tanks), model.nbody)), {}
    for name, kind, body, *_ in find_places(scenario, model):
        effector = effectors[name]
        mass[body], _, inertia[body], _ = inertial(name, scenario, bob_inertia)
        for tank in (name,) if kind == "tank" else effector.tank_names():
            holds[tanks.index(tank), body] = 1
        if kind == "tank" and effector.model != "constant_volume" and effector.mass > 0:
            shapes[body] = effector, np.float64(capacity(effector, load_of(name, scenario)))

    subtree = np.eye(model.nbody)
    for body in range(model.nbody - 1, 0, -1):
        subtree[model.body_parentid[body]] += subtree[body]

    draws, feeds = np.zeros((2, len(tanks), model.nu))
    courses, engines = [], {}
    for index in range(model.nu):
        load = effectors[model.actuator(index).name]
        is_engine = isinstance(load, Thruster)
        for tank, share in zip(load.tank_names(), load.shares() if is_engine else (), strict=True):
            feeds[tanks.index(tank), index] = 1
            draws[tanks.index(tank), index] = share / (load.isp * STANDARD_GRAVITY)
        courses.append(pieces(load) if is_engine else np.array([[0.0, np.inf, 1.0, 1.0]]))
        engines |= {index: load} if is_engine else {}
    edges = np.full((model.nu, 1 + 2 * max(map(len, courses), default=0)), np.inf)
    levels = np.zeros_like(edges)
    for index, rows in enumerate(courses):
        edges[index, : 2 * len(rows)], levels[index, : 2 * len(rows)] = (
            rows[:, :2].ravel(),
            rows[:, 2:].ravel(),
        )

    leak = np.array([effectors[tank].leak for tank in tanks], float)
    key = model.key("initial")
    start = (np.array(values) for values in (key.qpos, key.qvel, key.ctrl))
    return Tables(
        mass, inertia, holds, subtree, leak, draws, feeds, edges, levels, engines, shapes, *start
    )
