"""How fast each effector moves by itself, to refuse a fixed step that cannot follow it."""

import jax
import jax.numpy as jnp
from jax import Array

from vmsim.dynamics.effector import AbstractEffector, Now
from vmsim.dynamics.immersion import heave_rates
from vmsim.dynamics.loads import generalized_forces
from vmsim.dynamics.model import Model, floats
from vmsim.dynamics.motion import evaluate


def fastest_rates(model: Model) -> Array:
    """For each effector, stack by stack, the largest natural rate at the start, in 1/s.

    Each state is taken alone with everything else clamped. Freeing the rest can only raise the
    largest rate, so a step that this refuses is too long for certain.
    """
    evaluation = evaluate(model, jnp.zeros(()), *model.start())
    rates = [jnp.zeros(0)]
    for part, response in zip(
        evaluation.snapshot.parts, evaluation.solution.responses, strict=True
    ):
        inertia = (
            None
            if response is None or response.drive
            else jnp.diagonal(response.own_inertia, 0, 1, 2)
        )
        rates.append(part.stack.map(_rate, part.now, inertia))
        if part.stack.has("immersion") and not model.hub.fixed:
            heave = heave_rates(evaluation.snapshot, part, evaluation.g_N)
            rates[-1] = jnp.maximum(rates[-1], heave)
    return jnp.concatenate(rates)


def _rate(effector: AbstractEffector, now: Now, inertia: Array | None) -> Array:
    rates = [jnp.zeros(1)]
    if inertia is not None:

        def forces(shift: Array, u: Array) -> Array | None:
            q = now.q + effector.coordinate_rate(now.q, shift)
            return generalized_forces(effector, now._replace(q=q, u=u))

        slopes = jax.jacfwd(forces, (0, 1))(jnp.zeros_like(now.u), now.u)
        stiffness, damping = (-jnp.diagonal(slope) / inertia for slope in slopes)
        # The larger root of s^2 + damping s + stiffness, whether the two are real or complex.
        spread = jnp.sqrt(jnp.maximum(damping**2 / 4 - stiffness, 0))
        rates.append(jnp.maximum(jnp.sqrt(jnp.maximum(stiffness, 0)), damping / 2 + spread))
    if now.x:
        slopes = jax.jacfwd(lambda x: floats(effector.state_rates(now._replace(x=x))))(now.x)
        rates += [-jnp.diagonal(slopes[key][key].reshape(x.size, -1)) for key, x in now.x.items()]
    return jnp.concatenate(rates).max()
