"""What passes between an effector and the dynamics."""

from typing import Any, NamedTuple

import equinox as eqx
from jax import Array

from vmsim.maths.vectors import divide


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
    reaction: Any = None
    """In `outputs`: the `Wrench` of it, and of all that it carries, on its parent."""
    q_fixed: Any = None
    """In `bodies`: the coordinates again, held still while the bodies' motion is derived. Where
    material flows through a mesh, they say which of it each body stands for."""
    prepared: Any = None
    """What `prepare` returned."""
    parent_acceleration: Any = None
    """In the `outputs` of one with an `immersion`: the six numbers that `added_mass` multiplies."""

    @property
    def state(self) -> State:
        return State(self.q, self.u, self.x, self.held)
