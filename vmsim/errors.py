"""The errors that vmsim raises on purpose. The command prints them without a traceback."""

import difflib
import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

_UNSET: Any = object()
_LONGEST_VALUE = 120
MOST_PROBLEMS = 100
# A terminal would obey these.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class VmsimError(Exception):
    """Something that the user can put right; the message says how."""


class SimulationError(VmsimError, RuntimeError):
    """A run that could not be finished."""


class Problem(NamedTuple):
    """One fault in the input. It reads `place = value reason`."""

    place: str
    reason: str
    value: Any = _UNSET

    def __str__(self) -> str:
        value = "" if self.value is _UNSET else f" = {show(self.value)}"
        text = f"{self.place.rstrip()}{value} {self.reason}".strip()
        return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


class InputError(VmsimError, ValueError):
    """Input that cannot be used, with one line for each fault found."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        rest = ["There are more. Put these right first."] * (len(self.problems) > MOST_PROBLEMS)
        return "\n".join([*map(str, self.problems[:MOST_PROBLEMS]), *rest])

    def within(self, prefix: str) -> "InputError":
        """The same faults, each with `prefix` before its place."""
        return InputError(*(p._replace(place=prefix + p.place) for p in self.problems))


def require_result(place: str, value: Any, kind: Any, source: str) -> None:
    """Refuse an argument that is not what the function named in `source` returns."""
    if not isinstance(value, kind):
        reason = f"is a {type(value).__name__}. Give what {source} returns."
        raise InputError(Problem(place, reason))


def show(value: Any) -> str:
    """A value as it would be typed in a scenario file."""
    if getattr(value, "ndim", 0) or isinstance(value, list | tuple | str):
        value = value[:_LONGEST_VALUE]  # No more than this is shown.
    try:
        text = json.dumps(value, ensure_ascii=False, default=lambda array: array.tolist())
    except (TypeError, ValueError, AttributeError):
        text = str(value)
    text = text.replace("Infinity", "inf").replace("NaN", "nan")
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."


def suggest(word: str, known: Iterable[str], label: str) -> str:
    """The remedy for an unknown name: the nearest known one, and the list if it is short."""
    names = list(known)
    by_lower_case = {name.lower(): name for name in names}
    close = difflib.get_close_matches(str(word).lower(), by_lower_case, n=1)
    guess = f"Did you mean {show(by_lower_case[close[0]])}? " if close else ""
    if close and len(names) > 16:
        return guess.strip()
    listed = ", ".join(map(show, names[:40])) + (", ..." if len(names) > 40 else "")
    return f"{guess}{label}: {listed or 'none'}."
