"""A branch that a batch can still skip."""

from collections.abc import Callable
from typing import Any, TypeVar

import equinox.internal as eqxi
import jax

T = TypeVar("T")


def when(predicate: Any, function: Callable[[T], T], value: T) -> T:
    """`function(value)` if the predicate holds in any run of a batch, else `value`.

    Under `vmap` a plain `cond` does both branches. This one stays a branch, so `function` must
    leave alone the runs for which the predicate is false.
    """
    return jax.lax.cond(eqxi.unvmap_any(predicate), function, lambda same: same, value)
