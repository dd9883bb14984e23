"""Turning a torque on the hub into the inputs of a force or of wheels, and back."""

from collections.abc import Iterator, Mapping

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.coupling.controller import Parts
from vmsim.effectors.appendages import ReactionWheel
from vmsim.effectors.force import Force
from vmsim.errors import Problem, suggest
from vmsim.maths.solves import solve
from vmsim.maths.vectors import apply, apply_transpose, product

# It lets wheels whose axes do not span space give the part of a torque that they can.
_RIDGE = 1e-10


def torquer_problems(names: tuple[str, ...], parts: Parts) -> Iterator[Problem]:
    fit = [name for name, part in parts.items() if isinstance(part, Force | ReactionWheel)]
    for name in names:
        if name not in fit:
            reason = f"is neither a force nor a reaction wheel. {suggest(name, fit, 'Those here')}"
            yield Problem("actuator", reason, name)
        elif len(names) > 1 and isinstance(parts[name], Force):
            yield Problem(
                "actuator", "lists a force among others. Give one force, or wheels.", names
            )


def allocate(torque: Array, actuators: Parts) -> dict[str, Array]:
    """Wheels share it with the least sum of squares. Their motors' reactions turn the hub."""
    paths = [f"{name}.torque" for name in actuators]
    if (axes := _wheel_axes(actuators)) is None:
        return {paths[0]: torque}
    if len(axes) < 3:
        gram = product(axes, axes.T) + _RIDGE * np.eye(len(axes))
        efforts = solve(gram, apply(axes, torque)[:, None])[:, 0]
    else:
        gram = product(axes.T, axes) + _RIDGE * np.eye(3)
        efforts = apply(axes, solve(gram, torque[:, None])[:, 0])
    return dict(zip(paths, -efforts, strict=True))


def torque_of(commands: Mapping[str, Array], actuators: Parts) -> Array:
    efforts = jnp.array([commands[f"{name}.torque"] for name in actuators])
    axes = _wheel_axes(actuators)
    return efforts[0] if axes is None else -apply_transpose(axes, efforts)


def _wheel_axes(actuators: Parts) -> Array | None:
    wheels = [part.axis for part in actuators.values() if isinstance(part, ReactionWheel)]
    return jnp.array(wheels) if wheels else None
