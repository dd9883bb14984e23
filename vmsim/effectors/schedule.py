"""Rows of [on, off] times, followed by counting their edges. None is always on."""

from typing import Any

import jax.numpy as jnp
from jax import Array


def next_edge(times: Any, passed: Array) -> Array | None:
    return None if times is None else jnp.append(times, jnp.inf)[passed]


def last_edge(times: Any, passed: Array) -> Any:
    return 0.0 if times is None else jnp.append(0.0, times)[passed]


def is_on(times: Any, passed: Array) -> Any:
    return True if times is None else passed % 2 == 1
