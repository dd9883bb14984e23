"""The memory of one call: where its operands are, what its pieces share, and its buffers.

A call takes a table of addresses: the layout, the inputs, the outputs and last the frame itself.
The layout is whole numbers that depend on the operands' sizes, so the code does not.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from vmsim.compiler.jaxprs import size_of
from vmsim.compiler.native.storage import Storage

ALIGNMENT = 64
_LONGEST_FIXED = 4096  # So that the fixed places stay near each other.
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
        self._places: dict[Storage, int] = {}

    def slot(self, dtype: np.dtype, lanes: int, count: int = 1) -> int:
        start = _aligned(self._end, item := dtype.itemsize * lanes)
        self._end = start + item * count
        return start

    def place(self, storage: Storage) -> int | None:
        """Where a short buffer starts; None for one that the layout places."""
        if not isinstance(storage.size, int) or storage.size > _LONGEST_FIXED:
            return None
        if storage not in self._places:
            lanes = self.lanes if storage.varies else 1
            self._places[storage] = self.slot(storage.dtype, lanes, storage.size)
        return self._places[storage]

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
