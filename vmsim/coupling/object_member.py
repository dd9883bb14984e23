"""A dynamic object as a system to integrate."""

import re
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.coupling.blame import blaming, named_values, numbers
from vmsim.coupling.member import AbstractPartMember
from vmsim.coupling.object import AbstractObject, Instant, Variable
from vmsim.coupling.readings import Readings
from vmsim.coupling.rules import rate_of_change
from vmsim.dynamics.model import one_number
from vmsim.dynamics.outputs import Stacked, one_each
from vmsim.dynamics.records import Output
from vmsim.errors import InputError, Problem, suggest
from vmsim.maths.rotations import rotated

Values = dict[str, Array]


def state_problems(part: AbstractObject) -> Iterator[Problem]:
    seen = set()
    for state in states if isinstance(states := part.states(), list | tuple) else [states]:
        if not isinstance(state, Variable) or state is states:
            reason = 'must list Variables, as in [vmsim.Variable("temperature", 300, "K")].'
        elif not isinstance(state.name, str) or not re.fullmatch(r"\w+", state.name):
            reason = f'has the name "{state.name}". Use letters, digits and underscores.'
        elif state.name in seen:
            reason = f'has "{state.name}" twice. Give each state a name of its own.'
        elif state.value is None or isinstance(state.value, str):
            reason = f'gives "{state.name}" as {state.value!r}. Give numbers, in SI units.'
        elif state.advance is rotated and state.rate_shape is None:
            reason = f'turns "{state.name}" by rotation vectors. Give it rate_shape=(3,).'
        else:
            seen.add(state.name)
            continue
        yield Problem("states", reason)


class ObjectMember(AbstractPartMember):
    """Its state has each variable, or for one with a rule its change; `held` has the rest."""

    part: AbstractObject
    name: str = eqx.field(static=True)
    readings: Values = eqx.field(default_factory=dict)

    def start(self) -> tuple[Values, Values]:
        state, held = {}, {}
        for name, value, _, advance, rate_shape in self.part.states():
            state[name] = jnp.asarray(value, float)
            if advance is not None:
                shape = state[name].shape if rate_shape is None else rate_shape
                held[name], state[name] = state[name], jnp.zeros(shape)
        return state, held

    def derivative(self, time: Array, state: Values, held: Values) -> Values:
        rates = self._call("rates", self._now(time, state, held))
        return self.moving(self._checked("rates", rates, state), state, held)

    def schedule(self, time: Array, state: Values, held: Values) -> Array:
        return self._ask("next_switch", time, state, held)

    def conditions(self, time: Array, state: Values, held: Values) -> Array:
        return self._ask("condition", time, state, held)

    def watches(self, time: Array, state: Values, held: Values) -> bool:
        return self.conditions(time, state, held).size > 0

    def switch(self, due: Array, time: Array, state: Values, held: Values) -> tuple[Values, Values]:
        if not due.size:
            return state, held
        scheduled = due[: self.schedule(time, state, held).size].any()
        now = self._now(time, state, held)._replace(on_schedule=scheduled)
        new = self._with("switch", self._call("switch", now), now, state, held)
        return jax.tree.map(lambda a, b: jnp.where(due.any(), a, b), new, (state, held))

    def has_hooks(self) -> bool:
        hooks = ("before_step", "after_step")
        own = any(getattr(type(self.part), h) is not getattr(AbstractObject, h) for h in hooks)
        return own or bool(self._rules())

    def before_step(
        self, length: Array, time: Array, state: Values, held: Values
    ) -> tuple[Values, Values]:
        now = self._now(time, state, held)
        return self._with("before_step", self._call("before_step", now, length), now, state, held)

    def after_step(
        self, length: Array, time: Array, state: Values, held: Values
    ) -> tuple[Values, Values]:
        now = self._now(time, state, held)
        changes = {name: now.x[name] for name in held} | self._checked(
            "after_step", self._call("after_step", now, length), now.x
        )
        return self._with("after_step", changes, now, state, held)

    def sources(self, time: Array, state: Values, held: Values) -> dict[str, int]:
        counts = {}
        for _, source, matrix in self._coefficients(time, state, held):
            counts[source] = max(counts.get(source, 0), matrix.shape[-1])
        return counts

    def diffusion(self, increments: Values, time: Array, state: Values, held: Values) -> Values:
        changes = {}
        for name, source, matrix in self._coefficients(time, state, held):
            change = (matrix * increments[source][: matrix.shape[-1]]).sum(-1)
            changes[name] = changes.get(name, 0.0) + change
        return self.moving(changes, state, held)

    def place(self) -> str:
        return f"objects.{self.name}"

    def plain_outputs(self, time: Array, state: Values, held: Values) -> Stacked:
        x = self._now(time, state, held).x
        own = OrderedDict((v.name, Output(x[v.name], v.unit)) for v in self.part.states())
        return one_each(self.name, own)

    def outputs(self, time: Array, state: Values, held: Values) -> Stacked:
        others = named_values(
            f"{self.place()}.outputs", self._call("outputs", self._now(time, state, held))
        )
        for name in set(others) & set(state):
            reason = f'has "{name}", which is a state and so an output already. Rename one.'
            raise InputError(Problem(f"{self.place()}.outputs", reason))
        return self.plain_outputs(time, state, held) | one_each(self.name, others)

    def commands(self, time: Array, state: Values, held: Values) -> Values:
        return numbers(
            f"{self.place()}.commands", self._call("commands", self._now(time, state, held))
        )

    def named(self, state: Values, held: Values) -> Values:
        values = {name + ".change" * (name in held): value for name, value in state.items()} | held
        return {f"{self.name}.{name}": value for name, value in values.items()}

    def fastest_rates(self) -> tuple[tuple[str, ...], Array]:
        state, held = self.start()
        if not state:
            return super().fastest_rates()
        slopes = jax.jacfwd(lambda x: self.derivative(jnp.zeros(()), x, held))(state)
        own = [-jnp.diagonal(slopes[key][key].reshape(x.size, x.size)) for key, x in state.items()]
        return (self.place(),), jnp.concatenate([jnp.zeros(1), *own]).max(keepdims=True)

    def _rules(self) -> dict[str, Any]:
        return {v.name: v.advance for v in self.part.states() if v.advance is not None}

    def _now(self, time: Array, state: Values, held: Values) -> Instant:
        ruled = {name: advance(held[name], state[name]) for name, advance in self._rules().items()}
        readings = Readings(self.place(), self.part.reads(), self.readings)
        return Instant(time, state | ruled, readings)

    def _call(self, method: str, now: Instant, *arguments: Any) -> Any:
        with blaming(f"{self.place()}.{method}", now.x):
            return getattr(self.part, method)(now, *arguments)

    def _ask(self, method: str, time: Array, state: Values, held: Values) -> Array:
        answer = self._call(method, self._now(time, state, held))
        return (
            jnp.zeros(0) if answer is None else one_number(f"{self.place()}.{method}", answer)[None]
        )

    def moving(self, rates: Values, state: Values, held: Values) -> Values:
        """The rate of everything in `state`, from those of the variables that move."""
        rules, moving = self._rules(), jax.tree.map(jnp.zeros_like, state) | rates
        for name in set(rules) & set(rates):
            moving[name] = rate_of_change(rules[name], held[name], state[name], rates[name])
        return moving

    def _with(
        self, method: str, changes: Any, now: Instant, state: Values, held: Values
    ) -> tuple[Values, Values]:
        changes = self._checked(method, changes, now.x)
        bases = {name: value for name, value in changes.items() if name in held}
        return state | changes | {name: jnp.zeros_like(state[name]) for name in bases}, held | bases

    def _coefficients(
        self, time: Array, state: Values, held: Values
    ) -> Iterator[tuple[str, str, Array]]:
        """Each noisy state and source, with a coefficient whose last axis is the source's."""
        place, found = f"{self.place()}.noise", self._call("noise", self._now(time, state, held))
        for name, terms in (found if isinstance(found, Mapping) else numbers(place, found)).items():
            shape = self._like("noise", name, state).shape
            terms = terms if isinstance(terms, Mapping) else {f"{self.name}.{name}": terms}
            for source, value in numbers(place, terms).items():
                if value.shape[:-1] != shape or not value.ndim:
                    value = self._checked("noise", {name: value}, state)[name]
                    value = value[..., None] * np.eye(value.size).reshape(*shape, -1)
                yield name, source, value

    def _checked(self, method: str, values: Any, like: Mapping[str, Array]) -> Values:
        place = f"{self.place()}.{method}"
        checked = numbers(place, values)
        for name, value in checked.items():
            if value.shape not in ((), shape := self._like(method, name, like).shape):
                reason = f'gives "{name}" the shape {value.shape}. It must be {shape}.'
                raise InputError(Problem(place, reason))
            checked[name] = jnp.broadcast_to(value, shape)
        return checked

    def _like(self, method: str, name: str, states: Mapping[str, Array]) -> Array:
        if name not in states:
            reason = f'has "{name}", which is not a state. {suggest(name, states, "States")}'
            raise InputError(Problem(f"{self.place()}.{method}", reason))
        return states[name]
