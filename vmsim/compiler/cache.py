"""What later processes need not make again, in a folder of bounded size.

An entry that is damaged or missing, and a folder that cannot be written, cost only time.
"""

import contextlib
import hashlib
import os
import pickle
import tempfile
from pathlib import Path
from typing import Any

from vmsim.compiler.runtime import cache_folder

MOST_BYTES = 2**30
# Of vmsim's entries, and of those that XLA keeps in the same folder.
_PATTERNS = ("*.vmsim", "*.vmsim-part", "jit_*-cache")


def read(key: str) -> Any:
    """None if it is not there. Its age starts again."""
    if (path := _path(key)) is None:
        return None
    with contextlib.suppress(OSError):
        checksum, _, data = path.read_bytes().partition(b"\n")
        if checksum == _checksum(key, data):
            with contextlib.suppress(OSError):
                os.utime(path)
            return pickle.loads(data)
    return None


def write(key: str, value: object) -> None:
    if (path := _path(key)) is None:
        return
    data = pickle.dumps(value)
    with contextlib.suppress(OSError):
        with tempfile.NamedTemporaryFile(
            suffix=".vmsim-part", dir=path.parent, delete=False
        ) as new:
            new.write(_checksum(key, data) + b"\n" + data)
        Path(new.name).replace(path)
        _trim(path.parent)


def _path(key: str) -> Path | None:
    folder = cache_folder()
    return folder and folder / f"{hashlib.sha256(key.encode()).hexdigest()}.vmsim"


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).hexdigest().encode()


def _trim(folder: Path) -> None:
    """Drop the entries that were used longest ago."""
    entries = [(path.stat(), path) for pattern in _PATTERNS for path in folder.glob(pattern)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        if (total := total + status.st_size) > MOST_BYTES:
            path.unlink(missing_ok=True)
