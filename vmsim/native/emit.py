"""Putting a graph's operations in order, as one LLVM function.

Its arguments are the arrays `inputs` and `outputs`, and the length of their last axis.
"""

from collections.abc import Iterable, Sequence

from vmsim.native.control import Uses
from vmsim.native.graph import Node
from vmsim.native.instructions import Writer, bare
from vmsim.native.ordering import in_order

NAME = "run"
_SIGNATURE = "ptr noalias %inputs, ptr noalias %outputs, i64 %runs"
# Like XLA, take subnormal numbers as zero. A motion that has died out is otherwise slow to compute.
_FLUSH = (
    "%mode = alloca i32",
    "call void @llvm.x86.sse.stmxcsr(ptr %mode)",
    "%before = load i32, ptr %mode",
    "%flushing = or i32 %before, 32832",
    "store i32 %flushing, ptr %mode",
    "call void @llvm.x86.sse.ldmxcsr(ptr %mode)",
)
_RESTORE = ("store i32 %before, ptr %mode", _FLUSH[-1])


def emit(effects: Sequence[Node], uses: Uses, width: int, x86: bool) -> tuple[str, list[str]]:
    """The text of a module, and the functions that it calls."""
    emitter = _Emitter(uses, Writer(width))
    emitter.need(effects)
    w = emitter.w
    body = [*w.opening, *_FLUSH * x86, *w.lines, *_RESTORE * x86, "ret void"]
    head = f'define void @{NAME}({_SIGNATURE}) nounwind "min-legal-vector-width"="{64 * width}" {{'
    return "\n".join([head, "start:", *body, "}", *w.tables, *w.declared.values()]), list(
        w.declared
    )


class _Emitter:
    def __init__(self, uses: Uses, writer: Writer) -> None:
        self.uses, self.w, self.block = uses, writer, "start"
        self.values: dict[Node, str] = {}
        """Those that are at hand here. One that a branch computed is forgotten after it."""

    def need(self, nodes: Iterable[Node]) -> list[str]:
        wanted = list(nodes)
        missing: dict[Node, list[Node]] = {}
        waiting = [node for node in wanted if node not in self.values]
        while waiting:
            if (node := waiting.pop()) not in missing:
                hoisted = self.uses.invariants(node) if node.op == "loop" else ()
                needed = dict.fromkeys((*self.uses.operands(node), *hoisted))
                missing[node] = [other for other in needed if other not in self.values]
                waiting += missing[node]
        for node in in_order(missing):
            if node not in self.values:
                self.values[node] = self._compute(node)
        return [self.values[node] for node in wanted]

    def _compute(self, node: Node) -> str:
        w = self.w
        if node.op in ("loop", "branch"):
            results = self._loop(node) if node.op == "loop" else self._branch(node)
            for users, value in zip(self.uses.outputs.get(node, {}).values(), results, strict=True):
                self.values |= {user: value for user in users if user.op == "result"}
            return ""
        args = [self.values[arg] for arg in node.args]
        if node.op == "load":
            kind, place = f"<{w.width} x i64>", self._place("ptr %inputs", node, args[0])
            return w.from_word(w.put(kind, f"load {kind}, {place}, align 8"), node.dtype)
        if node.op == "fetch":
            return w.look_up("ptr %inputs", args[0], node.dtype, "i64 %runs")
        if node.op == "store":
            place = self._place("ptr %outputs", node, args[0])
            w.lines.append(f"store {w.to_word(args[1], node.dtype)}, {place}, align 8")
            return ""
        return w.operation(node, args)

    def _place(self, array: str, node: Node, turn: str) -> str:
        w, (per_turn, offset) = self.w, node.detail
        row = w.binary("add", w.binary("mul", w.lane(turn, 0), f"i64 {per_turn}"), f"i64 {offset}")
        return w.offset(array, w.binary("mul", row, "i64 %runs"))

    def _loop(self, whole: Node) -> list[str]:
        w, parts, used = self.w, whole.detail, self.uses.used
        head, body, end = (next(w.names) for _ in range(3))
        first, outside, entry = self.need(used(whole, parts.first)), self.values.copy(), self.block
        self._enter(head, f"br label %{head}")
        line, carried = len(w.lines), used(whole, parts.carried)
        results = [w.put(w.vector(n.dtype), f"phi {w.vector(n.dtype)}") for n in carried]
        self.values |= zip(carried, results, strict=True)
        self._enter(body, f"br {self._any(parts.test)}, label %{body}, label %{end}")
        following = self.need([*used(whole, parts.following), *parts.effects])
        for index, (start, after) in enumerate(zip(first, following, strict=False)):
            w.lines[line + index] += f" [{bare(start)}, %{entry}], [{bare(after)}, %{self.block}]"
        self._enter(end, f"br label %{head}")
        self.values = outside
        return results

    def _branch(self, whole: Node) -> list[str]:
        w, parts, used = self.w, whole.detail, self.uses.used
        taken, end = next(w.names), next(w.names)
        test, *others = self.need([parts.test, *used(whole, parts.other)])
        jump = f"br {self._any(parts.test)}, label %{taken}, label %{end}"
        outside, entry = self.values.copy(), self.block
        self._enter(taken, jump)
        chosen = self.need(used(whole, parts.chosen))
        if parts.test.op != "any":
            chosen = [w.select(test, a, b) for a, b in zip(chosen, others, strict=True)]
        last = self.block
        self._enter(end, f"br label %{end}")
        self.values = outside
        kinds = [w.vector(node.dtype) for node in used(whole, parts.other)]
        return [
            w.put(kind, f"phi {kind} [{bare(a)}, %{last}], [{bare(b)}, %{entry}]")
            for kind, a, b in zip(kinds, chosen, others, strict=True)
        ]

    def _any(self, test: Node) -> str:
        return self.w.any(self.need([test.args[0] if test.op == "any" else test])[0])

    def _enter(self, block: str, jump: str) -> None:
        """End this block with the jump, and begin another."""
        self.w.lines += [jump, f"{block}:"]
        self.block = block
