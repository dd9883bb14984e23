"""Functions of pytrees as functions of flat arrays, each traced once for its structure."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from vmsim.compiler import cache
from vmsim.compiler.functions import (
    Form,
    Function,
    Marks,
    Scope,
    is_inexact,
    marked,
    merged,
    within,
)
from vmsim.compiler.jaxprs import Program
from vmsim.compiler.kernels import building

_ARRAYS = (np.ndarray, np.generic, jax.Array)


class Structure(NamedTuple):
    """A pytree less its arrays."""

    tree: Any
    marks: Marks
    """Which leaves are arrays."""
    others: tuple[Hashable, ...]

    def filled(self, arrays: Sequence[Any]) -> Any:
        return self.tree.unflatten(merged(self.marks, arrays, self.others))

    def numbered(self, is_wanted: Callable[[Any], bool]) -> list[Any]:
        """The outermost nodes that are wanted, with their arrays' places as their only leaves."""
        places = merged(self.marks, range(sum(self.marks)), [None] * len(self.marks))
        return list(filter(is_wanted, jax.tree.leaves(self.tree.unflatten(places), is_wanted)))


def split(value: Any, kinds: Any = _ARRAYS) -> tuple[list[Any], Structure]:
    leaves, tree = jax.tree.flatten(value)
    marks = tuple([isinstance(leaf, kinds) for leaf in leaves])
    others = tuple([None if mark else leaf for leaf, mark in zip(leaves, marks, strict=True)])
    return marked(leaves, marks), Structure(tree, marks, others)


def resizable_inputs(structure: Structure) -> dict[int, str]:
    """The arrays whose first axes may have any length, by their places, with the axes' names.

    A node says which of its own they are by `__resizable__`, which gives them by those names.
    """
    return {
        index: name
        for node in structure.numbered(lambda node: hasattr(type(node), "__resizable__"))
        for name, part in node.__resizable__().items()
        for index in jax.tree.leaves(part)
    }


class Signature(NamedTuple):
    """What a caller must know of a program, which saves tracing it."""

    outputs: list[Form]
    example: Any
    """A result with stand-ins for its arrays. A pytree's own structure does not survive pickle."""
    differentiable: Marks


class Whole(Function):
    is_whole = True

    def __init__(
        self,
        function: Callable[..., Any],
        structure: Structure,
        forms: Sequence[Form],
        key: str | None,
    ) -> None:
        self._function, self._structure, self._forms = function, structure, forms
        self.key = key
        self.scope: Scope = {}
        self.sizes = {
            d: i for i, form in enumerate(forms) for d in form.shape if isinstance(d, str)
        }
        self.is_closed = True
        """Whether its inputs are all that it reads, and its outputs all that it does."""
        if not isinstance(signature := key and cache.read(key), Signature):
            signature = self._signature()
        self.outputs, self.example, self._differentiable = signature
        self.result = split(self.example)[1]

    def _signature(self) -> Signature:
        with building("Tracing the model"):
            program = self.program
        self.is_closed = is_closed(program)
        inexact = tuple(is_inexact(form.dtype) for form in self._forms)
        outputs = list(map(Form.of, program.out_avals))
        example = self.result.filled([np.zeros(())] * len(outputs))
        signature = Signature(outputs, example, super().reach(inexact))
        if self.key and self.is_closed:
            cache.write(self.key, signature)
        return signature

    def apply(self, *arrays: Any) -> Sequence[Any]:
        with within(self.scope):
            results, self.result = split(self._function(*self._structure.filled(arrays)))
        return list(map(jnp.asarray, results))

    def inputs(self) -> Sequence[Any]:
        return self._inputs

    def inputs_within(self, kind: type) -> list[int]:
        """The places of those that belong to nodes of this type."""
        return jax.tree.leaves(self._structure.numbered(lambda node: isinstance(node, kind)))

    @functools.cached_property
    def _inputs(self) -> list[Any]:
        names = list(self.sizes)
        symbols = dict(zip(names, jax.export.symbolic_shape(",".join(names)), strict=True))
        return [
            jax.ShapeDtypeStruct(tuple(symbols.get(str(d), d) for d in shape), dtype)
            for shape, dtype in self._forms
        ]

    def reach(self, varied: Marks) -> Marks:
        return tuple(mark and any(varied) for mark in self._differentiable)


def is_closed(program: Program) -> bool:
    return not program.effects and not any(isinstance(c, jax.core.Tracer) for c in program.consts)  # pyright: ignore[reportAttributeAccessIssue]
