"""Zeroed memory for what never moves. It lasts as long as its arena does."""

import ctypes
import mmap
from _thread import allocate_lock

from interp.lowering.engine import map_low
from interp.native.heap.memory import size_class

CHUNK = 1 << 17
_LOWEST = 8  # a view can't start at null
_MEMORY = memoryview((ctypes.c_char * (1 << 62)).from_address(_LOWEST)).cast("B")


class Arena:
    def __init__(self) -> None:
        self._chunks: list[mmap.mmap] = []
        self._top = self._end = 0
        self._lock = allocate_lock()
        self._spare: dict[int, list[int]] = {}  # by size

    def lend(self, size: int) -> tuple[int, int]:
        """Like `allocate`, but it gives the size too, and both can be given back to `take_back`."""
        size = size_class(size)
        with self._lock:
            start = self._spare[size].pop() if self._spare.get(size) else 0
        return int(ctypes.memset(start, 0, size)) if start else self.allocate(size), size

    def take_back(self, loans: list[tuple[int, int]]) -> None:
        with self._lock:
            while loans:
                start, size = loans.pop()
                self._spare.setdefault(size, []).append(start)

    def allocate(self, size: int) -> int:
        """Any thread may ask."""
        size = size + 7 & -8
        with self._lock:
            if self._top + size >= self._end:
                chunk, self._top = map_low(max(size, CHUNK))
                self._chunks.append(chunk)
                self._end = self._top + len(chunk)
            self._top += size
            return self._top - size


def writable(start: int, size: int) -> memoryview:
    """Native memory, for `struct` to pack into."""
    return _MEMORY[start - _LOWEST : start - _LOWEST + size]
