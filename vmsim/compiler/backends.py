"""Choosing between native code and XLA, and between a processor and an accelerator."""

import contextlib
import contextvars
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax

from vmsim.errors import InputError, Problem, suggest

CHOICES = ("auto", "native", "xla")
ACCELERATED_RUNS = 1024
"""A smaller batch leaves a GPU idle, and waits for each of its steps in turn."""


class Backend(NamedTuple):
    """What ran a program, "native" or "xla", and why."""

    name: str
    reason: str


NATIVE = Backend("native", "The program runs on a processor and has only operations it compiles.")
ASKED_FOR = Backend("xla", "It was asked for.")

_wanted = jax.make_user_context(None)  # So a user's `jit` compiles again for another back end.
_last: contextvars.ContextVar[Backend | None] = contextvars.ContextVar("last", default=None)


@contextlib.contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Within this `with` block, run on "native" code or on "xla".

    "auto" takes native code on a processor, and XLA on an accelerator or for an operation that only
    XLA has; "native" refuses that operation. The variable VMSIM_BACKEND sets the default.
    """
    with _wanted(checked("backend", name)):
        yield


def last_backend() -> Backend | None:
    """The `name` of what ran this thread's last program, and the `reason`; None before the first.

    Under your own `jit` it is set when that compiles.
    """
    return _last.get()


def wanted() -> str:
    return _wanted.value or checked("VMSIM_BACKEND", os.environ.get("VMSIM_BACKEND") or "auto")


def report(backend: Backend | None) -> None:
    _last.set(backend)


def fall_back(reason: str) -> None:
    if wanted() == "native":
        remedy = f'cannot be used. {reason} Leave it out, or give "xla".'
        raise InputError(Problem("backend", remedy, "native"))
    report(Backend("xla", reason))


def device_for(runs: int) -> Any:
    """The one that the user has set, else an accelerator for a large batch, else a processor."""
    if (chosen := jax.config.jax_default_device) is not None and wanted() != "native":  # pyright: ignore[reportAttributeAccessIssue]
        return jax.local_devices(backend=chosen)[0] if isinstance(chosen, str) else chosen
    if runs < ACCELERATED_RUNS or wanted() == "native":
        with contextlib.suppress(RuntimeError):  # JAX_PLATFORMS may leave the processor out.
            return jax.local_devices(backend="cpu")[0]
    return jax.local_devices()[0]


def checked(place: str, name: object) -> str:
    if not isinstance(name, str) or name not in CHOICES:
        reason = f"is not known. {suggest(str(name), CHOICES, 'Back ends')}"
        raise InputError(Problem(place, reason, name))
    return name
