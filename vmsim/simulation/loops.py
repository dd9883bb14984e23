"""A while loop that JAX can differentiate in both modes."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import equinox.internal as eqxi
import jax

T = TypeVar("T")
_LONGEST_SCAN = 160


def recomputed(function: Callable[..., T]) -> Callable[..., T]:
    """For use inside a loop: reverse mode stores the function's inputs alone, and runs it again."""
    return jax.checkpoint(function, prevent_cse=False)  # pyright: ignore[reportPrivateImportUsage]


def when(predicate: Any, function: Callable[[T], T], value: T) -> T:
    """`function(value)` if the predicate holds in any run of a batch, else `value`.

    Under `vmap` a plain `cond` does both branches. This one stays a branch, so `function` must
    leave alone the runs for which the predicate is false.
    """
    return jax.lax.cond(eqxi.unvmap_any(predicate), function, lambda same: same, value)


def repeat(
    unfinished: Callable[[T], Any], body: Callable[[T], T], value: T, bound: int | None
) -> T:
    """Apply `body` until every run of a batch has finished. It must leave finished runs alone.

    With a `bound` on the number of turns, this is nested scans that skip what is not needed.
    Reverse mode can run through those, and each level stores only its own turns' states.
    """
    if bound is None:
        return jax.lax.while_loop(lambda v: eqxi.unvmap_any(unfinished(v)), body, value)
    levels = max(1, math.ceil(math.log(bound, _LONGEST_SCAN)))
    length = math.ceil(bound ** (1 / levels))
    length += length**levels < bound

    def scanned(inner: Callable[[T], T]) -> Callable[[T], T]:
        turn = recomputed(lambda v: when(unfinished(v), inner, v))
        return lambda v: jax.lax.scan(lambda v, _: (turn(v), None), v, length=length)[0]

    for _ in range(levels):
        body = scanned(body)
    return body(value)
