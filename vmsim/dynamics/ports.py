"""Named inputs and outputs. An input is a parameter that something may command during a run."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.layout import Stack
from vmsim.dynamics.model import floats
from vmsim.dynamics.records import Now, Output
from vmsim.errors import InputError, Problem, suggest
from vmsim.maths.vectors import clip
from vmsim.parameters.component import AbstractComponent
from vmsim.parameters.entries import component_names
from vmsim.parameters.specs import Number


class Input(NamedTuple):
    spec: Number
    value: Any
    """What it has until it is commanded; None if it is left out."""

    def within_range(self, value: Array) -> Array:
        return clip(value, self.spec.at_least, self.spec.at_most)


def inputs_of(name: str, part: AbstractComponent) -> dict[str, Input]:
    return {
        f"{name}.{field}": Input(spec, getattr(part, field))
        for field, spec in part.specs().items()
        if isinstance(spec, Number) and spec.input
    }


def stack_inputs(stacks: Iterable[Stack]) -> dict[str, Input]:
    return {
        path: Input(spec, rows if rows is None else rows[row])
        for stack in stacks
        for row, name in enumerate(stack.names)
        for path, (spec, rows) in inputs_of(name, stack.members).items()
    }


def find_input(sender: str, path: str, inputs: Mapping[str, Input], shape: Any = None) -> Input:
    """The input at a path, if it can take a value of this shape."""
    if path not in inputs:
        reason = f"which is not an input. {suggest(path, inputs, 'Inputs')}"
    elif inputs[path].value is None:
        reason = "which is left out. Give it a value to start from."
    elif shape not in (None, wanted := np.shape(inputs[path].value)):
        reason = f"whose shape is {wanted}, with the shape {shape}. Give the same shape."
    else:
        return inputs[path]
    raise InputError(Problem(f"{sender} commands", f'"{path}", {reason}'))


def claim(senders: dict[str, str], sender: str, path: str) -> None:
    if senders.setdefault(path, sender) != sender:
        reason = f'"{path}", and so does {senders[path]}. Give an input one source.'
        raise InputError(Problem(f"{sender} commands", reason))


def own_commands(stacks: Sequence[Stack], nows: Sequence[Now]) -> dict[str, tuple[str, Array]]:
    """What a vehicle's effectors command of each other: for each path, the sender and the value."""
    commands, senders = {}, {}
    for stack, now in zip(stacks, nows, strict=True):
        if stack.has("commands"):
            sender, inputs = f"effectors.{stack.names[0]}", stack_inputs(stacks)
            for path, (value,) in stack.map(lambda e, now: floats(e.commands(now)), now).items():
                claim(senders, sender, path)
                target = find_input(sender, path, inputs, value.shape)
                commands[path] = sender, target.within_range(value)
    return commands


def with_inputs(stacks: Iterable[Stack], values: Mapping[str, Array]) -> tuple[Stack, ...]:
    """The stacks, with each value in place of its parameter."""

    def changed(stack: Stack) -> Stack:
        for path, value in values.items():
            name, _, field = path.partition(".")
            if name in stack.names:
                chosen = (np.array(stack.names) == name).reshape(-1, *(1,) * value.ndim)
                rows = jnp.where(chosen, value, getattr(stack.members, field))
                stack = stack.with_members(stack.members.replace_unchecked(**{field: rows}))
        return stack

    return tuple(map(changed, stacks))


def find_output(name: str, outputs: Mapping[str, Output]) -> Output | None:
    """An output such as "hub.omega", or a component such as "hub.omega.x"."""
    if name in outputs:
        return outputs[name]
    whole, _, suffix = name.rpartition(".")
    entries = component_names(outputs[whole].value.shape) if whole in outputs else {}
    if not suffix or suffix not in entries:
        return None
    return Output(outputs[whole].value[entries[suffix]], outputs[whole].unit)


def read_output(reader: str, name: str, outputs: Mapping[str, Output]) -> Output:
    if (found := find_output(name, outputs)) is None:
        raise no_output(reader, name, outputs)
    return found


def take_readings(
    place: str, effector: AbstractEffector, outputs: Mapping[str, Output]
) -> dict[str, Array]:
    readings = {name: read_output(place, name, outputs) for name in effector.reads()}
    if problems := list(effector.reading_problems(readings)):
        raise InputError(*problems).within(f"{place}.")
    return {name: output.value for name, output in readings.items()}


def no_output(reader: str, name: str, outputs: Iterable[str]) -> InputError:
    reason = f'"{name}", which is not an output. {suggest(name, outputs, "Outputs")}'
    return InputError(Problem(f"{reader} reads", reason))
