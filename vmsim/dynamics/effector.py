"""The effector interface: an effector states its kinematics, mass and forces, and no more."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.band import Band
from vmsim.dynamics.records import (
    Body,
    Immersion,
    Now,
    Outflow,
    Output,
    State,
    Wrench,
)
from vmsim.errors import Problem
from vmsim.parameters import fields
from vmsim.parameters.component import AbstractComponent
from vmsim.parameters.words import as_names


class AbstractEffector(AbstractComponent):
    """Anything mounted on a vehicle. Override what applies; every method is a pure function.

    A state effector has `bodies`, and perhaps coordinates, `forces` and a `potential`. A load has
    a `wrench`. Either may have first-order states, draw on tanks, switch, and use ports.

    The methods that the manual lists are kept. The others serve vmsim's own effectors.
    """

    parent: str | None = fields.reference(
        "The body it is mounted on; the hub if none", default=None
    )

    is_tank: ClassVar[bool] = False
    """Whether others may name it as their tank. Its own liquid is then first in `now.tanks`."""
    is_sensor: ClassVar[bool] = False
    """Whether its `switch` sees all that `outputs` does, and `now.stream`."""
    is_stiff: ClassVar[bool] = False
    """Whether it makes the implicit solver the default."""
    settles_by_default: ClassVar[bool] = True
    """Whether an equilibrium takes it in without being told to."""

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

    def can_settle(self) -> bool:
        """Whether an equilibrium can be sought along its speeds."""
        return jax.eval_shape(lambda: jnp.asarray(self.initial_state().u)).size > 0

    def band(self) -> Band | None:
        """Its structure, if it is a chain of elements."""
        return None

    def element_slopes(self, now: Now) -> tuple[Array, Array]:
        """A chain's stiffness and damping matrices: one for each element, over its two nodes."""
        raise NotImplementedError

    def overshoot(self, q: Array, change: Array) -> dict[str, Array]:
        """Held values that undo the false stress which a Newton step puts into stiff directions."""
        return {}

    def turn_between(self, q: Array, other: Array) -> Any:
        """Roughly the largest angle by which any piece of it turns between two shapes."""
        return 0.0

    def intake(self, now: Now) -> Any:
        """The power that it puts into material which joins its moving bodies."""
        return 0.0

    def load_per_mass(self, now: Now) -> Any:
        """An acceleration that it applies to the `loaded_bodies()`."""
        return None

    def loaded_bodies(self) -> tuple[tuple[str, ...] | None, bool]:
        """Their names, or None for all; and whether the vector is in their axes, not inertial."""
        return None, False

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
        return as_names(getattr(self, "tank", None))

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
        """Faults in the shapes or the units of those outputs, which only a run's trace shows."""
        return iter(())

    def commands(self, now: Now) -> dict[str, Any]:
        """Values for other effectors' inputs, such as {"engine.throttle": 0.5}."""
        return {}


def overrides(effector: AbstractEffector, method: str) -> bool:
    return getattr(type(effector), method) is not getattr(AbstractEffector, method)
