"""The solver that knows speeds from coordinates, and so can take impulses between the two."""

from typing import Any

import diffrax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from vmsim.compiling.wrappers import traced_once
from vmsim.contact.group import ContactGroup
from vmsim.contact.rigid import rigid_step
from vmsim.coupling.group import Group, GroupHeld, States
from vmsim.coupling.semi_implicit import semi_implicit_step
from vmsim.simulation.one_step import AbstractOneStep


class SemiImplicitEuler(AbstractOneStep):
    """It steps the group in the integrator's `args`. The terms give only the state's form."""

    def order(self, terms: Any) -> int:
        return 1

    def step(
        self, terms: Any, t0: Any, t1: Any, y0: Any, args: Any, solver_state: Any, made_jump: Any
    ) -> tuple[Any, None, dict[str, Any], None, diffrax.RESULTS]:
        group, held = args
        y1 = _step(group, held, t0, t1 - t0, terms.unravel(y0))
        return y1, None, {"y0": y0, "y1": y1}, None, diffrax.RESULTS.successful


@traced_once
def _step(group: Group, held: GroupHeld, time: Array, length: Array, state: States) -> Array:
    if isinstance(group, ContactGroup) and group.is_rigid():
        after = rigid_step(group, time, length, state, held)
    else:
        after = semi_implicit_step(group, time, length, state, held)
    stopped = (group.stop_times(held) < jnp.inf).any()
    return jnp.where(stopped, ravel_pytree(state)[0], ravel_pytree(after)[0])
