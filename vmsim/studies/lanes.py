"""Batching the dynamics with the run as the last axis.

`vmap` keeps the run first, so each inner loop has three elements and cannot be vectorized. With the
run last, a processor does several runs per instruction, and a sweep takes half the time.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap
from jax.extend.core import Literal

from vmsim.dynamics.model import Held, VehicleState
from vmsim.dynamics.motion import evaluate
from vmsim.dynamics.vehicle import Vehicle

_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
_ELEMENTWISE = frozenset(
    (
        *("add", "add_any", "sub", "mul", "div", "max", "min", "pow", "rem", "atan2"),
        *("eq", "ne", "lt", "le", "gt", "ge", "and", "or", "select_n", "clamp"),
    )
)


class VehicleInLanes(Vehicle):
    """The same vehicle. Under `vmap` it is faster, and cannot be differentiated."""

    def derivative(self, time: Array, state: VehicleState, held: Held) -> VehicleState:
        arrays, rest = eqx.partition(self.model, eqx.is_array)

        def rate(arrays: Any, *instant: Any) -> VehicleState:
            return evaluate(eqx.combine(arrays, rest), *instant).rate

        return with_batch_last(rate)(arrays, time, state, held)


class _Value(NamedTuple):
    array: Any
    batched: bool


def with_batch_last(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)

        @custom_vmap
        def flat(*arrays: Array) -> list[Array]:
            return [v.array for v in _interpret(program, [_Value(a, False) for a in arrays], 1)]

        @flat.def_vmap
        def batched(size: int, marks: Sequence[bool], *arrays: Array) -> tuple[Any, list[bool]]:
            pairs = zip(arrays, marks, strict=True)
            inputs = [_Value(jnp.moveaxis(a, 0, -1) if mark else a, mark) for a, mark in pairs]
            results = _interpret(program, inputs, size)
            moved = [jnp.moveaxis(a, -1, 0) if mark else jnp.asarray(a) for a, mark in results]
            return moved, [result.batched for result in results]

        return jax.tree.unflatten(jax.tree.structure(shapes), flat(*jax.tree.leaves(arguments)))

    return call


def _interpret(program: Any, inputs: Sequence[_Value], size: int) -> list[_Value]:
    jaxpr = program.jaxpr
    known = {v: _Value(c, False) for v, c in zip(jaxpr.constvars, program.consts, strict=True)}
    known |= zip(jaxpr.invars, inputs, strict=True)

    def read(atom: Any) -> _Value:
        return _Value(atom.val, False) if isinstance(atom, Literal) else known[atom]

    for equation in jaxpr.eqns:
        operands, name = [read(atom) for atom in equation.invars], equation.primitive.name
        if name in _CALLS:
            results = _interpret(equation.params[_CALLS[name]], operands, size)
        else:
            batched = any(operand.batched for operand in operands)
            arrays = _apply(equation, operands, size) if batched else _bind(equation, operands)
            arrays = arrays if equation.primitive.multiple_results else [arrays]
            results = [_Value(array, batched) for array in arrays]
        known |= zip(equation.outvars, results, strict=True)
    return [read(atom) for atom in jaxpr.outvars]


def _bind(equation: Any, operands: Sequence[Any]) -> Any:
    return equation.primitive.bind(*(operand[0] for operand in operands), **equation.params)


def _apply(equation: Any, operands: Sequence[_Value], size: int) -> Any:
    """One operation. Those whose own batching rule would move the run to the front are redone."""
    name, settings = equation.primitive.name, equation.params
    shape = (*equation.outvars[0].aval.shape, size)

    def widened(shape: tuple[int, ...] | None = None) -> list[_Value]:
        arrays = (a if batched else jnp.asarray(a)[..., None] for a, batched in operands)
        return [_Value(jnp.broadcast_to(a, shape or (*a.shape[:-1], size)), True) for a in arrays]

    first = operands[0].array
    if name in _ELEMENTWISE:
        return _bind(equation, widened(shape))
    if name in ("concatenate", "stack"):
        return _bind(equation, widened())
    if name == "broadcast_in_dim":
        axes = (*settings["broadcast_dimensions"], len(shape) - 1)
        return jax.lax.broadcast_in_dim(first, shape, axes)
    if name == "transpose":
        return jax.lax.transpose(first, (*settings["permutation"], len(shape) - 1))
    if name == "squeeze" or (name == "reshape" and settings["dimensions"] is None):
        return first.reshape(shape)
    axes = [-1 if operand.batched else None for operand in operands]
    each = jax.vmap(lambda *arrays: _bind(equation, [(a,) for a in arrays]), axes, -1)
    return each(*(operand.array for operand in operands))
