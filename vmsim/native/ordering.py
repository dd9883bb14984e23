"""An order of operations that keeps few values waiting, since most must wait in memory."""

import heapq
from collections.abc import Iterator, Mapping

from vmsim.native.graph import Node


def in_order(operands: Mapping[Node, list[Node]]) -> Iterator[Node]:
    """The keys, each after its operands. Those that end a value's wait go first."""
    # Not sets, whose order differs between processes, and with it perhaps the rounding.
    users: dict[Node, dict[Node, None]] = {node: {} for node in operands}
    for node, own in operands.items():
        for operand in own:
            users[operand][node] = None
    lacking = {node: len(own) for node, own in operands.items()}
    ready: list[tuple[int, int, Node]] = []

    def offer(node: Node) -> None:
        """Again, if its gain has risen."""
        if lacking.get(node) == 0:
            gain = sum(len(users[operand]) == 1 for operand in operands[node])
            gain += any(lacking[user] == 1 for user in users[node])
            heapq.heappush(ready, (-gain, node.number, node))

    for node in operands:
        offer(node)
    while ready:
        if lacking.pop(node := heapq.heappop(ready)[2], None) is None:
            continue
        yield node
        for operand in operands[node]:
            del users[operand][node]
            if len(users[operand]) == 1:
                offer(*users[operand])
        for user in users[node]:
            lacking[user] -= 1
            for other in {0: (user,), 1: operands[user]}.get(lacking[user], ()):
                offer(other)
