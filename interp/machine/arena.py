"""Zeroed memory for what never moves. It lasts as long as its arena does."""

import ctypes
import mmap
import os
import sys
from contextlib import suppress
from threading import Lock

CHUNK = 1 << 17
# On x86-64, an address below 2 GiB fits in the instruction that uses it, and so needs no register.
LOW = 0x40 if sys.platform == "linux" and os.uname().machine == "x86_64" else 0  # MAP_32BIT


class Arena:
    def __init__(self) -> None:
        self._chunks: list[mmap.mmap] = []
        self._top = self._end = 0
        self._lock = Lock()

    def allocate(self, size: int) -> int:
        """Any thread may ask."""
        size = size + 7 & -8
        with self._lock:
            if self._top + size >= self._end:
                self._chunks.append(chunk := _map(max(size, CHUNK)))
                self._top = ctypes.addressof(ctypes.c_char.from_buffer(chunk))
                self._end = self._top + len(chunk)
            self._top += size
            return self._top - size


def _map(size: int) -> mmap.mmap:
    for where in LOW, 0:  # there is only 1 GiB of the low kind
        with suppress(OSError):
            return mmap.mmap(-1, size, mmap.MAP_PRIVATE | where)
    raise MemoryError
