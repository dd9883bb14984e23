"""Figures of a scenario's initial state, which need no run."""

from collections import OrderedDict
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.compiling.wrappers import compiled
from vmsim.dynamics.motion import evaluate
from vmsim.dynamics.outputs import observe
from vmsim.effectors.thruster import Thruster
from vmsim.environment.bodies import constant
from vmsim.environment.gravity import PointGravity
from vmsim.maths.vectors import apply, cross, divide, norm
from vmsim.simulation.scenario import Scenario, build_model
from vmsim.simulation.simulate import check_ready


class _Start(NamedTuple):
    flows: dict[str, Array]
    torque: Array
    gradient_scale: Array


def mass_flows(scenario: Scenario) -> dict[str, Any]:
    """The kg/s that each tank and slosh mass loses with every engine lit, leaks included."""
    return dict(_start(_all_lit(scenario)).flows)


def thrust_torque(scenario: Scenario) -> Array:
    """The torque of all engines about the initial center of mass, in N m and the hub's axes."""
    return _start(_all_lit(scenario)).torque


def gravity_gradient_scale(scenario: Scenario) -> Array:
    """The scale of the angular acceleration that point gravity's gradient gives, in rad/s^2.

    It is `3 (mu / r^3) dI / I`, where `dI` is the spread of the whole vehicle's principal moments
    and `I` the largest. It is zero for any other field.
    """
    return _start(_all_lit(scenario)).gradient_scale


def _all_lit(scenario: Scenario) -> Scenario:
    check_ready(scenario)
    engines = [name for name, e in scenario.effectors.items() if isinstance(e, Thruster)]
    changes = {f"{name}.{key}": None for name in engines for key in ("burns", "lag", "curve")}
    curves = ((name, scenario.get(f"{name}.curve")) for name in engines)
    peaks = {f"{name}.thrust": curve[:, 1].max() for name, curve in curves if curve is not None}
    return scenario.set(changes | peaks)


@compiled
def _start(scenario: Scenario) -> _Start:
    model, time = build_model(scenario), jnp.zeros(())
    state, held = model.start()
    evaluation = evaluate(model, time, state, held)
    snapshot = evaluation.snapshot

    rate = evaluation.rate._replace(liquid=jnp.where(model.loaded > 0, evaluation.rate.liquid, 0))
    _, changes = jax.jvp(lambda state: observe(model, time, state, held), (state,), (rate,))
    names = [name for name in model.names if f"{name}.mass" in changes]
    flows = OrderedDict((name, 0.0 - changes[f"{name}.mass"].value) for name in names)

    wrench = jnp.zeros(6)
    for stack, branch in zip(model.stacks, evaluation.branches, strict=True):
        if isinstance(stack.members, Thruster):
            wrench += branch.wrench.sum(0)

    scale = jnp.zeros(())
    if isinstance(model.gravity, PointGravity):
        radius = norm(state.position + apply(snapshot.dcm_NB, snapshot.center()))
        least, _, most = jnp.linalg.eigvalsh(snapshot.inertia())
        scale = 3 * constant(model.gravity, "mu") / radius**3 * divide(most - least, most)
    return _Start(flows, wrench[3:] - cross(snapshot.center(), wrench[:3]), scale)
