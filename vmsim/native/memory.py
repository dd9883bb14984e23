"""Where a `scan`'s operands and results lie: in words of 64 bits, with the run as the last axis.

The inputs are the constants, the first values carried, and the rows, turn by turn. The outputs are
the last values carried, and the results of each turn.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vmsim.maths.jaxprs import scan_parts
from vmsim.native.flatten import element_type
from vmsim.native.graph import FLOAT

_FOLDED = (0.0, 1.0, -1.0)

Pattern = tuple[int | None, ...]
"""For each word of the constants, its value if that is worth folding and all runs share it."""


class Memory:
    def __init__(self, equation: Any) -> None:
        self.settings, self.body = equation.params, equation.params["jaxpr"]
        self.length = equation.params["length"]
        parts = scan_parts(equation.params, self.body.in_avals)
        self.fixed, self.carried, self.row = map(_types, parts)
        self._carried, self._each = parts[1], self.body.out_avals[len(parts[1]) :]
        self.each = _types(self._each)
        self.size = len(self.carried) + self.length * len(self.each)
        """Of one run's outputs."""

    def constants(self, operands: Sequence[np.ndarray]) -> np.ndarray:
        return _words(scan_parts(self.settings, operands)[0], 1, operands[0].shape[-1])

    def pattern(self, constants: np.ndarray) -> Pattern:
        """Other numbers stay inputs, so that changing one compiles nothing."""
        first, whole = constants[:, 0], np.array([dtype != FLOAT for dtype in self.fixed], bool)
        folded = (first == constants.T).all(0) & (np.isin(first.view(FLOAT), _FOLDED) | whole)
        return tuple(int(word) if fold else None for word, fold in zip(first, folded, strict=True))

    def inputs(self, operands: Sequence[np.ndarray]) -> np.ndarray:
        (fixed, carried, rows), runs = scan_parts(self.settings, operands), operands[0].shape[-1]
        return np.vstack([_words(fixed + carried, 1, runs), _words(rows, self.length, runs)])

    def results(self, outputs: np.ndarray) -> list[np.ndarray]:
        last, turns = np.split(outputs, [len(self.carried)])
        turns = turns.reshape(self.length, len(self.each), outputs.shape[1])
        return [*_arrays(last, self._carried), *_arrays(turns, self._each)]


def _types(avals: Sequence[Any]) -> list[Any]:
    return [dtype for aval in avals for dtype in [element_type(aval)] * aval.size]


def _words(arrays: Sequence[np.ndarray], turns: int, runs: int) -> np.ndarray:
    words = [a.view(np.uint64) if a.dtype == FLOAT else a.astype(np.uint64) for a in arrays]
    flat = [a.reshape(turns, a.size // (turns * runs), runs) for a in words]
    return np.concatenate([np.zeros((turns, 0, runs), np.uint64), *flat], 1).reshape(-1, runs)


def _arrays(words: np.ndarray, avals: Sequence[Any]) -> list[np.ndarray]:
    pieces = np.split(words, np.cumsum([aval.size for aval in avals], dtype=int), -2)
    return [
        (piece.view(FLOAT) if aval.dtype == FLOAT else piece.astype(aval.dtype)).reshape(
            *words.shape[:-2], *aval.shape, words.shape[-1]
        )
        for piece, aval in zip(pieces, avals, strict=False)
    ]
