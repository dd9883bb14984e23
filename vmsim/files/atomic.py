"""Writing so that a failure or an interrupt leaves no half-written result."""

import contextlib
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from vmsim.errors import VmsimError
from vmsim.files.text import locate

_lock = threading.RLock()
_scratches: dict[Path, list[Path]] = {}
"""Each scratch folder in use, with the folders that were made to hold it."""


@contextlib.contextmanager
def staged(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all of them have been written."""
    folder = locate(folder)
    created = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    scratch = None
    try:
        with _lock:
            folder.mkdir(parents=True, exist_ok=True)
            scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder))
            _scratches[scratch] = created
        yield scratch
        with _lock:
            _move_all(scratch, folder)
    except OSError as error:
        cause = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
        raise VmsimError(
            f"Cannot write to {folder}: {cause or error}. Choose a writable folder with free space."
        ) from None
    finally:
        with _lock:
            _remove(scratch, created)


def is_writing() -> bool:
    return bool(_scratches)


def abandon() -> None:
    """Before the process ends at once: let a move finish, drop all else, and start nothing more."""
    _lock.acquire()
    for scratch, created in list(_scratches.items()):
        with contextlib.suppress(OSError):  # Under another name, its writer can add nothing to it.
            scratch = scratch.rename(f"{scratch}-dropped")
        _remove(scratch, created)


def check_writable(folder: str | os.PathLike[str]) -> None:
    """To learn of a folder that cannot be written before the long part of a job."""
    with staged(folder):
        pass


def write_text(path: str | os.PathLike[str], text: str) -> None:
    path = Path(path)
    with staged(path.parent) as scratch:
        (scratch / path.name).write_text(text, encoding="utf-8")


def _move_all(scratch: Path, folder: Path) -> None:
    files = sorted(scratch.iterdir())
    if taken := [folder / file.name for file in files if (folder / file.name).is_dir()]:
        raise VmsimError(f"{taken[0]} is a folder, so no file can take its name. Move it away.")
    try:
        for file in files:
            file.replace(folder / file.name)
    except KeyboardInterrupt:  # Stopping here would mix two results.
        _move_all(scratch, folder)
        raise


def _remove(scratch: Path | None, created: list[Path]) -> None:
    if scratch is not None:
        shutil.rmtree(scratch, ignore_errors=True)
        _scratches.pop(scratch, None)
    for path in created:
        with contextlib.suppress(OSError):
            path.rmdir()  # Succeeds only if nothing was written.
