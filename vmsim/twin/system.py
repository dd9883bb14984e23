"""MJX's forward dynamics, with changing masses, as a system for the shared integrator."""

from collections import OrderedDict
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.effector import Output
from vmsim.dynamics.system import AbstractSystem
from vmsim.effectors.slosh import FADING_SHARE, LEAST_SHARE
from vmsim.environment.bodies import constant
from vmsim.twin import tanks
from vmsim.twin.backend import mjx
from vmsim.twin.engines import full_thrust
from vmsim.twin.surroundings import Surroundings
from vmsim.twin.tables import Place, Tables


class TwinState(NamedTuple):
    qpos: Array
    qvel: Array
    mass: Array
    """Of every body."""
    valves: dict[int, Array]
    """Of the engines with a lag, by actuator."""


class TwinHeld(NamedTuple):
    edges_passed: Array
    dry_since: Array


class TwinSystem(AbstractSystem):
    model: Any
    tables: Tables
    origin: Any
    """Of a fixed hub; None for a free one."""
    surroundings: Surroundings
    sensors: tuple[tuple[str, int], ...] = eqx.field(static=True)
    """Each accelerometer's name and site."""
    places: tuple[Place, ...] = eqx.field(static=True)

    def start(self) -> tuple[TwinState, TwinHeld]:
        t = self.tables
        held = TwinHeld(jnp.zeros(len(t.ctrl), int), jnp.full(len(t.leak), jnp.inf))
        valves = {i: jnp.zeros(()) for i, engine in t.engines.items() if engine.lag is not None}
        return TwinState(t.qpos, t.qvel, t.mass, valves), held

    def derivative(self, time: Array, state: TwinState, held: TwinHeld) -> TwinState:
        qpos_rate = state.qvel
        if self.origin is None:
            w, vector, omega = state.qpos[3], state.qpos[4:7], state.qvel[3:6]
            turning = jnp.append(-vector @ omega, w * omega + jnp.cross(vector, omega)) / 2
            qpos_rate = jnp.concatenate([state.qvel[:3], turning, state.qvel[6:]])
        engines = self.tables.engines
        valves = {
            i: (self._demand(i, time, held) - v) / engines[i].lag for i, v in state.valves.items()
        }
        qacc = self._forward(time, state, held).qacc
        return TwinState(qpos_rate, qacc, self._mass_rates(time, state, held), valves)

    def schedule(self, time: Array, state: TwinState, held: TwinHeld) -> Array:
        return jax.vmap(lambda edges, passed: edges[passed])(self.tables.edges, held.edges_passed)

    def conditions(self, time: Array, state: TwinState, held: TwinHeld) -> Array:
        return jnp.where(held.dry_since < jnp.inf, 1.0, self.tables.holds @ state.mass)

    def condition_rates(self, time: Array, state: TwinState, held: TwinHeld) -> Array:
        return self.tables.holds @ self._mass_rates(time, state, held)

    def switch(
        self, due: Array, time: Array, state: TwinState, held: TwinHeld
    ) -> tuple[TwinState, TwinHeld]:
        edges, dry = jnp.split(due, [len(held.edges_passed)])
        mass = jnp.where(dry @ self.tables.holds > 0, 0.0, state.mass)
        held = TwinHeld(held.edges_passed + edges, jnp.where(dry, time, held.dry_since))
        return state._replace(mass=mass), held

    def outputs(self, time: Array, state: TwinState, held: TwinHeld) -> dict[str, Output]:
        """Named as in vmsim's own trajectory, with each pendulum's hinge angle `theta` besides."""
        data, mass, fixed = self._forward(time, state, held), state.mass, self.origin is not None
        position = self.origin if fixed else state.qpos[:3]
        qvel, qacc = jnp.zeros((2, 6)) if fixed else (state.qvel[:6], data.qacc[:6])
        # cvel is each body's angular velocity, and its velocity at the center of mass of its tree.
        arms = data.xipos - data.subtree_com[1]
        velocities = data.cvel[:, 3:] + jnp.cross(data.cvel[:, :3], arms)
        shares = mass / jnp.where(mass.sum() > 0, mass.sum(), 1)
        center, center_velocity = position + shares @ data.xipos, qvel[:3] + shares @ velocities
        outputs = OrderedDict(
            {
                "hub.position": Output(position, "m"),
                "hub.velocity": Output(qvel[:3], "m/s"),
                "hub.acceleration": Output(qacc[:3], "m/s^2"),
                "hub.attitude": Output(data.xquat[1]),
                "hub.omega": Output(qvel[3:], "rad/s"),
                "hub.omega_rate": Output(qacc[3:], "rad/s^2"),
                "system.mass": Output(mass.sum(), "kg"),
                "system.com": Output(center, "m"),
                "system.com_velocity": Output(center_velocity, "m/s"),
            }
        )
        if (gravity := self.surroundings.gravity) is not None:
            mu = constant(gravity, "mu")
            energy = center_velocity @ center_velocity / 2 - mu / jnp.linalg.norm(center)
            outputs["orbit.semi_major_axis"] = Output(-mu / (2 * energy), "m")
        for index, (name, site) in enumerate(self.sensors):
            # MuJoCo's sensor knows of uniform gravity, and takes ours for a force.
            field = self.surroundings.field(time, data, position, data.site_xpos[site][None])[0]
            felt = data.sensordata[3 * index : 3 * index + 3] - data.site_xmat[site].T @ field
            outputs[f"{name}.acceleration"] = Output(felt, "m/s^2")
        for name, kind, body, qpos, dof in self.places:
            outputs[f"{name}.mass"] = Output(mass[body], "kg")
            if unit := {"displacement": "m", "angle": "rad"}.get(kind):
                outputs[f"{name}.{kind}"] = Output(state.qpos[qpos], unit)
                outputs[f"{name}.rate"] = Output(state.qvel[dof], f"{unit}/s")
            if kind == "pendulum":
                parent = data.xmat[self.model.body_parentid[body]]
                outputs[f"{name}.direction"] = Output(parent.T @ data.xmat[body][:, 0])
                outputs[f"{name}.theta"] = Output(state.qpos[qpos + 1], "rad")
        return outputs

    def _demand(self, index: int, time: Array, held: TwinHeld) -> Array:
        t, passed = self.tables, held.edges_passed[index]
        ends = jnp.array([passed - 1, passed])
        (start, end), (low, high) = t.edges[index][ends], t.levels[index][ends]
        level = jnp.where(low == high, low, low + (high - low) * (time - start) / (end - start))
        return jnp.where(passed % 2 == 1, t.engines[index].throttle * level, 0.0)

    def _controls(self, time: Array, state: TwinState, held: TwinHeld) -> Array:
        t, controls = self.tables, self.tables.ctrl
        for index, engine in t.engines.items():
            left, loaded = (t.feeds[:, index] @ t.holds @ mass for mass in (state.mass, t.mass))
            opening = (
                state.valves[index] if index in state.valves else self._demand(index, time, held)
            )
            controls = controls.at[index].set(opening * full_thrust(engine, left, loaded))
        return jnp.where((held.dry_since < jnp.inf) @ t.feeds > 0, 0.0, controls)

    def _mass_rates(self, time: Array, state: TwinState, held: TwinHeld) -> Array:
        t, controls = self.tables, self._controls(time, state, held)
        flow = jnp.where(held.dry_since < jnp.inf, 0.0, t.leak + t.draws @ controls)
        load = t.holds @ t.mass
        # An empty tank's condition must fall too, or it would never be found dry.
        weights = jnp.where(load[:, None] > 0, t.holds * t.mass, t.holds)
        return -flow @ (weights / weights.sum(1, keepdims=True))

    def _forward(self, time: Array, state: TwinState, held: TwinHeld) -> Any:
        """MJX's data, with the hub at rest at the origin.

        The motion does not depend on that, and 7,000 km from the origin would cost seven digits.
        """
        model, qpos, qvel = self._current_model(state), state.qpos, state.qvel
        position, velocity = self.origin, jnp.zeros(3)
        if position is None:
            position, velocity = qpos[:3], qvel[:3]
            qpos, qvel = qpos.at[:3].set(0), qvel.at[:3].set(0)
        data = mjx.make_data(model).replace(
            qpos=qpos, qvel=qvel, ctrl=self._controls(time, state, held)
        )
        if jax.tree.leaves(self.surroundings):
            data = mjx.com_pos(model, mjx.kinematics(model, data))
            data = mjx.com_vel(model, data) if self.surroundings.drags else data
            wrenches = self.surroundings.wrenches(time, model, data, position, velocity)
            data = data.replace(xfrc_applied=wrenches)
        return mjx.forward(model, data)

    def _current_model(self, state: TwinState) -> Any:
        t, model = self.tables, self.model
        share = jnp.maximum(state.mass / jnp.where(t.mass > 0, t.mass, 1.0), LEAST_SHARE)
        share = jnp.where(t.mass > 0, share, 1.0)
        fade = jnp.minimum(share / FADING_SHARE, 1.0)
        damping = model.dof_damping * fade[np.asarray(model.dof_bodyid)]
        for place in self.places:
            if place.kind == "pendulum":
                damping = damping.at[place.dof].multiply(jnp.cos(state.qpos[place.qpos + 1]) ** 2)
        centers, inertia = model.body_ipos, share[:, None] * t.inertia
        for body, (tank, full) in t.shapes.items():
            mass = share[body] * t.mass[body]
            height, moments = tanks.shape(tank, mass / full)
            centers, inertia = (
                centers.at[body].set(height * tank.axis),
                inertia.at[body].set(mass * moments),
            )
        return model.replace(
            body_mass=share * t.mass,
            body_ipos=centers,
            body_inertia=inertia,
            body_subtreemass=t.subtree @ (share * t.mass),
            jnt_stiffness=model.jnt_stiffness * fade[np.asarray(model.jnt_bodyid)],
            dof_damping=damping,
        )
