"""A while loop that JAX can differentiate in both modes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import equinox.internal as eqxi
import jax
import jax.numpy as jnp
from jax import Array

from vmsim.simulation.linear import apply_linear

T = TypeVar("T")


class Loop(NamedTuple):
    """Its functions take `(inputs, value)`, and must close over no traced value."""

    unfinished: Callable[[Any, Any], Array]
    turn: Callable[[Any, Any], tuple[Any, Array]]
    """The next value, and whether the turn counts. In a batch it also meets finished runs.

    A turn that does not count must change nothing that has a derivative. Reverse mode skips it, so
    it may compute infinities that it then discards.
    """
    reversible_turn: Callable[[Any, Any], tuple[Any, Array]]
    """The same turn, in a form that reverse mode can go through."""
    stored: Any
    """How many turns reverse mode keeps at a time. A longer loop is run again for each block."""


def repeat(loop: Loop, inputs: Any, value: T) -> T:
    """Take turns until every run of a batch has finished."""
    return _repeat(inputs, value, loop=loop)


@eqx.filter_custom_jvp
def _repeat(inputs: Any, value: Any, *, loop: Loop) -> Any:
    return _run(loop, inputs, value)[0]


@_repeat.def_jvp
def _repeat_jvp(primals: Any, tangents: Any, *, loop: Loop) -> tuple[Any, Any]:
    final, turns = _run(loop, *primals)
    arrays, rest = eqx.partition(primals, eqx.is_array)
    leaves, structure = jax.tree.flatten(arrays)
    # An input that does not vary has no tangent, and so costs nothing. Every float carried has one.
    varied = jax.tree.map(lambda _, tangent: tangent is not None, primals[0], tangents[0])
    tangents = (tangents[0], _fill(tangents[1], primals[1]))
    vector, form = jax.tree.flatten(tangents)
    carried = jax.tree.structure(tangents[1])

    def unpack(constants: Sequence[Array]) -> tuple[Array, Any, Any]:
        inputs, value = eqx.combine(jax.tree.unflatten(structure, constants[1:]), rest)
        return constants[0], inputs, value

    def forward(constants: Sequence[Array], vector: Sequence[Array]) -> list[Array]:
        _, inputs, value = unpack(constants)
        varying, fixed = eqx.partition(inputs, varied)
        floats, others = eqx.partition(value, eqx.is_inexact_array)

        def run(varying: Any, floats: Any) -> Any:
            end, _ = _run(loop, eqx.combine(varying, fixed), eqx.combine(floats, others))
            return eqx.filter(end, eqx.is_inexact_array)

        return jax.tree.leaves(jax.jvp(run, (varying, floats), jax.tree.unflatten(form, vector))[1])

    def backward(constants: Sequence[Array], vector: Sequence[Array]) -> list[Array]:
        cotangent = jax.tree.unflatten(carried, vector)
        return jax.tree.leaves(_run_backward(loop, *unpack(constants), varied, cotangent))

    results = apply_linear(forward, backward, [turns, *leaves], vector, carried.num_leaves)
    return final, jax.tree.unflatten(carried, results)


def _run(loop: Loop, inputs: Any, value: Any) -> tuple[Any, Array]:
    """The final value, and the number of turns."""
    return jax.lax.while_loop(
        lambda pair: eqxi.unvmap_any(loop.unfinished(inputs, pair[0])),
        lambda pair: (loop.turn(inputs, pair[0])[0], pair[1] + 1),
        (value, jnp.zeros((), int)),
    )


def _run_backward(
    loop: Loop, turns: Array, inputs: Any, first: Any, varied: Any, cotangent: Any
) -> tuple[Any, Any]:
    """The cotangents of the varied inputs and of the first value, from that of the last."""
    varying, fixed = eqx.partition(inputs, varied)

    def record(index: Array, pair: tuple[Any, Any]) -> tuple[Any, Any]:
        value, ring = pair
        after, counts = loop.turn(inputs, value)
        put = partial(jax.lax.dynamic_update_index_in_dim, index=index % loop.stored, axis=0)
        return after, jax.tree.map(put, ring, (value, counts))

    def undo(value: Any, counts: Array, sums: Any, later: Any) -> tuple[Any, Any]:
        floats, others = eqx.partition(value, eqx.is_inexact_array)

        def turn(varying: Any, floats: Any) -> Any:
            arguments = eqx.combine(varying, fixed), eqx.combine(floats, others)
            return eqx.filter(loop.reversible_turn(*arguments)[0], eqx.is_inexact_array)

        share, earlier = jax.vjp(turn, varying, floats)[1](later)
        updated = (jax.tree.map(jnp.add, sums, share), earlier)
        return jax.tree.map(lambda a, b: jnp.where(counts, a, b), updated, (sums, later))

    def block(state: tuple[Array, Any]) -> tuple[Array, Any]:
        end, cotangents = state
        row = (first, jnp.array(True))
        ring = jax.tree.map(lambda a: jax.lax.empty((loop.stored, *a.shape), a.dtype), row)
        _, ring = jax.lax.fori_loop(0, end, record, (first, ring))

        def back(done: Array, cotangents: Any) -> Any:
            row = jax.tree.map(lambda rows: rows[(end - 1 - done) % loop.stored], ring)
            return undo(*row, *cotangents)

        length = jnp.minimum(end, loop.stored)
        return end - length, jax.lax.fori_loop(0, length, back, cotangents)

    start = (jax.tree.map(jnp.zeros_like, varying), cotangent)
    return jax.lax.while_loop(lambda state: state[0] > 0, block, (turns, start))[1]


def _fill(tangents: Any, value: Any) -> Any:
    zeros = jax.tree.map(jnp.zeros_like, eqx.filter(value, eqx.is_inexact_array))
    return eqx.combine(tangents, zeros)
