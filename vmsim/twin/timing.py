"""Timing several programs so that a busy machine slows them alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax

REPEATS = 5


class Timing(NamedTuple):
    """Wall-clock seconds."""

    warm_up: float
    """The first call, which compiles or reads the compile cache."""
    runs: tuple[float, ...]

    @property
    def median(self) -> float:
        return statistics.median(self.runs)


def time_interleaved(programs: Mapping[str, Callable[[], Any]]) -> dict[str, Timing]:
    rounds = [[_seconds(program) for program in programs.values()] for _ in range(1 + REPEATS)]
    columns = zip(*rounds, strict=True)
    return {name: Timing(c[0], c[1:]) for name, c in zip(programs, columns, strict=True)}


def _seconds(program: Callable[[], Any]) -> float:
    start = time.perf_counter()
    jax.block_until_ready(program())
    return time.perf_counter() - start
