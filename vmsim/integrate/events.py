"""Finding the next event, with a time that has the right derivative.

A condition's zero is found by Newton's method, whose iterations are the integrator's own steps:
each step ends where the condition is predicted to vanish. The last one is too short to change the
state, and gives the time its derivative by the implicit function theorem.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jaxtyping import Bool, Float

from vmsim.integrate.noise import Brownian
from vmsim.maths.arrays import Flag, Scalar
from vmsim.systems.diagram import Diagram, DiagramContext, States
from vmsim.systems.system import Context

# How far back, in tolerances, a step may go to a zero that it has just passed.
_LONGEST_RETURN = 1e3
# Events within this fraction of a tolerance coincide, and go in order whatever their rounding.
_TIE = 1e-3


class Plan(NamedTuple):
    """The first time at which a step must end."""

    time: Scalar
    due: Bool[Array, " events"]
    """Marks the event to handle on arrival. None is marked if the time is only a prediction."""
    conditions: Float[Array, " crossings"]
    rising: Bool[Array, " crossings"]
    late: Flag
    """Whether the event waits for a sample or an exchange at its instant."""


def plan_ahead(
    diagram: Diagram, context: DiagramContext, noise: Brownian | None, tolerance: Scalar
) -> Plan:
    time, (scheduled, values, rates) = context.time, diagram.events(context)
    rates = _condition_rates(diagram, context, noise) if rates is None else rates
    # A zero further off than this is not worth dividing for: the quotient's derivative overflows.
    falling = rates * 1e30 < -jnp.abs(values)
    wait = jnp.where(falling, values, 1.0) / jnp.where(falling, -rates, 1.0)
    jumped = (values < 0) & (rates == 0)  # As when it follows a discrete state.
    wait = jnp.where((wait < -_LONGEST_RETURN * tolerance) | jumped, 0.0, wait)
    times = jnp.concatenate(
        [
            jnp.where(scheduled < time - tolerance, time, scheduled),
            jnp.where(falling | jumped, time + wait, jnp.inf),
        ]
    )
    certain = jnp.concatenate([jnp.ones(len(scheduled), bool), wait <= tolerance])
    # One event at a time, even at a tie, since each time has a derivative of its own.
    first = jnp.arange(len(times)) == _first_minimum(jax.lax.stop_gradient(times), _TIE * tolerance)
    earliest = jnp.where(first, times, 0.0).sum() if len(times) else jnp.full((), jnp.inf)
    late = first[len(scheduled) - diagram.late_event_count() : len(scheduled)].any()
    return Plan(earliest, first & certain, values, rates > 0, late)


def fraction_before_crossing(plan: Plan, conditions: Array) -> Array:
    """Return the fraction of a step before the first zero that it passed; 1 if it passed none."""
    before = plan.conditions
    crossed = ((before > 0) | plan.rising) & (conditions < 0) & (conditions < before)
    secant = jnp.where(plan.rising, 0.5, before / (before - conditions))
    return jnp.where(crossed, secant, 1.0).min(initial=1.0)


def _condition_rates(diagram: Diagram, context: DiagramContext, noise: Brownian | None) -> Array:
    (time, state, discrete), rates = context, diagram.derivative(context)
    one = jnp.ones_like(time)
    if noise is not None:
        white = jax.jvp(lambda end: noise.evaluate(time, end), (time,), (one,))[1]
        rates = jax.tree.map(jnp.add, rates, diagram.diffusion(noise.by_source(white), context))

    def conditions(time: Scalar, state: States) -> Array:
        return diagram.events(Context(time, state, discrete)).conditions

    return jax.jvp(conditions, (time, state), (one, rates))[1]


def _first_minimum(values: Array, tie: Scalar) -> Array:
    """Like `argmin`, but a NaN wins, and there may be no values."""
    lowest = (values <= values.min(initial=jnp.inf) + tie) | jnp.isnan(values)
    return jnp.where(lowest, jnp.arange(len(values)), len(values)).min(initial=len(values))
