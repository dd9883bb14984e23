"""A sloshing tank's pendulum and bulk, worked out apart from vmsim's own formulas.

Only the sphere's table, which is data, and the depth at which the model stops following are shared.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy.interpolate import CubicHermiteSpline

from vmsim.effectors.slosh import LEAST_FRACTION
from vmsim.effectors.slosh_geometry import SHALLOWEST, SPHERE, SPHERE_FILLS
from vmsim.effectors.sloshing_tank import SloshingTank
from vmsim.studies.twin.tanks import ROOTS, cylinder_moments, when_full

_SPLINE = CubicHermiteSpline(SPHERE_FILLS, SPHERE.T, np.gradient(SPHERE.T, SPHERE_FILLS, axis=0))


class Equivalent(NamedTuple):
    """Heights are along the tank's axis, from its center."""

    bob_mass: Any
    length: Any
    pivot: Any
    bulk_mass: Any
    bulk_height: Any
    bulk_moments: Any
    """Across, across and along the axis, about the bulk's own center."""


def equivalent(tank: SloshingTank, liquid: Any) -> Equivalent:
    fill = jnp.maximum(liquid / when_full(tank), LEAST_FRACTION)
    mass = fill * when_full(tank)
    return _sphere(tank, fill, mass) if tank.shape == "sphere" else _cylinder(tank, fill, mass)


def frequency(pendulum: Equivalent, acceleration: Any) -> Any:
    return jnp.where(acceleration > 0, jnp.sqrt(acceleration / pendulum.length), 0.0)


def hinge_damping(tank: SloshingTank, liquid: Any, acceleration: Any) -> Any:
    """In N m s/rad, under this acceleration along the axis."""
    ratio, radius, level = tank.damping_ratio, tank.radius, tank.length * liquid / when_full(tank)
    viscosity = tank.property_of_fluid("viscosity")
    if tank.shape == "cylinder" and viscosity is not None:
        depth = jnp.maximum(level / radius, SHALLOWEST)
        decay = jnp.exp(-1.84 * depth)  # sinh and cosh would overflow in a slender tank.
        csch, sech = 2 * decay / (1 - decay**2), 2 * decay / (1 + decay**2)
        layer = viscosity**0.5 * (acceleration * radius**3) ** -0.25
        ratio += 0.79 * layer * (1 + 0.318 * csch * (1 + (1 - depth) * sech))
    if tank.baffles is not None:
        wave = radius / 10 if tank.wave_height is None else tank.wave_height
        blocked, depths = 1 - (1 - tank.baffle_width / radius) ** 2, level - tank.baffles
        exposed = jnp.clip(-depths / wave, 0, 1)
        reach = jnp.where(
            depths > 0, jnp.exp(-4.6 * depths / radius), 1 - 3 * exposed**2 + 2 * exposed**3
        )
        ratio += 2.83 * blocked**1.5 * (wave / radius) ** 0.5 * reach.sum()
    p = equivalent(tank, liquid)
    critical = 2 * p.bob_mass * p.length**2 * frequency(p, acceleration)
    return jnp.where(acceleration > 0, ratio * critical, 0.0)


def _sphere(tank: SloshingTank, fill: Any, mass: Any) -> Equivalent:
    fill = jnp.minimum(fill, SPHERE_FILLS[-1])
    row = (fill >= SPHERE_FILLS[1:-1]).sum()
    length, fraction = jnp.polyval(
        jnp.asarray(_SPLINE.c)[:, row], fill - jnp.asarray(SPHERE_FILLS)[row]
    )
    bulk = (1 - fraction) * mass
    moments = jnp.full(3, 0.0 if tank.inviscid else 0.4 * bulk * tank.radius**2)
    return Equivalent(fraction * mass, length * tank.radius, 0.0, bulk, 0.0, moments)


def _cylinder(tank: SloshingTank, fill: Any, mass: Any) -> Equivalent:
    """The bulk is what is left of the liquid once the bob, hanging at rest, is taken out."""
    depth, wavenumber = jnp.maximum(fill * tank.length, SHALLOWEST * tank.radius), ROOTS[0]
    k = wavenumber / tank.radius
    length = 1 / (k * jnp.tanh(k * depth))
    bob = 2 * mass / ((wavenumber**2 - 1) * k**2 * depth * length)
    centroid = (fill * tank.length - tank.length) / 2
    above = depth / 2 - 2 * jnp.tanh(k * depth / 2) / k
    below = bob * above / (mass - bob)
    across, along = cylinder_moments(tank.radius, depth, tank.inviscid)
    across = mass * across - bob * above**2 - (mass - bob) * below**2
    moments = jnp.array([across, across, mass * along])
    return Equivalent(bob, length, centroid + above + length, mass - bob, centroid - below, moments)
