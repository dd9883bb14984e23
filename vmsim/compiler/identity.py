"""Telling whether a structure would be traced the same way again.

JAX takes two functions for the same if they are one object, whatever has happened to the globals
and the attributes that they read. Here those count too.
"""

import contextlib
import functools
import hashlib
import importlib.metadata
import pickle
import sys
import types
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from vmsim.compiler import runtime

_LIBRARIES = ("diffrax", "equinox", "jax", "jaxlib", "lineax", "numpy", "optimistix", "scipy")
_BUILT_IN = frozenset(("vmsim", *_LIBRARIES, *sys.stdlib_module_names))
_CODE = (types.FunctionType, type)


class _Digest(pickle.Pickler):
    """Nothing reads these pickles, so they may describe what cannot be rebuilt."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()
        file: Any = types.SimpleNamespace(write=self._hash.update)
        super().__init__(file, 5)

    def of(self, value: object) -> str:
        self.dump(value)
        return self._hash.hexdigest()


class _Structure(_Digest):
    def __init__(self) -> None:
        super().__init__()
        self.fast = True  # Equal values give the same bytes, whether or not they are one object.
        self.foreign: list[object] = []

    def reducer_override(self, value: Any) -> Any:
        if not is_foreign(value):
            return NotImplemented
        self.foreign.append(value)
        return tuple, ()


def identify(structure: object) -> tuple[str | None, list[object]]:
    """Its name in every process if it has only built-in code, and the user's own code in it."""
    digest = _Structure()
    try:
        name = digest.of(structure)
    except Exception:  # An object's own hooks may raise anything.
        return None, [structure]
    is_named = not digest.foreign and _installation() is not None
    return f"{_installation()} {name}" if is_named else None, digest.foreign


def is_foreign(value: Any) -> bool:
    """Return whether it may run a user's own code."""
    if isinstance(value, type):
        return _package(value) not in _BUILT_IN or bool(_patches(value))
    if isinstance(value, types.FunctionType):
        return _package(value) not in _BUILT_IN or "<" in value.__qualname__
    is_wrapper = isinstance(value, functools.partial) or _wrapped(value) is not None
    return is_wrapper or _package(type(value)) not in _BUILT_IN


def _patches(kind: type) -> list[Any]:
    """The methods that a user has put on one of vmsim's classes."""
    methods = (m for base in kind.__mro__ if _package(base) == "vmsim" for m in vars(base).values())
    return [m for m in methods if type(m) is types.FunctionType and _package(m) not in _BUILT_IN]


def _package(code: Any) -> str:
    name = code.__globals__.get("__name__") if hasattr(code, "__globals__") else None
    return str(name or code.__module__).partition(".")[0]


def _wrapped(value: Any) -> Any:
    return getattr(value, "__dict__", {}).get("__wrapped__") if callable(value) else None


@functools.cache
def _installation() -> str | None:
    """vmsim's source and its libraries; None if the source has changed since it was imported."""
    files = sorted(Path(runtime.__file__).parents[1].rglob("*.py"))
    if not files or max(path.stat().st_mtime for path in files) > runtime.IMPORTED_AT:
        return None
    versions = [sys.version, *map(importlib.metadata.version, _LIBRARIES)]
    return _Digest().of((versions, [path.read_bytes() for path in files]))


class _State(_Digest):
    def __init__(self, packages: set[str]) -> None:
        super().__init__()
        self._packages = packages

    def reducer_override(self, value: Any) -> Any:
        if value is tuple or value is list:
            return NotImplemented
        if isinstance(value, (*_CODE, types.ModuleType)):
            return list, (), None, iter([id(value), *self._read_by(value)])
        if (inner := _wrapped(value)) is not None:
            return list, (), None, iter([inner])
        with contextlib.suppress(Exception):
            _, *parts = value.__reduce_ex__(4)
            parts = [list(part) if isinstance(part, Iterator) else part for part in parts]
            return list, (), None, iter([type(value), *parts])
        return list, (), None, iter([id(value), getattr(value, "__dict__", None)])

    def _read_by(self, code: Any) -> list[Any]:
        if isinstance(code, types.ModuleType):
            return []
        is_own = self._is_own(_package(code))
        if isinstance(code, type):
            return (
                [*map(_unwrapped, _attributes(code)), code.__bases__] if is_own else _patches(code)
            )
        found = [code.__defaults__, code.__kwdefaults__, vars(code)] if is_own else []
        for cell in code.__closure__ or ():
            with contextlib.suppress(ValueError):  # A variable that is not yet assigned.
                found += [cell.cell_contents] * (is_own or callable(cell.cell_contents))
        if not is_own:
            return found
        names = sorted(set(_names(code.__code__)))
        found += [id(code.__code__), *(code.__globals__.get(name) for name in names)]
        modules = [*found, *map(sys.modules.get, names)]
        seen = set()
        for module in modules:  # It grows, since a module may hold others.
            if isinstance(module, types.ModuleType) and module not in seen:
                seen.add(module)
                if self._is_own(module.__name__.partition(".")[0]):
                    found += (inside := [vars(module).get(name) for name in names])
                    modules += inside
        return found

    def _is_own(self, package: str) -> bool:
        """An installed library is taken not to change, unless the scenario's code is from it."""
        place = getattr(sys.modules.get(package), "__file__", None) or ""
        return package not in _BUILT_IN and (package in self._packages or "-packages" not in place)


def state_of(foreign: Sequence[object]) -> str:
    """Of a user's code: its attributes, and the variables that it and its helpers name."""
    if not foreign:
        return ""
    packages = {_package(f if isinstance(f, _CODE) else type(f)) for f in foreign}
    return _State(packages).of(foreign)


def _attributes(kind: type) -> list[Any]:
    """Python and pickle keep notes on a class, under names with underscores."""
    own = vars(kind).items()
    return [v for name, v in own if callable(v) or not name.startswith(("__", "_abc_"))]


def _unwrapped(attribute: Any) -> Any:
    """A property's function, or a static method's."""
    names = ("fget", "func", "__func__")
    is_descriptor = isinstance(attribute, property | functools.cached_property | classmethod)
    return [getattr(attribute, name, None) for name in names] if is_descriptor else attribute


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)
