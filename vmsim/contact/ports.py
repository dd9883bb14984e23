"""A vehicle as contact sees it: the bodies that carry colliders, and the joints with limits.

Its speeds there are, for each body, the inertial velocity of its origin and its inertial rate, and
then each joint's rate. Its loads are the forces and torques that do work on those.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.coupling.semi_implicit import speeds_of, with_speeds
from vmsim.dynamics.back_substitution import Branch, about_hub
from vmsim.dynamics.layout import take
from vmsim.dynamics.model import Held, Model, VehicleState
from vmsim.dynamics.motion import evaluate
from vmsim.dynamics.snapshot import take_snapshot
from vmsim.maths.rotations import rotation_matrix
from vmsim.maths.tracing import pruned
from vmsim.maths.vectors import apply, apply_transpose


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


@eqx.filter_jit  # Traced once, however often a step asks.
def pose_of(ports: Ports, model: Model, time: Array, state: VehicleState, held: Held) -> Pose:
    def find() -> Pose:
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

    return pruned(find)


@eqx.filter_jit
def mobility(
    ports: Ports, model: Model, time: Array, state: VehicleState, held: Held
) -> tuple[Array, Array]:
    """What a unit impulse of each load adds to all of the vehicle's speeds, and to its ports'.

    It is the derivative of the back-substitution, so whatever has inertia there takes part.
    """
    count, dcm_NB = len(ports.mounts), rotation_matrix(state.attitude)
    arms = apply_transpose(dcm_NB, pose_of(ports, model, time, state, held)[0] - state.position)

    def respond(loads: Array) -> tuple[Array, Array]:
        vectors = apply_transpose(dcm_NB, loads[: 6 * count].reshape(count, 2, 3))
        wrenches = _by_stack(model, ports.mounts, about_hub(arms, vectors[:, 0], vectors[:, 1]))
        efforts = _by_stack(model, ports.joints, loads[6 * count :, None])
        extra = [
            Branch(None, generalized=efforts.get(index), wrench=wrenches.get(index))
            for index in range(len(model.stacks))
        ]
        change = speeds_of(evaluate(model, time, state, held, extra).rate)
        return change, pose_of(ports, model, time, with_speeds(state, change), held).speeds()

    return pruned(lambda: jax.jacfwd(respond)(jnp.zeros(6 * count + len(ports.joints))))


def holding(model: Model, held: Held, names: tuple[str, ...], values: Mapping[str, Array]) -> Held:
    """The held values, with a new row of each of these for each named effector."""
    effectors = list(held.effectors)
    for key, rows in values.items():
        for index, own in _by_stack(model, names, rows).items():
            effectors[index] = effectors[index] | {key: own}
    return held._replace(effectors=tuple(effectors))


def _rows(model: Model, names: tuple[str, ...], of_stack: Callable[[int], Any]) -> Any:
    """The named effectors' rows of what each stack has."""
    used = [index for index, stack in enumerate(model.stacks) if set(stack.names) & set(names)]
    order = [name for index in used for name in model.stacks[index].names]
    joined = jax.tree.map(lambda *arrays: jnp.concatenate(arrays), *map(of_stack, used))
    return take(joined, tuple(map(order.index, names)))


def _by_stack(model: Model, names: tuple[str, ...], values: Array) -> dict[int, Array]:
    """The opposite of `_rows`. Other members of the same stacks get zeros."""
    padded = jnp.concatenate([values, np.zeros((1, *values.shape[1:]))])
    return {
        index: take(
            padded, tuple(names.index(n) if n in names else len(names) for n in stack.names)
        )
        for index, stack in enumerate(model.stacks)
        if set(stack.names) & set(names)
    }
