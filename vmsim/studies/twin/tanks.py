"""A tank's center and principal moments for MuJoCo, worked out apart from vmsim's own formulas."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from scipy import special

from vmsim.effectors.tank import CYLINDERS, Tank
from vmsim.multibody.roles import reservoirs_of
from vmsim.scenario.scenario import Scenario

ROOTS = special.jnp_zeros(1, 400)
"""Of the derivative of the Bessel function J1."""
# Exact for the polynomials below.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
# At full and at empty the shapes have infinite slopes, which a stop's rate would run into.
_MARGIN = 1e-15


def load_of(tank: str, scenario: Scenario) -> float:
    """At the start, with its slosh masses."""
    members = (e for n, e in scenario.effectors.items() if tank in (n, *reservoirs_of(e)[:1]))
    return sum(member.liquid() for member in members)


def when_full(tank: Any) -> Any:
    """The liquid that its volume holds; None without a density."""
    cylinder = tank.model in CYLINDERS if isinstance(tank, Tank) else tank.shape == "cylinder"
    density = tank.property_of_fluid("density")
    return None if density is None else density * tank.volume(cylinder)


def room(tank: Any, load: float) -> float:
    """The whole load when it is full. A `capacity` is only of the part that does not slosh."""
    if isinstance(tank, Tank) and tank.capacity is not None:
        return tank.capacity * (load / tank.mass if tank.mass else 1.0)
    if (most := when_full(tank)) is not None:
        return most
    return np.inf if tank.model in ("constant_volume", "uniform_burn") else load


def shape(tank: Tank, fill: Any) -> tuple[Any, Any]:
    """The centroid's height along the axis, and the moments about it per unit mass."""
    height, square = 0.0, tank.radius**2
    if tank.model == "uniform_burn":
        across, along = cylinder_moments(tank.radius, tank.length, tank.inviscid)
    elif tank.model == "centrifugal_burn":
        bore = square * (1 - fill)
        along = (square + bore) / 2
        across = along / 2 + tank.length**2 / 12
    elif tank.model == "emptying":  # As a stack of discs, from the bottom up to the surface.
        surface = 2 * jnp.sin(jnp.arcsin(_inside(2 * fill - 1, -1, 1)) / 3)
        z = (surface - 1) / 2 + (surface + 1) / 2 * _NODES
        fractions = _WEIGHTS * (1 - z**2) / (_WEIGHTS @ (1 - z**2))
        along = square * fractions @ (1 - z**2) / 2
        height, across = (
            tank.radius * fractions @ z,
            along / 2 + square * fractions @ (z - fractions @ z) ** 2,
        )
    elif tank.model == "constant_density":
        across = along = 0.4 * square * _inside(fill, 0, np.inf) ** (2 / 3)
    else:
        across = along = 0.4 * square
    if tank.inviscid:
        across, along = across * (tank.model in CYLINDERS), 0.0
    return height, jnp.array([across, across, along])


def cylinder_moments(radius: Any, length: Any, inviscid: bool) -> tuple[Any, Any]:
    """Across and along a full cylinder, per unit mass."""
    across = radius**2 / 4 + length**2 / 12
    if not inviscid:
        return across, radius**2 / 2
    x = ROOTS * jnp.maximum(length / (2 * radius + 1e-150), 1e-150)
    return across - 8 * radius**2 * ((1 - jnp.tanh(x) / x) / (ROOTS**4 - ROOTS**2)).sum(), 0.0


def _inside(value: Any, low: float, high: float) -> Any:
    return jnp.clip(value, low + _MARGIN, high - _MARGIN)
