"""Timing several sides in turn, so that a busy machine slows them alike."""

import statistics
import time
from collections.abc import Callable
from typing import Any

ROUNDS = 9
# Each side's set-up stays outside the clock, and gives the call that is timed.
Prepare = Callable[[], Callable[[], Any]]
# Processor time leaves out other processes. Several threads or a GPU need `time.perf_counter`.
Clock = Callable[[], float]


def seconds(call: Callable[[], Any], clock: Clock = time.process_time) -> tuple[float, Any]:
    start = clock()
    result = call()
    return clock() - start, result


def interleaved(
    sides: dict[str, Prepare], rounds: int = ROUNDS, clock: Clock = time.process_time
) -> dict[str, tuple[float, float, Any]]:
    """For each side: its first call's time, the median of the others, and its result."""
    turns = [
        {name: seconds(ready(), clock) for name, ready in sides.items()} for _ in range(1 + rounds)
    ]
    return {
        name: (first, statistics.median(turn[name][0] for turn in turns[1:]), result)
        for name, (first, result) in turns[0].items()
    }
