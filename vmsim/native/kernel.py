"""The graph of a whole `scan`, which reads its operands from memory and stores its results."""

import functools
import threading
from collections import Counter
from typing import Any

import numpy as np

from vmsim.native.control import Uses, loop
from vmsim.native.flatten import Flattener, nodes_of, shaped_like
from vmsim.native.graph import FLOAT, INT, Graph, Node, UnsupportedError
from vmsim.native.machine import Machine
from vmsim.native.memory import Memory, Pattern

# LLVM's time grows faster than the count, and the code outgrows the processor's caches.
_MOST_OPERATIONS = 40_000
# Those of tables that are computed. They lie on a thread's stack, in up to 64 bytes each.
_MOST_ENTRIES = 4_000
_compiling = threading.Lock()


class Kernel:
    def __init__(self, memory: Memory, pattern: Pattern) -> None:
        g = Graph()
        zero, length = g.constant(0, INT), g.constant(memory.length, INT)

        def loads(turn: Node, types: list[Any], first: int) -> list[Node]:
            return [g.node("load", t, (turn,), (len(types), i)) for i, t in enumerate(types, first)]

        def stores(turn: Node, values: list[Node], first: int) -> list[Node]:
            places = enumerate(values, first)
            return [g.fresh("store", v.dtype, (turn, v), (len(values), i)) for i, v in places]

        fixed = [
            node if word is None else _constant(g, word, node.dtype)
            for node, word in zip(loads(zero, memory.fixed, 0), pattern, strict=True)
        ]
        g.slots = {node: slot for slot, node in enumerate(fixed)}
        first = loads(zero, memory.carried, len(fixed))

        def turn(values: list[Node]) -> tuple[Node, list[Node], list[Node]]:
            done, *carry = values
            row = loads(done, memory.row, len(fixed) + len(first))
            operands = shaped_like([*fixed, *carry, *row], memory.body.in_avals)
            results = nodes_of(Flattener(g, 1).run(memory.body, operands))
            following = [g.apply("add", done, g.constant(1, INT)), *results[: len(first)]]
            effects = stores(done, results[len(first) :], len(first))
            return g.apply("any", g.apply("lt", done, length)), following, effects

        done, *last = loop(g, 0, [zero, *first], turn)
        self._effects = [done, *stores(zero, last, 0)]
        self._uses = Uses(self._effects)
        if unknown := sorted({node.detail for node in self._uses.nodes if node.op == "unknown"}):
            raise UnsupportedError(f'has the operation "{unknown[0]}"')
        if (total := len(self._uses.nodes)) > _MOST_OPERATIONS:
            limit = f"more than {_MOST_OPERATIONS:,}"
            raise UnsupportedError(f"has {total:,} scalar operations, {limit}")
        if (total := sum(len(n.args) for n in self._uses.nodes if n.op == "table")) > _MOST_ENTRIES:
            raise UnsupportedError(f"looks up {total:,} numbers, more than {_MOST_ENTRIES:,}")

    def counts(self) -> list[Counter[str]]:
        """The operations in the loops of each depth, the outermost first."""
        nodes = self._uses.nodes
        depths = range(1, max(node.loops for node in nodes).bit_length() + 1)
        return [Counter(n.op for n in nodes if n.loops.bit_length() == depth) for depth in depths]

    def compiled(self) -> Machine:
        with _compiling:
            return self._machine

    @functools.cached_property
    def _machine(self) -> Machine:
        return Machine(self._effects, self._uses)


def _constant(g: Graph, word: int, dtype: Any) -> Node:
    bits = np.uint64(word)
    return g.constant(bits.view(FLOAT) if dtype == FLOAT else bits.astype(dtype), dtype)
