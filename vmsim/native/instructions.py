"""LLVM's instructions for each operation of a graph, on vectors."""

import itertools
from typing import Any

import numpy as np

from vmsim.native.arithmetic import FROM_THE_C_LIBRARY
from vmsim.native.graph import BOOL, FLOAT, INT, Node

# `contract` lets a product and a sum become one instruction, as they do under XLA.
_FLOAT = {
    **{op: f"f{op} contract" for op in ("add", "sub", "mul")},
    "div": "fdiv",
    "rem": "frem",
    "eq": "fcmp oeq",
    "ne": "fcmp une",
    "lt": "fcmp olt",
    "le": "fcmp ole",
}
_WHOLE = {
    **{op: op for op in ("add", "sub", "mul", "and", "or", "xor")},
    "eq": "icmp eq",
    "ne": "icmp ne",
    "lt": "icmp {s}lt",
    "le": "icmp {s}le",
}
_INTRINSICS = {
    "abs": "fabs",
    **{op: op for op in ("sqrt", "fma", "floor", "ceil", "round", "roundeven")},
}


class Writer:
    """The text of one function. Operands are given with their types, as `<4 x double> %v1`."""

    def __init__(self, width: int) -> None:
        self.width, self.names = width, (f"v{number}" for number in itertools.count())
        self.lines: list[str] = []
        self.opening: list[str] = []
        """What must be in the function's first block."""
        self.declared: dict[str, str] = {}
        self.tables: list[str] = []

    def vector(self, dtype: Any) -> str:
        return f"<{self.width} x {scalar(dtype)}>"

    def put(self, kind: str, instruction: str) -> str:
        self.lines.append(f"%{(name := next(self.names))} = {instruction}")
        return f"{kind} %{name}"

    def call(self, kind: str, function: str, *args: str) -> str:
        kinds = ", ".join(map(_kind, args))
        self.declared[function] = f"declare {kind} @{function}({kinds}) nounwind memory(none)"
        return self.put(kind, f"call {kind} @{function}({', '.join(args)})")

    def constant(self, value: Any, dtype: Any) -> str:
        number = dtype.type(value)
        text = f"0x{int(number.view(np.uint64)):016X}" if dtype == FLOAT else str(number).lower()
        return f"{self.vector(dtype)} splat ({scalar(dtype)} {text})"

    def any(self, test: str) -> str:
        return self.call("i1", f"llvm.vector.reduce.or.v{self.width}i1", test)

    def select(self, test: str, chosen: str, other: str) -> str:
        return self.put(_kind(chosen), f"select {test}, {chosen}, {other}")

    def binary(self, instruction: str, a: str, b: str) -> str:
        kind = self.vector(BOOL) if "cmp" in instruction else _kind(a)
        return self.put(kind, f"{instruction} {a}, {bare(b)}")

    def cast(self, instruction: str, value: str, kind: str) -> str:
        return value if _kind(value) == kind else self.put(kind, f"{instruction} {value} to {kind}")

    def lane(self, value: str, lane: int) -> str:
        return self.put(_kind(value).split()[-1][:-1], f"extractelement {value}, i32 {lane}")

    def gathered(self, values: list[str]) -> str:
        kind = f"<{self.width} x {_kind(values[0])}>"
        vector = f"{kind} poison"
        for lane, value in enumerate(values):
            vector = self.put(kind, f"insertelement {vector}, {value}, i32 {lane}")
        return vector

    def offset(self, pointer: str, count: str) -> str:
        return self.put("ptr", f"getelementptr i64, {pointer}, {count}")

    def to_word(self, value: str, dtype: Any) -> str:
        """In memory every number takes 64 bits."""
        return self.cast("bitcast" if dtype == FLOAT else "zext", value, f"<{self.width} x i64>")

    def from_word(self, word: str, dtype: Any) -> str:
        return self.cast("bitcast" if dtype == FLOAT else "trunc", word, self.vector(dtype))

    def operation(self, node: Node, args: list[str]) -> str:
        op, kind = node.op, self.vector(node.dtype)
        if op == "constant":
            return self.constant(node.detail, node.dtype)
        if op == "table":
            return self._table(args, node.dtype) if args else self._constants(node)
        given = node.args[0].dtype
        if op == "select":
            return self.select(*args)
        if op == "any":
            return self.gathered([self.any(args[0])] * self.width)
        if op == "bitcast":
            return self.cast("bitcast", args[0], kind)
        if op == "convert":
            return self._convert(args[0], given, node.dtype)
        if op == "pick":
            index = self._convert(args[1], node.args[1].dtype, INT)
            return self.look_up(
                args[0], index, given, f"i64 {self.width}" if node.args[0].args else None
            )
        return self._float(op, kind, args) if given == FLOAT else self._whole(op, given, args)

    def _float(self, op: str, kind: str, args: list[str]) -> str:
        if op in FROM_THE_C_LIBRARY:
            lanes = ([self.lane(arg, lane) for arg in args] for lane in range(self.width))
            return self.gathered([self.call("double", op, *own) for own in lanes])
        if op in _INTRINSICS:
            return self.call(kind, f"llvm.{_INTRINSICS[op]}.v{self.width}f64", *args)
        return self.put(kind, f"fneg {args[0]}") if op == "neg" else self.binary(_FLOAT[op], *args)

    def _whole(self, op: str, dtype: Any, args: list[str]) -> str:
        sign, a, b = "s" if dtype.kind == "i" else "u", args[0], args[-1]
        zero, ones = self.constant(0, dtype), self.constant(~dtype.type(0), dtype)
        if op in _WHOLE:
            return self.binary(_WHOLE[op].format(s=sign), a, b)
        if op == "not":
            return self.binary("xor", a, ones)
        if op in ("neg", "abs"):
            negated = self.binary("sub", zero, a)
            return (
                negated
                if op == "neg"
                else self.select(self.binary("icmp slt", a, zero), negated, a)
            )
        if op in ("shift_left", "shift_right_logical"):
            fits = self.binary("icmp ult", b, self.constant(8 * dtype.itemsize, dtype))
            return self.select(
                fits, self.binary("shl" if op == "shift_left" else "lshr", a, b), zero
            )
        if op == "shift_right_arithmetic":
            most = self.constant(8 * dtype.itemsize - 1, dtype)
            return self.binary("ashr", a, self.select(self.binary("icmp ult", b, most), b, most))
        # A division by zero, or of the least number by -1, would end the process. These are XLA's
        # results for them.
        by_zero = self.binary("icmp eq", b, zero)
        flips = self.binary("icmp eq", b, ones if sign == "s" else zero)
        safe = self.select(self.binary("or", by_zero, flips), self.constant(1, dtype), b)
        result = self.binary(f"{sign}{op}", a, safe)
        result = self.select(flips, self.binary("sub", zero, result), result)
        return self.select(by_zero, ones if op == "div" else a, result)

    def _convert(self, value: str, given: Any, wanted: Any) -> str:
        kind = self.vector(wanted)
        if given == FLOAT:
            name = f"llvm.fpto{'s' if wanted.kind == 'i' else 'u'}i.sat"
            return self.call(kind, f"{name}.v{self.width}{scalar(wanted)}.v{self.width}f64", value)
        if wanted == FLOAT:
            return self.cast("sitofp" if given.kind == "i" else "uitofp", value, kind)
        widening = "sext" if given.kind == "i" else "zext"
        return self.cast("trunc" if wanted.itemsize < given.itemsize else widening, value, kind)

    def _table(self, options: list[str], dtype: Any) -> str:
        name = next(self.names)
        self.opening.append(f"%{name} = alloca i64, i32 {len(options) * self.width}, align 64")
        for index, option in enumerate(options):
            place = self.offset(f"ptr %{name}", f"i64 {index * self.width}")
            self.lines.append(f"store {self.to_word(option, dtype)}, {place}, align 8")
        return f"ptr %{name}"

    def _constants(self, table: Node) -> str:
        name, values = next(self.names), np.array(table.detail, table.dtype)
        words = values.view(INT) if table.dtype == FLOAT else values.astype(INT)
        text = ", ".join(f"i64 {word}" for word in words)
        self.tables.append(f"@{name} = private constant [{len(words)} x i64] [{text}]")
        return f"ptr @{name}"

    def look_up(self, table: str, index: str, dtype: Any, stride: str | None) -> str:
        """A table has a column for each lane and `stride` words in a row, or one for all."""
        words = []
        for lane in range(self.width):
            at = self.lane(index, lane)
            if stride is not None:
                at = self.binary("add", self.binary("mul", at, stride), f"i64 {lane}")
            place = self.offset(table, at)
            words.append(self.put("i64", f"load i64, {place}"))
        return self.from_word(self.gathered(words), dtype)


def scalar(dtype: Any) -> str:
    return "double" if dtype == FLOAT else "i1" if dtype == BOOL else f"i{8 * dtype.itemsize}"


def _kind(operand: str) -> str:
    return operand[: operand.index(">") + 1] if operand[0] == "<" else operand.split()[0]


def bare(operand: str) -> str:
    return operand[len(_kind(operand)) + 1 :]
