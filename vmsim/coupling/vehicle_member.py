"""A vehicle among other things."""

import dataclasses
from collections import OrderedDict
from collections.abc import Mapping
from typing import Self

import equinox as eqx
from jax import Array

from vmsim.coupling.fault import Fault
from vmsim.coupling.member import AbstractMember
from vmsim.dynamics.model import Held, VehicleState
from vmsim.dynamics.outputs import Stacked, cautions, observe_stacks
from vmsim.dynamics.ports import Input, own_commands, stack_inputs, with_inputs
from vmsim.dynamics.records import Output
from vmsim.dynamics.snapshot import first_views
from vmsim.dynamics.stiffness import fastest_rates
from vmsim.dynamics.vehicle import VehicleSystem

MAIN = "hub"
"""The name of a scenario's own vehicle. Its parts' names have no prefix."""
HUB_STATES = ("position", "velocity", "attitude", "omega")
_NO_EQUILIBRIUM = (
    "No equilibrium was found for the effectors to be settled. Leave out any that nothing holds "
    "against its load, or start them nearer to rest."
)


def whole_name(vehicle: str, local: str) -> str:
    """A vehicle's own path or output, as the scenario knows it: "probe.hub.omega"."""
    return local if vehicle == MAIN else f"{vehicle}.{local}"


def place_in(vehicle: str, local: str) -> str:
    """A vehicle's own table or key, as a file has it: "objects.probe.effectors.tank"."""
    return local if vehicle == MAIN else f"objects.{vehicle}.{local}"


class VehicleMember(VehicleSystem, AbstractMember):
    name: str = eqx.field(static=True, default=MAIN)
    neighbors: tuple[str, ...] = eqx.field(static=True, default=())
    """The scenario's objects and controllers, whose outputs its effectors may read."""

    def place(self) -> str:
        return MAIN if self.name == MAIN else f"objects.{self.name}"

    def whole_name(self, local: str) -> str:
        return whole_name(self.name, local)

    def reads(self) -> dict[str, str]:
        elsewhere = set(self.neighbors) - set(self.model.names)
        return {
            name: place_in(self.name, f"effectors.{stack.names[0]}")
            for stack in self.model.stacks
            for name in stack.members.reads()
            if name.partition(".")[0] in elsewhere
        }

    def inputs(self) -> dict[str, Input]:
        return {self.whole_name(p): i for p, i in stack_inputs(self.model.stacks).items()}

    def connected(self, inputs: Mapping[str, Array], readings: Mapping[str, Output]) -> Self:
        local = {path.removeprefix(self.whole_name("")): value for path, value in inputs.items()}
        stacks = with_inputs(self.model.stacks, local)
        model = eqx.tree_at(lambda m: m.stacks, self.model, stacks) if local else self.model
        return dataclasses.replace(self, model=model, outside=dict(readings))

    def outputs(self, time: Array, state: VehicleState, held: Held) -> Stacked:
        outputs = observe_stacks(self.model, time, state, held).items()
        return OrderedDict((tuple(map(self.whole_name, names)), o) for names, o in outputs)

    def claimed(self, time: Array, state: VehicleState, held: Held) -> dict[str, str]:
        commands = own_commands(self.model.stacks, first_views(self.model, time, state, held))
        return {
            self.whole_name(p): place_in(self.name, sender) for p, (sender, _) in commands.items()
        }

    def stop_times(self, held: Held) -> Array:
        return held.stopped_at

    def events(self, held: Held) -> dict[str, Array]:
        names = [f"{t}.dry" for t in self.model.tanks] + [f"{s}.time" for s in self.model.stops]
        times = [*held.dry_since, *held.stopped_at]
        return OrderedDict(zip(map(self.whole_name, names), times, strict=True))

    def named(self, state: VehicleState, held: Held) -> dict[str, Array]:
        named = {f"hub.{key}": getattr(state, key) for key in HUB_STATES}
        named |= {"system.delta_v": state.delta_v, "system.delta_v_vector": state.delta_v_vector}
        for row, tank in enumerate(self.model.tanks):
            tables = {"liquid": state.liquid, "dry": held.dry, "dry_since": held.dry_since}
            named |= {f"{tank}.{key}": rows[row] for key, rows in tables.items()}
        named |= {f"{s}.stopped_at": held.stopped_at[i] for i, s in enumerate(self.model.stops)}
        for stack, (q, u, x), holding in zip(
            self.model.stacks, state.effectors, held.effectors, strict=True
        ):
            tables = {"q": q, "u": u} | {f"x.{key}": rows for key, rows in x.items()}
            tables |= {f"held.{key}": rows for key, rows in holding.items()}
            for row, name in enumerate(stack.names):
                named |= {f"{name}.{key}": rows[row] for key, rows in tables.items() if rows.size}
        return {self.whole_name(name): value for name, value in named.items()}

    def cautions(self, time: Array, state: VehicleState, held: Held) -> dict[str, Array]:
        found = cautions(self.model, time, state, held)
        return {place_in(self.name, text): applies for text, applies in found.items()}

    def faults(self, held: Held) -> list[Fault]:
        if self.model.settled is None:
            return []
        return [Fault.plain("NO_EQUILIBRIUM", ~self.model.settled.found, _NO_EQUILIBRIUM)]

    def fastest_rates(self) -> tuple[tuple[str, ...], Array]:
        names = (name for stack in self.model.stacks for name in stack.names)
        return tuple(place_in(self.name, f"effectors.{n}") for n in names), fastest_rates(
            self.model
        )
