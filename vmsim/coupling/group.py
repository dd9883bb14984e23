"""Members that share one solver, so that their signals are fresh at every stage."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.compiling.wrappers import compiled_once, traced_once
from vmsim.coupling.brownian import Brownian
from vmsim.coupling.member import AbstractMember
from vmsim.coupling.wiring import Signal, Values, blank, compute, connect, traced_outputs
from vmsim.dynamics.kinematics import plus
from vmsim.dynamics.outputs import Stacked
from vmsim.dynamics.system import AbstractSystem, until_stopped

States = tuple[Any, ...]


class GroupHeld(NamedTuple):
    members: States
    outside: Values
    """The signals from other groups, as they were at the last exchange."""


class Group(AbstractSystem):
    """Once a member has stopped, nothing in it moves and nothing is due."""

    members: tuple[AbstractMember, ...]
    signals: tuple[Signal, ...] = eqx.field(static=True)
    """Those that its members take or give."""
    noise: Brownian | None = None
    added: Values = eqx.field(default_factory=dict)
    """Disturbances of commands, by their signals' keys."""

    def start(self) -> tuple[States, GroupHeld]:
        state, held = zip(*(member.start() for member in self.members), strict=True)
        names = [member.name for member in self.members]
        return state, GroupHeld(held, blank(s for s in self.signals if s.source not in names))

    def derivative(self, time: Array, state: States, held: GroupHeld) -> States:
        return ravel_pytree(state)[1](_derivative(self, jnp.asarray(time, float), state, held))

    def relax(
        self, weight: Array, change: States, time: Array, state: States, held: GroupHeld
    ) -> States:
        own = iter(change)
        return self.each(lambda m, *at: m.relax(weight, next(own), *at), time, state, held)

    def coasted(self, length: Array, state: States) -> States:
        return tuple(m.coasted(length, own) for m, own in zip(self.members, state, strict=True))

    def temper(self, length: Array, error: States) -> States:
        return tuple(m.temper(length, own) for m, own in zip(self.members, error, strict=True))

    def schedule(self, time: Array, state: States, held: GroupHeld) -> Array:
        times = self.each(lambda m, *at: m.schedule(*at), time, state, held)
        return self._until_stopped(held, jnp.concatenate(times), jnp.inf)

    def conditions(self, time: Array, state: States, held: GroupHeld) -> Array:
        values = self.each(lambda m, *at: m.conditions(*at), time, state, held)
        return self._until_stopped(held, jnp.concatenate(values), 1.0)

    def condition_rates(self, time: Array, state: States, held: GroupHeld) -> Array:
        instant = (time, state, held)
        if not any(self.each(lambda m, *at: m.watches(*at), *instant)):
            return jnp.concatenate(self.each(lambda m, *at: m.condition_rates(*at), *instant))
        rates, one = self.derivative(*instant), jnp.ones_like(time)
        if (noise := self.noise) is not None:
            white = jax.jvp(lambda end: noise.evaluate(time, end), (time,), (one,))[1]
            rates = jax.tree.map(jnp.add, rates, self.diffusion(white, *instant))
        return jax.jvp(lambda t, y: self.conditions(t, y, held), (time, state), (one, rates))[1]

    def switch(
        self, due: Array, time: Array, state: States, held: GroupHeld
    ) -> tuple[States, GroupHeld]:
        count, marks = len(self.members), iter([due])
        if count > 1:
            both = jax.eval_shape(lambda: self.each(_switches, time, state, held))
            sizes = [pair[kind].size for kind in (0, 1) for pair in both]
            pieces = jnp.split(due, np.cumsum(sizes)[:-1])
            marks = (jnp.concatenate(pieces[index::count]) for index in range(count))
        return self._update(lambda m, *at: m.switch(next(marks), *at), time, state, held)

    def late_switches(self) -> int:
        return sum(member.late_switches() for member in self.members)

    def has_hooks(self) -> bool:
        return any(member.has_hooks() for member in self.members)

    def before_step(
        self, length: Array, time: Array, state: States, held: GroupHeld
    ) -> tuple[States, GroupHeld]:
        after = self._update(lambda m, *at: m.before_step(length, *at), time, state, held)
        return self._until_stopped(held, after, (state, held))

    def after_step(
        self, length: Array, time: Array, state: States, held: GroupHeld
    ) -> tuple[States, GroupHeld]:
        after = self._update(lambda m, *at: m.after_step(length, *at), time, state, held)
        return self._until_stopped(held, after, (state, held))

    def noise_path(self) -> Brownian | None:
        return self.noise

    def diffusion(self, increments: Array, time: Array, state: States, held: GroupHeld) -> States:
        assert self.noise is not None
        by_source = self.noise.by_source(increments)

        def change(member: AbstractMember, time: Array, state: Any, held: Any) -> Any:
            if member.sources(time, state, held):
                return member.diffusion(by_source, time, state, held)
            return jax.tree.map(jnp.zeros_like, state)

        return self._until_stopped(held, self.each(change, time, state, held), 0.0)

    def outputs(self, time: Array, state: States, held: GroupHeld) -> Stacked:
        observe = traced_outputs if self.signals else lambda m, *at: m.outputs(*at)
        return OrderedDict(p for o in self.each(observe, time, state, held) for p in o.items())

    def stop_times(self, held: GroupHeld) -> Array:
        pairs = zip(self.members, held.members, strict=True)
        return jnp.concatenate([member.stop_times(own) for member, own in pairs])

    def each(
        self, function: Callable[..., Any], time: Array, state: States, held: GroupHeld
    ) -> States:
        """`function(member, time, state, held)` for each member, with its ports connected."""
        values = self.signal_values(time, state, held)
        return tuple(
            function(connect(member, self.signals, values), time, *own)
            for member, *own in zip(self.members, state, held.members, strict=True)
        )

    def signal_values(self, time: Array, state: States, held: GroupHeld) -> Values:
        return _signal_values(self, jnp.asarray(time, float), state, held) if self.signals else {}

    def _update(
        self, function: Callable[..., Any], time: Array, state: States, held: GroupHeld
    ) -> tuple[States, GroupHeld]:
        state, members = zip(*self.each(function, time, state, held), strict=True)
        return state, held._replace(members=members)

    def _until_stopped(self, held: GroupHeld, values: Any, after: Any) -> Any:
        return until_stopped(self.stop_times(held), values, after)


def _switches(member: AbstractMember, *instant: Any) -> tuple[Array, Array]:
    return member.schedule(*instant), member.conditions(*instant)


@compiled_once
def _derivative(group: Group, time: Array, state: States, held: GroupHeld) -> Array:
    """It is one array, so that the stages and the conditions' rates need the same of it."""
    rates = group.each(lambda m, *at: m.derivative(*at), time, state, held)
    return ravel_pytree(until_stopped(group.stop_times(held), rates, 0.0))[0]


@traced_once
def _signal_values(group: Group, time: Array, state: States, held: GroupHeld) -> Values:
    values = blank(group.signals) | held.outside
    for level in sorted({signal.level for signal in group.signals}):
        for member, *own in zip(group.members, state, held.members, strict=True):
            if due := [s for s in group.signals if (s.source, s.level) == (member.name, level)]:
                new = compute(connect(member, group.signals, values), due, time, *own)
                values |= {key: plus(value, group.added.get(key)) for key, value in new.items()}
    return values
