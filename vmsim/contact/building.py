"""From a scenario's tables to the member that handles the contact of one group."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.contact.ground import Ground
from vmsim.contact.group import vehicles_in, whole_mobility, whole_pose
from vmsim.contact.laws import Friction
from vmsim.contact.layout import Layout
from vmsim.contact.materials import Contact, MaterialPair
from vmsim.contact.member import ContactMember, Stepping
from vmsim.contact.scene import Scene
from vmsim.contact.soft import Springs, Surfaces, point_masses
from vmsim.dynamics.layout import take
from vmsim.dynamics.loads import field_at
from vmsim.dynamics.snapshot import take_snapshot
from vmsim.maths.vectors import norm

_LEFT = 1e-3  # Of each tank, so that no joint is left with nothing to move.


def contact_member(
    name: str,
    layout: Layout,
    crafts: Mapping[str, Any],
    vehicles: Sequence[Any],
    tables: tuple[Ground | None, Contact],
    stepping: Stepping,
    frequency: Any,
) -> ContactMember:
    """`vehicles` are the members, and `frequency` is the default for `contact.frequency`."""
    ground, contact = tables
    scene = Scene(layout, crafts, ground)
    start = (vehicles, jnp.zeros(()), *zip(*(vehicle.start() for vehicle in vehicles), strict=True))
    pose = whole_pose(scene, *start)
    points, surfaces, springs = scene.points(pose), _surfaces(scene, crafts, contact), None
    if contact.model == "soft":
        # A damper that suits the full vehicle would be more than a step can follow on an empty one.
        drained = [state._replace(liquid=_LEFT * state.liquid) for state in start[2]]
        inverse, ports, _ = whole_mobility(scene, *start[:2], drained, start[3])[1]
        springs = Springs(
            surfaces,
            point_masses(scene, pose, ports @ inverse @ ports.T),
            _weights(scene, *start),
            frequency if contact.frequency is None else contact.frequency,
            1e100 if stepping.step is None else 1 / stepping.step,
        )
    first = points.distance, scene.worst(points.gap, points.opening())
    return ContactMember(
        name=name, scene=scene, surfaces=surfaces, springs=springs, first=first, stepping=stepping
    )


def _surfaces(scene: Scene, crafts: Mapping[str, Any], contact: Contact) -> Surfaces:
    layout = scene.layout
    names = list(dict.fromkeys(meeting.pair for meeting in layout.meetings))
    table = [_of_pair(contact.pairs[name]) for name in names]
    table += [_of_limit(crafts[vehicle].effectors[name]) for vehicle, name in layout.joints]
    rows = (*(names.index(m.pair) for m in layout.meetings), *range(len(names), len(table)))
    static, dynamic, speed, restitution, stiffness, damping, exponent = take(
        jnp.array(table), rows
    ).T
    sizes = [jnp.ones(len(layout.joints))]
    if layout.meetings:
        own = scene.by_collider([jax.vmap(lambda s: s.size())(p.shape) for p in scene.solids])
        sizes.insert(0, _lesser(own, layout))
    friction = Friction(static, dynamic, speed)
    return Surfaces(friction, restitution, stiffness, damping, exponent, jnp.concatenate(sizes))


def _of_pair(pair: MaterialPair) -> list[Any]:
    static = pair.dynamic_friction if pair.static_friction is None else pair.static_friction
    friction = [static, pair.dynamic_friction, pair.stribeck_speed]
    return [*friction, pair.restitution, *map(_or_negative, (pair.stiffness, pair.damping)), 1.5]


def _of_limit(joint: Any) -> list[Any]:
    restitution = 0.0 if joint.limit_restitution is None else joint.limit_restitution
    return [0.0, 0.0, 1.0, restitution, _or_negative(joint.limit_stiffness), -1.0, 1.0]


def _or_negative(value: Any) -> Any:
    return -1.0 if value is None else value


def _weights(scene: Scene, members: Sequence[Any], time: Array, state: Any, held: Any) -> Array:
    """What each point carries if its vehicle rests on all of its colliders."""
    layout, weights = scene.layout, {}
    if not layout.meetings:
        return jnp.zeros(len(layout.joints))
    for name, i in zip(layout.vehicles, vehicles_in(scene, members), strict=True):
        mass = take_snapshot(members[i].model, time, state[i], held[i]).mass()
        weights[name] = mass * norm(field_at(members[i].model, time, state[i].position))
    supports = np.zeros(len(layout.colliders))
    for solid, kind in zip(scene.solids, layout.kinds, strict=True):
        supports[list(kind)] = solid.shape.support()
    owners = np.array([site.vehicle for site in layout.colliders])
    shares = {name: weights[name] / supports[owners == name].sum() for name in set(owners)}
    own = [0.0 if m.second else shares[m.first.vehicle] for m in layout.meetings]
    return jnp.array(own + [0.0] * len(layout.joints))


def _lesser(by_collider: Array, layout: Layout) -> Array:
    """Of each meeting's two values. The ground has none."""
    first, second = (take(jnp.append(by_collider, jnp.inf), side) for side in layout.sides())
    return jnp.where(first <= second, first, second)
