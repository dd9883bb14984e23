"""Named coordinates for small changes of a state.

Each kind of member has two linear maps: `embed` takes coordinates to a change of its state, and
`project` takes a change of its state and held values back.
"""

from collections import OrderedDict
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.contact.member import ContactMember
from vmsim.coupling.group import Group, GroupHeld
from vmsim.coupling.object_member import ObjectMember
from vmsim.coupling.rules import least_squares
from vmsim.coupling.vehicle_member import HUB_STATES, VehicleMember
from vmsim.dynamics.effector import AbstractEffector
from vmsim.dynamics.model import Held, Moving, VehicleState
from vmsim.dynamics.records import Now
from vmsim.dynamics.snapshot import views
from vmsim.maths.rotations import conjugate, multiply, quaternion_rate
from vmsim.maths.vectors import dot
from vmsim.parameters.entries import entry_paths

Named = dict[str, Array]


def project(
    group: Group, at: tuple[Any, ...], change: tuple[Any, GroupHeld], minimal: bool
) -> Named:
    """`at` is the time, the state and the held values.

    With `minimal`, an effector that has more coordinates than speeds gets one for each speed.
    """
    named: Named = OrderedDict()
    time, state, held = at
    changes = zip(change[0], change[1].members, strict=True)
    for member, own, holding, (moved, shift) in zip(
        group.members, state, held.members, changes, strict=True
    ):
        if isinstance(member, VehicleMember):
            named |= _pick(member, _reduced(member, time, own, holding, moved, minimal))
        elif isinstance(member, ObjectMember):
            named |= _of_object(member, own, holding, moved, shift)
        elif isinstance(member, ContactMember):
            named |= member.coordinates(moved)
    return named


def embed(group: Group, at: tuple[Any, ...], named: Named, minimal: bool) -> tuple[Any, ...]:
    changes = []
    time, state, held = at
    for member, own, holding in zip(group.members, state, held.members, strict=True):
        if isinstance(member, VehicleMember):
            changes.append(_into_vehicle(member, time, own, holding, named, minimal))
        elif isinstance(member, ObjectMember):
            change = {key: named[f"{member.name}.{key}"] for key in own}
            changes.append(member.moving(change, own, holding))
        elif isinstance(member, ContactMember):
            changes.append(member.change(named, own))
        else:
            changes.append(own)
    return tuple(changes)


def labels(name: str, shape: tuple[int, ...]) -> list[str]:
    return [name] if shape == (1,) else entry_paths(name, shape)


def small_turn(attitude: Array, change: Array) -> Array:
    """The rotation vector, in the body's axes, of a change of a quaternion."""
    return 2 * multiply(conjugate(attitude), change)[..., 1:] / dot(attitude, attitude)[..., None]


def _of_object(
    member: ObjectMember, state: Named, held: Named, change: Named, shift: Named
) -> Named:
    named = OrderedDict()
    for key, _, _, advance, _ in member.part.states():
        own = change[key]
        if advance is not None:
            value, moved = jax.jvp(advance, (held[key], state[key]), (shift[key], own))
            own = least_squares(lambda more, f=advance, v=value: f(v, more), 0 * own, moved)
        named[f"{member.name}.{key}"] = own
    return named


def _pick(member: VehicleMember, state: VehicleState) -> Named:
    model = member.model
    named = {} if model.hub.fixed else {f"hub.{key}": getattr(state, key) for key in HUB_STATES}
    named |= {f"{tank}.liquid": state.liquid[row] for row, tank in enumerate(model.tanks)}
    own: dict[str, Moving] = {
        name: jax.tree.map(lambda rows, row=row: rows[row], moving)
        for stack, moving in zip(model.stacks, state.effectors, strict=True)
        for row, name in enumerate(stack.names)
    }
    for name in model.names:
        q, u, x = own[name]
        named |= {f"{name}.{key}": v for key, v in (("q", q), ("u", u), *x.items()) if v.size}
    return OrderedDict((member.whole_name(name), value) for name, value in named.items())


def _reduced(
    member: VehicleMember,
    time: Array,
    state: VehicleState,
    held: Held,
    change: VehicleState,
    minimal: bool,
) -> VehicleState:
    effectors = tuple(
        stack.map(_by_speeds, now, moving) if minimal and _is_redundant(now) else moving
        for (stack, now), moving in zip(
            views(member.model, time, state, held), change.effectors, strict=True
        )
    )
    return change._replace(
        attitude=small_turn(state.attitude, change.attitude), effectors=effectors
    )


def _into_vehicle(
    member: VehicleMember, time: Array, state: VehicleState, held: Held, named: Named, minimal: bool
) -> VehicleState:
    form = jax.eval_shape(lambda: _reduced(member, time, state, held, state, minimal))
    # `_pick` takes numbers out of a state, so its transpose puts them back.
    names = jax.eval_shape(lambda form: _pick(member, form), form)
    put_back = jax.linear_transpose(lambda change: _pick(member, change), form)
    (change,) = put_back(OrderedDict((name, named[name]) for name in names))
    effectors = tuple(
        moving._replace(q=stack.coordinate_rates(now.q, moving.q))
        if minimal and _is_redundant(now)
        else moving
        for (stack, now), moving in zip(
            views(member.model, time, state, held), change.effectors, strict=True
        )
    )
    return change._replace(
        attitude=quaternion_rate(state.attitude, change.attitude), effectors=effectors
    )


def _is_redundant(now: Now) -> bool:
    return now.q.size > now.u.size > 0


def _by_speeds(effector: AbstractEffector, now: Now, change: Moving) -> Moving:
    """The change along its speeds that places and moves its bodies as the given one does.

    What that leaves out, such as a twist of a pendulum's rod, has no effect.
    """

    def pose(q: Array) -> Array:
        body: Any = effector.bodies(now._replace(q=q))
        return ravel_pytree((body.position, body.rotation))[0]

    def motion(q: Array, u: Array) -> Array:
        return jnp.concatenate(jax.jvp(pose, (q,), (effector.coordinate_rate(q, u),)))

    def nearby(both: Array) -> Array:
        return motion(now.q + effector.coordinate_rate(now.q, both[0]), now.u + both[1])

    moved = jax.jvp(motion, (now.q, now.u), (change.q, change.u))[1]
    q, u = least_squares(nearby, jnp.zeros((2, now.u.size)), moved)
    return Moving(q, u, change.x)
