"""Cables in absolute nodal coordinates: a cubic between nodes that have a position and a slope.

A node's six coordinates are its displacement from the straight cable and its slope less the
straight one, so that a small strain keeps its digits. The slope is listed as y, z, x, which puts
last the stretch, the one coordinate that a clamp leaves free.
"""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import Polynomial

from vmsim.dynamics.band import Band
from vmsim.dynamics.effector import Body, Now, Output, State
from vmsim.effectors import waypoints
from vmsim.effectors.flexible.base import X
from vmsim.effectors.flexible.chain import AbstractChain
from vmsim.errors import Problem
from vmsim.maths.quadrature import gauss
from vmsim.maths.vectors import cross, dot, product
from vmsim.parameters import fields
from vmsim.parameters.fields import Value

_HERMITE = list(map(Polynomial, ([1, 0, -3, 2], [0, 1, -2, 1], [0, 0, 3, -2], [0, 0, -1, 1])))
_MASS_POINTS, _MASS_WEIGHTS = gauss(4)  # Exact for the kinetic energy.
_BEND_POINTS, _BEND_WEIGHTS = gauss(2)
# Simpson's rule asks an element for no more than it can give: to keep its length at two points
# of its own. More points would stiffen a bent cable whose EA is large.
_STRETCH_POINTS, _STRETCH_WEIGHTS = np.array([0.0, 0.5, 1.0]), np.array([1, 4, 1]) / 6
# By that rule alone a free end, which has no tension, could curl at no cost. So this share of the
# stretch is taken at the bending points.
_STEADYING = 0.02


def _in_order(rows: Array) -> Array:
    return jnp.concatenate([rows[:, :3], rows[:, 5:], rows[:, 3:5]], 1)


def _cubic(ends: Array, size: Any, points: np.ndarray, order: int) -> Array:
    """The displacement, or its derivative by length, at these shares of an element."""
    weights = np.array([shape.deriv(order)(points) for shape in _HERMITE]).T
    weights = weights * size ** (np.array([0, 1, 0, 1]) - order)
    return product(weights, ends.reshape(*ends.shape[:-2], 4, 3))


class Cable(AbstractChain):
    """A cable that stretches and bends without limit, and has no torsion."""

    bending_stiffness: Value = fields.number("N m^2", "EI", default=0.0, at_least=0)

    def band(self) -> Band:
        return Band(self.elements, 6, 5 if self.root == "clamped" else 3, len(_MASS_POINTS))

    def tip_turns(self) -> bool:
        return False

    def initial_state(self) -> State:
        return State(q=np.zeros(self.band().free), u=np.zeros(self.band().free))

    def nodes(self, q: Array) -> Array:
        return _in_order(jnp.pad(q[: self.band().free], (self.band().held, 0)).reshape(-1, 6))

    def node_rates(self, nodes: Array, speeds: Array) -> Array:
        return _in_order(speeds)

    def displacement(self, q: Array, points: np.ndarray, order: int = 0) -> Array:
        """Shaped (element, point, 3)."""
        return _cubic(self.ends(q), self.span(q) / self.elements, points, order)

    def place(self, q: Array, points: np.ndarray) -> Array:
        shares = (np.arange(self.elements)[:, None] + points) / self.elements
        return self.span(q) * shares[..., None] * X + self.displacement(q, points)

    def particles(self, now: Now) -> Body:
        masses = np.tile(_MASS_WEIGHTS, self.elements) * self.mass / self.elements
        positions = [self.place(now.q, _MASS_POINTS).reshape(-1, 3), self.tip(now.q)]
        return Body(jnp.append(masses, self.tip_mass), jnp.concatenate(positions))

    def tip(self, q: Array) -> Array:
        end = self.band().free
        return (self.straight_tip(q) + q[end - 6 : end - 3])[None]

    def outline(self, q: Array) -> Array:
        return jnp.concatenate([self.place(q, np.array([0.0, 0.5])).reshape(-1, 3), self.tip(q)])

    def strains(self, ends: Array, size: Any) -> Array:
        """The stretch |r'| - 1, and the curvature (r' x r'') / |r'|^2."""
        tilt = _cubic(ends, size, np.append(_STRETCH_POINTS, _BEND_POINTS), 1)
        excess = 2 * tilt[:, 0] + dot(tilt, tilt)
        bend, inner = _cubic(ends, size, _BEND_POINTS, 2), slice(len(_STRETCH_POINTS), None)
        curvature = cross(X + tilt[inner], bend) / (1 + excess[inner, None])
        return jnp.append(excess / (1 + jnp.sqrt(1 + excess)), curvature)

    def moduli(self) -> Array:
        stretch = np.append((1 - _STEADYING) * _STRETCH_WEIGHTS, _STEADYING * _BEND_WEIGHTS)
        bending = np.repeat(_BEND_WEIGHTS, 3)
        return jnp.append(self.axial_stiffness * stretch, self.bending_stiffness * bending)

    def outputs(self, now: Now) -> dict[str, Any]:
        return super().outputs(now) | {"tension": Output(self.tension(now), "N")}

    def tension(self, now: Now) -> Array:
        """The root's load, along the cable there."""
        tangent = X + self.displacement(now.q, np.zeros(1), 1)[0, 0]
        along = (self.axes() * tangent).sum(-1) / jnp.sqrt(dot(tangent, tangent))
        return dot(now.reaction.force, along)


class ReeledCable(Cable):
    """A cable that is paid out from a reel at its root, or wound in, at a prescribed rate.

    Its nodes keep their shares of the length that is out, so its material moves through them. That
    length is its last coordinate.
    """

    deployed: Value = fields.number("m", "How much of its length is out at the start", above=0)
    rate: Value = fields.number("m/s", "Of paying out, at the start", default=0.0)
    acceleration: Value = fields.number(
        "m/s^2", "Of paying out; 0 keeps its rate", default=0.0, input=True
    )
    motion: Value = fields.history(
        "m", "[time, deployed length] rows that it is moved through, resting at each", at_least=0
    )

    def problems(self) -> Iterator[Problem]:
        yield from super().problems()
        too_long = f"more than the whole length, {self.length:g} m. Lengthen the cable."
        if self.deployed > self.length:
            yield Problem("deployed", f"is {too_long}", self.deployed)
        if self.motion is None:
            return
        yield from waypoints.jumps(self.motion, self.deployed, "deployed length")
        if self.motion[:, 1].max() > self.length:
            yield Problem("motion", f"pays out {too_long}", self.motion)
        if self.motion[:, 1].min() == 0:
            yield Problem("motion", "winds it all in. Leave some length out.", self.motion)
        for key in ("rate", "acceleration"):
            if value := getattr(self, key):
                yield Problem(key, "is given beside a motion. Remove one of them.", value)

    def band(self) -> Band:
        return super().band()._replace(imposed=1)

    def span(self, q: Array) -> Array:
        return q[-1]

    def initial_state(self) -> State:
        rest = np.zeros(self.band().free)
        held = {} if self.motion is None else {"points_passed": 0}
        return State(jnp.append(rest, self.deployed), jnp.append(rest, self.rate), held=held)

    def prescribed(self, now: Now) -> Any:
        if self.motion is None:
            return jnp.where(now.q[-1] > 0, self.acceleration, jnp.nan)  # None is left to wind in.
        return waypoints.acceleration(self.motion, self.deployed, now)

    def next_switch(self, now: Now) -> Array | None:
        return waypoints.next_time(self.motion, now)

    def switch(self, now: Now) -> State:
        passed = now.held["points_passed"]
        q, u = jnp.append(now.q[:-1], self.motion[passed, 1]), jnp.append(now.u[:-1], 0.0)
        return State(q, u, held={"points_passed": passed + 1})

    def particles(self, now: Now) -> Body:
        """The material that is at the quadrature points now, as it moves when more is paid out."""
        out, more = now.q_fixed[-1], now.q[-1] - now.q_fixed[-1]
        density = self.mass / self.length
        # Each keeps its distance from the tip, and so gets ahead of its place in the mesh. Two
        # terms of the series give its velocity and its acceleration exactly.
        shares = (np.arange(self.elements)[:, None] + _MASS_POINTS) / self.elements
        ahead = more * (1 - shares[..., None])
        tilt, bend = (self.displacement(now.q, _MASS_POINTS, order) for order in (1, 2))
        moving = self.place(now.q, _MASS_POINTS) + ahead * (X + tilt + ahead * bend / 2)
        # The center of what is wound up accelerates as some of it leaves. There may be none, so
        # that is told of the whole cable's mass, and a second body takes away what is out.
        reel = more**2 / (2 * self.length) * self._tangent(now.q)
        masses = np.tile(_MASS_WEIGHTS, self.elements) * density * out / self.elements
        return Body(
            jnp.concatenate([masses, jnp.stack([self.mass, -density * out, self.tip_mass])]),
            jnp.concatenate([moving.reshape(-1, 3), reel[None], np.zeros((1, 3)), self.tip(now.q)]),
        )

    def intake(self, now: Now) -> Array:
        tangent = self._tangent(now.q)
        return self.mass / self.length * now.u[-1] ** 3 * dot(tangent, tangent) / 2

    def tension(self, now: Now) -> Array:
        """The force that holds back its length."""
        return -now.drive[-1]

    def cautions(self, now: Now) -> dict[str, Any]:
        nearly_in = (now.u[-1] < 0) & (now.q[-1] < 0.05 * self.deployed) & (self.motion is None)
        return {
            "has paid out more than its length": now.q[-1] > self.length * (1 + 1e-6),
            "is nearly wound in, and nothing stops its reel": nearly_in,
        }

    def outputs(self, now: Now) -> dict[str, Any]:
        own = {"deployed": Output(now.q[-1], "m"), "rate": Output(now.u[-1], "m/s")}
        return own | super().outputs(now)

    def _tangent(self, q: Array) -> Array:
        return X + self.displacement(q, np.zeros(1), 1)[0, 0]
