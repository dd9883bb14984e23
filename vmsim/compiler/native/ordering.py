"""An order of operations that keeps few values waiting, since most must wait in memory."""

import heapq
from collections.abc import Iterator, Mapping

from vmsim.compiler.native.graph import Node

Operands = Mapping[Node, list[Node]]


def in_order(operands: Operands) -> Iterator[Node]:
    """The keys, each after its operands. A product goes with the sum that alone needs it."""
    fused = {
        node
        for node, users in _users(operands).items()
        if node.op == "mul" and len(users) == 1 and next(iter(users)).op in ("add", "sub")
    }
    needs = {
        node: list(dict.fromkeys(n for o in own for n in (operands[o] if o in fused else (o,))))
        for node, own in operands.items()
        if node not in fused
    }
    for node in _greedily(needs):
        yield from (operand for operand in operands[node] if operand in fused)
        yield node


def _users(operands: Operands) -> dict[Node, dict[Node, None]]:
    """Not sets, whose order differs between processes, and with it perhaps the rounding."""
    users: dict[Node, dict[Node, None]] = {node: {} for node in operands}
    for node, own in operands.items():
        for operand in own:
            users[operand][node] = None
    return users


def _greedily(operands: Operands) -> Iterator[Node]:
    """First those that end the most waits, and among them the one that became ready last."""
    users, lacking = _users(operands), {node: len(own) for node, own in operands.items()}
    ready: list[tuple[int, int, int, Node]] = []

    def offer(node: Node) -> None:
        """Again, if its gain has risen."""
        if lacking.get(node) == 0:
            gain = sum(len(users[operand]) == 1 for operand in operands[node])
            heapq.heappush(ready, (-gain, len(lacking), node.number, node))

    for node in operands:
        offer(node)
    while ready:
        if lacking.pop(node := heapq.heappop(ready)[-1], None) is None:
            continue
        yield node
        for operand in operands[node]:
            del users[operand][node]
            if len(users[operand]) == 1:
                offer(*users[operand])
        for user in users[node]:
            lacking[user] -= 1
            offer(user)
