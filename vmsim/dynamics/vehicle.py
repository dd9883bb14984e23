"""A vehicle as a system to integrate: its equations of motion, and its switches."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.effector import State
from vmsim.dynamics.layout import Stack
from vmsim.dynamics.model import Held, Model, Moving, VehicleState, as_arrays
from vmsim.dynamics.motion import evaluate, liquid_rates
from vmsim.dynamics.outputs import observe
from vmsim.dynamics.snapshot import take_snapshot, views
from vmsim.dynamics.system import AbstractSystem
from vmsim.errors import InputError, Problem, suggest


class Vehicle(AbstractSystem):
    """Its conditions are its effectors', followed by each tank's liquid."""

    model: Model

    def start(self) -> tuple[VehicleState, Held]:
        return self.model.start()

    def derivative(self, time: Array, state: VehicleState, held: Held) -> VehicleState:
        return evaluate(self.model, time, state, held).rate

    def schedule(self, time: Array, state: VehicleState, held: Held) -> Array:
        return _join(self._ask("next_switch", time, state, held))

    def conditions(self, time: Array, state: VehicleState, held: Held) -> Array:
        liquid = jnp.where(held.dry_since < jnp.inf, 1.0, state.liquid)
        return jnp.concatenate([_join(self._ask("condition", time, state, held)), liquid])

    def condition_rates(self, time: Array, state: VehicleState, held: Held) -> Array:
        if not self._ask("condition", time, state, held):  # Tanks alone need no accelerations.
            rates = liquid_rates(self.model, views(self.model, time, state, held))
            return jnp.where(held.dry_since < jnp.inf, 0.0, rates)
        rates = (jnp.ones_like(time), self.derivative(time, state, held))
        return jax.jvp(lambda t, y: self.conditions(t, y, held), (time, state), rates)[1]

    def switch(
        self, due: Array, time: Array, state: VehicleState, held: Held
    ) -> tuple[VehicleState, Held]:
        due_in: dict[int, Array] = {}
        for method in ("next_switch", "condition"):
            for index, values in self._ask(method, time, state, held).items():
                due_in[index] = due[: len(values)] | due_in.get(index, False)
                due = due[len(values) :]
        moving, holding = list(state.effectors), list(held.effectors)
        for index, rows in due_in.items():
            stack, now = take_snapshot(self.model, time, state, held).parts[index][:2]
            now = now._replace(readings=self._readings(stack, time, state, held))
            new = stack.map(lambda e, now: as_arrays(e.switch(now)), now)
            q, u, x, holding[index] = _choose(stack, rows, new, now.state)
            moving[index] = Moving(q, u, x)
        state = state._replace(liquid=jnp.where(due, 0.0, state.liquid), effectors=tuple(moving))
        return state, Held(jnp.where(due, time, held.dry_since), tuple(holding))

    def _ask(self, method: str, time: Array, state: VehicleState, held: Held) -> dict[int, Array]:
        """The answers of the stacks that have one, by the stack's index."""
        if not any(stack.has(method) for stack in self.model.stacks):
            return {}

        def ask(effector: Any, now: Any) -> Array | None:
            answer = getattr(effector, method)(now)
            return None if answer is None else jnp.asarray(answer, float).reshape(())

        # A schedule follows from held values, so only a condition needs the bodies placed.
        if method == "condition":
            seen = [part[:2] for part in take_snapshot(self.model, time, state, held).parts]
        else:
            seen = views(self.model, time, state, held)
        answers = {index: stack.map(ask, now) for index, (stack, now) in enumerate(seen)}
        return {index: answer for index, answer in answers.items() if answer is not None}

    def _readings(
        self, stack: Stack, time: Array, state: VehicleState, held: Held
    ) -> dict[str, Array]:
        if not (names := stack.members.reads()):
            return {}
        outputs = observe(self.model, time, state, held)
        for name in names:
            if name not in outputs:
                reason = f'"{name}", which is not an output. {suggest(name, outputs, "Outputs")}'
                raise InputError(Problem(f"effectors.{stack.names[0]} reads", reason))
        return {name: outputs[name].value[None] for name in names}


def _join(answers: dict[int, Array]) -> Array:
    return jnp.concatenate([jnp.zeros(0), *answers.values()])


def _choose(stack: Stack, rows: Array, new: State, old: State) -> State:
    """The new state in the marked rows, and the old one in the others."""
    forms = [jax.tree.map(lambda a: f"{a.dtype}{list(a.shape[1:])}", s) for s in (new, old)]
    if forms[0] != forms[1]:
        reason = f"returns {forms[0]}. It must keep the form of the initial state, {forms[1]}."
        raise InputError(Problem(f"{type(stack.members).__name__}.switch", reason))
    return jax.tree.map(lambda a, b: jax.vmap(jnp.where)(rows, a, b), new, old)
