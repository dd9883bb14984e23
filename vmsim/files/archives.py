"""NumPy's .npy and .npz files, read without running their code or believing their sizes."""

import contextlib
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from vmsim import limits
from vmsim.errors import InputError, Problem
from vmsim.files.text import opened

# What zipfile and NumPy raise. RuntimeError is for a password or an unknown compression.
_DAMAGE = (
    *(ValueError, EOFError, KeyError, TypeError, OverflowError, RuntimeError, SyntaxError),
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError),
)


@contextlib.contextmanager
def open_arrays(path: Path) -> Iterator[Any]:
    """What `numpy.load` gives: an array, or an archive whose arrays are read on request."""
    with opened(path) as file:
        try:
            size = os.fstat(file.fileno()).st_size
            if zipfile.is_zipfile(file):
                with zipfile.ZipFile(file) as archive:
                    unpacked = sum(_size(archive.open(e), e.file_size) for e in archive.infolist())
            else:
                file.seek(0)
                unpacked = _size(file, size)
            # A sweep's files are not compressed, and may be as large as they look.
            if unpacked > max(limits.ARCHIVE_BYTES, 8 * size):
                most = limits.ARCHIVE_BYTES // 2**30
                reason = f"unpacks to over {most} GiB. Save it as sparse, or uncompressed."
                raise InputError(Problem(str(path), reason))
            limits.check_memory(str(path), unpacked, "Save it as sparse, or free some memory.")
            file.seek(0)
            yield np.load(file, allow_pickle=False)
        except InputError:
            raise
        except _DAMAGE:
            reason = (
                "holds no plain arrays. Save dense ones with numpy.savez, and each sparse one by "
                "itself with scipy.sparse.save_npz."
            )
            raise InputError(Problem(str(path), reason)) from None


def _size(file: IO[bytes], stored: int) -> int:
    """The bytes that an array will take, as 64-bit floats at the least."""
    if np.lib.format.read_magic(file) != (1, 0):  # The others are for records with many fields.
        raise ValueError
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.hasobject or not 0 <= math.prod(shape) * dtype.itemsize <= stored:
        raise ValueError
    return math.prod(shape) * max(dtype.itemsize, 8)
