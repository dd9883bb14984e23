"""Effectors sorted into stacks, so that compile time does not grow with their number.

A stack holds effectors that differ only in their numbers and in whom they name, and whose parents
are in one stack. Each method is traced once per stack, under `vmap`.
"""

import dataclasses
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from vmsim.dynamics.effector import AbstractEffector, overrides
from vmsim.parameters.words import Reference

T = TypeVar("T")
_NAMING_METHODS = ("commands", "margin", "load_per_mass")


class Stack(eqx.Module):
    members: AbstractEffector
    """One effector whose arrays have a leading axis, with a row for each name."""
    names: tuple[str, ...] = eqx.field(static=True)
    parent: int | None = eqx.field(static=True)
    """The index of the parents' stack, which comes earlier; None for the hub."""
    parent_rows: tuple[int, ...] = eqx.field(static=True)
    tank_rows: tuple[tuple[int, ...], ...] = eqx.field(static=True)
    """For each entry of `now.tanks`, each member's index into the vehicle's tanks."""
    prepared: Any = None

    def has(self, method: str) -> bool:
        return overrides(self.members, method)

    def with_members(self, members: AbstractEffector) -> "Stack":
        return dataclasses.replace(self, members=members)

    def prepared_for(self, surroundings: Mapping[str, Any]) -> "Stack":
        if not self.has("prepare"):
            return self
        return dataclasses.replace(self, prepared=self.map(lambda e: e.prepare(surroundings)))

    def coordinate_rates(self, q: Array, u: Array) -> Array:
        return self.map(lambda effector, q, u: effector.coordinate_rate(q, u), q, u)

    def canonical(self) -> AbstractEffector:
        arrays = self.map(lambda effector: eqx.filter(effector.canonical(), eqx.is_array))
        return eqx.combine(arrays, self.members)

    def map(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function(effector, *arguments)` on each member and its row of the arguments."""
        arrays, rest = eqx.partition(self.members, eqx.is_array)

        def on_one(arrays: Any, *arguments: Any) -> T:
            return function(eqx.combine(arrays, rest), *arguments)

        return jax.vmap(on_one, axis_size=len(self.names))(arrays, *arguments)


def stack_effectors(
    effectors: Mapping[str, AbstractEffector], tanks: tuple[str, ...]
) -> tuple[Stack, ...]:
    """Stack the effectors, parents before their children."""
    stacks: list[Stack] = []
    places: dict[str | None, tuple[int | None, int]] = {None: (None, 0), "hub": (None, 0)}
    waiting = dict(effectors)
    while ready := [name for name, effector in waiting.items() if effector.parent in places]:
        groups: dict[Hashable, list[str]] = {}
        for name in ready:
            effector = waiting.pop(name)
            groups.setdefault((places[effector.parent][0], _kind(name, effector)), []).append(name)
        for names in groups.values():
            members = [effectors[name] for name in names]
            parents, rows = zip(*(places[member.parent] for member in members), strict=True)
            links = [[tanks.index(t) for t in _tanks_of(n, effectors[n])] for n in names]
            places |= {name: (len(stacks), row) for row, name in enumerate(names)}
            tank_rows = tuple(zip(*links, strict=True))
            stacks.append(Stack(_stack(members), tuple(names), parents[0], rows, tank_rows))
    return tuple(stacks)


def take(tree: T, rows: tuple[int, ...]) -> T:
    """Rows of every array. The common patterns avoid a gather."""

    def take_rows(array: Array) -> Array:
        if rows == tuple(range(rows[0], rows[0] + len(rows))):
            return array[rows[0] : rows[0] + len(rows)]
        if len(set(rows)) == 1:
            return jnp.broadcast_to(array[rows[0]], (len(rows), *array.shape[1:]))
        return array[np.array(rows)]

    return jax.tree.map(take_rows, tree)


def add_into(values: Array, rows: tuple[int, ...], size: int) -> Array:
    """`size` rows, each the sum of the values that `rows` sends there."""
    if size == 1:
        return values.sum(0, keepdims=True)
    if rows == tuple(range(size)):
        return values
    # A scatter would break up the loop's one kernel, so gather each row's values and add them.
    sources = [[i for i, row in enumerate(rows) if row == target] for target in range(size)]
    width = max(map(len, sources))
    padded = np.array([source + [len(rows)] * (width - len(source)) for source in sources])
    return jnp.concatenate([values, jnp.zeros_like(values[:1])])[padded].sum(1)


def _tanks_of(name: str, effector: AbstractEffector) -> tuple[str, ...]:
    return (name,) * effector.is_tank + effector.tank_names()


def _kind(name: str, effector: AbstractEffector) -> Hashable:
    """What effectors must share to be traced as one."""
    if effector.reads() or any(overrides(effector, m) for m in _NAMING_METHODS):
        return name  # Its ports are keyed by names, which rows of an array cannot be.
    references = [key for key, spec in effector.specs().items() if isinstance(spec, Reference)]
    blanks = {key: getattr(effector, key) is None for key in references}
    leaves, structure = jax.tree.flatten(effector.replace_unchecked(**blanks))
    shapes = tuple(leaf.shape if eqx.is_array(leaf) else leaf for leaf in leaves)
    return structure, shapes, len(effector.tank_names())


def _stack(members: list[AbstractEffector]) -> AbstractEffector:
    columns = zip(*map(jax.tree.leaves, members), strict=True)
    leaves = [jnp.stack(column) if eqx.is_array(column[0]) else column[0] for column in columns]
    return jax.tree.unflatten(jax.tree.structure(members[0]), leaves)
