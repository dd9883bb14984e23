"""The progress of a study."""

import sys
import threading
import time
from typing import Any

from tqdm import tqdm


def progress_bar(wanted: bool | None, **settings: Any) -> Any:
    """A count of runs; unless `wanted` says otherwise, shown in a terminal or a notebook."""
    shown = (sys.stderr.isatty() or "ipykernel" in sys.modules) if wanted is None else wanted
    bar = tqdm(unit=" runs", disable=not shown, mininterval=0.5, **settings)
    if shown:
        threading.Thread(target=_keep_time, args=(bar,), daemon=True).start()
    return bar


def _keep_time(bar: Any) -> None:
    """Until it is closed. Its clock would stand still while the first run compiles."""
    while not bar.disable:
        time.sleep(1)
        bar.refresh()


def search_bar(wanted: bool | None, title: str) -> Any:
    """A search has no total, and its first run, which compiles, would spoil a rate."""
    form = "{desc}: {n} runs in {elapsed}{postfix}"
    return progress_bar(wanted, desc=title, leave=False, bar_format=form)
