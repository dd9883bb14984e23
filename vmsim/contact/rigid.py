"""One step with rigid contact: impacts, then the forces that keep gaps closed, then drift."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.contact.group import ContactGroup, pressed, vehicles_in, whole_mobility, whole_pose
from vmsim.contact.impulses import Constraints, solve_impulses, without_gain
from vmsim.contact.member import PARTED, ContactMember, ContactState
from vmsim.contact.mobility import Mobility
from vmsim.contact.scene import Points, Scene
from vmsim.coupling.group import GroupHeld, States
from vmsim.coupling.semi_implicit import drifted, kicked, speeds_of, with_speeds
from vmsim.dynamics.kinematics import plus
from vmsim.dynamics.layout import take
from vmsim.maths.branching import when
from vmsim.maths.vectors import divide, dot, norm, product, skew

# As shares of a collider's size: a gap that is only rounding, and the overlap that is let be.
_ROUNDING, _SLOP = 1e-10, 1e-5
# The share of an overlap that one step removes.
_CORRECTED = 0.2
# Slower impacts, in m/s or rad/s, do not rebound.
_SLOWEST_BOUNCE = 1e-3
# An impact is rare, and has no earlier impulses to start from.
_MORE_FOR_IMPACTS = 4
# The speed at which a point that takes no part may close.
_ANY_SPEED = -1e30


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

    step, before = _Step(member, points, rows, own, length), speeds_in(state)
    impact = step.impact(before)
    state = pushed(state, impact)

    # The last step's forces act in this one too, so what is left to solve for is their change.
    plain, held = pressed(group.plain(), index, points, state, held)
    after = kicked(state, plain.derivative(time, state, held), length)
    extra, speeds = step.support(speeds_in(after), before + rows.change(impact))

    gap = points.gap + length * dot(rows.velocities(speeds), points.normal)
    shifts = per_vehicle(step.correction(gap))
    after = list(drifted(group, state, pushed(after, extra), length, shifts))
    after[index] = step.remembered(after[index], impact, extra, gap)
    return tuple(after)


class _Step:
    """Only meetings that are touching take part. The others end the step if they close."""

    def __init__(
        self, member: ContactMember, points: Points, rows: Constraints, own: Any, length: Array
    ) -> None:
        self.member, self.points, self.rows, self.own, self.length = (
            member,
            points,
            rows,
            own,
            length,
        )
        _, step, self.instant, self.passes = member.stepping
        assert step is not None
        self.step, self.is_long = step, length > self.instant
        self.surfaces, self.active = take(
            (member.surfaces, own.touching > 0.5), member.scene.owners
        )
        room = points.gap - _ROUNDING * self.surfaces.size
        arriving = -jnp.where(room > 0, room, 0.0) / jnp.maximum(length, self.instant)
        self.least = jnp.where(self.active, arriving, _ANY_SPEED)
        """The opening speed at which each gap just closes within the step."""

    def impact(self, speeds: Array) -> Array:
        points, rows, opening = self.points, self.rows, self.points.opening()
        # What the last step left of a speed that it was holding back is no impact.
        held_back = divide(dot(self.own.memory, points.normal) * self.step, rows.normal_mass)
        strikes = (opening < self.least) & (-opening > _SLOWEST_BOUNCE + 2 * held_back)
        # Gaps that close at one instant switch one by one, and strike together after the last.
        waits = ~self.active & (points.gap < -opening * self.instant)
        happens = strikes.any() & (self.is_long | ~waits.any())
        restitution = self.surfaces.restitution
        bounces = strikes & ((restitution > 0) | (self.least == 0))
        least = jnp.where(bounces, -restitution * opening, self.least)
        friction = self.surfaces.friction.at(norm(points.sliding()))

        def strike(none: Array) -> Array:
            passes = _MORE_FOR_IMPACTS * self.passes
            impulses, _ = solve_impulses(rows, speeds, none, least, friction, passes)
            return jnp.where(happens, without_gain(rows, speeds, impulses), none)

        return when(happens, strike, jnp.zeros_like(points.normal))

    def support(self, speeds: Array, before: Array) -> tuple[Array, Array]:
        """The impulses beyond those of the last step's forces, and the speeds after them."""
        sliding = self.points._replace(velocity=self.rows.velocities(before)).sliding()
        friction, first = self.surfaces.friction.at(norm(sliding)), self.length * self.own.memory
        happens = self.is_long & self.active.any()

        def hold(unchanged: tuple[Array, Array]) -> tuple[Array, Array]:
            total, after = solve_impulses(
                self.rows, speeds, first, self.least, friction, self.passes
            )
            return jnp.where(happens, total - first, 0.0), jnp.where(happens, after, speeds)

        return when(happens, hold, (jnp.zeros_like(first), speeds))

    def correction(self, gap: Array) -> Array:
        """Impulses that move the bodies out of each other, and leave their speeds alone."""
        excess = -gap - _SLOP * self.surfaces.size
        least = jnp.where(self.active, jnp.where(excess > 0, _CORRECTED, 1.0) * excess, _ANY_SPEED)
        happens, rest = self.is_long & (least > 0).any(), jnp.zeros(self.rows.jacobian.shape[2])

        def push(none: Array) -> Array:
            shift, _ = solve_impulses(self.rows, rest, none, least, None, self.passes)
            return jnp.where(happens, shift, none)

        return when(happens, push, jnp.zeros_like(self.points.normal))

    def remembered(self, own: ContactState, impact: Array, extra: Array, gap: Array) -> Any:
        scene, margin = self.member.scene, PARTED * self.member.surfaces.size
        parted = self.is_long & (scene.worst(gap, gap) > margin) & (self.points.distance > margin)
        # A step that a switch has cut short says little about the force.
        force = own.memory + extra / jnp.maximum(self.length, self.step / 2)
        pressing = ~take(parted, scene.owners) & (dot(force, self.points.normal) > 0)
        impulse = own.impulse
        if scene.layout.meetings:
            impulse += scene.on_colliders(impact + extra, -impact - extra)
        touching = jnp.where(parted, 0.0, own.touching)
        return ContactState(jnp.where(pressing[:, None], force, 0.0), impulse, touching)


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
