"""Writing so that a failure or an interrupt leaves no half-written result."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from vmsim.errors import VmsimError


@contextlib.contextmanager
def staged(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` once all of them have been written."""
    folder = Path(folder).expanduser()
    created = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    scratch = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder))
        yield scratch
        files = sorted(scratch.iterdir())
        if taken := [folder / file.name for file in files if (folder / file.name).is_dir()]:
            raise VmsimError(f"{taken[0]} is a folder, so no file can take its name. Move it away.")
        for file in files:
            file.replace(folder / file.name)
    except OSError as error:
        cause = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
        raise VmsimError(
            f"Cannot write to {folder}: {cause or error}. Choose a writable folder with free space."
        ) from None
    finally:
        if scratch is not None:
            shutil.rmtree(scratch, ignore_errors=True)
        for path in created:
            with contextlib.suppress(OSError):
                path.rmdir()  # Succeeds only if nothing was written.


def check_writable(folder: str | os.PathLike[str]) -> None:
    """To learn of a folder that cannot be written before the long part of a job."""
    with staged(folder):
        pass


def write_text(path: str | os.PathLike[str], text: str) -> None:
    path = Path(path)
    with staged(path.parent) as scratch:
        (scratch / path.name).write_text(text, encoding="utf-8")
