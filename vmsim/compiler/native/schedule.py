"""Putting a graph's operations in order, each in the outermost loop that it can be in."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from vmsim.compiler.native.control import joined_by
from vmsim.compiler.native.graph import Node
from vmsim.compiler.native.ordering import in_order
from vmsim.compiler.native.uses import COMPOUND, Uses

AT_HAND = frozenset(("constant", "lane", "size", "input", "output", "table", "empty"))
"""The operations that take no step."""
_WITH_A_BIT = ("loop", "subroutine")


class Value:
    """One computation of a node, or a cell that a loop or a branch assigns."""

    __slots__ = ("args", "home", "is_cell", "name", "node", "slot", "storage", "stride", "varies")

    def __init__(self, node: Node, args: Sequence["Value"] = (), is_cell: bool = False) -> None:
        self.node, self.args, self.is_cell = node, args, is_cell
        self.varies = False
        """Whether it differs between lanes."""
        self.stride: int | None = None
        """What it gains from each lane to the next, if that is known."""
        self.storage: Any = None
        """Of a buffer."""
        self.home: Any = None
        """The piece that first has it."""
        self.slot: int | None = None
        """Its place in the frame, if several pieces need it."""
        self.name = ""


@dataclass(eq=False)
class Assign:
    cells: list[Value]
    values: list[Value]
    starts: bool = False
    """Whether these are a loop's first values."""
    mask: tuple[Value, bool] | None = None
    """It changes only the lanes in which this test has this outcome."""


@dataclass(eq=False)
class Repeat:
    """The head computes the test, and the body runs while it holds."""

    head: list["Step"]
    test: Value
    body: list["Step"]
    cells: list[Value]
    iterations: Node | None
    is_independent: bool
    """Whether its iterations may be taken in any order. The first cell counts them."""
    has_lanes: bool = False
    """Whether several iterations go side by side."""


@dataclass(eq=False)
class Choose:
    test: Value
    chosen: list["Step"]
    other: list["Step"]


@dataclass(eq=False)
class Piece:
    """Steps that are a function of their own. That of a subroutine stands in several places."""

    steps: list["Step"]
    is_hot: bool = False


Step = Value | Assign | Repeat | Choose | Piece


def blocks_of(step: Step) -> Sequence[list[Step]]:
    match step:
        case Repeat():
            return step.head, step.body
        case Choose():
            return step.chosen, step.other
        case Piece():
            return (step.steps,)
    return ()


def reads_of(step: Step) -> Sequence[Value]:
    match step:
        case Value():
            return step.args
        case Assign():
            return [*step.values, *(step.mask or ())[:1]]
        case Piece():
            return ()
    return (step.test,)


def all_steps(block: list[Step]) -> Iterator[Step]:
    for step in block:
        yield step
        if type(step) is not Value:
            for inner in blocks_of(step):
                yield from all_steps(inner)


def schedule(results: Sequence[Node], uses: Uses) -> list[Step]:
    scheduler = _Scheduler(uses)
    scheduler.need(results)
    return scheduler.block


class _Scheduler:
    def __init__(self, uses: Uses) -> None:
        self.uses = uses
        self.block: list[Step] = []
        self.values: dict[Node, Any] = {n: Value(n) for n in uses.nodes if n.op in AT_HAND}
        """Those known here, the latest last. A compound node has its cells by their indices."""
        self.open = 0
        """The bits of the loops around this block."""

    def need(self, nodes: Sequence[Node]) -> list[Value]:
        values = self.values
        for node in in_order(self._missing(nodes)):
            if node.op in COMPOUND:
                values[node] = getattr(self, f"_{node.op}")(node)
            elif node.op == "result" and node.size is None and joined_by(node) is None:
                values[node] = values[node.args[0]][node.detail]
            else:
                is_result = node.op == "result"
                args = [values[arg][node.detail] if is_result else values[arg] for arg in node.args]
                values[node] = Value(node, args)
                self.block.append(values[node])
        return [values[node] for node in nodes]

    def _missing(self, nodes: Iterable[Node]) -> dict[Node, list[Node]]:
        """What this block must compute, each with what must come before it."""
        values, uses, missing, branches = self.values, self.uses, {}, []
        waiting = [node for node in nodes if node not in values]
        while waiting:
            if (node := waiting.pop()) in missing:
                continue
            needed = uses.operands(node)
            if node.op in _WITH_A_BIT:
                needed = [*needed, *self._reached(uses.inside(node), node.detail.bit, None)[1]]
            elif node.op == "branch":
                branches.append(node)
                needed = [*needed, *self._in_both_arms(node, missing)]
            missing[node] = [other for other in dict.fromkeys(needed) if other not in values]
            waiting += missing[node]
        for node in branches:  # An arm need not compute again what this block does.
            shared = self._reached(uses.inside(node), 0, missing)[1]
            missing[node] = list(dict.fromkeys([*missing[node], *shared]))
        return missing

    def _in_both_arms(self, whole: Node, missing: Container[Node]) -> list[Node]:
        chosen, other = (self.uses.used(whole, arm) for arm in whole.detail[1:])
        return self._reached(chosen, 0, self._reached(other, 0, missing)[0])[1]

    def _reached(
        self, nodes: Iterable[Node], bit: int, ends: Container[Node] | None
    ) -> tuple[set[Node], list[Node]]:
        """What these need that this block could compute, outside the bit's loop.

        The search stops at the `ends`, by default at once. Those that it meets are given apart.
        """
        found, met, values, uses = set(), {}, self.values, self.uses
        seen: dict[int, set[Node]] = {}
        groups = [(~self.open | bit, list(nodes))]
        while groups:
            closed, waiting = groups.pop()
            done = seen.setdefault(closed, set())
            while waiting:
                if (node := waiting.pop()) in done:
                    continue
                done.add(node)
                if not node.loops & closed:
                    if node in values:
                        continue
                    found.add(node)
                    if ends is None or node in ends:
                        met[node] = None
                        continue
                waiting += uses.operands(node)
                if node.op in _WITH_A_BIT:
                    groups.append((closed | node.detail.bit, uses.inside(node)))
                elif node.op == "branch":
                    waiting += uses.inside(node)
        return found, list(met)

    def _loop(self, whole: Node) -> dict[int, Value]:
        parts, used = whole.detail, self.uses.used
        carried, outside = used(whole, parts.carried), (self.block, self.values, self.open)
        cells = [Value(node, is_cell=True) for node in carried]
        self.block.append(Assign(cells, self.need(used(whole, parts.first)), starts=True))
        if self.open & parts.bit:  # It shares its counter with a loop around it.
            self.values = {n: v for n, v in self.values.items() if not n.loops & parts.bit}
        known, head, body = len(self.values), [], []
        self.values |= zip(carried, cells, strict=True)
        self.block, self.open = head, self.open | parts.bit
        (test,) = self.need([parts.test])
        self.block = body
        following = self.need(used(whole, parts.following))
        body.append(Assign(cells, following, mask=(test, True)))
        self._forget(known)
        self.block, self.values, self.open = outside
        self.block.append(
            Repeat(head, test, body, cells, parts.iterations, parts.joins is not None)
        )
        return dict(zip(self.uses.indices[whole], cells, strict=True))

    def _branch(self, whole: Node) -> dict[int, Value]:
        parts, used, outside = whole.detail, self.uses.used, self.block
        test, known = self.values[parts.test], len(self.values)
        cells = [Value(node, is_cell=True) for node in used(whole, parts.chosen)]
        arms: list[list[Step]] = [[], []]
        for self.block, nodes in zip(arms, (parts.chosen, parts.other), strict=True):
            mask = (test, False) if self.block is arms[1] else None
            self.block.append(Assign(cells, self.need(used(whole, nodes)), mask=mask))
            self._forget(known)
        self.block = outside
        self.block.append(Choose(test, *arms))
        return dict(zip(self.uses.indices[whole], cells, strict=True))

    def _subroutine(self, whole: Node) -> tuple[list[Value], Piece, dict[int, Value]]:
        """Its parameters, its steps and its results."""
        parts, outside, known = whole.detail, (self.block, self.open), len(self.values)
        parameters = [parts.parameters[index] for index in self.uses.taken[whole]]
        cells = [Value(node, is_cell=True) for node in parameters]
        self.values |= zip(parameters, cells, strict=True)
        self.block, self.open = [], parts.bit
        piece, results = Piece(self.block), self.need(self.uses.inside(whole))
        self._forget(known)
        self.block, self.open = outside
        return cells, piece, dict(zip(self.uses.indices[whole], results, strict=True))

    def _call(self, site: Node) -> dict[int, Value]:
        """The results are copied, since the next call overwrites them."""
        (parameters, piece, results), *operands = (self.values[n] for n in self.uses.operands(site))
        wanted = [results[index] for index in self.uses.indices[site]]
        cells = [Value(value.node, is_cell=True) for value in wanted]
        self.block += [Assign(parameters, operands), piece, Assign(cells, wanted)]
        return dict(zip(self.uses.indices[site], cells, strict=True))

    def _forget(self, known: int) -> None:
        while len(self.values) > known:
            self.values.popitem()
