"""A tank's center and principal moments for MuJoCo, worked out apart from vmsim's own formulas."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from scipy import special

from vmsim.effectors.tank import CYLINDERS, Tank

# Exact for the polynomials below.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)
_ROOTS = special.jnp_zeros(1, 400)


def capacity(tank: Tank, load: float) -> float:
    """Of the part that does not slosh."""
    if tank.capacity is not None:
        return tank.capacity
    if (density := tank.property_of_fluid("density")) is None or load == 0:
        return tank.mass
    return density * tank.volume(tank.model in CYLINDERS) * tank.mass / load


def shape(tank: Tank, fill: Any) -> tuple[Any, Any]:
    """The centroid's height along the axis, and the moments about it per unit mass."""
    height, square = 0.0, tank.radius**2
    if tank.model in CYLINDERS:
        bore = square * (1 - fill) if tank.model == "centrifugal_burn" else 0.0
        along = (square + bore) / 2
        across = along / 2 + tank.length**2 / 12
    elif tank.model == "emptying":  # As a stack of discs, from the bottom up to the surface.
        surface = 2 * jnp.sin(jnp.arcsin(jnp.clip(2 * fill - 1, 1e-12 - 1, 1)) / 3)
        z = (surface - 1) / 2 + (surface + 1) / 2 * _NODES
        shares = _WEIGHTS * (1 - z**2) / (_WEIGHTS @ (1 - z**2))
        along = square * shares @ (1 - z**2) / 2
        height, across = (
            tank.radius * shares @ z,
            along / 2 + square * shares @ (z - shares @ z) ** 2,
        )
    else:
        across = along = 0.4 * square * (fill ** (2 / 3) if tank.model == "constant_density" else 1)
    if tank.inviscid and tank.model == "uniform_burn":
        x = _ROOTS * jnp.maximum(tank.length / (2 * tank.radius + 1e-150), 1e-150)
        across = across - 8 * square * ((1 - jnp.tanh(x) / x) / (_ROOTS**4 - _ROOTS**2)).sum()
    if tank.inviscid:
        across, along = across * (tank.model in CYLINDERS), 0.0
    return height, jnp.array([across, across, along])
