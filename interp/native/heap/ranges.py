"""Ranges of addresses for what must grow without moving: the heap's spaces, and the stacks.

Where the system gives addresses freely, a range is mapped whole, and nothing here has any work.
Where it counts them, the host picks a place that nothing else uses, and that is mapped in steps.
"""

import mmap

from interp.lowering import Ptr, Value, address, inline, libc, native, size_of
from interp.native.heap.memory import (
    GRAIN,
    HUGE_PAGES,
    NO_RESERVE,
    READ_WRITE,
    release,
    reserve,
    round_up,
)
from interp.native.heap.state import NARROW_FRAME, Frame, Heap, Mutator, Range

HEADROOM = 384 << 20  # addresses that are left for the host's threads and for LLVM
STEP = 1 << 18
EXACTLY_THERE = 0x100000  # MAP_FIXED_NOREPLACE
FIRST_DEPTH = 512
UNPOLLED = 64  # frames. No unit inlines more.
SPARE_SLOTS = 1 << 19  # above the frames: for rows, boundaries, and a deopt's scratch space


@native
def has_headroom(size: int) -> bool:
    """Whether the process could map so much more, and still go on."""
    spare = reserve(size + HEADROOM, 0)
    if spare:
        libc.munmap(spare, size + HEADROOM)
    return spare != 0


@inline
def extend(heap: Heap, span: Range, size: int) -> bool:
    """Make sure that its first `size` bytes are mapped."""
    return min(size, span.size) <= span.mapped or map_more(heap, span, size)


@native(cold=True)
def map_more(heap: Heap, span: Range, size: int) -> bool:
    at, more = span.start + span.mapped, min(round_up(size, STEP), span.size) - span.mapped
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | NO_RESERVE | EXACTLY_THERE
    got = libc.mmap(at, more, READ_WRITE, flags, -1, 0) if has_headroom(more) else -1
    if got != at:
        if got > 0:  # an old kernel takes the address as a hint
            libc.munmap(got, more)
        heap.is_refused = True
        return False
    if span.wants_huge_pages and span.mapped:
        libc.madvise(at, more, HUGE_PAGES)
    span.mapped += more
    return True


@native
def release_from(span: Range, kept: int) -> None:
    """Give back the pages past so many bytes, and keep the addresses."""
    if kept < span.mapped:
        release(span.start + kept, span.mapped - kept)


@native
def shrink(span: Range, kept: int) -> None:
    """Give back the addresses too."""
    kept = round_up(kept, STEP)
    if kept < span.mapped:
        libc.munmap(span.start + kept, span.mapped - kept)
        span.mapped = kept


@inline
def mark_stack_size(old: int, large: int) -> int:
    """An entry stands for two words at least, or for a large object."""
    return old // 2 + large // 4096 + GRAIN // 8


@inline
def extend_old(heap: Heap, size: int) -> bool:
    """With its tables. The marks and the offsets take a 64th of it each."""
    return (
        extend(heap, heap.marks_range, size // 64 + 8)
        and extend(heap, heap.offsets_range, size // 64 + 8)
        and extend(heap, heap.pending_range, mark_stack_size(size, heap.large_bytes))
        and extend(heap, heap.old_range, size)
    )


@inline
def has_room_for_large(heap: Heap, size: int) -> bool:
    if heap.old_range.is_whole:
        return True
    entries = mark_stack_size(heap.old_committed, heap.large_bytes + size)
    return extend(heap, heap.pending_range, entries) and has_headroom(size)


@inline
def has_slots(tc: Mutator, frame: Frame, end: Ptr[Value]) -> bool:
    """Make sure of them, for the frames up to this one, of which the widest ends at `end`."""
    return tc.stack.slots_range.is_whole or map_stack(tc, frame, end)


@native
def map_stack(tc: Mutator, frame: Frame, end: Ptr[Value]) -> bool:
    """A frame's slots end within NARROW_FRAME for each frame, counted from `wide_end`."""
    stack = tc.stack
    wide_end = max(stack.wide_end, address(end) - address(stack.first_slot))
    depth = max((stack.ready_frame - address(stack.first_frame)) // size_of(Frame), FIRST_DEPTH)
    while stack.first_frame + depth <= frame + UNPOLLED:
        depth += depth // 2
    size = wide_end + 8 * (depth * NARROW_FRAME + SPARE_SLOTS)
    if not extend(tc.heap, stack.map_range, size // 64):
        return False
    if not extend(tc.heap, stack.slots_range, size):
        return False
    stack.wide_end, stack.ready_frame = wide_end, address(stack.first_frame + depth)
    return True
