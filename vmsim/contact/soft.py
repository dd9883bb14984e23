"""Soft contact: the force laws of a point, and constants that suit the masses and the step."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.contact.ports import Pose
from vmsim.contact.scene import Points, Scene
from vmsim.maths.vectors import divide, dot, norm, root, skew
from vmsim.multibody.stacks import take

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


# The default frequency: times the step, and in rad/s for adaptive steps.
RESOLVED, ADAPTIVE_FREQUENCY = 0.2, 500.0
# Dampers that are derived, not given, stay within this many times sqrt(stiffness * mass).
_OVERDAMPED = 5.0
_SLOWEST_IMPACT = 1e-3


class Surfaces(NamedTuple):
    """For each pair or joint. A stiffness or a damping that is left out is negative."""

    friction: Friction
    restitution: Any
    stiffness: Any
    damping: Any
    exponent: Any
    size: Any
    """The length by which its gap counts as small."""


class Springs(eqx.Module):
    """For each pair or joint, the constants of each of its points."""

    surfaces: Surfaces
    mass: Array
    """What one point has to move, at the least."""
    stiffness: Array
    exponent: Array
    rest_depth: Array
    loss: Array
    """The damping times the speed of impact."""
    shear_stiffness: Array
    lag: Array
    fastest: Array
    """The rate of damping that the step can follow."""

    def __init__(
        self, surfaces: Surfaces, masses: Array, weight: Array, frequency: Any, fastest: Any
    ) -> None:
        self.surfaces, self.mass = surfaces, masses[:, 0]
        self.fastest = jnp.full_like(self.mass, fastest)
        given = surfaces.stiffness > 0
        self.stiffness = jnp.where(given, surfaces.stiffness, self.mass * frequency**2)
        self.exponent = jnp.where(given, surfaces.exponent, 1.0)
        self.rest_depth = power(weight / self.stiffness, 1 / self.exponent)
        self.loss = damping_for(surfaces.restitution)
        rate = self._frequency(jnp.maximum(self.rest_depth, 1e-3 * surfaces.size))
        self.shear_stiffness = masses[:, 1] * rate**2
        self.lag = jnp.minimum(_OVERDAMPED * rate, fastest) / rate**2

    def forces(self, points: Points, shear: Array, impact: Array) -> tuple[Array, Array, Array]:
        """With a row for each point: its force, the rate of its shear, and its speed of slip."""
        depth, derived = -points.gap, self.surfaces.damping < 0
        secant = self.stiffness * jnp.where(self.exponent == 1, depth > 0, root(depth))
        rate = _OVERDAMPED * root(self.exponent * secant / self.mass)
        most = jnp.where(derived, self.mass * jnp.minimum(rate, self.fastest), 1e100)
        damping = jnp.where(derived, self._damping(impact, points.opening()), self.surfaces.damping)
        pressure = hunt_crossley(secant * depth, -points.opening(), damping, most)
        in_plane = shear - dot(shear, points.normal)[:, None] * points.normal
        load = pressure / self.shear_stiffness
        stretch, slip = grip(in_plane, points.sliding(), load, self.surfaces.friction, self.lag)
        force = pressure[:, None] * points.normal + self.shear_stiffness[:, None] * stretch
        return points.fraction[:, None] * force, -(stretch + shear) / self.lag[:, None], slip

    def peak_depth(self, impact: Array) -> Array:
        """Roughly, in an impact at this speed."""
        given, order = self.surfaces.damping >= 0, self.exponent + 1
        loss = jnp.where(given, self.surfaces.damping * impact, self.loss)
        energy = self.mass * impact**2 / (2 + loss)
        return power(order * energy / self.stiffness, 1 / order)

    def ringing(self, impact: Array) -> Array:
        """The rate, in 1/s, that a step has to follow in an impact at this speed and after it."""
        order, damping = self.exponent + 1, jnp.maximum(self.surfaces.damping, 0.0)
        energy = self.mass * impact**2 / (2 + damping * impact)
        depth = jnp.maximum(power(order * energy / self.stiffness, 1 / order), self.rest_depth)
        damped = self.stiffness * power(depth, self.exponent) * damping / self.mass
        return jnp.maximum(
            self._frequency(jnp.maximum(depth, 1e-3 * self.surfaces.size)), damped / 2
        )

    def _damping(self, impact: Array, opening: Array) -> Array:
        """What gives the restitution e at the speed of the first touch.

        A corner that strikes later may be faster. Its force tends to the spring's times 1 + h
        going in and 1 - h coming out, which gives e at any speed if h = (1 - e^2) / (1 + e^2).
        """
        first, e = jnp.maximum(impact, _SLOWEST_IMPACT), self.surfaces.restitution
        speed, h = jnp.where(jnp.abs(opening) > first, jnp.abs(opening), first), 2 / (1 + e**2) - 1
        h += (self.loss - h) * (
            1 - e
        ) ** 16  # With next to no restitution it may as well stop short.
        return (h + (self.loss - h) * first / speed) / speed

    def _frequency(self, depth: Array) -> Array:
        return jnp.sqrt(self.exponent * self.stiffness * depth ** (self.exponent - 1) / self.mass)


def point_masses(scene: Scene, pose: Pose, mobility: Array) -> Array:
    """For each pair or joint, the mass for one point along the normal, and across it.

    Springs of these masses times a frequency squared, on all points at once, ring no faster than
    about that frequency. That is Gershgorin's bound, with a block for each collider.
    """
    layout, inverses = scene.layout, []
    count = 6 * layout.body_count()
    if layout.pairs:
        each = jax.vmap(_levers)
        own = [each(*p, take(pose.position, tuple(layout.bodies[i] for i in kind)))
               for p, kind in zip(scene.placed(pose), layout.kinds, strict=True)]  # fmt: skip
        levers, bodies = scene.by_collider(own), np.array(layout.bodies)
        blocks = mobility[:count, :count].reshape(-1, 6, count // 6, 6)[bodies][:, :, bodies]
        blocks = jnp.einsum("anij,ajbk,bnlk->abnil", levers, blocks, levers)
        square = blocks @ jnp.swapaxes(blocks, -1, -2)
        norms = power(((square @ square) ** 2).sum((-1, -2)), 1 / 8)
        by_collider = jnp.pad(norms.sum(1), ((0, 1), (0, 0)))
        first, second = (take(by_collider, side) for side in layout.sides())
        inverses.append(first + second)
    # A joint at its limit may carry a collider that is pressed as well.
    inverses.append(2 * jnp.diagonal(mobility)[count:, None] * np.ones(2))
    inverse = jnp.concatenate(inverses)
    return jnp.where(inverse > 0, divide(1.0, inverse), 1.0)


def _levers(shape: Any, position: Array, rotation: Array, origin: Array) -> Array:
    """From its body's speeds to those of a shape's points: along the normals, and across them."""
    squares = dot(shape.core, shape.core) - shape.core**2 + jnp.array([[0.0], [shape.rounding**2]])
    moving = jnp.concatenate([np.eye(3), -skew(position - origin)], 1)
    turning = jnp.pad(root(squares)[:, :, None] * rotation.T, ((0, 0), (0, 0), (3, 0)))
    return shape.support() ** 0.5 * jnp.concatenate([jnp.stack([moving] * 2), turning], 1)
