"""Added mass in an unbounded ideal fluid, per unit of its density, and the load that it gives.

A matrix is 6 x 6: three translations, then three rotations.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.effectors.marine.media import Fluid
from vmsim.effectors.marine.solids import Solid
from vmsim.maths.solves import solve
from vmsim.maths.vectors import (
    apply,
    apply_transpose,
    cross,
    dot,
    outer,
    product,
)
from vmsim.multibody.records import Frame

# The trapezoidal rule in log(lambda) converges exponentially. These nodes reach rounding for
# ratios of semi-axes up to 10,000.
_STEP = 0.5
_NODES = np.exp(np.arange(-56.0, 26.0, _STEP))


def of_sphere(solid: Solid) -> Array:
    """Of the same volume."""
    return _blocks(solid.volume / 2 * np.eye(3), jnp.zeros((3, 3)))


def of_ellipsoid(solid: Solid) -> Array:
    """Of the ellipsoid with the same volume, and the proportions and axes of the same inertia.

    These are Lamb's coefficients, whose integrals are Carlson's R_D. They are written for the
    tensor S whose eigenvalues are the squared semi-axes, so no eigenvectors are needed, and equal
    axes divide by nothing.
    """
    eye, shape = jnp.eye(3), solid.spread / jnp.trace(solid.spread)
    others = eye - shape  # b^2 + c^2
    adjugate = cross(jnp.roll(shape, -1, 0), jnp.roll(shape, -2, 0))  # b^2 c^2
    determinant = dot(shape[0], adjugate[0])
    cubic = ((_NODES + 1) * _NODES + jnp.trace(adjugate)) * _NODES + determinant
    weights = jnp.sqrt(determinant) * _STEP * _NODES / (cubic * jnp.sqrt(cubic))
    zeroth, first, second = ((weights * _NODES**power).sum() for power in range(3))
    alpha = zeroth * adjugate + first * others + second * eye
    slope = zeroth * shape + first * eye  # (gamma - beta) / (b^2 - c^2)
    gap = product(others, others) - 4 * adjugate  # (b^2 - c^2)^2
    size = jnp.cbrt((3 / (4 * np.pi) * solid.volume) ** 2 / determinant)
    turning = size / 5 * solve(2 * eye - product(others, slope), product(gap, slope))
    return solid.volume * _blocks(solve(2 * eye - alpha, alpha), turning)


def of_cylinder(solid: Solid, axis: Array) -> Array:
    """Of the same volume and the same spread along the axis: strips across, and a disc along."""
    length = jnp.sqrt(12 * dot(axis, apply(solid.spread, axis)))
    radius, along = jnp.sqrt(solid.volume / (np.pi * length)), outer(axis, axis)
    across = np.eye(3) - along
    turning = solid.volume * length**2 / 12 + 16 / 45 * radius**5
    return _blocks(solid.volume * across + 8 / 3 * radius**3 * along, turning * across)


def of_contents(solid: Solid) -> Array:
    """Of fluid that fills the solid and moves with it."""
    return solid.volume * _blocks(jnp.eye(3), solid.gyration())


def relative_twist(parent: Frame, fluid: Fluid) -> Array:
    velocity = apply_transpose(parent.rotation, parent.velocity - fluid.velocity)
    return jnp.concatenate([velocity, parent.omega])


def kirchhoff(matrix: Array, parent: Frame, fluid: Fluid) -> Array:
    """The wrench of added mass on a parent whose origin moves steadily and that turns steadily."""
    twist = relative_twist(parent, fluid)
    impulse = apply(matrix, twist)
    velocity, omega, linear, angular = twist[:3], twist[3:], impulse[:3], impulse[3:]
    driving = apply_transpose(parent.rotation, fluid.acceleration) + cross(omega, velocity)
    turning = [cross(omega, linear), cross(omega, angular) + cross(velocity, linear)]
    return apply(matrix[:, :3], driving) - jnp.concatenate(turning)


def _blocks(moving: Array, turning: Array) -> Array:
    zero = jnp.zeros((3, 3))
    return jnp.block([[moving, zero], [zero, turning]])
