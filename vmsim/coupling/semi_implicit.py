"""Semi-implicit Euler: the speeds change first, and the coordinates then move with the new ones."""

from collections.abc import Mapping
from typing import Any

import jax
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.coupling.group import Group, GroupHeld, States
from vmsim.coupling.vehicle_member import VehicleMember
from vmsim.dynamics.model import Model, VehicleState
from vmsim.maths.rotations import rotated


def semi_implicit_step(
    group: Group, time: Array, length: Array, state: States, held: GroupHeld
) -> States:
    after = kicked(state, group.derivative(time, state, held), length)
    return drifted(group, state, after, length, {})


def kicked(state: States, rates: States, length: Array) -> States:
    """Euler's step, which is final for all but the vehicles' coordinates."""
    return jax.tree.map(lambda value, rate: value + length * rate, state, rates)


def drifted(
    group: Group, before: States, after: States, length: Array, shifts: Mapping[int, Array]
) -> States:
    """`shifts` move vehicles, by their index, further along their speeds."""
    states = list(after)
    for index, member in enumerate(group.members):
        if isinstance(member, VehicleMember):
            way = length * speeds_of(after[index]) + shifts.get(index, 0.0)
            states[index] = _moved(member.model, before[index], after[index], way)
    return tuple(states)


def speeds_of(state: VehicleState) -> Array:
    """The hub's and the effectors', as one vector."""
    return ravel_pytree(_speeds(state))[0]


def with_speeds(state: VehicleState, speeds: Array) -> VehicleState:
    velocity, omega, own = ravel_pytree(_speeds(state))[1](speeds)
    effectors = tuple(moving._replace(u=u) for moving, u in zip(state.effectors, own, strict=True))
    return state._replace(velocity=velocity, omega=omega, effectors=effectors)


def _speeds(state: VehicleState) -> tuple[Any, ...]:
    return state.velocity, state.omega, [moving.u for moving in state.effectors]


def _moved(model: Model, before: VehicleState, after: VehicleState, way: Array) -> VehicleState:
    shift, turn, own = _speeds(with_speeds(after, way))
    effectors = tuple(
        new._replace(q=old.q + stack.coordinate_rates(old.q, u))
        for stack, old, new, u in zip(
            model.stacks, before.effectors, after.effectors, own, strict=True
        )
    )
    attitude = rotated(before.attitude, turn)
    return after._replace(position=before.position + shift, attitude=attitude, effectors=effectors)
