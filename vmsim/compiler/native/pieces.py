"""Cutting steps into functions, and choosing those that are worth optimizing.

LLVM's time grows faster than a function's length. Without optimization it is ten times quicker,
and the code takes twice as long.
"""

from collections import Counter

from vmsim.compiler.native.schedule import Assign, Piece, Repeat, Step, Value, all_steps, blocks_of

_LONGEST = 2400
_APART = 10  # The length of a load or a store that each lane does by itself.
# How often a loop is taken to run if it has a test, or a count that comes with the operands.
_TESTED, _COUNTED = 1000, 200
# Steps that are taken so often in a run are optimized. A batch has many runs.
_OFTEN, _OFTEN_IN_A_BATCH = 800, 200


def cut(steps: list[Step], is_batch: bool) -> Piece:
    cutter = _Cutter(_OFTEN_IN_A_BATCH if is_batch else _OFTEN)
    order = [step for step in all_steps(steps) if type(step) is Piece]
    first = Piece(cutter.block(steps, 1, False)[0])
    # A subroutine's last place is after the last places of those that call it.
    for piece in reversed(dict.fromkeys(reversed(order))):
        piece.is_hot = cutter.calls[piece] >= cutter.often
        piece.steps = cutter.block(piece.steps, cutter.calls[piece], piece.is_hot)[0]
    return first


def _length(value: Value) -> int:
    if value.node.op in ("load", "store") and value.args[1].varies and value.args[1].stride != 1:
        return _APART
    return len(value.args) if value.node.op == "pack" else 1


class _Cutter:
    def __init__(self, often: int) -> None:
        self.often = often
        self.calls: Counter[Piece] = Counter()

    def block(self, steps: list[Step], times: int, is_hot: bool) -> tuple[list[Step], int]:
        """The same steps in pieces, and the length of what is left outside those."""
        sized = [
            (s, _length(s)) if type(s) is Value else self._step(s, times, is_hot) for s in steps
        ]
        if (total := sum(length for _, length in sized)) <= _LONGEST:
            return [step for step, _ in sized], total
        pieces, filled, share = [Piece([], is_hot)], 0, total / -(-total // _LONGEST)
        for step, length in sized:
            if filled and filled + length > share + 1:
                pieces.append(Piece([], is_hot))
                filled = 0
            pieces[-1].steps.append(step)
            filled += length
        return [*pieces], len(pieces)

    def _step(self, step: Step, times: int, is_hot: bool) -> tuple[Step, int]:
        if isinstance(step, Assign):
            return step, len(step.cells)
        if isinstance(step, Piece):
            self.calls[step] += times
            return step, 1
        if isinstance(step, Repeat):
            count = step.iterations
            known = count is not None and count.op == "constant"
            times *= _TESTED if count is None else int(count.detail) if known else _COUNTED
        heats, total = not is_hot and times >= self.often, 1
        for inner in blocks_of(step):
            inner[:], length = self.block(inner, times, is_hot or heats)
            total += length
        return (Piece([step], True), 1) if heats else (step, total)
