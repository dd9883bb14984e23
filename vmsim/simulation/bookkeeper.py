"""A vehicle that integrates, beside its motion, what each source has supplied to it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.coupling.vehicle_member import VehicleMember
from vmsim.dynamics.balance import MASS_CHANGE, Amounts, contents, in_motion, inflows
from vmsim.dynamics.model import Held, VehicleState
from vmsim.dynamics.snapshot import take_snapshot
from vmsim.dynamics.system import until_stopped

SWITCHES = "system.switches"


class Jumps(NamedTuple):
    """What the switches so far have supplied."""

    mass_change: Amounts
    energy: Array


class Entry(NamedTuple):
    """The books at one time."""

    value: Amounts
    rate: Amounts
    supplied: dict[str, Amounts]
    flows: dict[str, Amounts]


class Bookkeeper(VehicleMember):
    def start(self) -> tuple[VehicleState, Held]:
        state, held = super().start()
        sources = jax.eval_shape(lambda: inflows(self.model, jnp.zeros(()), state, held))
        supplied, jumps = dict.fromkeys(sources, _nothing()), Jumps(_nothing(), jnp.zeros(()))
        return state._replace(books=supplied), held._replace(books=jumps)

    def derivative(self, time: Array, state: VehicleState, held: Held) -> VehicleState:
        instant = (time, state._replace(books=None), held)
        return super().derivative(*instant)._replace(books=inflows(self.model, *instant))

    def switch(
        self, due: Array, time: Array, state: VehicleState, held: Held
    ) -> tuple[VehicleState, Held]:
        """A switch may drop mass and may take or give energy. It has no source of momentum."""
        model, before = self.model, (time, state, held)
        after = (time, *super().switch(due, *before))
        old, new = take_snapshot(model, *before), take_snapshot(model, *after)
        dropped = jax.tree.map(
            jnp.subtract, *(in_motion(model, state, old, masses) for masses in (new, old))
        )
        energy = contents(model, *after).energy - contents(model, *before).energy - dropped.energy
        return after[1], after[2]._replace(books=_add(held.books, Jumps(dropped, energy)))

    def entry(self, time: Array, state: VehicleState, held: Held) -> Entry:
        along = jnp.ones_like(time), self.derivative(time, state, held)
        along = until_stopped(held.stopped_at, along, 0.0)
        value, rate = jax.jvp(lambda t, y: contents(self.model, t, y, held), (time, state), along)
        supplied = state.books | {
            MASS_CHANGE: _add(state.books[MASS_CHANGE], held.books.mass_change),
            SWITCHES: _nothing()._replace(energy=held.books.energy),
        }
        return Entry(value, rate, supplied, along[1].books)


def _nothing() -> Amounts:
    return Amounts(jnp.zeros(()), jnp.zeros(3), jnp.zeros(3))


def _add(a: Any, b: Any) -> Any:
    return jax.tree.map(jnp.add, a, b)
