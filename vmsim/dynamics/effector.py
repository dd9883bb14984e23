"""The effector interface: an effector states its kinematics, mass and forces, and no more."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
from jax import Array

from vmsim.errors import Problem
from vmsim.maths.vectors import divide
from vmsim.parameters import fields
from vmsim.parameters.component import AbstractComponent


class State(NamedTuple):
    """An effector's own state."""

    q: Any = ()
    """Coordinates, as one vector."""
    u: Any = ()
    """Speeds, as one vector. The coordinates change at `coordinate_rate(q, u)`."""
    x: dict[str, Any] = {}  # noqa: RUF012
    """First-order states, which change at `state_rates(now)`."""
    held: dict[str, Any] = {}  # noqa: RUF012
    """Values that change only in `switch(now)`."""


class Body(NamedTuple):
    """A rigid body, placed in the effector's parent. With `mass` and `position` alone, a point.

    Give every field a leading axis to describe several bodies at once.
    """

    mass: Any
    position: Any
    """Of the body's origin, in the parent's frame."""
    rotation: Any = None
    """The matrix that turns the body's vectors into the parent's axes."""
    inertia: Any = None
    """3 x 3, about the body's origin, in the body's axes."""
    first_moment: Any = None
    """Mass times the center of mass, in the body's frame, so that no empty body divides by zero."""


class Wrench(NamedTuple):
    """A load from outside the vehicle on the effector's parent, in the parent's frame."""

    force: Any = (0.0, 0.0, 0.0)
    torque: Any = (0.0, 0.0, 0.0)
    position: Any = (0.0, 0.0, 0.0)
    """Where the force acts."""


class Immersion(NamedTuple):
    """A fluid's load on the effector's parent, about the parent's origin and in its axes.

    The whole load is `wrench - added_mass @ acceleration`, where the acceleration is the inertial
    one of that origin, and then the angular one.
    """

    wrench: Any
    """Force and torque, as six numbers."""
    added_mass: Any
    """6 x 6."""
    displacement: Any = 0.0
    """The mass of the fluid that it displaces. Its slope tells a step too long for the heave."""


class Outflow(NamedTuple):
    """Liquid that an effector takes from one of its tanks."""

    rate: Any
    """In kg/s; negative to fill the tank. It must not be positive while the tank is dry."""
    position: Any = None
    """Of the exit, in the parent's frame; the center of the effector's first tank if None."""
    direction: Any = None
    """Across the exit, if that is a disc of this `radius`."""
    radius: Any = 0.0


class Output(eqx.Module):
    """A value with its unit, for `outputs`."""

    value: Any
    unit: str = eqx.field(static=True, default="")


class Supply(NamedTuple):
    """A tank's liquid, together with that of the slosh masses that name it."""

    mass: Array
    loaded: Array
    """The mass at the start."""
    dry: Array
    room: Array
    """The mass when full; infinite if nothing says."""

    @property
    def remaining(self) -> Array:
        """The share of the load that is left; of no load at all, 1 until it is drawn on."""
        return divide(self.mass, self.loaded) + ((self.loaded == 0) & ~self.dry)


class Frame(NamedTuple):
    """The inertial motion of a body's frame, with the conventions of a scenario's `initial`."""

    position: Array
    velocity: Array
    rotation: Array
    omega: Array


class Now(NamedTuple):
    """What an effector sees at one instant."""

    time: Array
    q: Array
    u: Array
    x: dict[str, Array]
    held: dict[str, Array]
    tanks: tuple[Supply, ...]
    """One for each name in `tank_names()`."""
    parent: Any = None
    """The parent's `Frame`. It is None in `bodies`, `commands` and `outflows`."""
    readings: dict[str, Array] = {}  # noqa: RUF012
    """The outputs named by `reads()`. They are there in `switch` and `margin` alone."""
    on_schedule: Any = None
    """In `switch`: whether it is the one that `next_switch` announced, or else the `condition`."""
    settling: Any = None
    """In `forces` and `outputs`: the outside force over the vehicle's mass, or for a fixed hub
    minus gravity. It is what settles liquid, in the parent's axes."""
    specific_force: Any = None
    """In `outputs`: its last body's acceleration less gravity, at its origin and in its axes."""
    drive: Any = None
    """In `outputs`: the force that each `prescribed` speed needs."""
    stream: Any = None
    """In a sensor's `switch`: the key of its own random numbers."""
    prepared: Any = None
    """What `prepare` returned."""
    parent_acceleration: Any = None
    """In the `outputs` of one with an `immersion`: the six numbers that `added_mass` multiplies."""

    @property
    def state(self) -> State:
        return State(self.q, self.u, self.x, self.held)


class AbstractEffector(AbstractComponent):
    """Anything mounted on a vehicle. Override what applies; every method is a pure function.

    A state effector has `bodies`, and perhaps coordinates, `forces` and a `potential`. A load has
    a `wrench`. Either may have first-order states, draw on tanks, switch, and use ports.
    """

    parent: str | None = fields.reference(
        "The body it is mounted on; the hub if none", default=None
    )

    is_tank: ClassVar[bool] = False
    """Whether others may name it as their tank. Its own liquid is then first in `now.tanks`."""
    is_sensor: ClassVar[bool] = False
    """Whether its `switch` sees all that `outputs` does, and `now.stream`."""

    def problems_among(
        self, name: str, effectors: Mapping[str, "AbstractEffector"]
    ) -> Iterator[Problem]:
        """Faults that involve other effectors. It is called only on concrete values."""
        return iter(())

    def prepare(self, surroundings: Mapping[str, Any]) -> Any:
        """Work done once before a run, for `now.prepared`, from "gravity" and shared tables."""
        return None

    def initial_state(self) -> State:
        return State()

    # Mechanics

    def coordinate_rate(self, q: Array, u: Array) -> Array:
        """The rate of the coordinates. It must be linear in the speeds."""
        return u

    def bodies(self, now: Now) -> Body | None:
        """The mass that it adds, placed by `now.q`. Other effectors mount on the last body."""
        return None

    def potential(self, now: Now) -> Any:
        """The energy in its springs. Their forces are derived from it."""
        return 0.0

    def forces(self, now: Now) -> Any:
        """Other forces between it and its parent, one per speed. Their power is `forces @ u`."""
        return 0.0

    def prescribed(self, now: Now) -> Any:
        """The rates of its speeds, if they are imposed and not left to the forces."""
        return None

    def attraction(self, time: Array, position: Array) -> Array | None:
        """An inertial acceleration that it adds to gravity, at positions with any leading axes."""
        return None

    def wrench(self, now: Now) -> Wrench | None:
        return None

    def immersion(self, now: Now) -> Immersion | None:
        """A load that depends on the parent's acceleration."""
        return None

    def state_rates(self, now: Now) -> dict[str, Any]:
        """The rate of each first-order state."""
        return {}

    # Liquid

    def tank_names(self) -> tuple[str, ...]:
        """The tanks that it belongs to or draws on: by default, the one in a field `tank`."""
        tank = getattr(self, "tank", None)
        return () if tank is None else (tank,) if isinstance(tank, str) else tank

    def liquid(self) -> Any:
        """The mass that it adds to the load of its first tank."""
        return 0.0

    def room(self, loaded: Array) -> Any:
        """A tank's whole load when it is full, given that at the start."""
        return float("inf")

    def outflows(self, now: Now) -> tuple[Outflow, ...]:
        """What it draws from each of `now.tanks`."""
        return ()

    # Switches

    def next_switch(self, now: Now) -> Any:
        """The time of its next switch, worked out from `now.held`; infinite when there is none."""
        return None

    def condition(self, now: Now) -> Any:
        """A smooth number, at whose fall through zero it switches."""
        return None

    def switch(self, now: Now) -> State:
        """Its state after a switch, in which that switch must no longer be due."""
        return now.state

    def margin(self, now: Now) -> Any:
        """A number from `now.readings`, below zero of which the run stops."""
        return None

    # Ports

    def cautions(self, now: Now) -> dict[str, Any]:
        """Warnings such as "is too hot", each with whether it applies now."""
        return {}

    def outputs(self, now: Now) -> dict[str, Any]:
        """What it adds to a trajectory, as arrays or as `Output`s with units."""
        return {}

    def reads(self) -> tuple[str, ...]:
        """The outputs, such as "hub.omega", that it samples when it switches."""
        return ()

    def reading_problems(self, readings: Mapping[str, Output]) -> Iterator[Problem]:
        """Faults in the shapes or the units of those outputs."""
        return iter(())

    def commands(self, now: Now) -> dict[str, Any]:
        """Values for other effectors' inputs, such as {"engine.throttle": 0.5}."""
        return {}


def overrides(effector: AbstractEffector, method: str) -> bool:
    return getattr(type(effector), method) is not getattr(AbstractEffector, method)
