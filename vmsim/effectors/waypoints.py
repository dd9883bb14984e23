"""A coordinate that is moved through [time, value] rows. Its effector holds `points_passed`."""

from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.records import Now
from vmsim.errors import Problem
from vmsim.maths.vectors import divide


def jumps(motion: Any, start: Any, name: str) -> Iterator[Problem]:
    times, values = np.r_[[[0.0, start]], motion].T
    if ((np.diff(times) == 0) & (np.diff(values) != 0)).any():
        reason = f"jumps. Allow time between values, and start from the initial {name}."
        yield Problem("motion", reason, motion)


def next_time(motion: Any, now: Now) -> Array | None:
    return None if motion is None else jnp.append(motion[:, 0], jnp.inf)[now.held["points_passed"]]


def acceleration(motion: Any, start: Any, now: Now) -> Array:
    rows = jnp.concatenate([jnp.array([[0.0, start]]), motion])
    passed = now.held["points_passed"]
    piece = jnp.minimum(passed, len(motion) - 1)
    duration, change = rows[piece + 1] - rows[piece]
    s = divide(now.time - rows[piece, 0], duration)
    # The move of least jerk, 10 s^3 - 15 s^4 + 6 s^5, which starts and ends without a jolt.
    return jnp.where(
        passed == piece, divide(60 * change, duration**2) * s * (1 - s) * (1 - 2 * s), 0.0
    )
