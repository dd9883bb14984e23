"""Naming the object or controller whose own code has gone wrong."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import jax

from vmsim.dynamics.outputs import as_outputs
from vmsim.dynamics.records import Output
from vmsim.errors import InputError, Problem, suggest


@contextlib.contextmanager
def blaming(place: str, names: Mapping[str, Any]) -> Iterator[None]:
    """The first error stays as the cause, since its traceback shows the user's line."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        reason = (
            f"asks for {error}, which is not there. {suggest(str(error.args[0]), names, 'It has')}"
        )
        raise InputError(Problem(place, reason)) from error
    except (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError) as error:
        reason = (
            "needs a plain number where it has a traced one. Use jax.numpy in place of numpy and "
            "math, and jax.numpy.where in place of if."
        )
        raise InputError(Problem(place, reason)) from error


def named_values(place: str, values: Any) -> dict[str, Output]:
    """What a method returned, if that is a dict of numbers."""
    if not isinstance(values, Mapping):
        reason = f"returns a {type(values).__name__}. Return a dict by name, or an empty one."
        raise InputError(Problem(place, reason))
    for name, value in values.items():
        if (value := value.value if isinstance(value, Output) else value) is None or isinstance(
            value, str
        ):
            raise InputError(
                Problem(place, f'gives "{name}" as {value!r}. Give numbers, in SI units.')
            )
    return as_outputs(values)


def numbers(place: str, values: Any) -> dict[str, jax.Array]:
    return {name: output.value for name, output in named_values(place, values).items()}


def read_problems(part: Any) -> Iterator[Problem]:
    names = part.reads()
    if not isinstance(names, tuple | list) or not all(isinstance(name, str) for name in names):
        reason = 'is not a tuple of names. Write it like ("hub.omega",), with the comma.'
        yield Problem("reads()", reason, names)
