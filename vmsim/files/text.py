"""A user's text file as a string."""

import codecs
from pathlib import Path

from vmsim.errors import InputError, Problem

LARGEST_FILE = 64 * 2**20


def read_text(path: Path) -> str:
    """Read UTF-8, or UTF-16 with a byte-order mark, with any line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        reason = f"cannot be read: {error.strerror}. Check the path."
        raise InputError(Problem(str(path), reason)) from None
    if len(data) > LARGEST_FILE:
        reason = f"is larger than {LARGEST_FILE // 2**20} MiB. Check that it is the right file."
        raise InputError(Problem(str(path), reason))
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        reason = f"has a byte on line {line} that is not UTF-8. Save the file as UTF-8."
        raise InputError(Problem(str(path), reason)) from None
    if "\0" in text:
        raise InputError(Problem(str(path), "holds zero bytes. Save it as UTF-8 text."))
    return text.replace("\r\n", "\n").replace("\r", "\n")
