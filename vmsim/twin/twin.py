"""Building and running the twin."""

import os
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from vmsim.dynamics.effector import Output
from vmsim.environment.gravity import PointGravity
from vmsim.environment.perturbations import AtmosphericDrag, ThirdBody
from vmsim.errors import InputError, Problem, SimulationError
from vmsim.files.atomic import write_text
from vmsim.maths.tracing import is_traced
from vmsim.parameters.specs import Number, read_argument
from vmsim.simulation.integrate import integrate
from vmsim.simulation.run import Run
from vmsim.simulation.scenario import Scenario, build_model
from vmsim.simulation.simulate import check_ready
from vmsim.simulation.status import Status
from vmsim.simulation.trajectory import Trajectory
from vmsim.twin.backend import mjx, mujoco
from vmsim.twin.limits import unrepresentable
from vmsim.twin.mjcf import body_name, to_mjcf
from vmsim.twin.surroundings import Drag, Surroundings
from vmsim.twin.system import TwinSystem
from vmsim.twin.tables import fill_tables, find_places, tank_names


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
            start = eqx.filter_jit(lambda scenario: build_model(scenario).initial)(scenario)
            scenario = scenario.replace(orbit=None, initial=jax.device_get(start))
        self.scenario = scenario = jax.device_get(scenario)
        self.mjcf = to_mjcf(scenario, bob_inertia)
        """The model as MJCF text, with the initial state in the keyframe "initial"."""
        self._system = _build_system(scenario, self.mjcf, bob_inertia)

    def save_mjcf(self, path: str | os.PathLike[str]) -> None:
        write_text(path, self.mjcf)

    def simulate(self) -> Trajectory:
        """Run it with the scenario's solver. The outputs have the names that `simulate` gives."""
        outputs, dry_since, history = _simulate(self._system, self.scenario.run)
        status, reached, steps = history
        if status != Status.OK or not all(np.isfinite(o.value).all() for o in outputs.values()):
            raise SimulationError(
                f"The MJX twin diverged after t = {float(reached):g} s. A pendulum may have met a "
                "pole of its two hinges. Use a shorter run.step, or a shorter run."
            )
        events = {f"{n}.dry": t for n, t in zip(tank_names(self.scenario), dry_since, strict=True)}
        time = Output(jnp.asarray(self.scenario.run.times()), "s")
        return Trajectory({"time": time, **outputs}, events, status, steps)


def _build_system(scenario: Scenario, mjcf: str, bob_inertia: float | None) -> TwinSystem:
    try:
        model = mujoco.MjModel.from_xml_string(mjcf)
    except ValueError as error:
        reason = f"is refused by MuJoCo ({' '.join(str(error).split())}). Change what that names."
        raise InputError(Problem("The scenario", reason)) from None
    model.body_pos[1] = 0
    gravity = scenario.gravity if isinstance(scenario.gravity, PointGravity) else None

    def of_type(kind: type) -> dict[str, Any]:
        return {name: e for name, e in scenario.effectors.items() if isinstance(e, kind)}

    drags = tuple(
        Drag(e, model.body(body_name(e.parent or "hub")).id)
        for e in of_type(AtmosphericDrag).values()
    )
    return TwinSystem(
        mjx.put_model(model),
        fill_tables(scenario, model, bob_inertia),
        origin=scenario.initial.position if scenario.hub.fixed else None,
        surroundings=Surroundings(gravity, tuple(of_type(ThirdBody).values()), drags),
        sensors=tuple(
            (model.sensor(i).name, int(model.sensor_objid[i])) for i in range(model.nsensor)
        ),
        places=find_places(scenario, model),
    )


@eqx.filter_jit
def _simulate(system: TwinSystem, run: Run) -> tuple[dict[str, Output], Any, tuple[Any, ...]]:
    history = integrate(system, run)
    outputs = jax.vmap(system.outputs)(jnp.asarray(run.times()), history.state, history.held)
    return outputs, history.held.dry_since[-1], (history.status, history.reached, history.steps)
