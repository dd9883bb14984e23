"""A user's file as bytes or as a string."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from vmsim import limits
from vmsim.errors import InputError, Problem

# A byte that is not UTF-8 comes from Excel or an older editor, as the sign in "°/s" does.
_WINDOWS_1252 = {0xDC00 + b: bytes([b]).decode("cp1252", "replace") for b in range(128, 256)}

Name = str | os.PathLike[str]


def locate(name: Name, folder: Path = Path()) -> Path:
    """A file's name, which may start with ~, as seen from a folder."""
    return folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises for an unknown user)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    if "\0" in str(path):
        raise InputError(Problem(str(path), "has a zero byte in its name. Check the path."))
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        reason = f"cannot be read: {error.strerror or error}. Check the path."
        raise InputError(Problem(str(path), reason)) from None


def read_bytes(path: Path) -> bytes:
    with opened(path) as file:
        size = os.fstat(file.fileno()).st_size or limits.FILE_BYTES  # A pipe states none.
        if size <= limits.FILE_BYTES and len(data := file.read(size + 1)) <= limits.FILE_BYTES:
            return data
    reason = f"is larger than {limits.FILE_BYTES // 2**20} MiB. Check that it is the right file."
    raise InputError(Problem(str(path), reason))


def read_text(path: Path) -> str:
    return as_text(read_bytes(path), path)


def as_text(data: bytes, path: Path) -> str:
    """From UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends."""
    try:
        text = data.decode(json.detect_encoding(data), "surrogateescape").translate(_WINDOWS_1252)
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        kind = "is a workbook or an archive" if data.startswith(b"PK") else "holds zero bytes"
        raise InputError(Problem(str(path), f"{kind}. Save it as UTF-8 text, such as CSV."))
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > limits.LINES:
        reason = f"has more than {limits.LINES:,} lines. Thin it out, or use a binary format."
        raise InputError(Problem(str(path), reason))
    return text
