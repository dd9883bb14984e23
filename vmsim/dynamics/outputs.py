"""The named quantities of a vehicle at one instant."""

from collections import OrderedDict

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.effector import AbstractEffector, Now, Output
from vmsim.dynamics.loads import field_at
from vmsim.dynamics.model import Held, Model, VehicleState
from vmsim.dynamics.motion import Evaluation, evaluate
from vmsim.maths.vectors import apply, apply_transpose, cross, unit


def observe(model: Model, time: Array, state: VehicleState, held: Held) -> dict[str, Output]:
    """Every output, in the order of a trajectory's columns."""
    evaluation = evaluate(model, time, state, held)
    snapshot, rate = evaluation.snapshot, evaluation.rate
    center = state.position + apply(snapshot.dcm_NB, snapshot.center())
    center_velocity = state.velocity + apply(snapshot.dcm_NB, snapshot.center_velocity())
    outputs = OrderedDict(
        {
            "hub.position": Output(state.position, "m"),
            "hub.velocity": Output(state.velocity, "m/s"),
            "hub.acceleration": Output(rate.velocity, "m/s^2"),
            "hub.attitude": Output(unit(state.attitude)),
            "hub.omega": Output(state.omega, "rad/s"),
            "hub.omega_rate": Output(rate.omega, "rad/s^2"),
            "system.mass": Output(snapshot.mass(), "kg"),
            "system.com": Output(center, "m"),
            "system.com_velocity": Output(center_velocity, "m/s"),
        }
    )
    if not model.hub.fixed:
        outputs["system.delta_v"] = Output(state.delta_v, "m/s")
        outputs["system.delta_v_vector"] = Output(state.delta_v_vector, "m/s")
    if model.gravity is not None:
        outputs |= model.gravity.outputs(center, center_velocity)
    by_name = {}
    for index, part in enumerate(snapshot.parts):
        now = part.now._replace(
            specific_force=_specific_force(model, time, state, evaluation, index),
            drive=evaluation.solution.drives[index],
        )
        stacked = part.stack.map(_effector_outputs, now)
        for row, name in enumerate(part.stack.names):
            by_name[name] = jax.tree.map(lambda rows, row=row: rows[row], stacked)
    for name in model.names:
        outputs |= {f"{name}.{key}": output for key, output in by_name[name].items()}
    return outputs


def cautions(model: Model, time: Array, state: VehicleState, held: Held) -> dict[str, Array]:
    """Each effector's warnings, with whether they apply."""
    found = {}
    if any(stack.has("cautions") for stack in model.stacks):
        for part in evaluate(model, time, state, held).snapshot.parts:
            for text, rows in part.stack.map(lambda e, now: e.cautions(now), part.now).items():
                found |= {
                    f"effectors.{n} {text}": r for n, r in zip(part.stack.names, rows, strict=True)
                }
    return found


def _specific_force(
    model: Model, time: Array, state: VehicleState, evaluation: Evaluation, index: int
) -> Array | None:
    snapshot = evaluation.snapshot
    if (bodies := snapshot.parts[index].bodies) is None:
        return None
    frame, falling = bodies.mount(), evaluation.solution.mounts[index]
    felt_B = falling[:, :3] + cross(falling[:, 3:], frame.r_PB_B)
    if model.gravity is not None and model.gravity.varies_over_vehicle:
        field_N = field_at(model, time, state.position + apply(snapshot.dcm_NB, frame.r_PB_B))
        felt_B -= apply_transpose(snapshot.dcm_NB, field_N - evaluation.g_N)
    return felt_B if frame.dcm_BP is None else apply_transpose(frame.dcm_BP, felt_B)


def _effector_outputs(effector: AbstractEffector, now: Now) -> dict[str, Output]:
    outputs = OrderedDict()  # JAX would sort a plain dict.
    for name, output in effector.outputs(now).items():
        value, symbol = (output.value, output.unit) if isinstance(output, Output) else (output, "")
        outputs[name] = Output(jnp.asarray(value, float), symbol)
    return outputs
