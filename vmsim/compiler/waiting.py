"""A line that says what a long wait is for, in a terminal or a notebook."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import TextIO

PATIENCE = 2.0
"""The seconds before it appears. Waits that follow each other at once count as one."""
_TICK = 0.25


def has_audience() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class _Line:
    def __init__(self) -> None:
        self.activities: list[str] = []
        self.borrowers = 0
        self._since = self._ended = -float("inf")
        self._shown: tuple[TextIO, int] | None = None
        self._lock, self._watcher = threading.Lock(), None

    def begin(self, activity: str) -> None:
        with self._lock:
            if not self.activities and time.monotonic() - self._ended > _TICK:
                self._since = time.monotonic()
            self.activities.append(activity)
            if self._watcher is None:
                self._watcher = threading.Thread(target=self._watch, daemon=True)
                self._watcher.start()

    def end(self, began: float) -> None:
        with self._lock:
            self.activities.pop()
            if not self.activities:
                self._show("")
                # Many short runs in a row are no wait.
                self._ended = now if (now := time.monotonic()) - began > _TICK else -float("inf")

    def _watch(self) -> None:
        while True:
            time.sleep(_TICK)
            with self._lock:
                if not self.activities:
                    self._watcher = None
                    return
                if (seconds := time.monotonic() - self._since) > PATIENCE and not self.borrowers:
                    self._show(f"vmsim: {self.activities[-1]}, {seconds:.0f} s")

    def _show(self, text: str) -> None:
        stream, width = self._shown or (sys.stderr, 0)
        if text or width:
            stream.write(f"\r{text:{width}}" + ("" if text else "\r"))
            stream.flush()
        self._shown = (stream, max(width, len(text))) if text else None


_line = _Line()


def current_activity() -> str | None:
    return next(iter(_line.activities[-1:]), None)


@contextlib.contextmanager
def borrowed_line() -> Iterator[None]:
    """For a spinner or a bar, which then shows the `current_activity` itself."""
    _line.borrowers += 1
    try:
        yield
    finally:
        _line.borrowers -= 1


@contextlib.contextmanager
def waiting(activity: str) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread() or not has_audience():
        yield
    else:
        began = time.monotonic()
        _line.begin(activity)
        try:
            yield
        finally:
            _line.end(began)
