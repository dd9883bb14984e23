"""A user's function or network as a parameter."""

import contextlib
import inspect
from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax

from vmsim.compiler.tracing import is_traced
from vmsim.parameters.specs import Spec
from vmsim.parameters.units import BadValueError


class Function(eqx.Module):
    """Its arrays are leaves and all else is structure, so plain `jit` and `grad` can take it."""

    arrays: list[Any]
    others: tuple[Any, ...] = eqx.field(static=True)
    structure: Any = eqx.field(static=True)

    def __call__(self, *arguments: Any) -> Any:
        return self.unwrapped()(*arguments)

    def unwrapped(self) -> Any:
        return jax.tree.unflatten(self.structure, eqx.combine(self.arrays, list(self.others)))

    def __repr__(self) -> str:
        return getattr(inner := self.unwrapped(), "__name__", type(inner).__name__)


@dataclass(frozen=True, kw_only=True)
class Callable(Spec):
    def read(self, value: Any) -> Any:
        if isinstance(value, Function):
            return value
        if not callable(value):
            raise BadValueError("cannot be called. Give a function or an equinox module.")
        leaves, structure = jax.tree.flatten(value)
        arrays, others = eqx.partition(leaves, eqx.is_array)
        if any(is_traced(_captured(leaf)) for leaf in others):
            raise BadValueError(
                "has captured a traced value. Pass that value as `parameters`, or bind it with "
                "equinox.Partial."
            )
        return Function(arrays, tuple(others), structure)


def _captured(function: Any) -> list[Any]:
    found = [getattr(function, key, None) for key in ("args", "keywords", "__defaults__")]
    for cell in (function.__closure__ or ()) if inspect.isfunction(function) else ():
        with contextlib.suppress(ValueError):  # A variable that is not yet assigned.
            found.append(cell.cell_contents)
    return found
