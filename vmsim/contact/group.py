"""A group whose vehicles touch things. It tells each what presses on it before every call."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.compiling.wrappers import traced_once
from vmsim.contact.member import ContactMember, ContactState, Seen
from vmsim.contact.mobility import Mobility, mobility_of
from vmsim.contact.ports import Pose, holding, pose_of
from vmsim.contact.scene import Points, Scene, joined
from vmsim.coupling.group import Group, GroupHeld, States
from vmsim.coupling.wiring import Values
from vmsim.dynamics.layout import take
from vmsim.maths.vectors import cross, divide, norm


class ContactGroup(Group):
    def each(
        self, function: Callable[..., Any], time: Array, state: States, held: GroupHeld
    ) -> States:
        group, held = _informed(self, jnp.asarray(time, float), state, held)
        return group.each(function, time, state, held)

    def signal_values(self, time: Array, state: States, held: GroupHeld) -> Values:
        group, held = _informed(self, jnp.asarray(time, float), state, held)
        return group.signal_values(time, state, held)

    def contacts(self) -> dict[int, ContactMember]:
        return {i: m for i, m in enumerate(self.members) if isinstance(m, ContactMember)}

    def is_rigid(self) -> bool:
        return any(member.springs is None for member in self.contacts().values())

    def plain(self) -> Group:
        return Group(**{f.name: getattr(self, f.name) for f in dataclasses.fields(Group)})


def vehicles_in(scene: Scene, members: Sequence[Any]) -> list[int]:
    names = [member.name for member in members]
    return [names.index(name) for name in scene.layout.vehicles]


def whole_pose(scene: Scene, members: Sequence[Any], time: Array, state: Any, held: Any) -> Pose:
    pairs = zip(scene.layout.ports, vehicles_in(scene, members), strict=True)
    return joined([pose_of(p, members[i].model, time, state[i], held[i]) for p, i in pairs])


def whole_mobility(
    scene: Scene, members: Sequence[Any], time: Array, state: Any, held: Any
) -> tuple[list[Mobility], Mobility]:
    """Each vehicle's, and that of all together."""
    pairs = zip(scene.layout.ports, vehicles_in(scene, members), strict=True)
    found = [mobility_of(p, members[i].model, time, state[i], held[i]) for p, i in pairs]
    inverse, ports = (jax.scipy.linalg.block_diag(*(one[k] for one in found)) for k in (0, 1))
    return found, Mobility(inverse, take(ports, scene.layout.port_order()), None)


def pressed(
    group: Group, index: int, points: Points, state: States, held: GroupHeld
) -> tuple[Group, GroupHeld]:
    """The group and its held values, once the contact member at an index has had its say."""
    member: Any = group.members[index]
    scene, layout, own = member.scene, member.scene.layout, state[index]
    if member.springs is None:
        forces, rate, slip = own.memory, jnp.zeros_like(own.memory), norm(points.sliding())
    else:
        springs, impact = take((member.springs, held.members[index].impact), scene.owners)
        forces, rate, slip = springs.forces(points, own.memory, impact)
    values = _on_colliders(scene, points, forces, slip) if layout.meetings else {}
    values["impulse"] = own.impulse
    efforts = {"limit": forces[len(points.arms) :, 0]}

    helds = list(held.members)
    for name, i in zip(layout.vehicles, vehicles_in(scene, group.members), strict=True):
        vehicle: Any = group.members[i]
        for sites, table in ((layout.colliders, values), (layout.joints, efforts)):
            if rows := tuple(row for row, site in enumerate(sites) if site.vehicle == name):
                names = tuple(sites[row].name for row in rows)
                helds[i] = holding(vehicle.model, helds[i], names, take(table, rows))
    force = values["force"] if layout.meetings else jnp.zeros((0, 3))
    rates = ContactState(rate, force, jnp.zeros_like(own.touching))
    seen = Seen(points.distance, scene.worst(points.gap, points.opening()), rates)
    members = list(group.members)
    members[index] = dataclasses.replace(member, seen=seen)
    return dataclasses.replace(group, members=tuple(members)), held._replace(members=tuple(helds))


def _on_colliders(scene: Scene, points: Points, forces: Array, slip: Array) -> dict[str, Array]:
    count, layout = len(points.arms), scene.layout
    torques, load = cross(points.arms, forces[:count, None]), norm(forces)
    own = layout.involved()
    depth = jnp.where(own, -points.distance[: len(layout.meetings)], 0.0).max(1)
    return {
        "force": scene.on_colliders(forces, -forces),
        "torque": scene.on_colliders(torques[:, 0], -torques[:, 1]),
        "slip": divide(
            scene.on_colliders(load * slip, load * slip), scene.on_colliders(load, load)
        ),
        "depth": jnp.where(depth > 0, depth, 0.0),
    }


def _informed(group: ContactGroup, time: Array, state: States, held: GroupHeld) -> Any:
    seen, held = _look(group, time, state, held)
    members = [
        dataclasses.replace(member, seen=seen[index]) if index in seen else member
        for index, member in enumerate(group.members)
    ]
    return dataclasses.replace(group.plain(), members=tuple(members)), held


@traced_once
def _look(group: ContactGroup, time: Array, state: States, held: GroupHeld) -> Any:
    plain: Any = group.plain()
    for index, member in group.contacts().items():
        pose = whole_pose(member.scene, group.members, time, state, held.members)
        plain, held = pressed(plain, index, member.scene.points(pose), state, held)
    return {index: plain.members[index].seen for index in group.contacts()}, held
