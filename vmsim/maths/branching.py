"""A branch that a batch can still skip."""

from collections.abc import Callable
from typing import Any, TypeVar

import equinox.internal as eqxi
import jax

T = TypeVar("T")


def when(predicate: Any, function: Callable[[T], T], value: T) -> T:
    """`function(value)` if the predicate holds in any run of a batch, else `value`.

    Under `vmap` a plain `cond` does both branches. This one stays a branch, so `function` must
    leave alone the runs for which the predicate is false. Reverse mode computes the branch
    again, since to keep its intermediate values it would have to make them up for the other one.
    """
    taken = jax.checkpoint(function, prevent_cse=False)
    return jax.lax.cond(eqxi.unvmap_any(predicate), taken, lambda same: same, value)
