"""What a study keeps of each run."""

import re
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from vmsim.compiler.tracing import is_traced
from vmsim.errors import InputError, Problem
from vmsim.simulation.labels import LABELS, dimensions
from vmsim.simulation.trajectory import Trajectory
from vmsim.systems.ports import Output

Outputs = str | Iterable[str] | Callable[[Trajectory], Any] | None
"""Names of outputs or events; or a function that gives an array, or a dict of them; or all."""

_NAME = re.compile(r"\w[^/\x00-\x1f]*")
_RESERVED = ("run", "time", "status", "reason", "parameter", "order", "nominal", "sigma", *LABELS)


class Kept(NamedTuple):
    """One quantity of one run."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    unit: str


class Named(NamedTuple):
    """Picks outputs and events by name; every output if there are no names."""

    names: tuple[str, ...] | None

    def __call__(self, trajectory: Trajectory) -> dict[str, Output]:
        return {
            name: Output(trajectory.events[name], "s")
            if name in trajectory.events
            else Output(trajectory[name], trajectory.unit(name))
            for name in (trajectory if self.names is None else self.names)
            if name != "time"
        }


def as_function(outputs: Outputs) -> Callable[[Trajectory], Any]:
    if outputs is None or callable(outputs):
        return outputs or Named(None)
    names: Any = tuple(outputs) if isinstance(outputs, list | tuple) else (outputs,)
    if not all(isinstance(name, str) for name in names):
        reason = "is neither a list of names nor one function. A function may return a dict."
        raise InputError(Problem("outputs", reason))
    return Named(names)


def keep(function: Callable[[Trajectory], Any], trajectory: Trajectory) -> dict[str, Output]:
    """The function's results, by name and as floats, so that NaN can mark a failed run."""
    results = function(trajectory)
    kept = OrderedDict()
    for name, value in (results if isinstance(results, Mapping) else {"value": results}).items():
        if not isinstance(name, str) or not _NAME.fullmatch(name) or name in _RESERVED:
            reason = "cannot name a result. Start with a letter, use no slash, and none of: "
            raise InputError(Problem(f'outputs: "{name}"', f"{reason}{', '.join(_RESERVED)}."))
        value, unit = (value.value, value.unit) if isinstance(value, Output) else (value, "")
        try:
            kept[name] = Output((jnp if is_traced(value) else np).asarray(value) * 1.0, unit)
        except (TypeError, ValueError):
            reason = f"is a {type(value).__name__}. Return an array, or a dict of arrays."
            raise InputError(Problem(f'outputs: "{name}"', reason)) from None
        if np.iscomplexobj(kept[name].value):
            raise InputError(
                Problem(f'outputs: "{name}"', "is complex. Return its size or its parts.")
            )
    if not kept:
        raise InputError(Problem("outputs", 'keeps nothing. Name one, as in ["hub.omega"].'))
    return kept


def describe(kept: Mapping[str, Output], samples: int) -> dict[str, Kept]:
    """A first axis as long as the run's samples is taken to be time."""
    layout = {}
    for name, output in kept.items():
        shape = tuple(output.value.shape)
        timed = shape[:1] == (samples,)
        dims = ("time",) * timed + dimensions(name, shape[timed:])
        layout[name] = Kept(dims, shape, output.unit)
    return layout


def needs_plain_numbers(error: Exception) -> bool:
    """Whether a function failed only because JAX traced it."""
    return isinstance(error, jax.errors.JAXTypeError | jax.errors.JAXIndexError)
