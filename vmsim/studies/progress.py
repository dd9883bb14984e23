"""The progress of a study."""

import threading
import time
from typing import Any

from tqdm import tqdm

from vmsim.compiler.waiting import borrowed_line, current_activity, has_audience


def progress_bar(wanted: bool | None, **settings: Any) -> Any:
    """A count of runs; unless `wanted` says otherwise, shown in a terminal or a notebook."""
    shown = has_audience() if wanted is None else wanted
    bar = tqdm(unit=" runs", disable=not shown, mininterval=0.5, **settings)
    if shown:
        threading.Thread(target=_keep_time, args=(bar,), daemon=True).start()
    return bar


def _keep_time(bar: Any) -> None:
    """Until it is closed. Its clock would stand still while the first run compiles."""
    title = bar.desc
    with borrowed_line():
        while not bar.disable:
            activity = None if bar.n else current_activity()
            bar.set_description_str(", ".join(filter(None, (title, activity))))
            time.sleep(1)


def search_bar(wanted: bool | None, title: str) -> Any:
    """A search has no total, and its first run, which compiles, would spoil a rate."""
    form = "{desc}: {n} runs in {elapsed}{postfix}"
    return progress_bar(wanted, desc=title, leave=False, bar_format=form)
