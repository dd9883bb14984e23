"""`vmap` with the run as the last axis, in every loop and every operation.

`jax.vmap` keeps the run first, so each inner loop has three elements and cannot be vectorized. With
the run last, a processor does several runs per instruction. This interprets a traced function, and
hands to `jax.vmap` whatever it has no rule for. Custom derivatives are lost on the way.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import Literal

from vmsim.compiler.jaxprs import CALL, CALLS, consts_of, jaxpr_of, scan_parts, while_parts

_OVER_ALL_RUNS = {"unvmap_any": jnp.any, "unvmap_all": jnp.all, "unvmap_max": jnp.max}
_ELEMENTWISE = frozenset(
    (
        *("add", "add_any", "sub", "mul", "div", "max", "min", "pow", "rem", "atan2"),
        *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "select_n", "clamp"),
    )
)


class _Value(NamedTuple):
    array: Any
    batched: bool


def map_in_lanes(function: Callable[[Any], Any], batch: Any) -> Any:
    """The same as `jax.vmap(function)(batch)`."""
    leaves = jax.tree.leaves(batch)
    example = jax.tree.map(lambda rows: rows[0], batch)
    program, shapes = jax.make_jaxpr(function, return_shape=True)(example)
    lanes = _Lanes(len(leaves[0]))
    results = lanes.run(program, [_Value(jnp.moveaxis(leaf, 0, -1), True) for leaf in leaves])
    arrays = [jnp.moveaxis(lanes.widen(result), -1, 0) for result in results]
    return jax.tree.unflatten(jax.tree.structure(shapes), arrays)


class _Lanes(NamedTuple):
    size: int

    def run(self, program: Any, inputs: Sequence[_Value]) -> list[_Value]:
        jaxpr, consts = jaxpr_of(program), consts_of(program)
        known = {v: _Value(c, False) for v, c in zip(jaxpr.constvars, consts, strict=True)}
        known |= zip(jaxpr.invars, inputs, strict=True)

        def read(atom: Any) -> _Value:
            return _Value(atom.val, False) if isinstance(atom, Literal) else known[atom]

        for equation in jaxpr.eqns:
            results = self._equation(equation, [read(atom) for atom in equation.invars])
            known |= zip(equation.outvars, results, strict=True)
        return [read(atom) for atom in jaxpr.outvars]

    def widen(self, value: _Value, shape: tuple[int, ...] | None = None) -> Any:
        array = value.array if value.batched else jnp.asarray(value.array)[..., None]
        return jnp.broadcast_to(array, shape or (*array.shape[:-1], self.size))

    def _equation(self, equation: Any, operands: list[_Value]) -> list[_Value]:
        name, marks = equation.primitive.name, [operand.batched for operand in operands]
        if (program := _called(equation)) is not None:
            return self.run(program, operands)
        if name in _OVER_ALL_RUNS:
            return [_Value(_OVER_ALL_RUNS[name](operands[0].array), False)]
        if any(marks) and (loop := _loop_marks(equation, marks)) is not None:
            arrays = {"scan": self._scan, "while": self._while, "cond": self._cond}[name]
            return list(map(_Value, arrays(equation.params, operands, loop), loop))
        arrays = (
            self._operation(equation, operands)
            if any(marks)
            else _bind(equation, _arrays(operands))
        )
        return [
            _Value(a, any(marks))
            for a in (arrays if equation.primitive.multiple_results else [arrays])
        ]

    def _operation(self, equation: Any, operands: list[_Value]) -> Any:
        """Those whose own batching rule would move the run to the front are redone here."""
        name, settings, first = equation.primitive.name, equation.params, operands[0].array
        shape = (*equation.outvars[0].aval.shape, self.size) if equation.outvars else ()
        if name in _ELEMENTWISE:
            return _bind(equation, [self.widen(operand, shape) for operand in operands])
        if name in ("concatenate", "stack"):
            return _bind(equation, [self.widen(operand) for operand in operands])
        if name == "broadcast_in_dim":
            axes = (*settings["broadcast_dimensions"], len(shape) - 1)
            return jax.lax.broadcast_in_dim(first, shape, axes)
        if name == "transpose":
            return jax.lax.transpose(first, (*settings["permutation"], len(shape) - 1))
        if name == "squeeze" or (name == "reshape" and settings["dimensions"] is None):
            return first.reshape(shape)
        axes = [-1 if operand.batched else None for operand in operands]
        return jax.vmap(lambda *arrays: _bind(equation, arrays), axes, -1)(*_arrays(operands))

    def _as_marked(self, values: Sequence[_Value], marks: Sequence[bool]) -> list[Any]:
        return [self.widen(v) if mark else v.array for v, mark in zip(values, marks, strict=True)]

    def _scan(self, settings: Any, operands: list[_Value], marks: list[bool]) -> list[Any]:
        constants, first, rows = scan_parts(settings, operands)
        carried = len(first)

        def turn(carry: list[Any], row: list[Any]) -> tuple[list[Any], list[Any]]:
            sliced = map(_Value, row, (value.batched for value in rows))
            results = self.run(settings["jaxpr"], [*constants, *map(_Value, carry, marks), *sliced])
            arrays = self._as_marked(results, marks)
            return arrays[:carried], arrays[carried:]

        options = {key: settings[key] for key in ("length", "reverse", "unroll")}
        start = self._as_marked(first, marks[:carried])
        last, stacked = jax.lax.scan(turn, start, _arrays(rows), **options)
        return [*last, *stacked]

    def _while(self, settings: Any, operands: list[_Value], marks: list[bool]) -> list[Any]:
        for_test, for_body, first = while_parts(settings, operands)

        def call(key: str, constants: list[_Value], carry: list[Any]) -> list[_Value]:
            return self.run(settings[key], [*constants, *map(_Value, carry, marks)])

        return jax.lax.while_loop(
            lambda carry: call("cond_jaxpr", for_test, carry)[0].array,
            lambda carry: self._as_marked(call("body_jaxpr", for_body, carry), marks),
            self._as_marked(first, marks),
        )

    def _cond(self, settings: Any, operands: list[_Value], marks: list[bool]) -> list[Any]:
        def branch(program: Any) -> Callable[[], list[Any]]:
            return lambda: self._as_marked(self.run(program, operands[1:]), marks)

        return jax.lax.switch(operands[0].array, list(map(branch, settings["branches"])))


def _called(equation: Any) -> Any:
    """The program of a call; None for anything else."""
    name, settings = equation.primitive.name, equation.params
    if name != CALL:
        return settings[CALLS[name]] if name in CALLS else None
    avals = tuple(atom.aval for atom in equation.invars)
    function, mapped, rows = (settings[key] for key in ("function", "mapped", "rows"))
    return function.once(
        (mapped, rows, avals), lambda: jax.make_jaxpr(function.over(mapped, rows))(*avals)
    )


def _program_marks(program: Any, marks: Sequence[bool]) -> list[bool]:
    """Which results differ between runs, found without computing them."""
    jaxpr = jaxpr_of(program)
    batched = {variable for variable, mark in zip(jaxpr.invars, marks, strict=True) if mark}

    def read(atoms: Any) -> list[bool]:
        return [not isinstance(atom, Literal) and atom in batched for atom in atoms]

    for equation in jaxpr.eqns:
        name, inputs = equation.primitive.name, read(equation.invars)
        if name in _OVER_ALL_RUNS or not any(inputs):
            continue
        called = _program_marks(inner, inputs) if (inner := _called(equation)) else None
        results = called or _loop_marks(equation, inputs) or [True] * len(equation.outvars)
        batched |= {v for v, mark in zip(equation.outvars, results, strict=True) if mark}
    return read(jaxpr.outvars)


def _loop_marks(equation: Any, marks: list[bool]) -> list[bool] | None:
    """The same for control flow in which all runs go the same way; None for anything else."""
    name, settings = equation.primitive.name, equation.params

    def settled(body: Any, before: list[bool], carry: list[bool], after: list[bool]) -> list[bool]:
        results = _program_marks(body, [*before, *carry, *after])
        more = [a or b for a, b in zip(carry, results, strict=False)]
        return (
            carry + results[len(carry) :] if more == carry else settled(body, before, more, after)
        )

    if name == "scan":
        return settled(settings["jaxpr"], *scan_parts(settings, marks))
    if name == "while":
        for_test, for_body, carry = while_parts(settings, marks)
        carry = settled(settings["body_jaxpr"], for_body, carry, [])
        return None if _program_marks(settings["cond_jaxpr"], for_test + carry)[0] else carry
    if name == "cond" and not marks[0] and "branches_platforms" not in settings:
        branches = (_program_marks(branch, marks[1:]) for branch in settings["branches"])
        return list(map(any, zip(*branches, strict=True)))
    return None


def _arrays(values: Sequence[_Value]) -> list[Any]:
    return [value.array for value in values]


def _bind(equation: Any, arrays: Sequence[Any]) -> Any:
    return equation.primitive.bind(*arrays, **equation.params)
