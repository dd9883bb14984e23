"""An engine's thrust over time, for the twin. An engine's control is its thrust in N."""

import itertools
from typing import Any

import jax.numpy as jnp
import numpy as np

from vmsim.effectors.thruster import Thruster


def pieces(engine: Thruster) -> np.ndarray:
    """Rows of a start, an end, and the demand at each, with a straight line between."""
    burns = [[0.0, np.inf]] if engine.burns is None else engine.burns
    if engine.curve is None:
        return np.array([[on, off, 1.0, 1.0] for on, off in burns]).reshape(-1, 4)
    points, rows = np.r_[[[0.0, 0.0]], engine.curve], []
    for on, off in burns:
        for (start, low), (end, high) in itertools.pairwise(points):
            if (length := min(end, off - on) - start) > 0:
                last = low + (high - low) * length / (end - start)
                rows.append([on + start, on + start + length, low, last])
    return np.array(rows).reshape(-1, 4)


def full_thrust(engine: Thruster, left: Any, loaded: Any) -> Any:
    """What multiplies the demand, with this much propellant left. With a curve it is a share."""
    thrust = engine.thrust if engine.curve is None else 1.0
    if engine.thrust_per_kg is not None:
        thrust = thrust + engine.thrust_per_kg * left
    if engine.blowdown_ratio is not None:
        final_volume = engine.blowdown_ratio ** (1 / engine.gas_exponent)
        share = left / jnp.where(loaded > 0, loaded, 1.0)
        thrust = thrust / (share + (1 - share) * final_volume) ** engine.gas_exponent
    return thrust
