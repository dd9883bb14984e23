"""The derivatives of a scenario's equations, outputs and control laws at one instant."""

import dataclasses
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.compiling.wrappers import compiled
from vmsim.coupling.group import Group, GroupHeld
from vmsim.coupling.sampler import Registers, Sampler
from vmsim.coupling.wiring import by_name, compute, connect
from vmsim.dynamics.ports import read_output
from vmsim.dynamics.records import Output
from vmsim.simulation.assembly import assemble
from vmsim.simulation.checkpoint import from_states
from vmsim.simulation.setup import Setup
from vmsim.studies.derivatives.coordinates import Named, embed, project, small_turn

REGISTERS = ("memory", "filters", "sent")
Key = tuple[str, str, str]
"""A controller, one of the fields of its `Registers`, and an entry's name in that."""


class Arguments(NamedTuple):
    states: Named
    stale: Named
    """What the age of a sample adds to its reading."""
    inputs: Named
    acting: dict[Key, Array]
    registers: dict[Key, Array]


class Slopes(NamedTuple):
    matrix: Any
    """Of the rates, the stale readings, the outputs and the next registers, by the arguments."""
    arguments: Arguments
    """Zeros with their shapes."""
    outputs: dict[str, Output]
    limited: dict[str, Array]
    """For each controller, whether a limit is changing its commands."""
    stopped: Array


@compiled
def find_slopes(
    setup: Setup,
    time: Any,
    states: Mapping[str, Array],
    paths: tuple[str, ...],
    stale: tuple[str, ...],
) -> Slopes:
    """`paths` are those of the inputs, and `stale` the names of readings."""
    scenario, assembly = setup.scenario, assemble(setup)
    points = from_states(assembly, time, states)
    state, held = assembly.joined([p.state for p in points], [p.held for p in points])
    nominal, at = assembly.whole, (time, state, held)
    flow, still = nominal.derivative(*at), jax.tree.map(jnp.zeros_like, held)
    signals = {signal.name: signal for signal in nominal.signals if signal.target is None}
    arguments = Arguments(
        project(nominal, at, (state, held), minimal=True),
        OrderedDict((name, jnp.zeros(signals[name].shape)) for name in stale),
        OrderedDict((path, scenario.get(path)) for path in paths),
        _registers(nominal, held, ("acting",)),
        _registers(nominal, held, REGISTERS),
    )
    zero, unravel = ravel_pytree(jax.tree.map(jnp.zeros_like, arguments))

    def results(vector: Array) -> tuple[Array, dict[str, Output]]:
        change = unravel(vector)
        group = _with_inputs(setup, nominal, change.inputs)
        aged = {signals[name].key: value for name, value in change.stale.items()}
        group = dataclasses.replace(group, added=group.added | aged)
        # The coordinates move with the nominal run, and `drift` is what that adds to their rates.
        shift, drift = jax.jvp(
            lambda t, y: embed(nominal, (t, y, held), change.states, minimal=True),
            (time, state),
            (jnp.ones_like(time), flow),
        )
        moved = jax.tree.map(jnp.add, state, shift)
        before = _added(nominal, held, change.acting | change.registers)
        after = _registers(nominal, _ticked(group, time, moved, before), REGISTERS)
        seen = {key: value - jax.lax.stop_gradient(value) for key, value in after.items()}
        now = (time, moved, _added(nominal, held, change.acting | seen))
        rates = jax.tree.map(jnp.subtract, group.derivative(*now), drift)
        everything = by_name(group.outputs(*now))
        fresh = [read_output("", name, everything).value for name in stale]
        outputs = _minimal(everything)
        rows = (project(nominal, at, (rates, still), minimal=True), fresh, outputs, after)
        return ravel_pytree(rows)[0], outputs

    matrix, outputs = jax.jacfwd(results, has_aux=True)(zero)
    stopped = (nominal.stop_times(held) < jnp.inf).any()
    return Slopes(matrix, unravel(zero), outputs, _limited(nominal, *at), stopped)


def _registers(group: Group, held: GroupHeld, fields: tuple[str, ...]) -> dict[Key, Array]:
    return OrderedDict(
        ((member.name, field, name), value)
        for member, own in zip(group.members, held.members, strict=True)
        if isinstance(member, Sampler)
        for field in fields
        for name, value in sorted(getattr(own, field).items())
    )


def _added(group: Group, held: GroupHeld, changes: Mapping[Key, Array]) -> GroupHeld:
    members = dict(zip((member.name for member in group.members), held.members, strict=True))
    for (owner, field, name), change in changes.items():
        values = getattr(members[owner], field)
        members[owner] = members[owner]._replace(**{field: values | {name: values[name] + change}})
    return held._replace(members=tuple(members.values()))


def _ticked(group: Group, time: Array, state: Any, held: GroupHeld) -> GroupHeld:
    """After each controller in turn has run, without its limits."""
    members = list(held.members)
    for index, member in enumerate(group.members):
        if isinstance(member, Sampler):
            before = held._replace(members=tuple(members))
            values = group.signal_values(time, state, before)
            for other, own in zip(group.members[:index], members, strict=False):
                if isinstance(other, Sampler):
                    values |= _just_sent(group, time, other, own, member, values)
            members[index] = connect(member, group.signals, values).tick(
                time, members[index], False
            )
    return held._replace(members=tuple(members))


def _just_sent(
    group: Group, time: Array, sender: Sampler, own: Registers, reader: Sampler, values: Named
) -> Named:
    """A reader that ticks with the sender, and after it, gets the new commands and not the held."""
    ratio, delay = reader.part.period / sender.part.period, sender.part.delay
    at_once = (jnp.abs(ratio - jnp.round(ratio)) < 1e-9) & (True if delay is None else delay == 0)
    signals = [signal for signal in group.signals if signal.source == sender.name]
    fresh, held = (
        compute(sender, signals, time, (), r) for r in (own._replace(acting=own.sent), own)
    )
    return {key: values[key] + at_once * (fresh[key] - held[key]) for key in fresh}


def _limited(group: Group, time: Array, state: Any, held: GroupHeld) -> dict[str, Array]:
    def is_limited(member: Any, time: Array, _: Any, own: Any) -> Array | None:
        if not isinstance(member, Sampler):
            return None
        a, b = (ravel_pytree(member.tick(time, own, on).sent)[0] for on in (True, False))
        return jnp.abs(a - b).max(initial=0) > 1e-6 * jnp.abs(b).max(initial=0)

    marks = zip(group.members, group.each(is_limited, time, state, held), strict=True)
    return {member.name: mark for member, mark in marks if mark is not None}


def _with_inputs(setup: Setup, nominal: Group, changes: Named) -> Group:
    """A change adds to its parameter, or to the command that has taken that parameter's place."""
    commanded = {signal.name: signal.key for signal in nominal.signals if signal.target}
    parameters, added = {}, {}
    for path, change in changes.items():
        if path in commanded:
            added[commanded[path]] = change
        else:
            parameters[path] = setup.scenario.get(path) + change
    group = nominal
    if parameters:
        group = assemble(setup._replace(scenario=setup.scenario.set(parameters))).whole
    return dataclasses.replace(group, added=added)


def _minimal(outputs: dict[str, Output]) -> dict[str, Output]:
    """With each attitude as a small turn, and without the sums that no state here holds."""
    kept = OrderedDict()
    for name, output in outputs.items():
        if name.endswith(".attitude") and output.value.shape == (4,):
            output = Output(small_turn(jax.lax.stop_gradient(output.value), output.value), "rad")
        if "system.delta_v" not in name:
            kept[name] = output
    return kept
