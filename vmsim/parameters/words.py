"""Parameters that are not numbers: choices, flags, text and the names of other parts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vmsim.errors import suggest
from vmsim.parameters.specs import Spec
from vmsim.parameters.units import BadValueError


@dataclass(frozen=True, kw_only=True)
class Choice(Spec):
    """One of a few words, in any letter case."""

    options: tuple[str, ...]

    def read(self, value: Any) -> Any:
        word = value.strip().lower() if isinstance(value, str) else None
        if word not in self.options:
            raise BadValueError(f"is not an option. {suggest(value, self.options, 'Options')}")
        return word

    def schema(self) -> dict[str, Any]:
        return {"enum": list(self.options)}


@dataclass(frozen=True, kw_only=True)
class Flag(Spec):
    def read(self, value: Any) -> Any:
        if not isinstance(value, bool | np.bool_):
            raise BadValueError("is neither true nor false. Write one of them, without quotes.")
        return bool(value)

    def schema(self) -> dict[str, Any]:
        return {"type": "boolean"}


@dataclass(frozen=True, kw_only=True)
class Text(Spec):
    def read(self, value: Any) -> Any:
        if not isinstance(value, str):
            raise BadValueError("is not a name. Give one, in quotes.")
        return value

    def schema(self) -> dict[str, Any]:
        return {"type": "string"}


@dataclass(frozen=True, kw_only=True)
class Reference(Text):
    """The name of another effector, or with `several` a list of different names."""

    several: bool = False

    def read(self, value: Any) -> Any:
        if not (self.several and isinstance(value, list | tuple)):
            return super().read(value)
        names = tuple(Text.read(self, name) for name in value)
        if not names or len(set(names)) < len(names):
            raise BadValueError("does not list different names. Give one or more, each once.")
        return names

    def schema(self) -> dict[str, Any]:
        several = {"type": ["string", "array"], "items": super().schema(), "minItems": 1}
        return several if self.several else super().schema()


def as_names(value: str | tuple[str, ...] | None) -> tuple[str, ...]:
    """Those in a `Reference`."""
    return () if value is None else (value,) if isinstance(value, str) else value
