"""The modes of a linear model."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg

from vmsim.views import View, Viewable


class Mode(NamedTuple):
    """A real pole, or the upper one of a pair."""

    pole: complex
    frequency: float
    """The pole's size, in rad/s."""
    damping: float
    """The damping ratio, which is negative if the mode grows; zero for a pole at the origin."""
    parts: dict[str, float]
    """Each part's fraction of the participation factors, largest first. No unit changes these."""
    shape: dict[str, complex]
    """The eigenvector by state, with its largest entry 1."""

    @property
    def moves(self) -> str:
        """The part that takes the largest fraction."""
        return next(iter(self.parts))


class Modes(Viewable, tuple[Mode, ...]):
    """From the slowest to the fastest."""

    def _view(self) -> View:
        rows = [
            [f"{mode.frequency:.6g}", f"{mode.damping:.4g}", f"{mode.pole:.4g}", fractions(mode)]
            for mode in self
        ]
        return View("Modes", ("Frequency (rad/s)", "Damping", "Pole", "What moves"), rows)


def fractions(mode: Mode) -> str:
    listed = [f"{part} {fraction:.0%}" for part, fraction in mode.parts.items() if fraction >= 0.05]
    return ", ".join(listed) or mode.moves


def find_modes(matrix: np.ndarray, states: Sequence[tuple[str, str]]) -> Modes:
    if not len(matrix):
        return Modes()
    poles, left, right = linalg.eig(matrix, left=True)  # pyright: ignore[reportAssignmentType]
    modes = []
    for pole, row, column in zip(poles, left.T, right.T, strict=True):
        if pole.imag < 0:
            continue
        # A chain of integrators has no participation factors, so its eigenvector stands in.
        factors = np.abs(row * column) if abs(row.conj() @ column) > 1e-10 else np.abs(column)
        parts: Counter = Counter()
        for (_, part), factor in zip(states, factors / factors.sum(), strict=True):
            parts[part] += float(factor)  # pyright: ignore[reportArgumentType]
        scaled = (column / column[np.abs(column).argmax()]).astype(complex).tolist()
        shape = {name: entry for (name, _), entry in zip(states, scaled, strict=True)}
        size = float(abs(pole))
        damping = float(0 - pole.real / size) if size else 0.0
        modes.append(Mode(complex(pole), size, damping, dict(parts.most_common()), shape))
    return Modes(sorted(modes, key=lambda mode: mode.frequency))
