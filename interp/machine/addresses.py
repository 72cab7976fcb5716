"""Finds the addresses for a machine's ranges. See `interp.native.heap.ranges`."""

import ctypes
import mmap
from collections.abc import Iterator
from functools import cache
from itertools import islice

from interp.lowering.engine import process
from interp.machine.natives import natives
from interp.native.heap.state import Range

RLIMIT_AS, AT_RANDOM = 9, 25
PLOT = 1 << 26  # an unmapped range takes a row of these
_spare: dict[int, list[int]] = {}  # the starts of rows that were given up, by their lengths


def _limit() -> int | None:
    limits = (ctypes.c_int64 * 2)()
    process.getrlimit(RLIMIT_AS, limits)  # `resource` is a shared library, and slow to import
    return None if limits[0] < 0 else limits[0]


def shortage() -> str:
    """What ran out, when the system has refused to map something."""
    if limit := _limit():
        return f"the process has used up its {limit >> 20:,} MiB of address space (ulimit -v)"
    return "the system has no more memory for this process"


@cache
def _plots() -> Iterator[int]:
    """The kernel maps down from the stack, or up from a third of the way there. These are lower."""
    process.getauxval.restype = ctypes.c_size_t
    top = 1 << process.getauxval(AT_RANDOM).bit_length()  # that is an address on the first stack
    return iter(range(top // 16, top // 4, PLOT))


def _row_length(size: int) -> int:
    return 1 << (size // PLOT).bit_length()


def open_range(span: Range, size: int, protection: int = mmap.PROT_READ | mmap.PROT_WRITE) -> int:
    """Gives its start."""
    span.size = size = size + -size % (1 << 16)
    if _limit() is None and (start := natives.reserve(size, protection)):
        span.start, span.mapped, span.is_whole = start, size, True
        return int(start)
    length = _row_length(size)
    try:
        span.start = _spare[length].pop()
    except LookupError:
        row = list(islice(_plots(), length))  # in one step, as other threads may be here too
        if len(row) < length:
            raise MemoryError("the process has no place left for a VM's addresses") from None
        span.start = row[0]
    return span.start


def close_range(span: Range) -> None:
    if span.mapped:
        natives.unmap(span.start, span.mapped)
    if span.start and not span.is_whole:
        _spare.setdefault(_row_length(span.size), []).append(span.start)
    span.start = span.mapped = 0
