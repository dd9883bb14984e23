"""Loads per unit mass. Gravity and the effectors that apply one take the same path.

A load b gives each body the force `m b` at its center. The back-substitution projects that on the
speeds, which makes the generalized force `Jm^T b`, where Jm sums m times each center's Jacobian.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.back_substitution import Branch
from vmsim.dynamics.kinematics import Bodies, maybe, plus, turn
from vmsim.dynamics.snapshot import Part, Snapshot
from vmsim.maths.vectors import apply_transpose, cross, divide


class Applied(NamedTuple):
    """What one effector applies."""

    name: str
    fields: list[Any]
    """For the hub and then each stack: b at each body, in the hub's axes, or None."""


def weigh(bodies: Bodies | None, b_B: Any) -> Branch:
    if bodies is None or b_B is None:
        return Branch(bodies)
    return Branch(bodies, bodies.mass[..., None] * b_B, maybe(cross, bodies.first_moment, b_B))


def applied_loads(snapshot: Snapshot) -> list[Applied]:
    return [
        Applied(part.stack.names[0], _fields(snapshot, part))
        for part in snapshot.parts
        if part.stack.has("load_per_mass")
    ]


def weights(snapshot: Snapshot, applied: Applied) -> list[Branch]:
    """For the hub and then each stack."""
    everything = [snapshot.hub, *(part.bodies for part in snapshot.parts)]
    return list(map(weigh, everything, applied.fields))


def mean_field(snapshot: Snapshot, applied: list[Applied]) -> Array | None:
    """The acceleration that they give to the system's center of mass."""
    forces = (branch.force for one in applied for branch in weights(snapshot, one))
    return maybe(divide, plus(*(f.sum((0, 1)) for f in forces if f is not None)), snapshot.mass())


def field_on(applied: list[Applied], index: int) -> Array | None:
    """Their sum at the last body of each member of a stack."""
    return maybe(lambda b: b[:, -1], plus(*(one.fields[index + 1] for one in applied)))


def _fields(snapshot: Snapshot, source: Part) -> list[Any]:
    b = source.stack.map(lambda e, now: jnp.asarray(e.load_per_mass(now), float), source.now)[0]
    chosen, follows = source.stack.members.loaded_bodies()

    def on(names: tuple[str, ...], bodies: Bodies | None, dcm_BP: Any) -> Array | None:
        rows = np.array([chosen is None or name in chosen for name in names])
        if bodies is None or not rows.any():
            return None
        # The points of a flexible body share the axes of the frame that it floats in.
        axes = bodies.dcm_BF if bodies.mass.shape[1] == 1 else maybe(lambda m: m[:, None], dcm_BP)
        b_B = turn(axes, b) if follows else apply_transpose(snapshot.dcm_NB, b)
        return jnp.broadcast_to(b_B, bodies.r_FB_B.shape) * rows[:, None, None]

    parts = (on(part.stack.names, part.bodies, part.mount.dcm_BP) for part in snapshot.parts)
    return [on(("hub",), snapshot.hub, None), *parts]
