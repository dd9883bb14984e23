"""LLVM's instructions for each operation of a graph, on single numbers or on vectors."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from vmsim.compiler.native.arithmetic import FROM_THE_C_LIBRARY
from vmsim.compiler.native.graph import BOOL, FLOAT, Node

_FLOAT = {
    **{op: f"f{op}" for op in ("add", "sub", "mul", "div", "rem")},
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
_ACROSS: dict[str, dict[str | None, str]] = {
    "f": {"sum": "fadd", "prod": "fmul", "min": "fminimum", "max": "fmaximum"},
    "i": {"sum": "add", "prod": "mul", "min": "smin", "max": "smax"},
    "u": {"sum": "add", "prod": "mul", "min": "umin", "max": "umax"},
    "b": {"min": "and", "max": "or"},
}


class Kind(NamedTuple):
    """A type of LLVM's."""

    text: str
    dtype: np.dtype
    lanes: int
    suffix: str
    """As in the names of intrinsics."""


@functools.cache
def kind_of(dtype: np.dtype, lanes: int = 1) -> Kind:
    suffix = "i1" if dtype == BOOL else f"{'f' if dtype.kind == 'f' else 'i'}{8 * dtype.itemsize}"
    text = {"f64": "double", "f32": "float"}.get(suffix, suffix)
    if lanes == 1:
        return Kind(text, dtype, 1, suffix)
    return Kind(f"<{lanes} x {text}>", dtype, lanes, f"v{lanes}{suffix}")


Operand = tuple[Kind, str]


def typed(operand: Operand) -> str:
    return f"{operand[0].text} {operand[1]}"


def constant(value: Any, kind: Kind) -> Operand:
    number = kind.dtype.type(value)
    is_float = kind.dtype.kind == "f"
    text = f"0x{int(np.float64(number).view(np.uint64)):016X}" if is_float else str(number).lower()
    return kind, text if kind.lanes == 1 else f"splat ({kind_of(kind.dtype).text} {text})"


class Writer:
    """The text of one function."""

    def __init__(self, declared: dict[str, str], fuses: bool = False) -> None:
        """If it `fuses`, a product and a sum may become one instruction, as they do under XLA.

        Without optimization LLVM does that for some widths of vector only, and they round apart.
        """
        self._flags = " contract" * fuses
        self.lines: list[str] = []
        self.declared, self._numbers = declared, itertools.count()

    def beside(self) -> "Writer":
        """For another part of the same function."""
        other = Writer(self.declared)
        other._numbers = self._numbers
        return other

    def name(self) -> str:
        return f"v{next(self._numbers)}"

    def put(self, instruction: str) -> str:
        self.lines.append(f"{(name := f'%v{next(self._numbers)}')} = {instruction}")
        return name

    def call(self, kind: Kind, function: str, *args: Operand) -> Operand:
        if function not in self.declared:
            kinds = ", ".join(arg[0].text for arg in args)
            self.declared[function] = f"declare {kind.text} @{function}({kinds}) memory(none)"
        return kind, self.put(f"call {kind.text} @{function}({', '.join(map(typed, args))})")

    def any(self, test: Operand) -> Operand:
        return self.across("or", test)

    def across(self, join: str | None, value: Operand) -> Operand:
        """The lanes, joined."""
        if value[0].lanes == 1:
            return value
        kind = kind_of(dtype := value[0].dtype)
        name = _ACROSS.get(dtype.kind, {}).get(join, join)
        first = [constant(join == "prod", kind)] if name in ("fadd", "fmul") else []
        return self.call(kind, f"llvm.vector.reduce.{name}.{value[0].suffix}", *first, value)

    def select(self, test: Operand, chosen: Operand, other: Operand) -> Operand:
        return chosen[0], self.put(f"select {typed(test)}, {typed(chosen)}, {typed(other)}")

    def binary(self, instruction: str, a: Operand, b: Operand) -> Operand:
        kind = kind_of(BOOL, a[0].lanes) if "cmp" in instruction else a[0]
        return kind, self.put(f"{instruction} {a[0].text} {a[1]}, {b[1]}")

    def cast(self, instruction: str, value: Operand, dtype: np.dtype) -> Operand:
        kind = kind_of(dtype, value[0].lanes)
        if kind.text == value[0].text:
            return kind, value[1]
        return kind, self.put(f"{instruction} {typed(value)} to {kind.text}")

    def spread(self, value: Operand, lanes: int) -> Operand:
        """In every lane."""
        if value[0].lanes == lanes:
            return value
        kind = kind_of(value[0].dtype, lanes)
        if value[1][0] != "%":
            return kind, f"splat ({typed(value)})"
        first = self.put(f"insertelement {kind.text} poison, {typed(value)}, i32 0")
        both = f"{kind.text} {first}, {kind.text} poison"
        return kind, self.put(f"shufflevector {both}, <{lanes} x i32> zeroinitializer")

    def lane(self, value: Operand, lane: int) -> Operand:
        if value[0].lanes == 1:
            return value
        return kind_of(value[0].dtype), self.put(f"extractelement {typed(value)}, i32 {lane}")

    def gathered(self, values: Sequence[Operand]) -> Operand:
        if len(values) == 1:
            return values[0]
        kind, vector = kind_of(values[0][0].dtype, len(values)), "poison"
        for lane, value in enumerate(values):
            vector = self.put(f"insertelement {kind.text} {vector}, {typed(value)}, i32 {lane}")
        return kind, vector

    def operation(self, node: Node, args: list[Operand]) -> Operand:
        """The operands have the same lanes."""
        op, given = node.op, args[0][0].dtype
        if op == "select":
            return self.select(*args)
        if op == "bitcast":
            return self.cast("bitcast", args[0], node.dtype)
        if op == "convert":
            return self._convert(args[0], node.dtype)
        return self._float(op, args) if given.kind == "f" else self._whole(op, args)

    def _float(self, op: str, args: list[Operand]) -> Operand:
        kind = args[0][0]
        if op in _FLOAT:
            return self.binary(_FLOAT[op] + self._flags * (op in ("add", "sub", "mul")), *args)
        if op in _INTRINSICS:
            return self.call(kind, f"llvm.{_INTRINSICS[op]}.{kind.suffix}", *args)
        if op not in FROM_THE_C_LIBRARY:
            return kind, self.put(f"fneg {typed(args[0])}")
        args = [self.cast("fpext", arg, FLOAT) for arg in args]
        lanes = ([self.lane(arg, lane) for arg in args] for lane in range(kind.lanes))
        results = self.gathered([self.call(kind_of(FLOAT), op, *own) for own in lanes])
        return self.cast("fptrunc", results, kind.dtype)

    def _whole(self, op: str, args: list[Operand]) -> Operand:
        a, b, kind = args[0], args[-1], args[0][0]
        sign, bits = "s" if kind.dtype.kind == "i" else "u", 8 * kind.dtype.itemsize
        if op in _WHOLE:
            return self.binary(_WHOLE[op].format(s=sign), a, b)
        zero, ones = constant(0, kind), constant(~kind.dtype.type(0), kind)
        if op == "not":
            return self.binary("xor", a, ones)
        if op in ("neg", "abs"):
            negated = self.binary("sub", zero, a)
            is_below = None if op == "neg" else self.binary(f"icmp {sign}lt", a, zero)
            return negated if is_below is None else self.select(is_below, negated, a)
        if op in ("shift_left", "shift_right_logical"):
            fits = self.binary("icmp ult", b, constant(bits, kind))
            shifted = self.binary("shl" if op == "shift_left" else "lshr", a, b)
            return self.select(fits, shifted, zero)
        if op == "shift_right_arithmetic":
            most = constant(bits - 1, kind)
            return self.binary("ashr", a, self.select(self.binary("icmp ult", b, most), b, most))
        if b[1].isdigit() and b[1] != "0":
            return self.binary(f"{sign}{op}", a, b)
        # A division by zero, or of the least number by -1, would end the process. These are XLA's
        # results for them.
        by_zero = self.binary("icmp eq", b, zero)
        flips = self.binary("icmp eq", b, ones if sign == "s" else zero)
        safe = self.select(self.binary("or", by_zero, flips), constant(1, kind), b)
        result = self.binary(f"{sign}{op}", a, safe)
        result = self.select(flips, self.binary("sub", zero, result), result)
        return self.select(by_zero, ones if op == "div" else a, result)

    def _convert(self, value: Operand, wanted: np.dtype) -> Operand:
        given, narrows = value[0].dtype, wanted.itemsize < value[0].dtype.itemsize
        if given.kind == "f" == wanted.kind:
            return self.cast("fptrunc" if narrows else "fpext", value, wanted)
        if given.kind == "f":
            kind, sign = kind_of(wanted, value[0].lanes), "s" if wanted.kind == "i" else "u"
            return self.call(kind, f"llvm.fpto{sign}i.sat.{kind.suffix}.{value[0].suffix}", value)
        if wanted.kind == "f":
            return self.cast("sitofp" if given.kind == "i" else "uitofp", value, wanted)
        widening = "sext" if given.kind == "i" else "zext"
        return self.cast("trunc" if narrows else widening, value, wanted)
