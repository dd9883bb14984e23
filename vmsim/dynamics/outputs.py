"""The named quantities of a vehicle at one instant."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Any

import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.body_loads import field_on
from vmsim.dynamics.immersion import parent_acceleration
from vmsim.dynamics.kinematics import maybe, plus, turn
from vmsim.dynamics.loads import field_at
from vmsim.dynamics.model import Held, Model, VehicleState
from vmsim.dynamics.motion import Evaluation, evaluate
from vmsim.dynamics.records import Now, Output, Wrench
from vmsim.dynamics.surroundings import surrounding_outputs
from vmsim.maths.vectors import apply, apply_transpose, cross, transpose, unit

Stacked = dict[tuple[str, ...], Output]
"""Outputs with a row for each of their names. Work on these does not grow the compiled program."""


def observe(model: Model, time: Array, state: VehicleState, held: Held) -> dict[str, Output]:
    """Every output, in the order of a trajectory's columns."""
    return unstack(model.names, observe_stacks(model, time, state, held), 0)


def unstack(effectors: Iterable[str], stacked: Stacked, axis: int) -> dict[str, Output]:
    """One output for each name. The members of a stack lie along `axis`."""
    owners = {name: OrderedDict() for name in ("", *effectors)}
    for names, output in stacked.items():
        for row, name in enumerate(names):
            value = output.value[(*[slice(None)] * axis, row)]
            owners.get(name.partition(".")[0], owners[""])[name] = Output(value, output.unit)
    return OrderedDict(item for outputs in owners.values() for item in outputs.items())


def observe_stacks(model: Model, time: Array, state: VehicleState, held: Held) -> Stacked:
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
    outputs |= surrounding_outputs(model, time, state.position)
    stacked = one_each("", outputs)
    for index, part in enumerate(snapshot.parts):
        now = full_view(model, time, state, evaluation, index)
        for key, output in part.stack.map(lambda e, now: as_outputs(e.outputs(now)), now).items():
            stacked[tuple(f"{name}.{key}" for name in part.stack.names)] = output
    return stacked


def full_view(
    model: Model, time: Array, state: VehicleState, evaluation: Evaluation, index: int
) -> Now:
    """What a stack sees once the accelerations are known."""
    return evaluation.snapshot.parts[index].now._replace(
        specific_force=_specific_force(model, time, state, evaluation, index),
        drive=evaluation.solution.drives[index],
        reaction=_reaction(evaluation, index),
        parent_acceleration=parent_acceleration(
            evaluation.snapshot, index, evaluation.solution, evaluation.g_N
        ),
    )


def one_each(owner: str, outputs: Mapping[str, Output]) -> Stacked:
    """Outputs as stacks of one, named after their owner if there is one."""
    return OrderedDict(
        ((f"{owner}.{name}" if owner else name,), Output(o.value[None], o.unit))
        for name, o in outputs.items()
    )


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
    felt_B = plus(felt_B, maybe(jnp.negative, field_on(evaluation.applied, index)))
    return felt_B if frame.dcm_BP is None else apply_transpose(frame.dcm_BP, felt_B)


def _reaction(evaluation: Evaluation, index: int) -> Wrench | None:
    if (wrench := evaluation.solution.on_parents[index]) is None:
        return None
    mount, force = evaluation.snapshot.parts[index].mount, wrench[:, :3]
    vectors = force, plus(wrench[:, 3:], maybe(cross, force, mount.r_PB_B)), jnp.zeros_like(force)
    return Wrench(*(turn(maybe(transpose, mount.dcm_BP), vector) for vector in vectors))


def as_outputs(values: Mapping[str, Any]) -> dict[str, Output]:
    outputs = OrderedDict()  # JAX would sort a plain dict.
    for name, output in values.items():
        value, symbol = (output.value, output.unit) if isinstance(output, Output) else (output, "")
        outputs[name] = Output(jnp.asarray(value, float), symbol)
    return outputs
