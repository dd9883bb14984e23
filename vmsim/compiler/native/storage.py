"""Memory for buffers. One that nothing needs any longer is changed in place."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vmsim.compiler.native.indices import Dimension
from vmsim.compiler.native.schedule import (
    Assign,
    Choose,
    Piece,
    Repeat,
    Step,
    Value,
    all_steps,
    reads_of,
)


@dataclass(eq=False)
class Storage:
    dtype: np.dtype
    size: Dimension
    varies: bool
    kind: str = "scratch"
    """Or "input", "output" or "table"."""
    detail: Any = None
    is_changed: bool = False
    """Whether it holds several buffers in turn."""


def give_storage(steps: list[Step]) -> None:
    last = {
        value: step
        for step in all_steps(steps)
        for value in reads_of(step)
        if value.node.size is not None
    }
    for value in last:
        if (op := value.node.op) in ("input", "output", "table", "empty") and not value.is_cell:
            value.storage = _new(value)
            if op != "empty":
                value.storage.kind, value.storage.detail = op, value.node.detail
    _Giver(last).visit(steps, steps)


def _new(value: Value) -> Storage:
    return Storage(value.node.dtype, value.node.size, value.varies)


class _Giver:
    def __init__(self, last: dict[Value, Step]) -> None:
        self.last = last
        self.made_in: dict[Value, object] = {}
        """The loop's body that makes each buffer. An inner one would meet it again."""
        self.subroutines: set[Piece] = set()

    def visit(self, block: list[Step], loop: object) -> None:
        for step in block:
            match step:
                case Value() if step.node.size is not None:
                    self.made_in[step] = loop
                    if step.node.op == "result":
                        step.storage = step.args[0].storage
                    elif step.node.op == "store":
                        step.storage = self._in_place(step.args[0], step, step, loop)
                    else:
                        step.storage = _new(step)
                case Assign():
                    self._assign(step, loop)
                case Choose():
                    self.visit(step.chosen, loop)
                    self.visit(step.other, loop)
                case Repeat():
                    self._repeat(step)
                case Piece() if step not in self.subroutines:
                    self.subroutines.add(step)
                    self.visit(step.steps, step)

    def _assign(self, step: Assign, loop: object) -> None:
        for cell, value in zip(step.cells, step.values, strict=True):
            if cell.node.size is not None and cell.storage is None:
                is_alone = step.starts and step.values.count(value) == 1
                cell.storage = self._in_place(value, cell, step, loop) if is_alone else _new(cell)

    def _repeat(self, step: Repeat) -> None:
        buffers = {cell for cell in step.cells if cell.node.size is not None}
        if buffers and not step.test.varies:  # Otherwise a lane that is done must keep its own.
            self.made_in |= dict.fromkeys(buffers, step.body)
            for inner in all_steps(step.body):  # What follows the loop sees its last stores.
                self.last |= dict.fromkeys(buffers.intersection(reads_of(inner)), inner)
        self.visit(step.head, step.head)
        self.visit(step.body, step.body)

    def _in_place(self, old: Value, new: Value, step: Step, loop: object) -> Storage:
        is_free = self.last[old] is step and self.made_in.get(old) is loop
        is_output = old.node.op == "output" and not old.is_cell
        if not is_output and not (is_free and old.varies == new.varies):
            return _new(new)
        old.storage.is_changed = True
        return old.storage
