"""A vehicle as a system to integrate: its equations of motion, and its switches."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from vmsim.compiling.wrappers import traced_once
from vmsim.dynamics.flow import liquid_rates
from vmsim.dynamics.layout import Stack
from vmsim.dynamics.model import Held, Model, Moving, VehicleState, as_arrays, one_number
from vmsim.dynamics.motion import evaluate
from vmsim.dynamics.outputs import full_view, observe
from vmsim.dynamics.ports import take_readings
from vmsim.dynamics.records import Output, State
from vmsim.dynamics.relaxation import coasted, relax, temper
from vmsim.dynamics.snapshot import take_snapshot, views
from vmsim.dynamics.system import AbstractSystem
from vmsim.errors import InputError, Problem
from vmsim.maths.random import stream

# A dry tank feeds again once it holds this share of all the liquid loaded. Without such a margin,
# an engine that draws faster than its tank is refilled would switch without end.
REFILLED_SHARE = 1e-3


class VehicleSystem(AbstractSystem):
    """Its schedule is its effectors', then its stops. Its conditions add each tank's liquid.

    It runs in a group, which holds it still after a stop, and which works out the rates of the
    conditions that it `watches`.
    """

    model: Model
    seed: Any = 0.0
    """Of its sensors' noise."""
    outside: dict[str, Output] = eqx.field(default_factory=dict)
    """What its effectors read that is not its own."""

    def whole_name(self, local: str) -> str:
        return local

    def start(self) -> tuple[VehicleState, Held]:
        return self.model.start()

    def derivative(self, time: Array, state: VehicleState, held: Held) -> VehicleState:
        return evaluate(self.model, time, state, held).rate

    def relax(
        self, weight: Array, change: VehicleState, time: Array, state: VehicleState, held: Held
    ) -> VehicleState:
        return relax(self.model, weight, change, time, state, held)

    def coasted(self, length: Array, state: VehicleState) -> VehicleState:
        return coasted(self.model, length, state)

    def temper(self, length: Array, error: VehicleState) -> VehicleState:
        return temper(self.model, length, error)

    def schedule(self, time: Array, state: VehicleState, held: Held) -> Array:
        # An output may be past its limit from the start, or jump past it, and so never cross it.
        passed = jnp.where(self._margins(time, state, held) < 0, time, jnp.inf)
        return jnp.concatenate([*self._ask("next_switch", time, state, held).values(), passed])

    def conditions(self, time: Array, state: VehicleState, held: Held) -> Array:
        lacking = REFILLED_SHARE * self.model.loaded.sum() - state.liquid
        own = self._ask("condition", time, state, held).values()
        levels = jnp.where(held.dry, lacking, state.liquid)
        return jnp.concatenate([*own, self._margins(time, state, held), levels])

    def condition_rates(self, time: Array, state: VehicleState, held: Held) -> Array:
        """Of its tanks alone, which need no accelerations."""
        rates = liquid_rates(self.model, views(self.model, time, state, held))
        return jnp.where(held.dry, -rates, rates)

    def watches(self, time: Array, state: VehicleState, held: Held) -> bool:
        """Whether it has conditions besides those of its tanks."""
        return bool(self.model.stops or self._ask("condition", time, state, held))

    def switch(
        self, due: Array, time: Array, state: VehicleState, held: Held
    ) -> tuple[VehicleState, Held]:
        marks: list[dict[int, Array]] = [{}, {}]
        stops = jnp.zeros(len(self.model.stops), bool)
        for method, marked in zip(("next_switch", "condition"), marks, strict=True):
            for index, values in self._ask(method, time, state, held).items():
                marked[index], due = jnp.split(due, [len(values)])
            stops, due = stops | due[: len(stops)], due[len(stops) :]
        moving, holding = list(state.effectors), list(held.effectors)
        for index in marks[0] | marks[1]:
            stack, now = take_snapshot(self.model, time, state, held).parts[index][:2]
            if stack.members.is_sensor:
                now = full_view(
                    self.model, time, state, evaluate(self.model, time, state, held), index
                )
                keys = [stream(self.seed, self.whole_name(name)) for name in stack.names]
                now = now._replace(stream=jnp.stack(keys))
            scheduled, met = (m.get(index, jnp.zeros(len(stack.names), bool)) for m in marks)
            readings = self._readings(stack, time, state, held)
            now = now._replace(readings=readings, on_schedule=scheduled)
            new = stack.map(lambda e, now: as_arrays(e.switch(now)), now)
            q, u, x, holding[index] = _choose(stack, scheduled | met, new, now.state)
            moving[index] = Moving(q, u, x)
        liquid = jnp.where(due & ~held.dry, 0.0, state.liquid)
        return state._replace(liquid=liquid, effectors=tuple(moving)), held._replace(
            dry=held.dry ^ due,
            dry_since=jnp.where(due & (held.dry_since == jnp.inf), time, held.dry_since),
            stopped_at=jnp.where(stops, time, held.stopped_at),
            effectors=tuple(holding),
        )

    def _ask(self, method: str, time: Array, state: VehicleState, held: Held) -> dict[int, Array]:
        """The answers of the stacks that have one, by the stack's index."""
        if not any(stack.has(method) for stack in self.model.stacks):
            return {}

        def ask(effector: Any, now: Any) -> Array | None:
            answer = getattr(effector, method)(now)
            return (
                None
                if answer is None
                else one_number(f"{type(effector).__name__}.{method}", answer)
            )

        # A schedule follows from held values, so only a condition needs the bodies placed.
        if method == "condition":
            seen = [part[:2] for part in take_snapshot(self.model, time, state, held).parts]
        else:
            seen = views(self.model, time, state, held)
        answers = {index: stack.map(ask, now) for index, (stack, now) in enumerate(seen)}
        # Sensors come last, so that each reads the effect of switches at its own instant.
        order = sorted(answers, key=lambda index: self.model.stacks[index].members.is_sensor)
        return {index: answer for index in order if (answer := answers[index]) is not None}

    def _margins(self, time: Array, state: VehicleState, held: Held) -> Array:
        """How far each stop is from ending the run."""
        margins = [
            stack.map(
                lambda e, now: jnp.asarray(e.margin(now), float),
                now._replace(readings=self._readings(stack, time, state, held)),
            )
            for stack, now in (views(self.model, time, state, held) if self.model.stops else ())
            if stack.has("margin")
        ]
        return jnp.concatenate([jnp.zeros(0), *margins])

    def _readings(
        self, stack: Stack, time: Array, state: VehicleState, held: Held
    ) -> dict[str, Array]:
        if not stack.members.reads():
            return {}
        return _read(self.model, self.outside, stack, jnp.asarray(time, float), state, held)


@traced_once
def _read(
    model: Model,
    outside: dict[str, Output],
    stack: Stack,
    time: Array,
    state: VehicleState,
    held: Held,
) -> dict[str, Array]:
    own = observe(model, time, state, held) if set(stack.members.reads()) - set(outside) else {}
    readings = take_readings(f"effectors.{stack.names[0]}", stack.members, {**outside, **own})
    return {name: value[None] for name, value in readings.items()}


def _choose(stack: Stack, rows: Array, new: State, old: State) -> State:
    """The new state in the marked rows, and the old one in the others."""
    forms = [jax.tree.map(lambda a: f"{a.dtype}{list(a.shape[1:])}", s) for s in (new, old)]
    if forms[0] != forms[1]:
        reason = f"returns {forms[0]}. It must keep the form of the initial state, {forms[1]}."
        raise InputError(Problem(f"{type(stack.members).__name__}.switch", reason))
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(rows, a, b), new, old)
