"""A controller as a system to integrate. Nothing in it moves between its ticks."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.coupling import notch
from vmsim.coupling.blame import blaming, numbers
from vmsim.coupling.controller import AbstractController, Parts, Tick
from vmsim.coupling.member import AbstractPartMember
from vmsim.coupling.readings import Readings
from vmsim.dynamics.model import floats
from vmsim.dynamics.outputs import Stacked, as_outputs, one_each
from vmsim.dynamics.ports import Input, inputs_of
from vmsim.dynamics.records import Output
from vmsim.errors import InputError, Problem, suggest
from vmsim.maths.vectors import select

Values = dict[str, Array]


class Registers(NamedTuple):
    ticks: Array
    memory: Values
    filters: Values
    sent: Values
    """The last tick's commands."""
    delivered: Array
    """How many ticks' commands have come out of the delay."""
    waiting: Values
    """A ring of commands, by the tick's number."""
    acting: Values


class Sampler(AbstractPartMember):
    """Its schedule has the next tick, and then the next delivery if there is a delay."""

    part: AbstractController
    actuators: Parts
    name: str = eqx.field(static=True)
    paths: tuple[str, ...] = eqx.field(static=True)
    """Of the inputs that it commands."""
    readings: Values = eqx.field(default_factory=dict)

    def start(self) -> tuple[tuple[()], Registers]:
        first = floats({path: target.value for path, target in self.targets().items()})
        filters, waiting, zero = {}, {}, jnp.zeros((), int)
        if notches := self._notches():
            filters = {path: notch.settled(notches, value) for path, value in first.items()}
        if self.part.delay is not None:
            waiting = {
                p: jnp.zeros((self.part.buffer + 1, *value.shape)) for p, value in first.items()
            }
        memory = {key: o.value for key, o in as_outputs(self.part.initial_memory()).items()}
        return (), Registers(zero, memory, filters, first, zero, waiting, first)

    def derivative(self, time: Array, state: Any, held: Registers) -> tuple[()]:
        return ()

    def schedule(self, time: Array, state: Any, held: Registers) -> Array:
        period, delay = self.part.period, self.part.delay
        if delay is None:
            return jnp.array([held.ticks * period])
        delivery = jnp.where(held.delivered < held.ticks, held.delivered * period + delay, jnp.inf)
        # A traced delay is unchecked, and one that overruns the ring must fail the run.
        overrun = held.ticks - held.delivered > self.part.buffer + 1
        return jnp.array([held.ticks * period, jnp.where(overrun, jnp.nan, delivery)])

    def late_switches(self) -> int:
        return 1 if self.part.delay is None else 2

    def conditions(self, time: Array, state: Any, held: Registers) -> Array:
        return jnp.zeros(0)

    def switch(self, due: Array, time: Array, state: Any, held: Registers) -> tuple[Any, Registers]:
        after = self.tick(time, held)
        if self.part.delay is None:
            return (), select(due[0], after._replace(acting=after.sent), held)
        slots = np.arange(self.part.buffer + 1)
        put = jax.vmap(jnp.where, (0, None, 0))
        free, oldest = (slots == count % len(slots) for count in (held.ticks, held.delivered))
        waiting = {path: put(free, after.sent[path], ring) for path, ring in held.waiting.items()}
        acting = {p: (ring.T * oldest).sum(-1).T for p, ring in held.waiting.items()}
        delivered = held._replace(delivered=held.delivered + 1, acting=acting)
        return (), select(due[0], after._replace(waiting=waiting), select(due[1], delivered, held))

    def tick(self, time: Array, held: Registers, limits: bool = True) -> Registers:
        """Run the law, the notches and the limits."""
        readings = Readings(self.place(), self.part.reads(), self.readings)
        period, first = self.part.period, held.ticks == 0
        tick = Tick(
            time, period, first, readings, dict(held.memory), dict(held.sent), self.actuators
        )
        with blaming(self.place(), held.memory):
            result = self.part.update(tick)
        commands, memory = (
            result if isinstance(result, tuple) and len(result) == 2 else (result, {})
        )
        commands, filters = self._like("commands", commands, held.sent), {}
        for path in set(self.paths) - set(commands):
            reason = f'returns no command for "{path}". Return one at every tick.'
            raise InputError(Problem(self.place(), reason))
        for path, states in held.filters.items():
            commands[path], filters[path] = notch.pass_through(
                self._notches(), commands[path], states
            )
        if limits:
            commands |= self._like("commands", self.part.limit(dict(commands), tick), held.sent)
            commands = {p: target.within_range(commands[p]) for p, target in self.targets().items()}
        memory = held.memory | self._like("memory", memory, held.memory)
        return held._replace(ticks=held.ticks + 1, memory=memory, filters=filters, sent=commands)

    def targets(self) -> dict[str, Input]:
        known = {p: i for n, part in self.actuators.items() for p, i in inputs_of(n, part).items()}
        return {path: known[path] for path in self.paths}

    def place(self) -> str:
        return f"controllers.{self.name}"

    def outputs(self, time: Array, state: Any, held: Registers) -> Stacked:
        outputs = as_outputs(self.part.initial_memory())
        outputs |= {key: Output(held.memory[key], first.unit) for key, first in outputs.items()}
        outputs |= {p: Output(held.acting[p], i.spec.unit) for p, i in self.targets().items()}
        return one_each(self.name, outputs)

    def commands(self, time: Array, state: Any, held: Registers) -> Values:
        return held.acting

    def named(self, state: Any, held: Registers) -> Values:
        named = {}
        for field, values in held._asdict().items():
            items = values.items() if isinstance(values, dict) else [("count", values)]
            named |= {f"{self.name}.{field}.{key}": value for key, value in items}
        return named

    def _notches(self) -> list[notch.Notch]:
        part = self.part
        if part.notch_frequency is None:
            return []
        return notch.design(part.notch_frequency, part.notch_width, part.notch_gain, part.period)

    def _like(self, what: str, values: Any, like: Values) -> Values:
        for key, value in (values := numbers(self.place(), values)).items():
            if key not in like:
                declared = suggest(key, like, f"It declares as its {what}")
                raise InputError(Problem(self.place(), f'returns an unknown "{key}". {declared}'))
            if value.shape != like[key].shape:
                reason = (
                    f'returns "{key}" with the shape {value.shape}. It must be {like[key].shape}.'
                )
                raise InputError(Problem(self.place(), reason))
        return values
