"""Which nodes of a graph are used, and which differ between the runs of a batch."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from vmsim.native.graph import Node

COMPOUND = frozenset(("loop", "branch", "subroutine", "call"))
"""The operations that have several results."""
_OF_CONTROL = COMPOUND | {"result", "carried", "parameter"}


class Uses:
    """The nodes that some results are computed from."""

    def __init__(self, results: Iterable[Node]) -> None:
        self.nodes: set[Node] = set()
        self.indices: dict[Node, dict[int, None]] = defaultdict(dict)
        """For each compound node, which of its values are used."""
        self.taken: dict[Node, list[int]] = defaultdict(list)
        """For each subroutine, which of its parameters are."""
        self.calls: dict[Node, list[Node]] = defaultdict(list)
        waiting = list(results)
        while waiting:
            if (node := waiting.pop()) not in self.nodes:
                self.nodes.add(node)
                waiting += self._sources(node) if node.op in _OF_CONTROL else node.args

    def _sources(self, node: Node) -> Sequence[Node]:
        if node.op == "call":
            self.calls[node.args[0]].append(node)
        elif node.op == "loop" and node.detail.count is not None:
            self.indices[node][0] = None
        if node.op in COMPOUND:
            return [node.detail.test] if node.op == "loop" else self.operands(node)
        if node.detail is None:
            return []  # A counter, which reductions may share.
        whole, index = _place_of(node)
        if node.op == "parameter":
            self.taken[whole].append(index)
            return self.origins(node)
        self.indices[whole][index] = None
        if whole.op == "call":
            self.indices[whole.args[0]][index] = None
        carried = [whole.detail.carried[index]] if whole.op == "loop" else []
        return [whole, *self.origins(node), *carried]

    def origins(self, node: Node) -> Sequence[Node]:
        """What a result, a value that is carried, or a parameter takes its value from."""
        whole, index = _place_of(node)
        parts = whole.detail
        match whole.op:
            case "branch":
                return parts.test, parts.chosen[index], parts.other[index]
            case "loop":
                return parts.test, parts.first[index], parts.following[index]
            case "call":
                return [whole.args[0].detail.results[index]]
        return [call.args[1 + index] for call in self.calls[whole]]

    def used(self, whole: Node, values: Sequence[Node]) -> list[Node]:
        return [values[index] for index in self.indices[whole]]

    def inside(self, node: Node) -> list[Node]:
        """What a loop, a branch or a subroutine computes within itself."""
        parts = node.detail
        if node.op == "loop":
            return [parts.test, *self.used(node, parts.following)]
        if node.op == "subroutine":
            return self.used(node, parts.results)
        return [*self.used(node, parts.chosen), *self.used(node, parts.other)]

    def operands(self, node: Node) -> Sequence[Node]:
        if node.op not in COMPOUND:
            return node.args
        if node.op == "loop":
            return self.used(node, node.detail.first)
        if node.op == "call":
            return [node.args[0], *(node.args[1 + index] for index in self.taken[node.args[0]])]
        return [node.detail.test] if node.op == "branch" else []

    def varying(self, seeds: Iterable[Node]) -> set[Node]:
        """The nodes that differ between the runs of a batch, if the seeds do."""
        users: dict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            for source in self._varies_with(node):
                users[source].append(node)
        found, waiting = set(), list(seeds)
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                waiting += users.get(node, ())
        return found

    def _varies_with(self, node: Node) -> Sequence[Node]:
        if node.op not in _OF_CONTROL:
            return () if node.op == "any" else node.args
        return () if node.op in COMPOUND or node.detail is None else self.origins(node)


def _place_of(node: Node) -> tuple[Node, int]:
    return (node.args[0], node.detail) if node.op == "result" else node.detail
