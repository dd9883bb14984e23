"""The coordinates at which chosen effectors do not accelerate relative to their parents."""

import operator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.layout import Stack
from vmsim.dynamics.model import Model, Settled
from vmsim.dynamics.motion import evaluate
from vmsim.maths.tracing import constant
from vmsim.maths.vectors import divide, select

Coordinates = tuple[Array, ...]

_MOST_ITERATIONS, _MOST_PER_STRIDE = 600, 12
# Relative sizes of the last correction of a stride, and of the last stride.
_STRIDE_FOUND, _ARRIVED, _TINY = 1e-3, 1e-6, 1e-13
# A longer stride could leave a chain with a loop or a kink, which is an equilibrium too.
_LARGEST_TURN = 0.5


class _Search(NamedTuple):
    """Strides of Newton's method, each held back by a spring to where it began."""

    start: Coordinates
    q: Coordinates
    before: Coordinates
    """Where the last correction was made from."""
    stride: Array
    travelled: Array
    load: Array
    """The largest acceleration at the start."""
    spring: Array
    """Its stiffness per unit mass. It weakens with each stride, until it only keeps still what
    has no equilibrium of its own."""
    matrix: Array
    tries: Array
    iterations: Array
    done: Array


def settle(model: Model, names: tuple[str, ...]) -> Settled:
    """Speeds and everything else stay as they start. The hub accelerates as it will."""
    first = model.start()[0].effectors
    chosen = [_chosen(stack, own.u, names) for stack, own in zip(model.stacks, first, strict=True)]
    places = np.flatnonzero(np.concatenate([mask.ravel() for mask in chosen]))

    def moved(model: Model, q: Coordinates, shift: Array) -> Coordinates:
        whole = jnp.zeros(sum(mask.size for mask in chosen)).at[places].set(shift)
        pieces = jnp.split(whole, np.cumsum([mask.size for mask in chosen])[:-1])
        return tuple(
            own + stack.coordinate_rates(own, u.reshape(mask.shape))
            for stack, own, u, mask in zip(model.stacks, q, pieces, chosen, strict=True)
        )

    def accelerations(model: Model, q: Coordinates, more: list[dict[str, Array]]) -> Array:
        state, held = model.start()
        placed = tuple(own._replace(q=new) for own, new in zip(state.effectors, q, strict=True))
        held = held._replace(effectors=tuple(map(operator.or_, held.effectors, more)))
        rates = evaluate(model, jnp.zeros(()), state._replace(effectors=placed), held).rate
        return jnp.concatenate([own.u.ravel() for own in rates.effectors])[places]

    fixed, zero = constant(model), jnp.zeros(len(places))

    def linearized(before: Coordinates, q: Coordinates) -> tuple[Array, Array]:
        """A step that turns an element also stretches it. The slopes are taken without that
        stress, which would swamp them. The accelerations are linear in it."""
        overshoots = [
            stack.map(lambda e, a, b: e.overshoot(a, b - a), *pair)
            for stack, *pair in zip(fixed.stacks, before, q, strict=True)
        ]

        def eased(shift: Array) -> tuple[Array, Array]:
            undone = jax.tree.map(lambda value: (1 - shift[-1]) * value, overshoots)
            return (accelerations(fixed, moved(fixed, q, shift[:-1]), undone),) * 2  # pyright: ignore[reportReturnType]

        slopes, rates = jax.jacfwd(eased, has_aux=True)(jnp.append(zero, 0.0))
        return slopes[:, :-1], rates + slopes[:, -1]

    def turn(*shapes: Coordinates) -> Array:
        turns = (
            stack.map(lambda e, a, b: jnp.asarray(e.turn_between(a, b), float), *pair).max()
            for stack, *pair in zip(fixed.stacks, *shapes, strict=True)
        )
        return jnp.array(list(turns)).max()

    start = constant(tuple(own.q for own in first))
    found = _search(linearized, partial(moved, fixed), turn, start, zero)
    factors = jax.scipy.linalg.lu_factor(found.matrix)

    def polish(q: Coordinates, _: None) -> tuple[Coordinates, None]:
        rates = accelerations(model, q, [{}] * len(q))
        return moved(model, q, jax.scipy.linalg.lu_solve(factors, rates - constant(rates))), None

    # These steps leave the solution where it is, and each makes one more order of its derivatives
    # right. What is not solved for keeps the derivative of its initial value.
    q = tuple(
        own + (given.q - constant(given.q)) * ~_solved(stack, given, mask)
        for stack, own, given, mask in zip(model.stacks, found.q, first, chosen, strict=True)
    )
    return Settled(jax.lax.scan(polish, q, length=3)[0], found.done)


def _search(linearized: Any, moved: Any, turn: Any, q: Coordinates, zero: Array) -> _Search:
    def iterate(s: _Search) -> _Search:
        slopes, rates = linearized(s.before, s.q)
        # The first stride would be a tenth of a meter or of a radian if nothing else resisted.
        spring = jnp.where(s.iterations == 0, 10 * _size(rates) + 1e-6, s.spring)
        matrix = spring * np.eye(len(zero)) - slopes
        correction = jnp.linalg.solve(matrix, rates - spring * s.stride)
        q, stride = moved(s.q, correction), s.stride + correction
        least = _ARRIVED * s.travelled + _TINY
        turned = turn(s.start, q) / _LARGEST_TURN
        found = (_size(correction) <= _STRIDE_FOUND * _size(stride) + least) & (turned <= 1)
        lost = ~found & ((s.tries >= _MOST_PER_STRIDE) | ~(turned + 0 * _size(stride) <= 1))
        # The load over the distance that it has moved things is the softest frequency squared.
        load = jnp.where(s.iterations == 0, _size(rates), s.load)
        softest = jnp.where(s.travelled > 0, divide(load, s.travelled), 1e-6)
        weakest = 1e-7 * jnp.minimum(softest, 1e4)
        easing = jnp.where(found & (spring > weakest), jnp.clip(2 * turned, 0.03, 1), 1.0)
        return _Search(
            start=select(found, q, s.start),
            q=select(lost, s.start, q),
            before=select(lost, s.start, s.q),
            stride=jnp.where(found | lost, 0.0, stride),
            travelled=jnp.where(found, jnp.maximum(s.travelled, _size(stride)), s.travelled),
            load=load,
            spring=spring * jnp.where(lost, 4.0, easing),
            matrix=matrix,
            tries=jnp.where(found | lost, 0, s.tries + 1),
            iterations=s.iterations + 1,
            done=found & (spring <= weakest) & (_size(stride) <= least),
        )

    none, count = jnp.zeros(()), jnp.zeros((), int)
    start = _Search(q, q, q, zero, none, none, none, jnp.diag(zero), count, count, jnp.array(False))
    return jax.lax.while_loop(lambda s: ~s.done & (s.iterations < _MOST_ITERATIONS), iterate, start)


def _size(values: Array) -> Array:
    return jnp.abs(values).max()


def _chosen(stack: Stack, u: Array, names: tuple[str, ...]) -> np.ndarray:
    """Which of the stack's speeds to solve along."""
    band, rows = stack.members.band(), np.isin(stack.names, names)
    return rows[:, None] & (np.arange(u.shape[1]) < (u.shape[1] if band is None else band.free))


def _solved(stack: Stack, given: Any, mask: np.ndarray) -> Array:
    """The coordinates that those speeds move."""
    band = stack.members.band()
    count = given.q.shape[1] - (0 if band is None else band.imposed)
    return jnp.asarray(mask.any(1, keepdims=True) & (np.arange(given.q.shape[1]) < count))
