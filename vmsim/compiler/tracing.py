"""Tools for traced values: telling them from numbers, their dependencies, and a branch."""

from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import equinox.internal as eqxi
import jax
from jax.interpreters.partial_eval import dce_jaxpr

T = TypeVar("T")


def is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))  # pyright: ignore[reportAttributeAccessIssue]


def constant(tree: T) -> T:
    """The same values, with no derivative. Leaves that are not arrays may be among them."""
    arrays, rest = eqx.partition(tree, eqx.is_array)
    return eqx.combine(jax.lax.stop_gradient(arrays), rest)


def dependencies(
    function: Callable[[dict[str, Any]], dict[str, Any]], example: dict[str, Any]
) -> dict[str, list[str]]:
    """For each array that the function returns, the names of those that it is computed from."""
    program, results = jax.make_jaxpr(function, return_shape=True)(example)
    found = {}
    for name in results:
        _, used = dce_jaxpr(program.jaxpr, [other == name for other in sorted(results)])
        found[name] = [key for key, needed in zip(sorted(example), used, strict=True) if needed]
    return found


def when(predicate: Any, function: Callable[[T], T], value: T) -> T:
    """`function(value)` if the predicate holds in any run of a batch, else `value`.

    Under `vmap` a plain `cond` does both branches. This one stays a branch, so `function` must
    leave alone the runs for which the predicate is false. Reverse mode computes the branch
    again, since to keep its intermediate values it would have to make them up for the other one.
    """
    taken = jax.checkpoint(function, prevent_cse=False)
    return jax.lax.cond(eqxi.unvmap_any(predicate), taken, lambda same: same, value)
