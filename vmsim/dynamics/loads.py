"""The forces on each branch: its own, those from outside, and gravity's.

The equations are solved in a frame that falls with the field at the system's center of mass. Only
the small differences from that field then reach the bodies, and they keep all their digits.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.back_substitution import Branch, about_hub
from vmsim.dynamics.body_loads import Applied, applied_loads, field_on, mean_field, weigh
from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.immersion import immersed, with_added_mass
from vmsim.dynamics.kinematics import Bodies, maybe, plus, turn
from vmsim.dynamics.model import Model
from vmsim.dynamics.records import Now, Wrench
from vmsim.dynamics.snapshot import Part, Snapshot
from vmsim.errors import InputError, Problem
from vmsim.maths.vectors import apply, apply_transpose, divide, turned


class Loads(NamedTuple):
    snapshot: Snapshot
    """The same, with what settles the liquid added to each `now`."""
    g_N: Array
    """The acceleration of the falling frame."""
    thrust_B: Array
    """The outside force over the mass."""
    hub: Branch
    branches: list[Branch]
    applied: list[Applied]
    """The effectors' loads per unit mass, which the branches do not yet have."""


def gather_loads(model: Model, time: Array, r_BN_N: Array, snapshot: Snapshot) -> Loads:
    dcm_NB, gravity = snapshot.dcm_NB, model.gravity
    g_N = field_at(model, time, r_BN_N + apply(dcm_NB, snapshot.center()))

    def with_tides(bodies: Bodies | None) -> Branch:
        if bodies is None or gravity is None or not gravity.varies_over_vehicle:
            return Branch(bodies)
        center_N = r_BN_N + apply(dcm_NB, plus(bodies.r_FB_B, bodies.center_offset()))
        tide_B = apply_transpose(dcm_NB, field_at(model, time, center_N) - g_N)
        inertia_N = maybe(turned, dcm_NB, bodies.central_inertia())
        gradient_B = maybe(apply_transpose, dcm_NB, maybe(gravity.torque, center_N, inertia_N))
        return weigh(bodies, tide_B) + Branch(bodies, torque=gradient_B)

    wrenches = [external_wrench(part) for part in snapshot.parts]
    wrenches, added_masses = immersed(snapshot.parts, wrenches)
    forces = [wrench[:, :3].sum(0) for wrench in wrenches if wrench is not None]
    thrust_B = divide(plus(*forces), snapshot.mass()) if forces else jnp.zeros(3)
    applied = applied_loads(snapshot)
    settling_B = plus(thrust_B, mean_field(snapshot, applied))
    if model.hub.is_held:  # The ground takes what pushes against it, and holds up the weight.
        pushed_N = apply(model.hub.freedoms()[0], apply(dcm_NB, settling_B) + g_N)
        settling_B = apply_transpose(dcm_NB, pushed_N - g_N)
    parts = [
        _settled(part, plus(settling_B, maybe(jnp.negative, field_on(applied, index))))
        for index, part in enumerate(snapshot.parts)
    ]
    branches = [
        with_tides(part.bodies)._replace(
            generalized=part.stack.map(generalized_forces, part.now),
            wrench=wrench,
            prescribed=part.stack.map(_prescribed, part.now),
        )
        for part, wrench in zip(parts, wrenches, strict=True)
    ]
    branches = with_added_mass(branches, added_masses, dcm_NB, g_N)
    hub = with_tides(snapshot.hub)
    return Loads(snapshot._replace(parts=parts), g_N, thrust_B, hub, branches, applied)


def field_at(model: Model, time: Array, position: Array) -> Array:
    """Gravity, with what effectors add to it."""
    own = jnp.zeros_like(position) if model.gravity is None else model.gravity.at(position)
    stacks = (stack for stack in model.stacks if stack.has("attraction"))
    return plus(
        own, *(stack.map(lambda e: e.attraction(time, position)).sum(0) for stack in stacks)
    )


def _settled(part: Part, settling_B: Array) -> Part:
    rows, dcm_BP = jnp.broadcast_to(settling_B, (len(part.stack.names), 3)), part.mount.dcm_BP
    settling = rows if dcm_BP is None else apply_transpose(dcm_BP, rows)
    return part._replace(now=part.now._replace(settling=settling))


def _prescribed(effector: AbstractEffector, now: Now) -> Array | None:
    return maybe(
        lambda r: jnp.broadcast_to(jnp.asarray(r, float), now.u.shape), effector.prescribed(now)
    )


def generalized_forces(effector: AbstractEffector, now: Now) -> Array | None:
    """The effector's `forces`, and those of its `potential`."""
    if now.u.size == 0:
        return None

    def energy_rate(u: Array) -> Array:
        q_rate = effector.coordinate_rate(now.q, u)
        return jax.jvp(lambda q: potential(effector, now._replace(q=q)), (now.q,), (q_rate,))[1]

    return own_forces(effector, now) - jax.grad(energy_rate)(now.u)


def own_forces(effector: AbstractEffector, now: Now) -> Array:
    forces = jnp.asarray(effector.forces(now), float)
    if forces.shape not in ((), now.u.shape):
        reason = f"has the shape {forces.shape}. Give one for each of the {now.u.size} speeds."
        raise InputError(Problem(f"{type(effector).__name__}.forces", reason))
    return jnp.broadcast_to(forces, now.u.shape)


def potential(effector: AbstractEffector, now: Now) -> Array:
    return jnp.asarray(effector.potential(now), float).sum()


def external_wrench(part: Part) -> Array | None:
    """Each member's `wrench`, about the hub's origin and in its axes."""

    def as_arrays(effector: AbstractEffector, now: Now) -> Any:
        wrench = effector.wrench(now)
        if wrench is None:
            return None
        if not isinstance(wrench, Wrench):
            reason = "gives no Wrench. Return Wrench(force=..., torque=...)."
            raise InputError(Problem(f"{type(effector).__name__}.wrench", reason))
        for name, vector in wrench._asdict().items():
            if (shape := jnp.asarray(vector).shape) != (3,):
                reason = f"gives a {name} of shape {shape}. Give three numbers."
                raise InputError(Problem(f"{type(effector).__name__}.wrench", reason))
        return Wrench(*(jnp.asarray(vector, float) for vector in wrench))

    wrench = part.stack.map(as_arrays, part.now)
    if wrench is None:
        return None
    force, torque, position = (turn(part.mount.dcm_BP, vector) for vector in wrench)
    return about_hub(plus(part.mount.r_PB_B, position), force, torque)
