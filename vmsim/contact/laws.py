"""The force laws of a point of contact, as pure functions of its motion."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from vmsim.maths.vectors import divide, norm

# No damping gives a restitution of zero.
_LEAST_RESTITUTION = 0.005


class Friction(NamedTuple):
    static: Any
    dynamic: Any
    speed: Any

    def at(self, slip: Array) -> Array:
        """The Stribeck curve."""
        return self.dynamic + (self.static - self.dynamic) / (1 + (slip / self.speed) ** 2)


def power(base: Array, exponent: Any) -> Array:
    """Zero, with finite derivatives, where the base is not positive."""
    return jnp.where(base > 0, jnp.where(base > 0, base, 1.0) ** exponent, 0.0)


def hunt_crossley(elastic: Array, closing: Array, damping: Array, most: Any = jnp.inf) -> Array:
    """`elastic (1 + damping closing)`, which never pulls. `most` bounds its slope by the speed."""
    slope = elastic * damping
    force = elastic + jnp.where(slope < most, slope, most) * closing
    return jnp.where(force > 0, force, 0.0)


def damping_for(restitution: Array) -> Array:
    """The damping times the speed of impact that gives this restitution, for any spring and mass.

    With x for that product, the impact's first integral is x (1 + e) = log((1 + x) / (1 - e x)).
    That is L(u) = (1 - e) / (1 + e), for the Langevin function L and u = x (1 + e) / 2.
    """
    e = jnp.where(restitution < _LEAST_RESTITUTION, _LEAST_RESTITUTION, restitution)
    wanted = (1 - e) / (1 + e)
    small = wanted < 1e-3
    y = jnp.where(small, 0.5, wanted)
    u = y * (3 - y**2) / (1 - y**2)
    for _ in range(3):
        coth = 1 / jnp.tanh(u)
        u -= (coth - 1 / u - y) / (1 - coth**2 + 1 / u**2)
    return 2 * jnp.where(small, 3 * wanted + 1.8 * wanted**3, u) / (1 + e)


def grip(
    shear: Array, sliding: Array, load: Array, friction: Friction, lag: Array
) -> tuple[Array, Array]:
    """A spring and a damper side by side, in series with a slider, so that what sticks stays.

    `shear` is the spring's stretch, `lag` the damper over the spring, and `load` the normal force
    over the spring. It returns the force over the spring, and the speed of the slider.
    """
    trial = shear + lag[:, None] * sliding
    length, slip = norm(trial), jnp.zeros_like(load)
    for _ in range(4):  # The slider's friction depends on its own speed.
        excess = length - friction.at(slip) * load
        slip = jnp.where(excess > 0, excess / lag, 0.0)
    return -trial * (1 - divide(slip * lag, length))[:, None], slip
