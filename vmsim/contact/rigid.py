"""One step with rigid contact: impacts, then the forces that keep gaps closed, then drift."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.contact.group import ContactGroup, pressed, vehicles_in, whole_mobility, whole_pose
from vmsim.contact.impulses import Constraints
from vmsim.contact.mobility import Mobility
from vmsim.contact.scene import Points, Scene
from vmsim.contact.stages import Stages
from vmsim.coupling.group import GroupHeld, States
from vmsim.coupling.semi_implicit import drifted, kicked, speeds_of, with_speeds
from vmsim.dynamics.kinematics import plus
from vmsim.dynamics.layout import take
from vmsim.maths.vectors import dot, product, skew


def rigid_step(
    group: ContactGroup, time: Array, length: Array, state: States, held: GroupHeld
) -> States:
    ((index, member),) = group.contacts().items()
    members: Any = group.members
    scene, own = member.scene, state[index]
    points = scene.points(whole_pose(scene, members, time, state, held.members))
    each, together = whole_mobility(scene, members, time, state, held.members)
    rows, indices = _constraints(scene, points, together), vehicles_in(scene, members)

    def per_vehicle(impulses: Array) -> dict[int, Array]:
        loads = jnp.split(rows.loads(impulses), np.cumsum([len(m.inverse) for m in each])[:-1])
        return dict(zip(indices, map(Mobility.change, each, loads), strict=True))

    def pushed(state: States, impulses: Array) -> States:
        changes = per_vehicle(impulses)
        return tuple(
            with_speeds(s, speeds_of(s) + changes[i]) if i in changes else s
            for i, s in enumerate(state)
        )

    def speeds_in(later: Any) -> Array:
        """With the coordinates as they are at the step's start."""
        found = []
        for i, mobility, ports in zip(indices, each, scene.layout.ports, strict=True):
            moving = with_speeds(state[i], speeds_of(later[i]))
            found.append(mobility.speeds(ports, members[i].model, time, moving, held.members[i]))
        return jnp.concatenate(found)

    step, before = Stages(member, points, rows, own, length), speeds_in(state)
    impact = step.impact(before)
    state = pushed(state, impact)

    # The last step's forces act in this one too, so what is left to solve for is their change.
    plain, held = pressed(group.plain(), index, points, state, held)
    after = kicked(state, plain.derivative(time, state, held), length)
    free = speeds_in(after)
    least = step.allowed(free)
    extra, speeds = step.support(free, before + rows.change(impact), least)

    gap = points.gap + length * dot(rows.velocities(speeds), points.normal)
    shifts = per_vehicle(step.correction(gap, least))
    after = list(drifted(group, state, pushed(after, extra), length, shifts))
    after[index] = step.remembered(after[index], impact, extra, gap, least)
    return tuple(after)


def _constraints(scene: Scene, points: Points, mobility: Mobility) -> Constraints:
    count, size = scene.layout.body_count(), len(mobility.inverse)
    twists, rates = jnp.split(mobility.ports, [6 * count])
    jacobians = [np.eye(3)[:, :1] * rates[:, None]]
    if scene.layout.meetings:
        twists = jnp.pad(twists.reshape(count, 6, size), ((0, 1), (0, 0), (0, 0)))
        sides = []
        for side, bodies in enumerate(scene.bodies()):
            if min(bodies) < count:
                moving, turning = jnp.split(take(twists, bodies), 2, 1)
                sides.append((-1) ** side * (moving - product(skew(points.arms[:, side]), turning)))
        jacobians.insert(0, plus(*sides))
    jacobian = jnp.concatenate(jacobians)
    return Constraints.of(points.normal, jacobian, product(jacobian, mobility.inverse))
