"""A vehicle's parameters and states, laid out once before a run."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.field import AbstractGravity
from vmsim.dynamics.hub import Hub, Initial
from vmsim.dynamics.layout import Stack, add_into, stack_effectors, take
from vmsim.dynamics.records import State
from vmsim.errors import InputError, Problem
from vmsim.maths.rotations import rotation_matrix
from vmsim.maths.vectors import apply, apply_transpose


class Moving(NamedTuple):
    """The continuous states of one stack."""

    q: Array
    u: Array
    x: dict[str, Array]


class VehicleState(NamedTuple):
    position: Array
    velocity: Array
    attitude: Array
    omega: Array
    delta_v: Array
    delta_v_vector: Array
    liquid: Array
    """One mass for each tank. Its slosh masses take their shares of it, so all run dry at once."""
    effectors: tuple[Moving, ...]
    books: Any = None
    """What an audit integrates beside the motion."""


class Held(NamedTuple):
    dry: Array
    dry_since: Array
    """For each tank, the time at which it first ran dry; infinite until then."""
    stopped_at: Array
    """The same for each stop."""
    effectors: tuple[dict[str, Array], ...]
    books: Any = None
    """What an audit adds up at switches."""


class Settled(NamedTuple):
    """Each stack's coordinates at an equilibrium."""

    q: tuple[Array, ...]
    found: Array


class Model(eqx.Module):
    hub: Hub
    initial: Initial
    gravity: AbstractGravity | None
    surroundings: dict[str, Any]
    """The scenario's water, air and home, by name."""
    stacks: tuple[Stack, ...]
    loaded: Array
    """Each tank's liquid at the start."""
    room: Array
    settled: Settled | None
    names: tuple[str, ...] = eqx.field(static=True)
    tanks: tuple[str, ...] = eqx.field(static=True)
    stops: tuple[str, ...] = eqx.field(static=True)
    open_system: bool = eqx.field(static=True)
    """Whether the equations count the momentum of the liquid's flow."""

    def __init__(
        self,
        hub: Hub,
        initial: Initial,
        gravity: AbstractGravity | None,
        effectors: Mapping[str, AbstractEffector],
        open_system: bool = False,
        surroundings: Mapping[str, Any] | None = None,
    ) -> None:
        self.surroundings = {key: part.canonical() for key, part in (surroundings or {}).items()}
        self.open_system = open_system
        self.hub, self.initial = hub.canonical(), initial.canonical()
        self.gravity = None if gravity is None else gravity.canonical()
        self.names = tuple(effectors)
        self.tanks = tuple(name for name, effector in effectors.items() if effector.is_tank)
        self.stacks = tuple(
            stack.with_members(stack.canonical()).prepared_for(self.around())
            for stack in stack_effectors(effectors, self.tanks)
        )
        loaded = jnp.zeros(len(self.tanks))
        for stack in self.stacks:
            if stack.tank_rows:
                liquid = stack.map(lambda effector: jnp.asarray(effector.liquid(), float))
                loaded += add_into(liquid, stack.tank_rows[0], len(self.tanks))
        room = jnp.zeros(len(self.tanks))
        for stack in self.stacks:
            if stack.members.is_tank:
                own = take(loaded, stack.tank_rows[0])
                most = stack.map(lambda tank, load: jnp.asarray(tank.room(load), float), own)
                room += add_into(most, stack.tank_rows[0], len(self.tanks))
        self.loaded, self.room, self.settled = loaded, room, None
        self.stops = tuple(name for s in self.stacks if s.has("margin") for name in s.names)

    def around(self) -> dict[str, Any]:
        """Its gravity and its other surroundings, as effectors get them."""
        return {"gravity": self.gravity, **self.surroundings}

    def start(self) -> tuple[VehicleState, Held]:
        states = [stack.map(lambda e: as_arrays(e.initial_state())) for stack in self.stacks]
        if self.settled is not None:
            states = [s._replace(q=q) for s, q in zip(states, self.settled.q, strict=True)]
        hub = self.initial
        velocity, omega = hub.velocity, hub.omega
        if self.hub.is_held and not self.hub.fixed:  # A derivative may point anywhere.
            (slides, turns), dcm_NB = self.hub.freedoms(), rotation_matrix(hub.attitude)
            velocity = apply(slides, velocity)
            omega = apply_transpose(dcm_NB, apply(turns, apply(dcm_NB, omega)))
        state = VehicleState(
            *map(jnp.asarray, (hub.position, velocity, hub.attitude, omega)),
            delta_v=jnp.zeros(()),
            delta_v_vector=jnp.zeros(3),
            liquid=self.loaded,
            effectors=tuple(Moving(s.q, s.u, s.x) for s in states),
        )
        dry_since, stopped_at = (
            jnp.full(len(names), jnp.inf) for names in (self.tanks, self.stops)
        )
        dry = jnp.zeros(len(self.tanks), bool)
        return state, Held(dry, dry_since, stopped_at, tuple(s.held for s in states))


def as_arrays(state: State) -> State:
    """A state as an effector wrote it, with numbers and lists turned into arrays."""
    q, u = (jnp.asarray(part, float).reshape(-1) for part in (state.q, state.u))
    held = {name: jnp.asarray(value) for name, value in state.held.items()}
    held = {name: value.astype(value.dtype) for name, value in held.items()}  # No weak types.
    return State(q, u, floats(state.x), held)


def floats(values: Mapping[str, Any]) -> dict[str, Array]:
    return {name: jnp.asarray(value, float) for name, value in values.items()}


def one_number(place: str, answer: Any) -> Array:
    """A time or a condition, as a method gave it."""
    if (array := jnp.asarray(answer)).size != 1:
        raise InputError(Problem(place, f"has the shape {array.shape}. Give one number."))
    if array.dtype == bool:
        reason = "is true or false. Give a number that falls through zero, such as limit - value."
        raise InputError(Problem(place, reason))
    return array.astype(float).reshape(())
