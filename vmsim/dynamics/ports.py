"""Named inputs. An input is a parameter that another effector may command during a run."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np

from vmsim.dynamics.effector import Now
from vmsim.dynamics.layout import Stack
from vmsim.dynamics.model import floats
from vmsim.errors import InputError, Problem, suggest
from vmsim.parameters.specs import Number


def apply_commands(stacks: Sequence[Stack], nows: Sequence[Now]) -> list[Stack]:
    """The stacks, with each commanded input in place of its parameter and within its range."""
    inputs = {
        f"{name}.{field}": (index, row, field, spec)
        for index, stack in enumerate(stacks)
        for field, spec in stack.members.specs().items()
        if isinstance(spec, Number) and spec.input
        for row, name in enumerate(stack.names)
    }
    commanded, senders = list(stacks), {}
    for sender, now in zip(stacks, nows, strict=True):
        if not sender.has("commands"):
            continue
        for path, (value,) in sender.map(lambda e, now: floats(e.commands(now)), now).items():
            place = f"effectors.{sender.names[0]} commands"
            if path not in inputs:
                reason = f'"{path}", which is not an input. {suggest(path, inputs, "Inputs")}'
                raise InputError(Problem(place, reason))
            if senders.setdefault(path, sender.names[0]) != sender.names[0]:
                reason = f'"{path}", and so does "{senders[path]}". Give an input one source.'
                raise InputError(Problem(place, reason))
            index, row, field, spec = inputs[path]
            target = commanded[index]
            rows = getattr(target.members, field)
            if rows is None:
                reason = f'"{path}", which is left out. Give it a value to start from.'
                raise InputError(Problem(place, reason))
            if value.shape != rows.shape[1:]:
                reason = f'"{path}" with the shape {value.shape}. Give {spec.form()}.'
                raise InputError(Problem(place, reason))
            value = jnp.where(value < spec.at_least, spec.at_least, value)
            value = jnp.where(value > spec.at_most, spec.at_most, value)
            chosen = (np.arange(len(rows)) == row).reshape(-1, *(1,) * value.ndim)
            members = target.members.replace_unchecked(**{field: jnp.where(chosen, value, rows)})
            commanded[index] = target.with_members(members)
    return commanded
