"""Loops and branches in a graph, and which of their values are used."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from vmsim.native.graph import BOOL, Graph, Node


class Loop(NamedTuple):
    """It turns while its test holds in any lane."""

    depth: int
    first: Sequence[Node]
    carried: Sequence[Node]
    test: Node
    following: Sequence[Node]
    effects: Sequence[Node]


class Branch(NamedTuple):
    """`chosen` is computed only if the test holds in some lane."""

    test: Node
    chosen: Sequence[Node]
    other: Sequence[Node]


Turn = Callable[[list[Node]], tuple[Node, Sequence[Node], Sequence[Node]]]
"""From the carried values to the test, their next values, and what is stored on the way."""


def loop(g: Graph, depth: int, first: Sequence[Node], turn: Turn) -> list[Node]:
    """The values that are carried at the end."""
    carried = [g.fresh("carried", node.dtype) for node in first]
    for node in carried:
        node.loops = 1 << depth
    parts = Loop(depth, first, carried, *turn(carried))
    whole = g.fresh("loop", BOOL, (), parts)
    for node in (*first, parts.test, *parts.following, *parts.effects):
        whole.loops |= node.loops & ~(1 << depth)
    for index, node in enumerate(carried):
        node.detail = (whole, index)
    return [
        start if after is node else g.fresh("result", node.dtype, (whole,), index)
        for index, (start, node, after) in enumerate(
            zip(first, carried, parts.following, strict=True)
        )
    ]


def branch(g: Graph, test: Node, chosen: Sequence[Node], other: Sequence[Node]) -> list[Node]:
    whole = g.fresh("branch", BOOL, (), Branch(test, chosen, other))
    for node in (test, *chosen, *other):
        whole.loops |= node.loops
    return [
        a if a is b else g.fresh("result", a.dtype, (whole,), index)
        for index, (a, b) in enumerate(zip(chosen, other, strict=True))
    ]


class Uses:
    """The nodes that some results are computed from."""

    def __init__(self, results: Iterable[Node]) -> None:
        self.nodes: set[Node] = set()
        self.outputs: dict[Node, dict[int, list[Node]]] = {}
        """For each loop and branch, the indices in use, with the nodes that stand for each."""
        waiting = list(results)
        while waiting:
            if (node := waiting.pop()) not in self.nodes:
                self.nodes.add(node)
                waiting += self._sources(node)

    def _sources(self, node: Node) -> list[Node]:
        if node.op == "loop":
            return [node.detail.test, *node.detail.effects]
        if node.op == "branch":
            return [node.detail.test]
        if node.op not in ("result", "carried"):
            return list(node.args)
        whole, index = (node.args[0], node.detail) if node.op == "result" else node.detail
        self.outputs.setdefault(whole, {}).setdefault(index, []).append(node)
        parts = whole.detail
        if whole.op == "branch":
            return [whole, parts.chosen[index], parts.other[index]]
        return [whole, parts.first[index], parts.carried[index], parts.following[index]]

    def used(self, whole: Node, values: Sequence[Node]) -> list[Node]:
        return [values[index] for index in self.outputs.get(whole, ())]

    def inside(self, node: Node) -> list[Node]:
        """What a loop or a branch computes within itself."""
        parts = node.detail
        if node.op == "loop":
            return [parts.test, *self.used(node, parts.following), *parts.effects]
        return self.used(node, parts.chosen) if node.op == "branch" else []

    def operands(self, node: Node) -> list[Node]:
        parts = node.detail
        if node.op == "loop":
            return self.used(node, parts.first)
        if node.op == "branch":
            return [parts.test, *self.used(node, parts.other)]
        return list(node.args)

    def invariants(self, whole: Node) -> Iterator[Node]:
        """What a loop needs that is the same at every turn."""
        seen, waiting = set(), self.inside(whole)
        while waiting:
            if (node := waiting.pop()) in seen:
                continue
            seen.add(node)
            if node.loops >> whole.detail.depth:
                waiting += self.operands(node) + self.inside(node)
            else:
                yield node
