"""The equations of motion: one evaluation of a vehicle's derivative."""

from collections.abc import Iterable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.back_substitution import Branch, Solution, back_substitute
from vmsim.dynamics.effector import AbstractEffector, Now
from vmsim.dynamics.kinematics import plus
from vmsim.dynamics.layout import Stack, add_into
from vmsim.dynamics.loads import gather_loads
from vmsim.dynamics.model import Held, Model, Moving, VehicleState, floats
from vmsim.dynamics.snapshot import Snapshot, take_snapshot
from vmsim.errors import InputError, Problem
from vmsim.maths.rotations import quaternion_rate
from vmsim.maths.vectors import apply, apply_transpose, divide, norm


class Evaluation(NamedTuple):
    """The state's rate, and the steps that led to it."""

    rate: VehicleState
    snapshot: Snapshot
    g_N: Array
    hub: Branch
    branches: list[Branch]
    solution: Solution


def evaluate(model: Model, time: Array, state: VehicleState, held: Held) -> Evaluation:
    snapshot = take_snapshot(model, time, state, held)
    dcm_NB, parts = snapshot.dcm_NB, snapshot.parts
    g_N, hub, branches = gather_loads(model.gravity, state.position, snapshot)
    clamped = None
    if model.hub.fixed:  # The ground accelerates upward in the falling frame.
        clamped = jnp.concatenate([-apply_transpose(dcm_NB, g_N), jnp.zeros(3)])
    solution = back_substitute(hub, model.stacks, branches, clamped)

    forces = [b.wrench[:, :3].sum(0) for b in branches if b.wrench is not None]
    thrust_B = divide(plus(*forces), snapshot.mass()) if forces else jnp.zeros(3)
    rate = VehicleState(
        position=state.velocity,
        velocity=jnp.zeros(3) if model.hub.fixed else apply(dcm_NB, solution.hub[:3]) + g_N,
        attitude=quaternion_rate(state.attitude, state.omega),
        omega=solution.hub[3:],
        delta_v=norm(thrust_B),
        delta_v_vector=apply(dcm_NB, thrust_B),
        liquid=liquid_rates(model, ((p.stack, p.now._replace(parent=None)) for p in parts)),
        effectors=tuple(
            part.stack.map(_effector_rates, part.now, u_rate)
            for part, u_rate in zip(parts, solution.u_rates, strict=True)
        ),
    )
    return Evaluation(rate, snapshot, g_N, hub, branches, solution)


def liquid_rates(model: Model, views: Iterable[tuple[Stack, Now]]) -> Array:
    """How fast each tank's liquid changes."""

    def rates(effector: AbstractEffector, now: Now) -> list[Array]:
        return [jnp.asarray(outflow.rate, float) for outflow in effector.outflows(now)]

    draws = [
        add_into(rate, rows, len(model.tanks))
        for stack, now in views
        if stack.has("outflows")
        for rate, rows in zip(stack.map(rates, now), stack.tank_rows, strict=True)
    ]
    return -plus(*draws) if draws else jnp.zeros(len(model.tanks))


def _effector_rates(effector: AbstractEffector, now: Now, u_rate: Array | None) -> Moving:
    kind = type(effector).__name__
    if u_rate is None and now.u.size:
        reason = "gives no body for its speeds to move. Return a Body, or use first-order states."
        raise InputError(Problem(f"{kind}.bodies", reason))
    q_rate, x_rates = effector.coordinate_rate(now.q, now.u), floats(effector.state_rates(now))
    if jnp.shape(q_rate) != now.q.shape:
        reason = (
            f"has the shape {jnp.shape(q_rate)}. Give a rate for each of {now.q.size} coordinates."
        )
        raise InputError(Problem(f"{kind}.coordinate_rate", reason))
    shapes = [{name: value.shape for name, value in part.items()} for part in (x_rates, now.x)]
    if shapes[0] != shapes[1]:
        reason = f"has the names and shapes {shapes[0]}. Match those of the states, {shapes[1]}."
        raise InputError(Problem(f"{kind}.state_rates", reason))
    return Moving(q_rate, now.u if u_rate is None else u_rate, x_rates)
