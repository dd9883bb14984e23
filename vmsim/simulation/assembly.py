"""A scenario's vehicles, objects and controllers, wired together and sorted into groups."""

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from vmsim.coupling.brownian import Brownian
from vmsim.coupling.controller import AbstractController, Parts
from vmsim.coupling.fault import Fault
from vmsim.coupling.group import Group, GroupHeld
from vmsim.coupling.member import AbstractMember
from vmsim.coupling.object_member import ObjectMember
from vmsim.coupling.sampler import Sampler
from vmsim.coupling.vehicle_member import VehicleMember
from vmsim.coupling.wiring import Signal, wire
from vmsim.errors import InputError, Problem
from vmsim.simulation.contacts import with_contact
from vmsim.simulation.craft import crafts_of, model_of
from vmsim.simulation.grid import Grid, Point
from vmsim.simulation.integrate import History, integrate_together
from vmsim.simulation.scenario import Scenario, parts_of
from vmsim.simulation.setup import Setup
from vmsim.simulation.solving import Solving


class Assembly(eqx.Module):
    whole: Group
    """Everything as if it were linked, which is how the groups exchange their signals."""
    groups: tuple[Group, ...]
    teams: tuple[Solving, ...]
    period: Any
    """Between two exchanges; None if there is one group."""

    def start(self, whole_state: Any = None) -> list[Point]:
        """Each group at time zero, before any switch; in another state if one is given."""
        time = jnp.zeros(())
        states, helds = zip(*(group.start() for group in self.groups), strict=True)
        if whole_state is not None:
            own = {m.name: state for m, state in zip(self.whole.members, whole_state, strict=True)}
            states = [tuple(own[m.name] for m in group.members) for group in self.groups]
        helds = self.exchange(time, states, helds) if len(self.groups) > 1 else helds
        return [Point(time, *pair, size=time) for pair in zip(states, helds, strict=True)]

    def integrate(self, grid: Grid, starts: Sequence[Point]) -> list[History]:
        exchange = None if self.period is None else self.exchange
        return integrate_together(self.groups, self.teams, grid, starts, exchange)

    def exchange(
        self, time: Array, states: Sequence[Any], helds: Sequence[GroupHeld]
    ) -> list[GroupHeld]:
        values = self.whole.signal_values(time, *self.joined(states, helds))
        return [held._replace(outside={key: values[key] for key in held.outside}) for held in helds]

    def faults(self, points: Sequence[Point]) -> tuple[Fault, ...]:
        """What the members hold against a run whose groups have come to these points."""
        return tuple(
            fault
            for group, point in zip(self.groups, points, strict=True)
            for member, held in zip(group.members, point.held.members, strict=True)
            for fault in member.faults(held)
        )

    def joined(self, states: Sequence[Any], helds: Sequence[GroupHeld]) -> tuple[Any, GroupHeld]:
        """The groups' states and held values, as those of the whole."""
        own = {
            member.name: pair
            for group, state, held in zip(self.groups, states, helds, strict=True)
            for member, *pair in zip(group.members, state, held.members, strict=True)
        }
        state, held = zip(*(own[member.name] for member in self.whole.members), strict=True)
        return state, GroupHeld(held, {})


def assemble(
    setup: Setup,
    kinds: Mapping[str, type[VehicleMember]] | None = None,
    settling: bool = True,
) -> Assembly:
    """`kinds` gives vehicles, by name, a class other than the usual one.

    A run that goes on from a checkpoint needs no `settling`.
    """
    scenario, teams, period = setup
    members = _members(scenario, kinds or {}, settling)
    signals = wire(members) if scenario.objects or scenario.controllers else ()
    _refuse_outside_loads(scenario, signals)
    homes = {name: index for index, team in enumerate(teams) for name in team.names}
    for name in scenario.controllers:  # It joins what it commands.
        targets = (homes[s.target] for s in signals if s.source == name and s.target in homes)
        homes[name] = next(targets, 0)
    whole = Group(tuple(members), signals)
    sources = {}
    if any(getattr(part, "noisy", False) for part in scenario.objects.values()):
        counts = whole.each(lambda m, *at: m.sources(*at), jnp.zeros(()), *whole.start())
        sources = {m.name: found for m, found in zip(members, counts, strict=True) if found}
    groups = []
    for index, team in enumerate(teams):
        own = tuple(member for member in members if homes[member.name] == index)
        noise = None
        if needed := sorted(pair for m in own for pair in sources.get(m.name, {}).items()):
            assert scenario.noise is not None
            named = tuple(dict(needed).items())
            noise = Brownian(scenario.noise.seed, named, team.noise_cell, team.noise_cells)
        groups.append(Group(own, tuple(s for s in signals if _touches(s, own)), noise))
    return Assembly(*with_contact(scenario, whole, groups, teams), teams, period)


def _members(
    scenario: Scenario, kinds: Mapping[str, type[VehicleMember]], settling: bool
) -> list[AbstractMember]:
    """Switches that coincide are made in this order, so a controller sees the others' effects."""
    seed = 0.0 if scenario.noise is None else scenario.noise.seed
    neighbors, parts = (*scenario.objects, *scenario.controllers), parts_of(scenario)
    members: list[AbstractMember] = []
    for name, craft in (crafts := crafts_of(scenario)).items():
        model, kind = model_of(craft, scenario, settling), kinds.get(name)
        members.append(
            (kind or VehicleMember)(model=model, seed=seed, name=name, neighbors=neighbors)
        )
    members += [
        ObjectMember(part=o.canonical(), name=n)
        for n, o in scenario.objects.items()
        if n not in crafts
    ]
    for name in _in_order(scenario.controllers, parts):
        paths = tuple((part := scenario.controllers[name].canonical()).drives(parts))
        actuators = {n: parts[n].canonical() for n in (path.rpartition(".")[0] for path in paths)}
        members.append(Sampler(part=part, actuators=actuators, name=name, paths=paths))
    return members


def _refuse_outside_loads(scenario: Scenario, signals: Sequence[Signal]) -> None:
    """An equilibrium is found for each vehicle by itself."""
    for name, craft in crafts_of(scenario).items():
        for signal in signals if craft.initial.settled else ():
            if signal.target == name and signal.source in scenario.objects:
                reason = (
                    f'cannot take in "{signal.name}", which objects.{signal.source} commands. '
                    "Leave it out, and let the run come to rest with some damping."
                )
                raise InputError(Problem("initial.settled", reason, craft.initial.settled))


def _in_order(controllers: Mapping[str, AbstractController], parts: Parts) -> list[str]:
    """Each after those that it reads or that command it.

    In a cycle, a reading of commands gives way first, and then the order is as written.
    """

    def need(name: str, other: str) -> int:
        read = {n.split(".")[1] for n in controllers[name].reads() if n.startswith(f"{other}.")}
        commanded = any(path.startswith(f"{name}.") for path in controllers[other].drives(parts))
        return 2 if commanded or read & set(controllers[other].initial_memory()) else bool(read)

    order, waiting = [], list(controllers)
    while waiting:
        needs = [
            max((need(n, other) for other in waiting if other != n), default=0) for n in waiting
        ]
        order.append(waiting.pop(needs.index(min(needs))))
    return order


def _touches(signal: Signal, members: Sequence[AbstractMember]) -> bool:
    return any(
        member.name in (signal.source, signal.target)
        or (signal.target is None and signal.name in member.reads())
        for member in members
    )
