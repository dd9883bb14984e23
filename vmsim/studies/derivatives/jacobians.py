"""The derivatives of chosen outputs by chosen parameters, in the cheaper mode."""

from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.compiler.wrappers import jitted
from vmsim.errors import InputError, Problem
from vmsim.parameters.words import Choice
from vmsim.scenario.scenario import Scenario
from vmsim.simulation.diagnostics import Diagnostics
from vmsim.simulation.simulate import run_with_diagnostics
from vmsim.simulation.trajectory import Trajectory
from vmsim.studies.selection import keep, needs_plain_numbers
from vmsim.systems.ports import Output

# One pass backward costs about as much as this many directions forward.
_REVERSE_COST = 6
MODE = Choice(options=("auto", "forward", "reverse"))


def traced_shapes(place: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Of what a user's function gives, or an error if it cannot be differentiated."""
    try:
        return eqx.filter_eval_shape(function, *arguments)
    except Exception as error:
        if not needs_plain_numbers(error):
            raise
        reason = "needs plain numbers, so it cannot be differentiated. Write it with jax.numpy."
        raise InputError(Problem(place, reason)) from error


def cheaper_mode(parameters: int, outputs: int) -> str:
    return "reverse" if parameters > _REVERSE_COST * outputs else "forward"


@jitted
def differentiate(
    scenario: Scenario,
    point: Mapping[str, Any],
    function: Callable[[Trajectory], Any],
    mode: str,
) -> tuple[dict[str, Output], dict[str, Output], Diagnostics]:
    """The outputs, and their Jacobians, whose last axis runs over the entries of `point`."""
    ends = np.cumsum([np.size(value) for value in point.values()])[:-1]

    def outputs(vector: Array) -> tuple[Any, Any]:
        pieces = zip(point.items(), jnp.split(vector, ends), strict=True)
        values = {path: piece.reshape(np.shape(value)) for (path, value), piece in pieces}
        trajectory, diagnostics = run_with_diagnostics(scenario.set(values))
        kept = keep(function, trajectory)
        return kept, (kept, diagnostics)

    jacobian = jax.jacfwd if mode == "forward" else jax.jacrev
    vector = jnp.concatenate([jnp.ravel(value) for value in point.values()])
    derivatives, (values, diagnostics) = jacobian(outputs, has_aux=True)(vector)
    return values, derivatives, diagnostics
