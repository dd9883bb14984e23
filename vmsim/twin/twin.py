"""Building and running the twin."""

import os
from collections.abc import Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from vmsim.compiling.functions import within
from vmsim.compiling.waiting import waiting
from vmsim.compiling.wrappers import compiled
from vmsim.dynamics.hub import Initial
from vmsim.dynamics.records import Output
from vmsim.effectors.monitors import Stop
from vmsim.environment.gravity import PointGravity
from vmsim.environment.perturbations import AtmosphericDrag, ThirdBody
from vmsim.errors import InputError, Problem, SimulationError
from vmsim.files.atomic import write_text
from vmsim.maths.tracing import is_traced
from vmsim.parameters.specs import Number, read_argument
from vmsim.simulation.grid import Grid
from vmsim.simulation.integrate import integrate
from vmsim.simulation.run import Run
from vmsim.simulation.scenario import Scenario, build_model
from vmsim.simulation.simulate import check_ready
from vmsim.simulation.solving import Solving
from vmsim.simulation.status import Status
from vmsim.simulation.trajectory import Trajectory
from vmsim.twin.backend import mjx, mujoco
from vmsim.twin.coverage import unrepresentable
from vmsim.twin.forward import Mechanism
from vmsim.twin.inertials import Inertial, body_name, inertials
from vmsim.twin.mjcf import to_mjcf
from vmsim.twin.surroundings import Drag, Surroundings
from vmsim.twin.system import TwinSystem
from vmsim.twin.tables import fill_tables


class Twin:
    """A scenario in MJX, on JAX's default device. An `InputError` names what it cannot represent.

    MuJoCo wants a pendulum's bob to have an inertia of its own. Unless `bob_inertia` gives it, it
    is 1e-4 kg m^2, or two millionths of m L^2 if that is less. Zero makes the bob a point.
    """

    def __init__(self, scenario: Scenario, *, bob_inertia: Any = None) -> None:
        check_ready(scenario)
        if is_traced(scenario):
            reason = "is traced, but MuJoCo compiles plain numbers. Build the twin outside jit."
            raise InputError(Problem("scenario", reason))
        if problems := list(unrepresentable(scenario)):
            raise InputError(*problems)
        if bob_inertia is not None:
            spec = Number(unit="kg m^2", at_least=0)
            bob_inertia = float(read_argument("bob_inertia", bob_inertia, spec))
        if scenario.orbit is not None:
            start = _initial(scenario)
            scenario = scenario.replace(orbit=None, initial=jax.device_get(start))
        self.scenario = scenario = jax.device_get(scenario)
        bodies = inertials(scenario, bob_inertia)
        self.mjcf = to_mjcf(scenario, bodies)
        """The model as MJCF text, with the initial state in the keyframe "initial"."""
        self._system = _build_system(scenario, self.mjcf, bodies)

    def save_mjcf(self, path: str | os.PathLike[str]) -> None:
        """Write `mjcf` to a file."""
        write_text(path, self.mjcf)

    def simulate(self) -> Trajectory:
        """Run it with the scenario's solver. The outputs have the names that `simulate` gives."""
        with waiting("Compiling and running the MJX twin"):
            results = jax.block_until_ready(_simulate(self._system, self.scenario.run))
        time, outputs, times_of, history = results
        status, reached, steps = history
        if status != Status.OK or not all(np.isfinite(o.value).all() for o in outputs.values()):
            raise SimulationError(
                f"The MJX twin diverged after t = {float(reached):g} s. A pendulum may have met a "
                "pole of its two hinges. Use a shorter run.step, or a shorter run."
            )
        effectors = self.scenario.effectors.items()
        events = {f"{name}.dry": times_of[name] for name, e in effectors if e.is_tank}
        events |= {f"{name}.time": times_of[name] for name, e in effectors if isinstance(e, Stop)}
        return Trajectory({"time": Output(time, "s"), **outputs}, events, status, steps)


def _build_system(scenario: Scenario, mjcf: str, bodies: Mapping[str, Inertial]) -> TwinSystem:
    try:
        model = mujoco.MjModel.from_xml_string(mjcf)
    except ValueError as error:
        reason = f"is refused by MuJoCo ({' '.join(str(error).split())}). Change what that names."
        raise InputError(Problem("The scenario", reason)) from None
    model.body_pos[1] = 0
    gravity = scenario.gravity if isinstance(scenario.gravity, PointGravity) else None
    tables = fill_tables(scenario, model, bodies)
    # MJX makes the keyframe part of the program, which would compile again for each initial state.
    model.key_qpos[:], model.key_qvel[:], model.key_ctrl[:] = 0, 0, 0
    drags = {
        name: Drag(e, model.body(body_name(e.parent or "hub")).id)
        for name, e in tables.of_type(AtmosphericDrag).items()
    }
    surroundings = Surroundings(gravity, tuple(tables.of_type(ThirdBody).values()), drags)
    origin = scenario.initial.position if scenario.hub.fixed else None
    return TwinSystem(Mechanism(mjx.put_model(model), tables, surroundings, origin))


@compiled
def _initial(scenario: Scenario) -> Initial:
    return build_model(scenario).initial


@eqx.filter_jit
def _simulate(system: TwinSystem, run: Run) -> tuple[Any, dict[str, Output], Any, tuple[Any, ...]]:
    with within({}):  # XLA compiles all of it, so that it checks the native compiler too.
        history = integrate(system, Solving.of(run), Grid(run.times()))
    last = jax.tree.map(lambda rows: rows[-1], history.held)
    times = jnp.minimum(run.times(), system.stopped_at(last))
    outputs = jax.vmap(system.outputs)(times, history.state, history.held)
    return times, outputs, last.events, (history.status, history.reached, history.steps)
