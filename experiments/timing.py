"""Timing several sides in turn, so that a busy machine slows them alike."""

import statistics
import time
from collections.abc import Callable
from typing import Any

ROUNDS = 9
# Each side's set-up stays outside the clock, and gives the call that is timed.
Prepare = Callable[[], Callable[[], Any]]


def seconds(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def interleaved(
    sides: dict[str, Prepare], rounds: int = ROUNDS
) -> dict[str, tuple[float, float, Any]]:
    """For each side: its first call's time, the median of the others, and its result."""
    turns = [{name: seconds(ready()) for name, ready in sides.items()} for _ in range(1 + rounds)]
    return {
        name: (first, statistics.median(turn[name][0] for turn in turns[1:]), result)
        for name, (first, result) in turns[0].items()
    }
