"""Telling plain numbers, which can be checked, from those that JAX is tracing."""

from typing import Any

import jax


def is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))  # pyright: ignore[reportAttributeAccessIssue]
