"""A vehicle as contact sees it: the bodies that carry colliders, and the joints with limits.

Its port speeds are, for each body, the inertial velocity of its origin and its inertial rate, and
then each joint's rate.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.compiling.wrappers import traced_once
from vmsim.dynamics.layout import take
from vmsim.dynamics.model import Held, Model, VehicleState
from vmsim.dynamics.snapshot import take_snapshot
from vmsim.maths.vectors import apply


class Ports(NamedTuple):
    mounts: tuple[str, ...]
    """One collider for each body."""
    joints: tuple[str, ...]


class Pose(NamedTuple):
    position: Array
    rotation: Array
    twist: Array
    coordinate: Array
    rate: Array

    def speeds(self) -> Array:
        return jnp.concatenate([self.twist.ravel(), self.rate])


@traced_once
def pose_of(ports: Ports, model: Model, time: Array, state: VehicleState, held: Held) -> Pose:
    parts = take_snapshot(model, time, state, held).parts
    bodies = jnp.zeros((0, 3)), jnp.zeros((0, 3, 3)), jnp.zeros((0, 6))
    joints = jnp.zeros(0), jnp.zeros(0)
    if ports.mounts:
        frame = _rows(model, ports.mounts, lambda index: parts[index].now.parent)
        twist = jnp.concatenate([frame.velocity, apply(frame.rotation, frame.omega)], 1)
        bodies = frame.position, frame.rotation, twist
    if ports.joints:
        q, u = _rows(model, ports.joints, lambda index: state.effectors[index][:2])
        joints = q[:, 0], u[:, 0]
    return Pose(*bodies, *joints)


def holding(model: Model, held: Held, names: tuple[str, ...], values: Mapping[str, Array]) -> Held:
    """The held values, with a new row of each of these for each named effector."""
    effectors = list(held.effectors)
    for key, rows in values.items():
        for index, own in by_stack(model, names, rows).items():
            effectors[index] = effectors[index] | {key: own}
    return held._replace(effectors=tuple(effectors))


def _rows(model: Model, names: tuple[str, ...], of_stack: Callable[[int], Any]) -> Any:
    """The named effectors' rows of what each stack has."""
    used = [index for index, stack in enumerate(model.stacks) if set(stack.names) & set(names)]
    order = [name for index in used for name in model.stacks[index].names]
    joined = jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *map(of_stack, used))
    return take(joined, tuple(map(order.index, names)))


def by_stack(model: Model, names: tuple[str, ...], values: Array) -> dict[int, Array]:
    """The opposite of `_rows`. Other members of the same stacks get zeros."""
    padded = jnp.concatenate([values, np.zeros((1, *values.shape[1:]))])
    return {
        index: take(
            padded, tuple(names.index(n) if n in names else len(names) for n in stack.names)
        )
        for index, stack in enumerate(model.stacks)
        if set(stack.names) & set(names)
    }
