"""The ways in which vmsim's functions are compiled.

They take any pytrees by position. The arrays in those are traced, and all else is structure.
"""

import collections
import contextlib
import contextvars
import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

import equinox as eqx
import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from vmsim.compiler import backends
from vmsim.compiler.call import call
from vmsim.compiler.functions import Form, Traced, current_scope, marked, within
from vmsim.compiler.identity import identify, state_of
from vmsim.compiler.programs import Structure, Whole, is_closed, resizable_inputs, split
from vmsim.compiler.waiting import waiting

P = ParamSpec("P")
T = TypeVar("T")

_TRACER = jax.core.Tracer  # pyright: ignore[reportAttributeAccessIssue]
_KEPT = 32  # The programs that each function keeps in memory.
_folding: contextvars.ContextVar[type | None] = contextvars.ContextVar("folding", default=None)


def traced_once(function: Callable[P, T], is_shared: bool = False) -> Callable[P, T]:
    """Within one program it is traced once for each structure, however often it is called.

    Outside a program it is a plain function, unless it was made within one.
    """
    own = current_scope()

    @functools.wraps(function)
    def wrapper(*arguments: Any) -> Any:
        if (scope := current_scope() if own is None else own) is None:
            return function(*arguments)  # pyright: ignore[reportCallIssue]
        arrays, structure = split(arguments)
        key = (function, structure, tuple([(a.shape, a.dtype) for a in arrays]))
        if (found := scope.get(key)) is None:
            results: list[Structure] = []

            def flat(*arrays: Any) -> list[Any]:
                traced, result = split(function(*structure.filled(arrays)), _TRACER)  # pyright: ignore[reportCallIssue]
                results.append(result)
                return traced

            with within(scope):
                program = jax.make_jaxpr(flat)(*(jax.ShapeDtypeStruct(*form) for form in key[2]))
            if not is_closed(program):
                return results[0].filled(jaxpr_as_fun(program)(*arrays))
            everything = (True,) * len(program.out_avals)
            found = scope[key] = *Traced(program, scope, is_shared).pruned(everything), results[0]
        traced, kept, result = found
        return result.filled(call(traced, marked(arrays, kept)))

    return wrapper  # pyright: ignore[reportReturnType]


def compiled_once(function: Callable[P, T]) -> Callable[P, T]:
    """As `traced_once`, and native code has it as one subroutine, as it has each derivative.

    It suits a large function whose callers all need most of its results.
    """
    return traced_once(function, is_shared=True)


@contextlib.contextmanager
def folding(kind: type) -> Iterator[None]:
    """Programs made in this block count on the plain zeros and ones in arguments of this type.

    They are then faster, but a change to one of those numbers compiles them again.
    """
    token = _folding.set(kind)
    try:
        yield
    finally:
        _folding.reset(token)


class _Recent(collections.OrderedDict[Hashable, Any]):
    def made(self, key: Hashable, make: Callable[[], T]) -> T:
        if (found := self.pop(key, None)) is None:
            found = make()
        self[key] = found
        while len(self) > _KEPT:
            self.popitem(last=False)
        return found


class Bound(Generic[T]):
    """A program with its operands."""

    def __init__(self, program: Whole, arrays: Sequence[Any]) -> None:
        self.program, self._arrays = program, arrays
        self.example: T = program.example
        """A result with stand-ins for its arrays. Nothing is compiled for this."""

    def __call__(self) -> T:
        program, arrays = self.program, self._arrays
        if program.is_closed and backends.wanted() != "xla":
            function = program
            if (kind := _folding.get()) is not None:
                function = program.folded(_zeros_and_ones(arrays, program.inputs_within(kind)))
            return program.result.filled(call(function, arrays))
        if backends.wanted() == "xla":
            backends.report(backends.ASKED_FOR)
        else:
            backends.fall_back("The program prints, calls Python, or has captured a traced value.")
        with waiting("Compiling and running with XLA"), _on_a_device():
            return program.result.filled(
                program.once("xla", lambda: jax.jit(program.inline))(*arrays)
            )


class compiled(Generic[P, T]):
    """A program of its own, as native code where it can be. Within another it is a part of that."""

    def __init__(self, function: Callable[P, T]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._structures, self._programs = function, _Recent(), _Recent()

    def __call__(self, *arguments: P.args, **_: P.kwargs) -> T:
        if current_scope() is not None or jax.config.jax_disable_jit:  # pyright: ignore[reportAttributeAccessIssue]
            return self._function(*arguments, **_)
        return self.bind(*arguments, **_)()

    def bind(self, *arguments: P.args, **_: P.kwargs) -> Bound[T]:
        arrays, structure = split(arguments)
        name, foreign, resizable, token = self._structures.made(
            structure, lambda: (*identify(structure), resizable_inputs(structure), object())
        )
        shapes = [array.shape for array in arrays]
        for index, dimension in resizable.items():
            shapes[index] = (dimension, *shapes[index][1:])
        forms = tuple(map(Form, shapes, [array.dtype for array in arrays]))

        def make() -> Whole:
            place = f"{self._function.__module__}.{self._function.__qualname__}"
            key = name and f"{place} {name} {forms}"
            return Whole(self._function, structure, forms, key)

        program = self._programs.made(key := (token, forms, state_of(foreign)), make)
        if not program.is_closed and any(isinstance(c, _TRACER) for c in program.program.consts):
            del self._programs[key]
        return Bound(program, arrays)


def _zeros_and_ones(arrays: Sequence[Any], places: Sequence[int]) -> dict[int, np.ndarray]:
    return {
        index: np.where(np.isin(array, (-1, 0, 1)), array, np.nan)
        for index in places
        if not isinstance(array := arrays[index], _TRACER) and array.dtype == float
    }


def remembered(make: Callable[P, T]) -> Callable[P, T]:
    """It is called again only for other structures or shapes, or if a user's code has changed."""
    structures, results = _Recent(), _Recent()

    @functools.wraps(make)
    def wrapper(*arguments: P.args, **_: P.kwargs) -> T:
        arrays, structure = split(arguments)
        foreign, token = structures.made(structure, lambda: (identify(structure)[1], object()))
        key = (token, tuple(map(Form.of, arrays)), state_of(foreign), backends.wanted())
        return results.made(key, lambda: make(*arguments, **_))

    return wrapper


def jitted(function: Callable[P, T]) -> Callable[P, T]:
    """XLA compiles it, and calls the native code of the programs within it.

    This is for a few operations around a run, which may then change without compiling that run.
    """

    @remembered
    def program(*arguments: Any) -> dict[str, Any]:
        structure = split(arguments)[1]
        return {"run": eqx.filter_jit(lambda arrays: function(*structure.filled(arrays)))}  # pyright: ignore[reportCallIssue]

    @functools.wraps(function)
    def wrapper(*arguments: P.args, **_: P.kwargs) -> T:
        found = program(*arguments)
        backends.report(found.get("backend"))
        with waiting("Compiling and running"), _on_a_device():
            results = found["run"](split(arguments)[0])
        found["backend"] = backends.last_backend()
        return results

    return wrapper


def _on_a_device() -> contextlib.AbstractContextManager[object]:
    """Naming the default one too would set its programs apart from those of other callers."""
    device = backends.device_for(1)
    is_usual = device == jax.local_devices()[0]
    return contextlib.nullcontext() if is_usual else jax.default_device(device)
