"""A vehicle that integrates, beside its motion, what each source has supplied to it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.balance import MASS_CHANGE, Amounts, contents, in_motion, inflows
from vmsim.dynamics.model import Held, VehicleState
from vmsim.dynamics.snapshot import take_snapshot
from vmsim.dynamics.system import AbstractSystem
from vmsim.dynamics.vehicle import Vehicle, until_stopped

SWITCHES = "system.switches"


class Books(NamedTuple):
    vehicle: VehicleState
    supplied: dict[str, Amounts]


class Jumps(NamedTuple):
    """The vehicle's held values, and what the switches so far have supplied."""

    vehicle: Held
    mass_change: Amounts
    energy: Array


class Entry(NamedTuple):
    """The books at one time."""

    value: Amounts
    rate: Amounts
    supplied: dict[str, Amounts]
    flows: dict[str, Amounts]


class Bookkeeper(AbstractSystem):
    vehicle: Vehicle

    def start(self) -> tuple[Books, Jumps]:
        state, held = self.vehicle.start()
        sources = jax.eval_shape(lambda: inflows(self.vehicle.model, jnp.zeros(()), state, held))
        return Books(state, dict.fromkeys(sources, _nothing())), Jumps(
            held, _nothing(), jnp.zeros(())
        )

    def derivative(self, time: Array, state: Books, held: Jumps) -> Books:
        instant = (time, state.vehicle, held.vehicle)
        flows = until_stopped(held.vehicle, inflows(self.vehicle.model, *instant), 0.0)
        return Books(self.vehicle.derivative(*instant), flows)

    def schedule(self, time: Array, state: Books, held: Jumps) -> Array:
        return self.vehicle.schedule(time, state.vehicle, held.vehicle)

    def conditions(self, time: Array, state: Books, held: Jumps) -> Array:
        return self.vehicle.conditions(time, state.vehicle, held.vehicle)

    def condition_rates(self, time: Array, state: Books, held: Jumps) -> Array:
        return self.vehicle.condition_rates(time, state.vehicle, held.vehicle)

    def switch(self, due: Array, time: Array, state: Books, held: Jumps) -> tuple[Books, Jumps]:
        """A switch may drop mass and may take or give energy. It has no source of momentum."""
        model, before = self.vehicle.model, (time, state.vehicle, held.vehicle)
        after = (time, *self.vehicle.switch(due, *before))
        old, new = take_snapshot(model, *before), take_snapshot(model, *after)
        dropped = jax.tree.map(
            jnp.subtract, *(in_motion(model, state.vehicle, old, masses) for masses in (new, old))
        )
        energy = contents(model, *after).energy - contents(model, *before).energy - dropped.energy
        jumps = Jumps(after[2], _add(held.mass_change, dropped), held.energy + energy)
        return Books(after[1], state.supplied), jumps

    def entry(self, time: Array, state: Books, held: Jumps) -> Entry:
        time = held.vehicle.stopped_at.min(initial=jnp.inf).clip(max=time)
        rates = self.derivative(time, state, held)
        value, rate = jax.jvp(
            lambda t, y: contents(self.vehicle.model, t, y, held.vehicle),
            (time, state.vehicle),
            (until_stopped(held.vehicle, jnp.ones_like(time), 0.0), rates.vehicle),
        )
        supplied = state.supplied | {
            MASS_CHANGE: _add(state.supplied[MASS_CHANGE], held.mass_change),
            SWITCHES: _nothing()._replace(energy=held.energy),
        }
        return Entry(value, rate, supplied, rates.supplied)


def _nothing() -> Amounts:
    return Amounts(jnp.zeros(()), jnp.zeros(3), jnp.zeros(3))


def _add(a: Any, b: Any) -> Any:
    return jax.tree.map(jnp.add, a, b)
