"""Joints that something drives: a wheel up to its top speed, and prescribed motion."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.effectors.appendages import RELEASE_FRACTION, ReactionWheel
from vmsim.effectors.joints import AbstractJointedBody
from vmsim.studies.twin.backend import mjx
from vmsim.studies.twin.state import TwinDiscrete, TwinState
from vmsim.studies.twin.tables import Tables


def limited_wheels(t: Tables) -> dict[str, ReactionWheel]:
    return {name: e for name, e in t.of_type(ReactionWheel).items() if e.max_rate is not None}


def wheel_torques(t: Tables, state: TwinState, discrete: TwinDiscrete) -> dict[str, Array]:
    """At its top speed a motor can only brake."""
    torques = {}
    for name in limited_wheels(t):
        asked, rate = t.ctrl[t.actuators.index(name)], state.qvel[t.places[name].dof]
        torques[name] = jnp.where(discrete.tripped[name] & (asked * rate > 0), 0.0, asked)
    return torques


def speeds_to_trip(t: Tables, state: TwinState, discrete: TwinDiscrete) -> dict[str, Array]:
    """The rad/s until each wheel reaches its top speed, or is slow enough to be driven again."""
    gaps = {}
    for name, wheel in limited_wheels(t).items():
        speed, top = abs(state.qvel[t.places[name].dof]), wheel.max_rate
        gaps[name] = jnp.where(discrete.tripped[name], speed - RELEASE_FRACTION * top, top - speed)
    return gaps


def prescribed(t: Tables, time: Array, discrete: TwinDiscrete) -> dict[str, Array]:
    """The acceleration of each joint that is not left to the forces."""
    imposed = {}
    for name, joint in t.of_type(AbstractJointedBody).items():
        if name in t.timetables:
            imposed[name] = t.timetables[name].least_jerk(discrete.edges_passed[name], time)
        elif joint.acceleration is not None:
            imposed[name] = joint.acceleration
    return imposed


def accelerations(t: Tables, model: Any, data: Any, imposed: dict[str, Array]) -> Array:
    """MJX's own, unless some are imposed: then its equations for the others are solved here."""
    if not imposed:
        return data.qacc_smooth
    driven = np.array([t.places[name].dof for name in imposed])
    qacc = jnp.zeros(model.nv).at[driven].set(jnp.array(list(imposed.values())))
    if not len(free := np.setdiff1d(np.arange(model.nv), driven)):
        return qacc
    matrix = mjx.full_m(model, data)
    unbalanced = data.qfrc_smooth - matrix @ qacc
    return qacc.at[free].set(jnp.linalg.solve(matrix[np.ix_(free, free)], unbalanced[free]))


def on_waypoints(
    t: Tables, due: dict[str, Array], state: TwinState, discrete: TwinDiscrete
) -> TwinState:
    """The state with each joint that passes an edge of its motion at rest there."""
    qpos, qvel = state.qpos, state.qvel
    for name in (name for name in t.timetables if name in t.places):
        place, level = t.places[name], t.timetables[name].levels[discrete.edges_passed[name]]
        qpos = jnp.where(due[name], qpos.at[place.qpos].set(level), qpos)
        qvel = jnp.where(due[name], qvel.at[place.dof].set(0.0), qvel)
    return state._replace(qpos=qpos, qvel=qvel)
