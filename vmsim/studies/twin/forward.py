"""MJX's forward dynamics, stage by stage, with the forces that MJCF cannot hold."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.effectors.loads import Force
from vmsim.effectors.slosh import FADING_FRACTION, LEAST_FRACTION, SphericalPendulum
from vmsim.effectors.sloshing_tank import SloshingTank
from vmsim.effectors.tank import Tank
from vmsim.effectors.thruster import Thruster
from vmsim.studies.twin import drives, plumbing, slosh, tanks
from vmsim.studies.twin.backend import mjx
from vmsim.studies.twin.plumbing import left_in
from vmsim.studies.twin.state import TwinDiscrete, TwinState
from vmsim.studies.twin.surroundings import Surroundings
from vmsim.studies.twin.tables import Tables


class Instant(NamedTuple):
    """In `data` the hub is at rest at the origin.

    The motion does not depend on that, and 7,000 km from the origin would cost seven digits.
    """

    model: Any
    data: Any
    position: Array
    """Of the hub, as it really is."""
    velocity: Array
    drags: dict[str, Array]
    push: Array
    """The outside force over the mass."""
    settling: dict[str, Array]
    """The acceleration along each sloshing tank's axis."""


class Mechanism(NamedTuple):
    model: Any
    tables: Tables
    surroundings: Surroundings
    origin: Any
    """Of a fixed hub; None for a free one."""

    def forward(self, time: Array, state: TwinState, discrete: TwinDiscrete) -> Instant:
        t, qpos, qvel = self.tables, state.qpos, state.qvel
        position, velocity = self.origin, jnp.zeros(3)
        if position is None:
            position, velocity = qpos[:3], qvel[:3]
            qpos, qvel = qpos.at[:3].set(0), qvel.at[:3].set(0)
        model, controls = current_model(t, self.model, state), self._controls(time, state, discrete)
        data = mjx.make_data(model).replace(qpos=qpos, qvel=qvel, ctrl=controls)
        data = mjx.fwd_velocity(model, mjx.fwd_position(model, data))

        drags = self.surroundings.drag_forces(data, position, velocity)
        push = (self._site_forces(data) + sum(drags.values())) / model.body_mass.sum()
        settling = self._settling(time, data, position, push)
        if jax.tree.leaves(self.surroundings):
            wrenches = self.surroundings.wrenches(time, model, data, position, drags)
            data = data.replace(xfrc_applied=wrenches)
        data = data.replace(qfrc_applied=self._slosh_damping(state, settling))

        data = mjx.fwd_acceleration(model, mjx.fwd_actuation(model, data))
        qacc = drives.accelerations(t, model, data, drives.prescribed(t, time, discrete))
        return Instant(model, data.replace(qacc=qacc), position, velocity, drags, push, settling)

    def _controls(self, time: Array, state: TwinState, discrete: TwinDiscrete) -> Array:
        """An engine's is its thrust, a motor's its effort, and a force's 1."""
        t = self.tables
        changing = plumbing.thrusts(t, time, state, discrete) | drives.wheel_torques(
            t, state, discrete
        )
        return jnp.array([changing.get(name, t.ctrl[i]) for i, name in enumerate(t.actuators)])

    def _site_forces(self, data: Any) -> Array:
        total = jnp.zeros(3)
        for name in self.tables.of_type(Thruster | Force):
            index = self.tables.actuators.index(name)
            turn = data.site_xmat[self.model.actuator_trnid[index, 0]]
            total += data.ctrl[index] * turn @ self.model.actuator_gear[index, :3]
        return total

    def _settling(self, time: Array, data: Any, position: Array, push: Array) -> dict[str, Array]:
        if not (tanks := self.tables.of_type(SloshingTank)):
            return {}
        if self.origin is not None:  # The ground takes the push, and holds the hub against gravity.
            field = self.surroundings.field(time, data, position, data.subtree_com[1:2])[0]
            push = -self.model.opt.gravity - field
        places = self.tables.places
        return {name: push @ data.xmat[places[name].body] @ e.axis for name, e in tanks.items()}

    def _slosh_damping(self, state: TwinState, settling: dict[str, Array]) -> Array:
        torques = jnp.zeros_like(state.qvel)
        for name, acceleration in settling.items():
            tank, (*_, qpos, dof) = self.tables.effectors[name], self.tables.places[name]
            damping = slosh.hinge_damping(tank, plumbing.left_in(state, name), acceleration)
            levers = jnp.array([jnp.cos(state.qpos[qpos + 1]) ** 2, 1.0])
            torques = torques.at[dof : dof + 2].set(-damping * levers * state.qvel[dof : dof + 2])
        return torques


def current_model(t: Tables, model: Any, state: TwinState) -> Any:
    fraction = jnp.ones(model.nbody)
    for tank, bodies in t.drains.items():
        fraction = jnp.where(
            bodies, jnp.maximum(left_in(state, tank) / t.load[tank], LEAST_FRACTION), fraction
        )
    fade = jnp.minimum(fraction / FADING_FRACTION, 1.0)
    damping = model.dof_damping * fade[np.asarray(model.dof_bodyid)]
    for name in t.of_type(SphericalPendulum):
        place = t.places[name]
        damping = damping.at[place.dof].multiply(jnp.cos(state.qpos[place.qpos + 1]) ** 2)

    mass, inertia = fraction * t.mass, fraction[:, None] * t.inertia
    centers, origins = model.body_ipos, model.body_pos
    for body, (weight, center, moments) in _liquid_bodies(t, state).items():
        mass, inertia = mass.at[body].set(weight), inertia.at[body].set(moments)
        centers = centers.at[body].set(center)
    for name, tank in t.of_type(SloshingTank).items():
        pivot = slosh.equivalent(tank, left_in(state, name)).pivot
        origins = origins.at[t.places[name].moving].set(pivot * tank.axis)
    return model.replace(
        body_mass=mass,
        body_pos=origins,
        body_ipos=centers,
        body_inertia=inertia,
        body_subtreemass=t.subtree @ mass,
        jnt_stiffness=model.jnt_stiffness * fade[np.asarray(model.jnt_bodyid)],
        dof_damping=damping,
    )


def _liquid_bodies(t: Tables, state: TwinState) -> dict[int, tuple[Any, Any, Any]]:
    """The mass, center and moments of each body whose shape follows its tank's fill."""
    bodies = {}
    for name, tank in t.of_type(Tank).items():
        liquid, load, room = left_in(state, name), t.load[name], t.room[name]
        mass = liquid * jnp.where(load > 0, tank.mass / load, 1.0)
        height, moments = tanks.shape(tank, jnp.where(room > 0, liquid / room, 0.0))
        bodies[t.places[name].body] = mass, height * tank.axis, mass * moments
    for name, tank in t.of_type(SloshingTank).items():
        p, (bulk, bob, *_) = slosh.equivalent(tank, left_in(state, name)), t.places[name]
        bodies[bulk] = p.bulk_mass, p.bulk_height * tank.axis, p.bulk_moments
        bodies[bob] = p.bob_mass, p.length * np.eye(3)[0], p.bob_mass / t.mass[bob] * t.inertia[bob]
    return bodies
