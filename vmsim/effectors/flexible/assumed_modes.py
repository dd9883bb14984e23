"""A beam and a thin plate that bend by a few assumed shapes.

The shapes depend on no parameter, so no eigenproblem stands between a parameter and its gradient.
Each point draws in toward the root by as much as bending shortens the span. That second-order
term is what stiffens a spinning or hanging body, and softens one under compression.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import Legendre

from vmsim.effectors.flexible.base import AbstractFlexible, X, bending_field, count_field, gauss
from vmsim.maths.rotations import rotated, rotation_matrix
from vmsim.maths.vectors import apply, dot, product
from vmsim.multibody.records import Body, Now, State
from vmsim.parameters import fields
from vmsim.parameters.fields import Value

_LARGEST_DEFLECTION = 0.25
_ALONG = np.linspace(0, 1, 11)


class Shapes:
    """Functions from 0 to 1, with what is needed of them at given points."""

    def __init__(self, functions: Sequence[Legendre]) -> None:
        self.functions = functions

    def at(self, points: Any, order: int = 0) -> np.ndarray:
        return np.array([function.deriv(order)(points) for function in self.functions]).T

    def overlap(self, first: int, second: int, end: float = 1.0) -> np.ndarray:
        """The integrals from 0 of one's derivative of the first order times another's."""
        points, weights = gauss(max(function.degree() for function in self.functions) + 1)
        return end * (self.at(end * points, first).T * weights) @ self.at(end * points, second)

    def shortening(self, points: np.ndarray) -> np.ndarray:
        return np.array([self.overlap(1, 1, end) for end in points]) / 2


@functools.cache
def legendre(count: int) -> Shapes:
    return Shapes([Legendre.basis(k, [0, 1]) * (2 * k + 1) ** 0.5 for k in range(count)])


@functools.cache
def cantilever(count: int, terms: int) -> Shapes:
    """The lowest modes of a clamped beam among so many polynomials, each 1 at the tip."""
    basis = Shapes([curvature.integ(2, lbnd=0) for curvature in legendre(terms).functions])
    mixes = np.linalg.eigh(basis.overlap(0, 0))[1].T[::-1][:count]  # Their stiffness is 1.
    modes = [
        sum(f * fraction for f, fraction in zip(basis.functions, mix, strict=True)) for mix in mixes
    ]
    return Shapes([mode / mode(1.0) for mode in modes])  # pyright: ignore


def tip_rotation(count: int, turn: Array) -> Array:
    """The identity for every body but the last."""
    tip = rotation_matrix(rotated(np.eye(4)[0], turn))
    return jnp.concatenate([np.broadcast_to(np.eye(3), (count - 1, 3, 3)), tip[None]])


def modal_damping(ratio: Any, stiffness: Any, mass: Any, rate: Array) -> Array:
    return -2 * ratio * jnp.sqrt(stiffness * mass) * rate


class AbstractAssumedModes(AbstractFlexible):
    """Each coordinate is a deflection at the tip. The root is clamped."""

    length: Value = fields.number("m", "From the root to the tip", above=0)
    mass: Value = fields.number("kg", "Without the tip mass", above=0)
    damping_ratio: Value = fields.number(
        "", "Of each shape by itself, without the tip mass", default=0.0, at_least=0
    )

    def straight_tip(self, q: Array) -> Array:
        return self.length * X

    def cautions(self, now: Now) -> dict[str, Any]:
        far = jnp.abs(self.particles(now).position[-1, 1:]).max() / self.length
        text = "bends by more than a quarter of its length, where its modes are no longer accurate"
        return {text: far > _LARGEST_DEFLECTION}


class ModalBeam(AbstractAssumedModes):
    """A slender beam that bends in two planes by its lowest modes, and stiffens when it spins."""

    bending_stiffness: Value = bending_field()
    modes: int = count_field("In each plane", 3, 12)

    def shapes(self) -> Shapes:
        return cantilever(self.modes, 2 * self.modes + 16)

    def initial_state(self) -> State:
        return State(q=np.zeros(2 * self.modes), u=np.zeros(2 * self.modes))

    def place(self, q: Array, points: np.ndarray) -> Array:
        shapes, q = self.shapes(), q.reshape(2, -1)
        shortening = dot(apply(shapes.shortening(points)[:, None], q), q).sum(-1) / self.length
        along = self.length * points - shortening
        return jnp.concatenate([along[:, None], apply(q, shapes.at(points))], 1)

    def particles(self, now: Now) -> Body:
        points, weights = gauss(2 * self.modes + 8)
        y, z = apply(now.q.reshape(2, -1), self.shapes().at(1.0, 1)) / self.length
        return Body(
            jnp.append(self.mass * weights, self.tip_mass),
            self.place(now.q, np.append(points, 1.0)),
            tip_rotation(len(points) + 1, jnp.stack([0 * y, -z, y])),
        )

    def outline(self, q: Array) -> Array:
        return self.place(q, _ALONG)

    def stiffness(self) -> Array:
        each = np.diag(self.shapes().overlap(2, 2)) / self.length**3
        return (jnp.broadcast_to(self.bending_stiffness, 2)[:, None] * each).ravel()

    def potential(self, now: Now) -> Array:
        return self.stiffness() * now.q**2 / 2

    def forces(self, now: Now) -> Array:
        masses = self.mass * np.tile(np.diag(self.shapes().overlap(0, 0)), 2)
        return modal_damping(self.damping_ratio, self.stiffness(), masses, now.u)


class Plate(AbstractAssumedModes):
    """A thin rectangular plate, clamped along one edge. Its root and tip are middles of edges."""

    width: Value = fields.number("m", "Along the clamped edge", above=0)
    bending_stiffness: Value = fields.number("N m", "E t^3 / (12 (1 - nu^2))", above=0)
    poisson_ratio: Value = fields.number("", "nu", default=0.3, above=-1, at_most=0.5)
    modes: int = count_field("Shapes along its length", 4, 10)
    modes_across: int = count_field("Shapes across it: flat, twisted, cambered and so on", 3, 10)

    def shapes(self) -> tuple[Shapes, Shapes]:
        # A beam's modes are flat at the tip, which a plate is not, so polynomials converge faster.
        return cantilever(self.modes, self.modes), legendre(self.modes_across)

    def initial_state(self) -> State:
        count = self.modes * self.modes_across
        return State(q=np.zeros(count), u=np.zeros(count))

    def place(self, q: Array, x: np.ndarray, y: np.ndarray) -> Array:
        """The points at these fractions of the length and of the width."""
        along, across = self.shapes()
        strips = product(across.at(y), q.reshape(self.modes_across, -1))
        shortening = dot(apply(along.shortening(x), strips), strips) / self.length
        sides = self.length * x - shortening, self.width * (y - 0.5), dot(along.at(x), strips)
        return jnp.stack(sides, 1)

    def particles(self, now: Now) -> Body:
        (x, x_weights), (y, y_weights) = gauss(self.modes + 2), gauss(max(self.modes_across, 2))
        along, across = self.shapes()
        pitch = dot(np.kron(across.at(0.5), along.at(1.0, 1)), now.q) / self.length
        roll = dot(np.kron(across.at(0.5, 1), along.at(1.0)), now.q) / self.width
        return Body(
            jnp.append(self.mass * np.kron(y_weights, x_weights), self.tip_mass),
            self.place(now.q, np.r_[np.tile(x, len(y)), 1], np.r_[np.repeat(y, len(x)), 0.5]),
            tip_rotation(len(x) * len(y) + 1, jnp.stack([roll, -pitch, 0 * roll])),
        )

    def outline(self, q: Array) -> Array:
        """Its three free edges."""
        side, end = _ALONG[::2], np.array([0.25, 0.5, 0.75])
        x, y = np.r_[side, 1 + 0 * end, side[::-1]], np.r_[0 * side, end, 1 + 0 * side]
        return self.place(q, x, y)

    def stiffness(self) -> Array:
        along, across = self.shapes()

        def term(x: tuple[int, int], y: tuple[int, int]) -> Array:
            overlap = np.kron(across.overlap(*y), along.overlap(*x))
            return overlap / (self.length ** sum(x) * self.width ** sum(y))

        bending = term((2, 2), (0, 0)) + term((0, 0), (2, 2))
        coupling, twisting = term((2, 0), (0, 2)) + term((0, 2), (2, 0)), 2 * term((1, 1), (1, 1))
        energy = bending + self.poisson_ratio * coupling + (1 - self.poisson_ratio) * twisting
        return self.bending_stiffness * self.length * self.width * energy

    def potential(self, now: Now) -> Array:
        return dot(now.q, apply(self.stiffness(), now.q)) / 2

    def forces(self, now: Now) -> Array:
        masses = self.mass * np.tile(np.diag(self.shapes()[0].overlap(0, 0)), self.modes_across)
        return modal_damping(self.damping_ratio, jnp.diagonal(self.stiffness()), masses, now.u)
