"""What can be said of a scenario at one instant, without a run."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.compiling.wrappers import compiled
from vmsim.dynamics.kinematics import plus
from vmsim.dynamics.model import Model, VehicleState
from vmsim.dynamics.snapshot import take_snapshot
from vmsim.errors import InputError, Problem, suggest
from vmsim.maths.vectors import apply
from vmsim.simulation.assembly import assemble
from vmsim.simulation.checkpoint import Checkpoint, from_states
from vmsim.simulation.failures import Verdict, raise_if_failed
from vmsim.simulation.integrate import History
from vmsim.simulation.restart import require_checkpoint
from vmsim.simulation.scenario import Scenario, require_vehicle
from vmsim.simulation.setup import Setup, set_up
from vmsim.simulation.simulate import as_trajectory, check_ready, record
from vmsim.simulation.trajectory import Trajectory


def equilibrium(scenario: Scenario, effectors: str | Sequence[str] | None = None) -> Trajectory:
    """The outputs at the start, with these effectors in static equilibrium under their loads.

    By default they are those in `initial.settled`, or else all that move freely but for wheels.
    It fails, and is differentiated and batched, as `simulate` is.
    """
    check_ready(scenario)
    require_vehicle(scenario)
    if effectors is None:
        free = [n for n, e in scenario.effectors.items() if e.settles_by_default and e.can_settle()]
        effectors = scenario.initial.settled or free
    if not effectors:
        reason = "has nothing that could settle. Add a joint, a slosh mass or a flexible body."
        raise InputError(Problem("The vehicle", reason))
    outputs, verdict = at_the_start(set_up(scenario.set({"initial.settled": effectors})))
    raise_if_failed(verdict)
    return outputs


@compiled
def at_the_start(setup: Setup) -> tuple[Trajectory, Verdict]:
    scenario, assembly, zero = setup.scenario, assemble(setup), jnp.zeros((), int)
    histories = []
    for start in assembly.start():
        time, state, held = jax.tree.map(lambda value: jnp.asarray(value)[None], start[:3])
        histories.append(History(state, held, zero, start.time, zero, time, start))
    results, verdict = record(scenario, assembly, histories)
    return as_trajectory(scenario, results, verdict).at_sample(0), verdict


def mass_jacobian(
    scenario: Scenario, body: str | None = None, checkpoint: Checkpoint | None = None
) -> dict[str, Array]:
    """Jm: the integral over a body of its density times the Jacobian of its inertial velocity.

    There is a block of three rows for each set of speeds that moves the body, such as
    "hub.velocity", "hub.omega" and "boom.u". An inertial load b per unit mass gives those speeds
    the generalized forces `block.T @ b`. The default is the whole vehicle, at the start.
    """
    check_ready(scenario)
    require_vehicle(scenario)
    if body not in (None, "hub", "ground", *scenario.effectors):
        reason = f"names no body. {suggest(str(body), ['hub', *scenario.effectors], 'Names here')}"
        raise InputError(Problem("body", reason, body))
    if checkpoint is not None:
        require_checkpoint(checkpoint)
    if body == "ground":
        return {}
    blocks = _blocks(set_up(scenario), body, checkpoint)
    chain = list(scenario.effectors) if body is None else []
    while body is not None and body in scenario.effectors:
        chain, body = [body, *chain], scenario.effectors[body].parent
    names = [] if scenario.hub.fixed else ["hub.velocity", "hub.omega"]
    names += [f"{name}.u" for name in chain]
    return OrderedDict((name, blocks[name]) for name in names if blocks[name].size)


@compiled
def _blocks(setup: Setup, body: str | None, checkpoint: Checkpoint | None) -> dict[str, Array]:
    assembly = assemble(setup, settling=checkpoint is None)
    starts = assembly.start()
    if checkpoint is not None:
        starts = from_states(assembly, jnp.asarray(checkpoint.time), checkpoint.states)
    member: Any = assembly.groups[0].members[0]
    time, state, held = starts[0].time, starts[0].state[0], starts[0].held.members[0]
    model: Model = member.model

    def momentum(state: VehicleState) -> Array:
        """It is Jm times the speeds, from the same velocities that give loads their power."""
        snapshot = take_snapshot(model, time, state, held)
        named = [(("hub",), snapshot.hub), *((p.stack.names, p.bodies) for p in snapshot.parts)]
        return plus(
            jnp.zeros(3),
            *(
                b.mass[row].sum() * state.velocity
                + apply(snapshot.dcm_NB, b.momentum()[row].sum(0))
                for names, b in named
                for row, name in enumerate(names)
                if b is not None and body in (None, name)
            ),
        )

    slopes = jax.jacrev(momentum)(state)
    return {"hub.velocity": slopes.velocity, "hub.omega": slopes.omega} | {
        f"{name}.u": moving.u[:, row]
        for stack, moving in zip(model.stacks, slopes.effectors, strict=True)
        for row, name in enumerate(stack.names)
    }
