"""Zeroed memory for what never moves. It lasts as long as its arena does."""

import ctypes
import mmap
from _thread import allocate_lock

from interp.lowering.engine import map_low

CHUNK = 1 << 17
_LOWEST = 8  # a view can't start at null
_MEMORY = memoryview((ctypes.c_char * (1 << 62)).from_address(_LOWEST)).cast("B")


class Arena:
    def __init__(self) -> None:
        self._chunks: list[mmap.mmap] = []
        self._top = self._end = 0
        self._lock = allocate_lock()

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
