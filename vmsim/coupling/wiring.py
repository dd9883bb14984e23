"""Who reads and commands what, worked out once before a run.

A signal is an output that something reads, or a command on its way to an input. Each is computed
after those that it depends on, which the trace of the members' own code shows.
"""

import graphlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from vmsim.compiling.wrappers import traced_once
from vmsim.coupling.member import AbstractMember
from vmsim.coupling.readings import NotYetKnownError
from vmsim.dynamics.outputs import Stacked, unstack
from vmsim.dynamics.ports import claim, find_input, find_output, no_output, read_output
from vmsim.dynamics.records import Output
from vmsim.errors import InputError, Problem
from vmsim.maths.tracing import dependencies

Values = dict[str, Array]


class Signal(NamedTuple):
    name: str
    source: str
    """The member that computes it."""
    target: str | None
    """The member whose input it commands; None for an output."""
    shape: tuple[int, ...]
    unit: str = ""
    level: int = 0
    """It depends only on signals of lower levels."""

    @property
    def key(self) -> str:
        """An input and an output may have the same name."""
        return f"{'output' if self.target is None else 'input'} {self.name}"


def wire(members: Sequence[AbstractMember]) -> tuple[Signal, ...]:
    """Every signal between the members, or an error that names a faulty connection."""
    time = jnp.zeros(())
    instants = {member.name: (time, *member.start()) for member in members}
    signals = _readings(members, instants)
    signals += _commands(members, instants, signals)

    def once_round(values: Values) -> Values:
        results = {}
        for member in members:
            own = [signal for signal in signals if signal.source == member.name]
            results |= compute(connect(member, signals, values), own, *instants[member.name])
        return results

    levels = _levels(dependencies(once_round, blank(signals)))
    return tuple(signal._replace(level=levels[signal.key]) for signal in signals)


def blank(signals: Iterable[Signal]) -> Values:
    return {signal.key: jnp.zeros(signal.shape) for signal in signals}


def connect(member: Any, signals: Iterable[Signal], values: Values) -> Any:
    commanded = [signal for signal in signals if signal.target == member.name]
    ranges, reads = member.inputs() if commanded else {}, member.reads()
    inputs = {s.name: ranges[s.name].within_range(values[s.key]) for s in commanded}
    readings = {
        s.name: Output(values[s.key], s.unit)
        for s in signals
        if s.target is None and s.name in reads
    }
    return member.connected(inputs, readings) if inputs or readings else member


def compute(member: AbstractMember, signals: Sequence[Signal], *instant: Any) -> Values:
    """The values of signals whose source is this member."""
    values = {}
    if read := [signal for signal in signals if signal.target is None]:
        outputs = by_name(traced_outputs(member, *instant))
        values |= {s.key: read_output(s.source, s.name, outputs).value for s in read}
    if sent := [signal for signal in signals if signal.target is not None]:
        commands = member.commands(*instant)
        values |= {signal.key: commands[signal.name] for signal in sent}
    return values


@traced_once
def traced_outputs(member: AbstractMember, time: Array, state: Any, held: Any) -> Stacked:
    return member.outputs(time, state, held)


def by_name(stacked: Stacked) -> dict[str, Output]:
    return unstack((), stacked, 0)


def _readings(members: Sequence[AbstractMember], instants: Mapping[str, Any]) -> list[Signal]:
    """An object's outputs may need readings, so their shapes are found in rounds."""
    readers = {name: place for member in members for name, place in member.reads().items()}
    signals: dict[str, Signal] = {}
    known, blocked = {}, {}
    for _ in range(len(members) + 1):
        for member in members:
            if len(signals) == len(readers):
                break
            connected = connect(member, signals.values(), blank(signals.values()))
            try:
                outputs = by_name(traced_outputs(connected, *instants[member.name]))
                blocked.pop(member.name, None)
            except NotYetKnownError as error:
                outputs = by_name(connected.plain_outputs(*instants[member.name]))
                blocked[member.name] = error.args[0]
            known |= outputs
            for name in readers:
                if found := find_output(name, outputs):
                    signals[name] = Signal(name, member.name, None, found.value.shape, found.unit)
    missing = [name for name in readers if name not in signals]
    for name in missing:
        if name.partition(".")[0] not in blocked:
            raise no_output(readers[name], name, known)
    if missing:
        raise _loop(f"output {name}" for name in blocked.values())
    return list(signals.values())


def _commands(
    members: Sequence[AbstractMember], instants: Mapping[str, Any], readings: list[Signal]
) -> list[Signal]:
    inputs, owners, senders, signals = {}, {}, {}, []
    for member in members:
        inputs |= (own := member.inputs())
        owners |= dict.fromkeys(own, member.name)
        senders |= member.claimed(*instants[member.name])
    for member in members:
        connected = connect(member, readings, blank(readings))
        for path, value in connected.commands(*instants[member.name]).items():
            find_input(member.place(), path, inputs, value.shape)
            claim(senders, member.place(), path)
            signals.append(Signal(path, member.name, owners[path], value.shape))
    return signals


def _levels(needs: Mapping[str, list[str]]) -> dict[str, int]:
    levels: dict[str, int] = {}
    try:
        for key in graphlib.TopologicalSorter(needs).static_order():
            levels[key] = 1 + max((levels[other] for other in needs[key]), default=-1)
    except graphlib.CycleError as error:
        raise _loop(error.args[1][1:]) from None
    return levels


def _loop(keys: Iterable[str]) -> InputError:
    names = ", ".join('the {} "{}"'.format(*key.split(" ", 1)) for key in keys)
    reason = (
        f"has an algebraic loop: {names} each need the other at the same instant. "
        "Put a state, such as a lag, or a sampled controller into the loop."
    )
    return InputError(Problem("The scenario", reason))
