"""The state transition matrix."""

from collections import OrderedDict
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.dynamics.model import Held, Model, Moving, VehicleState
from vmsim.dynamics.vehicle import Vehicle
from vmsim.maths.rotations import conjugate, multiply, quaternion_rate
from vmsim.maths.vectors import dot
from vmsim.parameters.entries import entry_paths
from vmsim.simulation.failures import Verdict, judge, raise_if_failed
from vmsim.simulation.integrate import integrate
from vmsim.simulation.scenario import Scenario, build_model
from vmsim.studies.datasets import variable
from vmsim.studies.targets import check_plain


def transition_matrix(scenario: Scenario) -> xr.DataArray:
    """The derivative of the state at each sample by the state at the start.

    The states are a free hub's position, velocity, attitude and omega, each tank's whole load as
    `NAME.liquid`, and each effector's `NAME.q`, `NAME.u` and first-order states. A change of
    attitude is a small rotation vector in the hub's axes.
    """
    check_plain(scenario)
    blocks, verdict = jax.device_get(_differentiate(scenario))
    raise_if_failed(verdict)
    labels = [label for name, b in blocks.items() for label in _labels(name, b.shape[1:-1])]
    times = scenario.run.times()
    rows = [block.reshape(len(times), -1, len(labels)) for block in blocks.values()]
    matrix = np.concatenate(rows, 1) if rows else np.zeros((len(times), 0, 0))
    coordinates = {"time": variable(["time"], times, "s"), "state": labels, "initial_state": labels}
    return xr.DataArray(matrix, coordinates, list(coordinates), name="transition_matrix")


class _Displaced(Vehicle):
    first: VehicleState

    def start(self) -> tuple[VehicleState, Held]:
        return self.first, self.model.start()[1]


@eqx.filter_jit
def _differentiate(scenario: Scenario) -> tuple[dict[str, Array], Verdict]:
    model, run = build_model(scenario), scenario.run
    first = model.start()[0]
    zero = jax.tree.map(jnp.zeros_like, first)._replace(attitude=jnp.zeros(3))
    # `_named` picks numbers out of a state, so its transpose puts them back.
    vector, unravel = ravel_pytree(_named(model, zero))
    put_back = jax.linear_transpose(lambda change: _named(model, change), zero)

    def states(vector: Array) -> tuple[dict[str, Array], Verdict]:
        (change,) = put_back(unravel(vector))
        change = change._replace(attitude=quaternion_rate(first.attitude, change.attitude))
        history = integrate(_Displaced(model, jax.tree.map(jnp.add, first, change)), run)
        nominal = jax.lax.stop_gradient(history.state.attitude)
        turn = multiply(conjugate(nominal), history.state.attitude)[:, 1:]
        state = history.state._replace(attitude=2 * turn / dot(nominal, nominal)[:, None])
        verdict = judge(model, run, history, {("The state",): history.state})
        return jax.vmap(lambda sample: _named(model, sample))(state), verdict

    return jax.jacfwd(states, has_aux=True)(vector)


def _named(model: Model, state: VehicleState) -> dict[str, Array]:
    named: dict[str, Any] = OrderedDict()
    if not model.hub.fixed:
        named |= {
            f"hub.{n}": getattr(state, n) for n in ("position", "velocity", "attitude", "omega")
        }
    named |= {f"{tank}.liquid": state.liquid[row] for row, tank in enumerate(model.tanks)}
    own: dict[str, Moving] = {
        name: jax.tree.map(lambda rows, row=row: rows[row], moving)
        for stack, moving in zip(model.stacks, state.effectors, strict=True)
        for row, name in enumerate(stack.names)
    }
    for name in model.names:
        q, u, x = own[name]
        named |= {f"{name}.{key}": v for key, v in (("q", q), ("u", u), *x.items()) if v.size}
    return named


def _labels(name: str, shape: tuple[int, ...]) -> list[str]:
    return [name] if shape == (1,) else entry_paths(name, shape)
