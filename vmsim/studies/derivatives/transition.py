"""The state transition matrix."""

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.compiling.wrappers import compiled
from vmsim.simulation.assembly import assemble
from vmsim.simulation.failures import Verdict, judge, raise_if_failed
from vmsim.simulation.grid import Grid
from vmsim.simulation.labels import variable
from vmsim.simulation.scenario import Scenario
from vmsim.simulation.setup import Setup, grid_of, set_up
from vmsim.simulation.simulate import run_over
from vmsim.studies.derivatives.coordinates import embed, labels, project
from vmsim.studies.varying.targets import check_plain


def transition_matrix(scenario: Scenario) -> xr.DataArray:
    """The derivative of the state at each sample by the state at the start.

    The states are a free hub's position, velocity, attitude and omega, each tank's whole load as
    `NAME.liquid`, each effector's `NAME.q`, `NAME.u` and first-order states, and each object's
    states. A change of attitude is a small rotation vector in the hub's axes.
    """
    check_plain(scenario)
    blocks, verdict = jax.device_get(run_over(_differentiate, set_up(scenario), grid_of(scenario)))
    raise_if_failed(verdict)
    names = [label for name, b in blocks.items() for label in labels(name, b.shape[1:-1])]
    times = scenario.run.times()
    rows = [block.reshape(len(times), -1, len(names)) for block in blocks.values()]
    matrix = np.concatenate(rows, 1) if rows else np.zeros((len(times), 0, 0))
    coordinates = {"time": variable(["time"], times, "s"), "state": names, "initial_state": names}
    return xr.DataArray(matrix, coordinates, list(coordinates), name="transition_matrix")


@compiled
def _differentiate(setup: Setup, grid: Grid) -> tuple[dict[str, Array], Verdict]:
    assembly, time = assemble(setup), jnp.zeros(())
    whole, first = assembly.whole, assembly.whole.start()
    vector, unravel = ravel_pytree(project(whole, (time, *first), first, minimal=False))

    def states(vector: Array) -> tuple[dict[str, Array], Verdict]:
        change = embed(whole, (time, *first), unravel(vector), minimal=False)
        starts = assembly.start(jax.tree.map(jnp.add, first[0], change))
        histories = assembly.integrate(grid, starts)
        rows = assembly.joined([h.state for h in histories], [h.held for h in histories])
        # The projection is linear, so it takes the states' derivatives to the coordinates'.
        named = jax.vmap(
            lambda *at: project(whole, jax.lax.stop_gradient(at), at[1:], minimal=False)
        )(histories[0].times, *rows)
        return named, judge(assembly, histories, {("The state",): rows[0]})

    return jax.jacfwd(states, has_aux=True)(jnp.zeros_like(vector))
