"""Puts object code where it can run. It needs no LLVM, so neither does a run that is cached."""

import ctypes
import mmap
import os
from _thread import allocate_lock
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from struct import Struct

from interp.lowering.elf import LinkError
from interp.lowering.linker import Image, link
from interp.lowering.processors import AARCH64, PROCESSORS

CHUNK = 1 << 18
# On x86-64, an address below 2 GiB fits in the instruction that uses it, and so needs no register.
LOW = 0x40 if os.uname().machine == "x86_64" else 0  # MAP_32BIT

_WORD = Struct("<Q")
process = ctypes.CDLL(None, use_errno=True)
process.mprotect.argtypes = ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int


class Engine:
    """Holds loaded code until it is closed or dropped. Any thread may load, while other code runs.

    Each image has pages of its own, which are first only writable and then only executable.
    """

    def __init__(self) -> None:
        self._chunks: list[mmap.mmap] = []
        self._top = self._end = 0
        self._lock = allocate_lock()
        self._spare: dict[int, list[int]] = {}  # by size

    def load(
        self, code: bytes | Image, exports: Iterable[str], imports: Mapping[str, int]
    ) -> dict[str, int]:
        """Give the address of each export. What is not among the imports comes from libc.

        An import that isn't called may be any word.
        """
        image = code if isinstance(code, Image) else link(code)
        size = pages_for(image)
        base = self._take(size)
        ctypes.memmove(base, bytes(relocate(image, base, imports)), image.start + len(image.data))
        if process.mprotect(base, size, mmap.PROT_READ | mmap.PROT_EXEC):
            raise LinkError(f"can't make memory executable: {os.strerror(ctypes.get_errno())}")
        if PROCESSORS[image.processor] is AARCH64:  # its instruction cache doesn't follow writes
            _libgcc()["__clear_cache"](ctypes.c_size_t(base), ctypes.c_size_t(base + size))
        return {name: base + image.symbols[name] for name in exports}

    def unload(self, base: int, size: int) -> None:
        """Another image of the same size may get its pages."""
        if not process.mprotect(base, size, mmap.PROT_READ | mmap.PROT_WRITE):
            with self._lock:
                self._spare.setdefault(size, []).append(base)

    def _take(self, size: int) -> int:
        with self._lock:
            if self._spare.get(size):
                return self._spare[size].pop()
            if self._top + size > self._end:
                chunk, self._top = map_low(max(size, CHUNK))
                self._chunks.append(chunk)
                self._end = self._top + len(chunk)
            self._top += size
            return self._top - size

    def close(self) -> None:
        with self._lock:
            self._top = self._end = 0
            self._spare.clear()
            while self._chunks:
                self._chunks.pop().close()


def pages_for(image: Image) -> int:
    size = image.start + len(image.data)
    return size + -size % mmap.PAGESIZE


def relocate(image: Image, base: int, imports: Mapping[str, int]) -> bytearray:
    """The bytes that belong at `base`."""
    code, processor = bytearray(image.start) + image.data, PROCESSORS[image.processor]
    for at, target in image.addresses:
        _WORD.pack_into(code, at, base + target)
    values = {}
    for at, name, addend in image.imports:
        value = values[name] = imports[name] if name in imports else _in_process(name)
        _WORD.pack_into(code, at, (value + addend) % 2**64)
    reach, patch = processor.reach, processor.call
    for at, name, addend in image.calls:
        target = values[name] + addend - base
        if -reach <= target - at < reach:
            patch(code, at, target)
    return code


def map_low(size: int) -> tuple[mmap.mmap, int]:
    """Zeroed memory, and its address."""
    for where in LOW, 0:  # there is only 1 GiB of the low kind
        with suppress(OSError):
            chunk = mmap.mmap(-1, size, mmap.MAP_PRIVATE | where)
            return chunk, ctypes.addressof(ctypes.c_char.from_buffer(chunk))
    raise MemoryError


@cache
def _in_process(name: str) -> int:
    """Python itself is linked with libc and libm."""
    try:
        return ctypes.addressof(ctypes.c_char.in_dll(process, name))
    except ValueError:
        raise LinkError(f"'{name}' is neither among the imports nor in libc") from None


@cache
def _libgcc() -> ctypes.CDLL:
    return ctypes.CDLL("libgcc_s.so.1")
