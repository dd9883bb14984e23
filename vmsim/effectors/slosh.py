"""Mechanical models of sloshing liquid."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from vmsim.maths.rotations import quaternion_rate, quaternion_towards, rotation_matrix
from vmsim.maths.vectors import apply_transpose, at_least, unit
from vmsim.multibody.effector import AbstractEffector
from vmsim.multibody.records import Body, Now, State
from vmsim.parameters import fields
from vmsim.parameters.fields import Value
from vmsim.systems.ports import Output


def rod_state(direction: Array, direction_rate: Array) -> State:
    """Return the state of a rod that is free to swing all the way round.

    Its coordinates are a quaternion whose z axis is the rod, and its speeds the angular rates about
    the other two axes. Unlike two angles, these have no pole.
    """
    q = quaternion_towards(direction)
    x_rate, y_rate, _ = apply_transpose(rotation_matrix(q), direction_rate)
    return State(q=q, u=[-y_rate, x_rate])


def rod_rate(q: Array, u: Array) -> Array:
    return quaternion_rate(q, jnp.append(u, 0.0))


def rod_direction(q: Array) -> Array:
    """Written out, it takes a third less of a run than a column of the whole matrix."""
    w, x, y, z = q
    return jnp.array([2 * (x * z + w * y), 2 * (y * z - w * x), w * w + z * z - x * x - y * y])


# With fixed stiffness and damping, a mass gets infinitely fast as it drains. Below this fraction of
# its initial mass both fall with it, which holds its frequency at ten times the initial one.
FADING_FRACTION = 0.01
# A dry slosh mass keeps this fraction in the dynamics, so that its equation can still be solved.
# Every term of that equation is then proportional to it: in effect it is solved per unit mass.
LEAST_FRACTION = 1e-12


class SloshParameters(NamedTuple):
    """A pendulum takes the mass, length and damping; a spring mass has the stiffness instead."""

    mass: Any
    length: Any
    frequency: Any
    """In rad/s, in a tank that is held still."""
    stiffness: Any
    damping: Any


class AbstractSlosh(AbstractEffector):
    """A point mass that drains with its tank."""

    tank: str | None = fields.reference("The tank that it drains with, if any", default=None)
    mass: Value = fields.number("kg", "At the start", above=0)
    damping: Value = fields.number(
        "N s/m", "On its velocity relative to its parent", default=0.0, at_least=0
    )

    def liquid(self) -> Any:
        return self.mass

    def outputs(self, now: Now) -> dict[str, Any]:
        return {"mass": Output(self.mass * _remaining(now), "kg")}

    def moving_mass(self, now: Now) -> Array:
        return self.mass * at_least(_remaining(now), LEAST_FRACTION)

    def fade(self, now: Now) -> Array:
        """The fraction of its stiffness and damping that still acts."""
        return jnp.minimum(at_least(_remaining(now), LEAST_FRACTION) / FADING_FRACTION, 1.0)


class SpringMass(AbstractSlosh):
    """A point mass on a spring and a damper, which slides along one axis."""

    stiffness: Value = fields.number("N/m", "Of the spring", default=0.0, at_least=0)
    position: Value = fields.vector("m", "Where the spring is slack")
    axis: Value = fields.direction("Along which it slides")
    displacement: Value = fields.number("m", "At the start", default=0.0)
    rate: Value = fields.number("m/s", "At the start", default=0.0)

    def initial_state(self) -> State:
        return State(q=self.displacement, u=self.rate)

    def bodies(self, now: Now) -> Body:
        return Body(self.moving_mass(now), self.position + now.q * self.axis)

    def potential(self, now: Now) -> Array:
        return self.fade(now) * self.stiffness * now.q**2 / 2

    def forces(self, now: Now) -> Array:
        return -self.fade(now) * self.damping * now.u

    def outputs(self, now: Now) -> dict[str, Any]:
        motion = {"displacement": Output(now.q[0], "m"), "rate": Output(now.u[0], "m/s")}
        return super().outputs(now) | motion


class SphericalPendulum(AbstractSlosh):
    """A point mass on a massless rod, free to swing all the way round."""

    length: Value = fields.number("m", "From the pivot to the bob", above=0)
    position: Value = fields.vector("m", "Of the pivot")
    direction: Value = fields.direction("From the pivot to the bob, at the start")
    direction_rate: Value = fields.vector(
        "rad/s", "Of that unit vector, seen from the parent; only its part across the rod counts"
    )

    def initial_state(self) -> State:
        return rod_state(self.direction, self.direction_rate)

    def coordinate_rate(self, q: Array, u: Array) -> Array:
        return rod_rate(q, u)

    def bodies(self, now: Now) -> Body:
        return Body(self.moving_mass(now), self.position + self.length * rod_direction(now.q))

    def forces(self, now: Now) -> Array:
        return -self.fade(now) * self.damping * self.length**2 * now.u

    def outputs(self, now: Now) -> dict[str, Any]:
        return super().outputs(now) | {"direction": unit(rod_direction(now.q))}


def _remaining(now: Now) -> Any:
    return now.tanks[0].remaining if now.tanks else 1.0
