"""Writing pieces as LLVM's functions, in one module to optimize and one not to."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vmsim.compiler.native import lapack
from vmsim.compiler.native.control import joined_by
from vmsim.compiler.native.entry import FIRST_PIECE, entry_points
from vmsim.compiler.native.frame import CANCELLED, LANES, LAYOUT, TABLE, Frame, Layout
from vmsim.compiler.native.graph import BOOL, INT
from vmsim.compiler.native.instructions import Kind, Operand, Writer, constant, kind_of, typed
from vmsim.compiler.native.schedule import (
    AT_HAND,
    Assign,
    Choose,
    Piece,
    Repeat,
    Step,
    Value,
    all_steps,
    blocks_of,
    reads_of,
)
from vmsim.compiler.native.storage import Storage

_BYTE, _INDEX = np.dtype(np.uint8), kind_of(INT)
_MEMCPY = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"
_HOST = f"declare void @{lapack.SYMBOL}(i64, i64, i64, i64, i64, ptr, ptr)"


class Source(NamedTuple):
    cold: str
    hot: str
    layout: Layout
    called: tuple[str, ...]
    """The functions that it needs from elsewhere."""


def emit(first: Piece, lanes: int, runs: int, inputs: int, outputs: int) -> Source:
    """The code takes so many `runs` at a time."""
    module = _Module(lanes, inputs)
    module.place_in_packs(first)
    module.find_shared(first.steps, first)
    module.write(first)
    declared = list(module.declared.values())
    texts = []
    for is_hot in (False, True):
        lines = [
            text if piece.is_hot == is_hot else f"declare void @{name}(ptr)"
            for piece, name, text in module.functions
        ]
        for data, name in module.tables.items():
            kind, escaped = f"[{len(data)} x i8]", "\\" + data.hex("\\")
            given = f"external constant {kind}" if is_hot else f'constant {kind} c"{escaped}"'
            lines.append(f"@{name} = {given}, align 8")
        texts.append("\n".join([*lines, *declared]))
    cold = f"{texts[0]}\n{entry_points(runs, inputs + outputs + 2)}"
    called = tuple(name for name in module.declared if not name.startswith("llvm."))
    return Source(cold, texts[1], module.frame.layout(), called)


class _Module:
    def __init__(self, lanes: int, inputs: int) -> None:
        self.lanes, self.inputs, self.frame = lanes, inputs, Frame(lanes)
        self.declared: dict[str, str] = {"llvm.memcpy": _MEMCPY}
        self.tables: dict[bytes, str] = {}
        self.functions: list[tuple[Piece, str, str]] = []
        self._names: dict[Piece, str] = {}
        self._searched: set[Piece] = set()

    def kind(self, value: Value) -> Kind:
        return kind_of(value.node.dtype, self.lanes if value.varies else 1)

    def place_in_packs(self, first: Piece) -> None:
        """A number is stored in its buffer as soon as it is computed, and so need not wait."""
        for pack in all_steps(first.steps):
            if type(pack) is not Value or pack.node.op != "pack" or pack.storage.is_changed:
                continue
            for index, value in enumerate(pack.args):
                is_free = value.slot is None and not value.is_cell and _is_computed(value)
                if is_free and value.varies == pack.varies:
                    value.slot = self.place_in(pack, index)

    def place_in(self, pack: Value, index: int) -> int | None:
        start, (_, dtype, lanes, _) = self.frame.place(pack.storage), self.kind(pack)
        return start and start + index * dtype.itemsize * lanes

    def find_shared(self, block: list[Step], piece: Piece) -> None:
        for step in block:
            if type(step) is Value:
                step.home, touched = piece, step.args
            elif type(step) is Piece:
                if step not in self._searched:
                    self._searched.add(step)
                    self.find_shared(step.steps, step)
                continue
            else:
                for inner in blocks_of(step):
                    self.find_shared(inner, piece)
                touched = [*reads_of(step), *(step.cells if isinstance(step, Assign) else ())]
            for value in touched:
                if value.home is None:
                    value.home = piece
                elif value.home is not piece and value.slot is None and _is_computed(value):
                    value.slot = self.frame.slot(*self.kind(value)[1:3])

    def write(self, piece: Piece) -> str:
        if piece in self._names:
            return self._names[piece]
        name = self._names[piece] = f"piece{len(self._names)}" if self._names else FIRST_PIECE
        function = _Function(self, piece)
        function.block(piece.steps)
        head = (
            f"define void @{name}(ptr align 64 %frame) nounwind "
            f'"min-legal-vector-width"="{64 * self.lanes}" {{'
        )
        lines = [head, "start:", *function.opening.lines, *function.w.lines, "ret void", "}"]
        self.functions.append((piece, name, "\n".join(lines)))
        return name


def _is_computed(value: Value) -> bool:
    return value.node.size is None and (value.is_cell or value.node.op not in AT_HAND)


class _Function:
    def __init__(self, module: _Module, piece: Piece) -> None:
        self.module, self.piece, self.lanes = module, piece, module.lanes
        self.w = Writer(module.declared, fuses=piece.is_hot)
        self.opening = self.w.beside()
        """The function's first block."""
        self._opened: dict[object, str] = {}

    def block(self, steps: list[Step]) -> None:
        for step in steps:
            match step:
                case Value():
                    self._compute(step)
                case Assign():
                    self._assign(step)
                case Repeat():
                    self._repeat(step)
                case Choose():
                    self._choose(step)
                case Piece():
                    self.w.lines.append(f"call void @{self.module.write(step)}(ptr %frame)")

    def _read(self, value: Value, lanes: int = 0) -> Operand:
        node, kind = value.node, self.module.kind(value)
        if value.is_cell or (value.slot is not None and value.home is not self.piece):
            operand = self._load(kind, self._cell(value))
        elif node.op == "size":
            operand = self._size(node.detail)
        elif node.op == "lane":
            operand = kind, f"<{', '.join(f'i64 {lane}' for lane in range(kind.lanes))}>"
        else:
            value.name = value.name or constant(node.detail, kind)[1]
            operand = kind, value.name
        return self.w.spread(operand, lanes) if lanes > kind.lanes else operand

    def _compute(self, value: Value) -> None:
        node, kind = value.node, self.module.kind(value)
        if node.size is not None:
            return self._fill(value)
        if node.op == "load":
            buffer, place = value.args
            result = self._fetch(buffer.storage, self._read(place), place.stride)
        elif node.op == "any":
            result = self.w.any(self._read(value.args[0]))
        elif node.op == "result":
            result = self._read(value.args[0])
            result = result if value.varies else self.w.across(joined_by(node), result)
        else:
            result = self.w.operation(node, [self._read(arg, kind.lanes) for arg in value.args])
        value.name = result[1]
        if value.slot is not None:
            self._store(result, self._cell(value))

    def _assign(self, step: Assign) -> None:
        """All at once, so a value that is among the cells is set aside first."""
        mask = None
        if step.mask is not None and step.mask[0].varies:
            mask = self._read(step.mask[0]) if step.mask[1] else self._negated(step.mask[0])
        pairs = list(zip(step.cells, step.values, strict=True))
        numbers = [(c, v) for c, v in pairs if c.storage is None and c is not v]
        cells = set(step.cells)
        early = {value: self._read(value) for _, value in numbers if value in cells}
        for cell, value in numbers:
            kind = self.module.kind(cell)
            new = self.w.spread(early.get(value) or self._read(value), kind.lanes)
            new = self.w.select(mask, new, self._read(cell)) if mask and cell.varies else new
            self._store(new, self._cell(cell))
        copies = [(c.storage, v.storage) for c, v in pairs if _must_copy(v, c.storage)]
        targets = {to for to, _ in copies}
        for index, (to, source) in enumerate(copies):
            if source in targets:
                copies[index] = to, Storage(source.dtype, source.size, source.varies)
                self._copy(copies[index][1], source, None)
        for to, source in copies:
            self._copy(to, source, mask if to.varies else None)

    def _repeat(self, step: Repeat) -> None:
        w = self.w
        head, body, end = w.name(), w.name(), w.name()
        w.lines += [f"br label %{head}", f"{head}:"]
        self.block(step.head)
        test = w.any(self._read(step.test))
        if step.iterations is None:
            flag = w.put(f"load volatile i64, ptr {self._in_layout(CANCELLED)}")
            test = w.binary("and", test, w.binary("icmp eq", (_INDEX, flag), (_INDEX, "0")))
        w.lines += [f"br {typed(test)}, label %{body}, label %{end}", f"{body}:"]
        self.block(step.body)
        w.lines += [f"br label %{head}", f"{end}:"]

    def _choose(self, step: Choose) -> None:
        """If the lanes disagree, they take both arms."""
        w = self.w
        chosen, between, other, end = (w.name() for _ in range(4))
        test = typed(w.any(self._read(step.test)))
        w.lines += [f"br {test}, label %{chosen}, label %{other}", f"{chosen}:"]
        self.block(step.chosen)
        if step.test.varies:
            w.lines += [f"br label %{between}", f"{between}:"]
            test = typed(w.any(self._negated(step.test)))
            w.lines += [f"br {test}, label %{other}, label %{end}", f"{other}:"]
        else:
            w.lines += [f"br label %{end}", f"{other}:"]
        self.block(step.other)
        w.lines += [f"br label %{end}", f"{end}:"]

    def _negated(self, test: Value) -> Operand:
        return self.w.binary("xor", self._read(test), constant(True, self.module.kind(test)))

    def _fill(self, value: Value) -> None:
        op, to = value.node.op, value.storage
        if op == "store":
            old, place, new = value.args
            if _must_copy(old, to):
                self._copy(to, old.storage, None)
            self._put(to, self._read(place), self._read(new), place.stride)
        elif op == "pack":
            for place, new in enumerate(value.args):
                if new.slot is None or new.slot != self.module.place_in(value, place):
                    self._put(to, (_INDEX, str(place)), self._read(new))
        elif op == "host":
            self.module.declared[lapack.SYMBOL], given = _HOST, value.args[0].storage
            numbers = (*value.node.detail, to.size, self.lanes if to.varies else 1)
            self._copy(matrix := Storage(to.dtype, value.args[0].node.size, to.varies), given, None)
            addresses = map(self._address, (matrix, to))
            args = [*(f"i64 {n}" for n in numbers), *(f"ptr {a}" for a in addresses)]
            self.w.lines.append(f"call void @{lapack.SYMBOL}({', '.join(args)})")

    def _copy(self, to: Storage, source: Storage, mask: Operand | None) -> None:
        w, size = self.w, self._size(to.size)
        is_apart = to.varies and {to.kind, source.kind} != {"scratch"}
        if mask is None and to.varies == source.varies and not is_apart:
            item = to.dtype.itemsize * (self.lanes if to.varies else 1)
            count = w.binary("mul", size, (_INDEX, str(item)))
            both = f"ptr {self._address(to)}, ptr {self._address(source)}"
            w.lines.append(f"call void @llvm.memcpy.p0.p0.i64({both}, {typed(count)}, i1 false)")
            return
        before, body, end, following = (w.name() for _ in range(4))
        w.lines += [f"br label %{before}", f"{before}:", f"br label %{body}", f"{body}:"]
        place = _INDEX, w.put(f"phi i64 [0, %{before}], [%{following}, %{body}]")
        new = w.spread(self._fetch(source, place), self.lanes)
        self._put(to, place, new if mask is None else w.select(mask, new, self._fetch(to, place)))
        w.lines.append(f"%{following} = add {typed(place)}, 1")
        test = w.binary("icmp slt", (_INDEX, f"%{following}"), size)
        w.lines += [f"br {typed(test)}, label %{body}, label %{end}", f"{end}:"]

    def _fetch(self, storage: Storage, place: Operand, stride: int | None = None) -> Operand:
        addresses, kind = self._addresses(storage, place, stride)
        return self.w.gathered([self._load(kind, address) for address in addresses])

    def _put(
        self, storage: Storage, place: Operand, new: Operand, stride: int | None = None
    ) -> None:
        addresses, kind = self._addresses(storage, place, stride)
        if len(addresses) == 1:
            return self._store(self.w.spread(new, kind.lanes), addresses[0])
        for lane, address in enumerate(addresses):
            self._store(self.w.lane(new, lane), address)

    def _addresses(
        self, storage: Storage, place: Operand, stride: int | None
    ) -> tuple[Sequence[str], Kind]:
        """One for all lanes, or else one for each. A scratch buffer has its lanes side by side."""
        w, item = self.w, storage.dtype.itemsize
        is_together = storage.varies and storage.kind == "scratch"
        row = f"[{item * (self.lanes if is_together else 1)} x i8]"
        if place[0].lanes == 1 and is_together == storage.varies:
            address = w.put(f"getelementptr {row}, ptr {self._address(storage)}, {typed(place)}")
            return [address], kind_of(storage.dtype, self.lanes if is_together else 1)
        if stride is not None and not storage.varies:
            first = w.put(
                f"getelementptr {row}, ptr {self._address(storage)}, {typed(w.lane(place, 0))}"
            )
            if stride == 1:
                return [first], kind_of(storage.dtype, self.lanes)
            steps = (lane * stride for lane in range(self.lanes))
            return [w.put(f"getelementptr {row}, ptr {first}, i64 {n}") for n in steps], kind_of(
                storage.dtype
            )
        starts = (self._address(storage, lane * storage.varies) for lane in range(self.lanes))
        return [
            w.put(f"getelementptr {row}, ptr {start}, {typed(w.lane(place, lane))}")
            for lane, start in enumerate(starts)
        ], kind_of(storage.dtype)

    def _address(self, storage: Storage, lane: int = 0) -> str:
        """Of a lane's first number."""
        put, item, frame = self.opening.put, storage.dtype.itemsize, self.module.frame
        if storage.kind == "table":
            tables = self.module.tables
            return "@" + tables.setdefault(storage.detail, f"table{len(tables)}")

        def in_frame() -> str:
            if lane:
                return put(f"getelementptr i8, ptr {self._address(storage)}, i64 {lane * item}")
            if (start := frame.place(storage)) is None:
                start = put(f"load i64, ptr {self._in_layout(frame.buffer(storage))}")
            return put(f"getelementptr i8, ptr %frame, i64 {start}")

        def outside() -> str:
            index = 1 + storage.detail + self.module.inputs * (storage.kind == "output")
            place = put(f"getelementptr ptr, ptr {self._header('ptr', TABLE)}, i64 {index}")
            if not storage.varies:
                return put(f"load ptr, ptr {place}")
            run, size = self._header("i64", LANES + 8 * lane), self._size(storage.size)[1]
            start, skipped = put(f"load ptr, ptr {place}"), put(f"mul i64 {run}, {size}")
            return put(f"getelementptr [{item} x i8], ptr {start}, i64 {skipped}")

        return self._once((storage, lane), in_frame if storage.kind == "scratch" else outside)

    def _size(self, size: object) -> Operand:
        if isinstance(size, int):
            return _INDEX, str(size)
        place = self._in_layout(self.module.frame.size(str(size)))
        return _INDEX, self._once(place, lambda: self.opening.put(f"load i64, ptr {place}"))

    def _in_layout(self, index: int) -> str:
        place = f"getelementptr i64, ptr {self._header('ptr', LAYOUT)}, i64 {index}"
        return self._once(place, lambda: self.opening.put(place))

    def _header(self, kind: str, offset: int) -> str:
        put, place = self.opening.put, f"getelementptr i8, ptr %frame, i64 {offset}"
        return self._once(place, lambda: put(f"load {kind}, ptr {put(place)}"))

    def _cell(self, value: Value) -> str:
        if value.slot is not None:
            return self.w.put(f"getelementptr i8, ptr %frame, i64 {value.slot}")
        kind = _in_memory(self.module.kind(value))
        return self._once(value, lambda: self.opening.put(f"alloca {kind.text}"))

    def _once(self, key: object, make: Callable[[], str]) -> str:
        if key not in self._opened:
            self._opened[key] = make()
        return self._opened[key]

    def _load(self, kind: Kind, address: str) -> Operand:
        stored = _in_memory(kind)
        name = self.w.put(f"load {stored.text}, ptr {address}, align {kind.dtype.itemsize}")
        return (kind, name) if stored is kind else self.w.cast("trunc", (stored, name), BOOL)

    def _store(self, value: Operand, address: str) -> None:
        dtype = value[0].dtype
        value = self.w.cast("zext", value, _BYTE) if dtype == BOOL else value
        self.w.lines.append(f"store {typed(value)}, ptr {address}, align {dtype.itemsize}")


def _in_memory(kind: Kind) -> Kind:
    return kind_of(_BYTE, kind.lanes) if kind.dtype == BOOL else kind


def _must_copy(value: Value, to: Storage | None) -> bool:
    return value.storage is not to and (value.is_cell or value.node.op != "empty")
