"""The accelerations of a hub and its branches, without a mass matrix of the whole system.

A frame's acceleration is six numbers in the hub's axes: `a - omega_dot x r`, where `a` is that of
its origin at `r`, and `omega_dot`. A wrench is a force and a torque about the hub's origin. In
these terms a child inherits its parent's acceleration, and a parent its child's inertia and
wrench, unchanged.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.kinematics import Bodies, maybe, plus
from vmsim.dynamics.layout import Stack, add_into, take
from vmsim.maths.vectors import apply, apply_transpose, cross, dot, outer, product, skew, solve
from vmsim.maths.vectors import transpose as transposed


class Branch(NamedTuple):
    """One stack's bodies, and what acts on them besides their own inertia."""

    bodies: Bodies | None
    force: Any = None
    """On each body, at its origin."""
    torque: Any = None
    generalized: Any = None
    """One force for each speed."""
    wrench: Any = None
    """On the parent, from outside."""
    prescribed: Any = None
    """The rates of the speeds, if they are imposed."""
    added_mass: Any = None
    """6 x 6: `wrench` falls by this times the parent's acceleration."""

    def __add__(self, other: Any) -> "Branch":
        return Branch(self.bodies, *map(plus, self[1:], other[1:]))


class Load(NamedTuple):
    """What branches add to their parent's equation, `inertia @ acceleration = wrench`.

    The rigid part of the inertia stays as three moments until a matrix is needed.
    """

    mass: Any = None
    moment: Any = None
    inertia: Any = None
    correction: Any = None
    """6 x 6: the part of the inertia that is not that of a rigid body."""
    wrench: Any = None

    def __add__(self, other: Any) -> "Load":
        return Load(*map(plus, self, other))

    def matrix(self) -> Any:
        if self.mass is None:
            return self.correction
        moment = skew(self.moment)
        top = jnp.concatenate([self.mass[..., None, None] * np.eye(3), -moment], -1)
        bottom = jnp.concatenate([moment, self.inertia], -1)
        return plus(jnp.concatenate([top, bottom], -2), self.correction)


class Response(NamedTuple):
    """A branch's accelerations in terms of its parent's: `u' = free - gain @ acceleration`."""

    gain: Array
    free: Array
    own_inertia: Array
    drive: Any = None
    """For imposed rates, the force that they need: `drive[0] + drive[1] @ acceleration`."""


class Solution(NamedTuple):
    hub: Array
    u_rates: list[Any]
    reaction: Any
    """The wrench of the ground on a fixed hub."""
    responses: list[Response | None]
    drives: list[Any]
    mounts: list[Any]
    """The acceleration of each stack's last bodies."""


def back_substitute(
    hub: Branch, stacks: Sequence[Stack], branches: Sequence[Branch], clamped: Array | None
) -> Solution:
    """Solve for every acceleration. `clamped` is the hub's, if it is known."""
    # 1. From the leaves inward, each branch solves its own equations in terms of its parent's
    #    acceleration, and hands the parent what is left.
    carried: dict[int | None, Load] = {None: _eliminate(hub, Load())[0]}
    responses: list[Response | None] = [None] * len(stacks)
    for i, stack in reversed(list(enumerate(stacks))):
        load, responses[i] = _eliminate(branches[i], carried.get(i, Load()))
        size = 1 if stack.parent is None else len(stacks[stack.parent].names)
        load = Load(*(maybe(add_into, term, stack.parent_rows, size) for term in load))
        carried[stack.parent] = carried.get(stack.parent, Load()) + load

    # 2. The hub solves one 6 x 6 system.
    inertia, wrench = carried[None].matrix()[0], carried[None].wrench[0]
    acceleration = solve(inertia, wrench[:, None])[:, 0] if clamped is None else clamped
    reaction = None if clamped is None else apply(inertia, clamped) - wrench

    # 3. From the hub outward, each branch takes its parent's acceleration.
    accelerations: dict[int | None, Array] = {None: acceleration[None]}
    u_rates, drives = [], []
    for i, (stack, response) in enumerate(zip(stacks, responses, strict=True)):
        inherited = take(accelerations[stack.parent], stack.parent_rows)
        u_rates.append(maybe(lambda r, a: r.free - apply(r.gain, a), response, inherited))
        drives.append(
            maybe(lambda d, a: d[0] + apply(d[1], a), response and response.drive, inherited)
        )
        if branches[i].bodies is not None:
            jacobian, bias = _mount_motion(branches[i].bodies)
            accelerations[i] = plus(inherited, bias, maybe(apply_transpose, jacobian, u_rates[i]))
    mounts = [accelerations.get(i) for i in range(len(stacks))]
    return Solution(acceleration, u_rates, reaction, responses, drives, mounts)


def about_hub(r_FB_B: Array, force: Any, torque: Any) -> Array:
    """The wrench of a force at `r_FB_B` and a torque. The same shift moves an acceleration."""
    return jnp.concatenate([force, plus(cross(r_FB_B, force), torque)], -1)


def _eliminate(branch: Branch, children: Load) -> tuple[Load, Response | None]:
    b = branch.bodies
    if b is None:
        return Load(correction=branch.added_mass, wrench=branch.wrench), None
    force, torque = _bias_wrench(b)
    force, torque = plus(-force, branch.force), plus(maybe(jnp.negative, torque), branch.torque)
    load = Load(*b.welded())._replace(wrench=about_hub(b.r_FB_B, force, torque).sum(1))

    jacobian, bias = _mount_motion(b)
    child_inertia = children.matrix()
    inertial = maybe(lambda m, a: -apply(m, a), child_inertia, bias)
    children = children._replace(wrench=plus(children.wrench, inertial))
    load = load + children + Load(correction=branch.added_mass, wrench=branch.wrench)
    if b.linear_jacobian is None:
        return load, None

    own, coupling = _mass_matrices(b)
    generalized = plus(
        branch.generalized, _project(b, force[:, :, None], maybe(_row, torque))[:, 0]
    )
    generalized = plus(generalized, maybe(apply, jacobian, children.wrench))
    if child_inertia is not None:
        carried = product(jacobian, child_inertia)
        own, coupling = own + product(carried, transposed(jacobian)), coupling + carried
    if (imposed := branch.prescribed) is not None:
        drive = apply(own, imposed) - generalized, coupling
        reaction = Load(wrench=-apply_transpose(coupling, imposed))
        return load + reaction, Response(jnp.zeros_like(coupling), imposed, own, drive)
    solved = solve(own, jnp.concatenate([coupling, generalized[..., None]], -1))
    gain, free = solved[..., :6], solved[..., 6]
    relief = Load(correction=-outer(coupling, gain).sum(1), wrench=-apply_transpose(coupling, free))
    return load + relief, Response(gain, free, own)


def _newton_euler(mass: Any, moment: Any, inertia: Any, a: Any, alpha: Any) -> tuple[Array, Any]:
    """The force and torque at a resting body's origin that give it these accelerations."""
    force = plus(mass[..., None] * a, maybe(cross, alpha, moment))
    return force, plus(maybe(apply, inertia, alpha), maybe(cross, moment, a))


def _bias_wrench(b: Bodies) -> tuple[Array, Any]:
    """What each body needs to keep moving while no speed changes."""
    omega = b.omega_FN_B
    force, torque = _newton_euler(b.mass, b.first_moment, b.inertia, b.linear_bias, b.angular_bias)
    centripetal = maybe(cross, omega, maybe(cross, omega, b.first_moment))
    gyroscopic = maybe(cross, omega, maybe(apply, b.inertia, omega))
    return plus(force, centripetal), plus(torque, gyroscopic)


def _mass_matrices(b: Bodies) -> tuple[Array, Array]:
    """The branch's own mass matrix `M_ee`, and its coupling `M_eh` to the parent."""
    mass, moment, inertia = (maybe(_row, term) for term in (b.mass, b.first_moment, b.inertia))
    force, torque = _newton_euler(mass, moment, inertia, b.linear_jacobian, b.angular_jacobian)
    return _project(b, force, torque), about_hub(_row(b.r_FB_B), force, torque).sum(1)


def _project(b: Bodies, force: Array, torque: Any) -> Array:
    """The generalized forces of rows of wrenches at the bodies' origins."""

    def power(wrench: Array, jacobian: Array) -> Array:
        return dot(wrench[:, :, :, None], jacobian[:, :, None]).sum(1)

    return plus(power(force, b.linear_jacobian), maybe(power, torque, b.angular_jacobian))


def _mount_motion(b: Any) -> tuple[Any, Array]:
    """The last body's acceleration beyond its parent's, as `jacobian.T @ u' + bias`."""

    def shifted(r_FB_B: Array, linear: Array, angular: Any) -> Array:
        if angular is None:
            return jnp.concatenate([linear, jnp.zeros_like(linear)], -1)[:, -1]
        return jnp.concatenate([linear + cross(r_FB_B, angular), angular], -1)[:, -1]

    bias = shifted(b.r_FB_B, b.linear_bias, b.angular_bias)
    if b.linear_jacobian is None:
        return None, bias
    return shifted(_row(b.r_FB_B), b.linear_jacobian, b.angular_jacobian), bias


def _row(array: Array) -> Array:
    """Add the axis that runs over speeds."""
    return array[:, :, None]
