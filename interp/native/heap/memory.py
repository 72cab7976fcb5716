"""Memory from the system: reserved address ranges and growable buffers."""

import mmap
import sys

from interp.lowering import Ptr, address, inline, libc, native, unlikely
from interp.lowering.intrinsics import leading_zeros
from interp.native.heap.state import Buffer, MallocBlock

GRAIN = 1 << 21  # ranges are committed and released in huge pages
EXACT_SIZES = 512  # up to this, a size class is one multiple of 8
READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
NO_RESERVE = 0x4000 if sys.platform == "linux" else 0
HUGE_PAGES = getattr(mmap, "MADV_HUGEPAGE", mmap.MADV_NORMAL)


@inline
def round_up(size: int, grain: int) -> int:
    return size + grain - 1 & -grain


@inline
def size_class(size: int) -> int:
    """Sizes are rounded up to few enough that freed memory is soon wanted again."""
    return round_up(size, 8 if size <= EXACT_SIZES else 1 << 60 - leading_zeros(size))


@native
def reserve(size: int, protection: int) -> int:
    """Addresses that cost memory only once they are touched, or 0."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | NO_RESERVE
    return max(libc.mmap(0, size, protection, flags, -1, 0), 0)


@native
def release(start: int, size: int) -> None:
    """Give the pages back, and keep the addresses."""
    libc.madvise(start, size, mmap.MADV_DONTNEED)


@native
def grow(buffer: Buffer, extra: int) -> bool:
    size = max(buffer.used + extra, 2 * buffer.size)
    data = libc.realloc(buffer.data, size)
    if data:
        buffer.data, buffer.size = data, size
    return data != 0


@inline
def has_room(buffer: Buffer, extra: int) -> bool:
    return not unlikely(buffer.used + extra > buffer.size) or grow(buffer, extra)


@inline
def push_word(buffer: Buffer, word: int) -> bool:
    if not has_room(buffer, 8):
        return False
    Ptr[int](buffer.data + buffer.used)[0] = word
    buffer.used += 8
    return True


@native
def free_buffer(buffer: Buffer) -> None:
    libc.free(buffer.data)
    buffer.data = buffer.used = buffer.size = 0


@native
def free_blocks(block: MallocBlock) -> None:
    while block:
        following = block.next
        libc.free(address(block))
        block = following
