"""The memory of one call: where its operands are, what its pieces share, and its buffers.

A call takes a table of addresses: the layout, the inputs, the outputs and last the frame itself.
The layout is whole numbers that depend on the operands' sizes, so the code does not.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vmsim.maths.jaxprs import size_of
from vmsim.native.storage import Storage

ALIGNMENT = 64
CANCELLED, RUNS = 0, 1
"""The places in the layout of a flag that ends every loop, and of the number of runs."""
TABLE, LAYOUT, LANES = 0, 8, 64
"""The places in the frame of the table's address, the layout's, and each lane's run."""


class Layout(NamedTuple):
    """How to work out the layout. Sizes are expressions in the operands' dimensions."""

    entries: tuple[tuple[str, int], ...]
    """Each is a size, or with a number of bytes for each of its items, the place of a buffer."""
    fixed: int
    """The bytes of the frame before those buffers."""

    def worked_out(self, sizes: Mapping[str, int], runs: int) -> tuple[np.ndarray, int]:
        """With the bytes of the frame."""
        numbers, end = [0, runs], _aligned(self.fixed, ALIGNMENT)
        for expression, item in self.entries:
            size = size_of(expression, sizes)
            numbers.append(end if item else size)
            end = _aligned(end + item * size, ALIGNMENT)
        return np.array(numbers, np.int64), end + ALIGNMENT


class Frame:
    def __init__(self, lanes: int) -> None:
        self.lanes, self._end = lanes, 2 * LANES
        self._entries: dict[object, tuple[int, str, int]] = {}

    def slot(self, dtype: np.dtype, lanes: int) -> int:
        start = _aligned(self._end, size := dtype.itemsize * lanes)
        self._end = start + size
        return start

    def size(self, expression: str) -> int:
        """Its place in the layout."""
        return self._entry(expression, expression, 0)

    def buffer(self, storage: Storage) -> int:
        """The place in the layout that says where it starts."""
        item = storage.dtype.itemsize * (self.lanes if storage.varies else 1)
        return self._entry(storage, str(storage.size), item)

    def layout(self) -> Layout:
        return Layout(tuple(entry[1:] for entry in self._entries.values()), self._end)

    def _entry(self, key: object, expression: str, item: int) -> int:
        return self._entries.setdefault(key, (RUNS + 1 + len(self._entries), expression, item))[0]


def _aligned(place: int, size: int) -> int:
    return -(-place // size) * size
