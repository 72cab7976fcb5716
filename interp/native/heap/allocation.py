"""Allocation in each space, and the write barrier."""

from interp.lowering import (
    Ptr,
    Value,
    address,
    below,
    indirect,
    inline,
    libc,
    likely,
    native,
    size_of,
    unlikely,
)
from interp.lowering.intrinsics import leading_zeros
from interp.native.heap.events import log_outside, log_refill, log_retire, log_tenured
from interp.native.heap.locks import acquire, release
from interp.native.heap.memory import EXACT_SIZES, GRAIN, READ_WRITE, has_room, round_up, size_class
from interp.native.heap.objects import LARGE, Kind, Object, header
from interp.native.heap.ranges import extend, extend_old, has_room_for_large
from interp.native.heap.state import Heap, MallocBlock, Mutator, RefillPolicy, fatal_error
from interp.native.heap.values import PAYLOAD, is_pointer

LARGE_OBJECT = 32 * 1024
IMMORTAL_BLOCK = 32 * 1024
SIZE_CLASSES = 400
WASTE_FRACTION = 64  # of a TLAB, that may be thrown away at a refill
WASTE_STEP = 32  # so that a run of big requests retires the TLAB in the end
SMALL_FRACTION = 10  # of a TLAB. Under RETRIES, an object below this always gets a new one...
MOST_MISSES = 3  # ...and so does any other after this many in a row
FIRST_FRACTION = 16  # of the full size, at which growing TLABs start
REMEMBERED_LIMIT = 1 << 22
OVERRUN = 256  # bytes past the end of an object that a quick copy may touch


@inline
def request_collection(tc: Mutator) -> None:
    tc.heap.wants_collection = True
    tc.frame_limit = 0


@inline
def tenured_bytes(heap: Heap) -> int:
    return heap.old_top - heap.old + heap.large_bytes + heap.immortal_bytes + heap.code_bytes


@inline
def has_room_under_limit(tc: Mutator, size: int) -> bool:
    """Other threads' garbage may fill the heap again before the one that collected can retry."""
    return tenured_bytes(tc.heap) + size <= tc.heap.limit or size <= tc.room


@inline
def young_bytes(heap: Heap) -> int:
    return heap.young_top - heap.young_start


@inline
def allocated_bytes(tc: Mutator) -> int:
    return tc.allocated - (tc.end - tc.top)


@inline
def allocate(tc: Mutator, size: int, bits: int, extent: int) -> Object:
    """An object of `size` bytes, a multiple of 8, with only its header set, or else null."""
    start = tc.top
    if likely(start + size <= tc.end and size < LARGE_OBJECT):
        tc.top = start + size
        Ptr[int](start)[0] = header(bits, extent)
        return Object(start)
    return allocate_slowly(tc, size, header(bits, extent))


@native
def allocate_slowly(tc: Mutator, size: int, word: int) -> Object:
    start = allocate_young(tc, size) if size < LARGE_OBJECT else 0
    if not start:
        start = allocate_tenured(tc, size)
        if not start:
            return Object(0)
    Ptr[int](start)[0] = word | (LARGE if size >= LARGE_OBJECT else 0)
    return Object(start)


@native
def allocate_young(tc: Mutator, size: int) -> int:
    """The TLAB is too full. Either retire it, or leave it be and put this object beside it."""
    heap = tc.heap
    enter_slow_path(tc)
    refill = size < heap.tlab_size and should_refill(tc, size)
    taken = next_tlab_size(tc, size) if refill else size
    acquire(heap.lock)
    start = heap.young_top
    if young_bytes(heap) + taken > heap.nursery_size:
        request_collection(tc)
    fits = commit_young(heap, start + taken) and commit_old(heap, taken)
    heap.young_top += taken if fits else 0
    release(heap.lock)
    if not fits:
        return 0
    count_slow_path(tc, size, refill)
    if refill:
        retire_tlab(tc)
        tc.top, tc.end, tc.grown_tlab = start + size, start + taken, 2 * taken
        log_refill(tc, start, taken)
    else:
        tc.misses, tc.missed_at = tc.misses + 1, tc.top
        log_outside(tc, size, start, tc.end - tc.top)
    tc.allocated += taken
    return start


@inline
def should_refill(tc: Mutator, size: int) -> bool:
    heap = tc.heap
    if heap.refill_policy == RefillPolicy.ALWAYS or not tc.end:
        return True
    if heap.refill_policy == RefillPolicy.RETRIES:
        if tc.top != tc.missed_at:  # the TLAB has been of use since
            tc.misses = 0
        return size < heap.tlab_size // SMALL_FRACTION or tc.misses >= MOST_MISSES
    return tc.end - tc.top <= heap.tlab_size // WASTE_FRACTION + tc.misses * WASTE_STEP


@inline
def next_tlab_size(tc: Mutator, size: int) -> int:
    full = tc.heap.tlab_size
    if tc.heap.refill_policy != RefillPolicy.GROWING:
        return full
    return min(round_up(max(max(tc.grown_tlab, full // FIRST_FRACTION), size), 8), full)


@inline
def count_slow_path(tc: Mutator, size: int, refill: bool) -> None:
    counts = tc.statistics.slow_paths
    if refill and tc.end:
        counts.tlab_full += 1
    elif refill:
        counts.no_tlab += 1
    elif size < tc.heap.tlab_size:
        counts.tlab_kept += 1
    elif tc.heap.tlab_size:
        counts.oversized += 1
    else:
        counts.tlab_off += 1


@native
def retire_tlab(tc: Mutator) -> None:
    """Pad what is left with a dead string, so that the nursery can be walked object by object."""
    withhold(tc, -tc.withheld)
    left = tc.end - tc.top
    if left:
        Ptr[int](tc.top)[0] = header(Kind.STRING, left - size_of(Object))
        log_retire(tc, left, tc.top)
    tc.statistics.wasted += left
    tc.allocated -= left
    tc.top = tc.end = tc.misses = 0
    tc.grown_tlab //= 4  # so half of this one's size, unless a refill follows


@native
def allocate_tenured(tc: Mutator, size: int) -> int:
    heap, start = tc.heap, 0
    enter_slow_path(tc)
    tc.statistics.slow_paths.large_object += int(size >= LARGE_OBJECT)
    tc.statistics.slow_paths.nursery_full += int(size < LARGE_OBJECT)
    acquire(heap.lock)
    total = tenured_bytes(heap) + size
    if has_room_under_limit(tc, size) or tc.ignore_limit:
        tc.room -= size
        if total > heap.major_threshold:
            request_collection(tc)
        if size >= LARGE_OBJECT:
            start = allocate_large(heap, size)
        elif commit_old(heap, size):
            start, heap.old_top = heap.old_top, heap.old_top + size
    release(heap.lock)
    if start:
        tc.allocated += size
        log_tenured(tc, size, start)
    return start


@native
def allocate_large(heap: Heap, size: int) -> int:
    fits = has_room_for_large(heap, size)
    block = MallocBlock(libc.malloc(size_of(MallocBlock) + size) if fits else 0)
    if not block:
        heap.is_refused = True
        return 0
    block.next, block.size, block.marked = heap.large, size, 0
    heap.large = block
    heap.large_bytes += size
    return address(block.data)


@inline
def commit_young(heap: Heap, end: int) -> bool:
    size = end + OVERRUN - heap.young_range.start
    return size <= heap.young_room and extend(heap, heap.young_range, round_up(size, GRAIN))


@native
def commit_old(heap: Heap, extra: int) -> bool:
    """Make sure that the old space can take all that is in the nursery, and `extra` more bytes."""
    wanted = round_up(heap.old_top - heap.old_base + young_bytes(heap) + extra + OVERRUN, GRAIN)
    if wanted > heap.old_committed:
        if wanted > heap.old_reserved or not extend_old(heap, wanted):
            return False
        if libc.mprotect(heap.old_base, wanted, READ_WRITE):
            heap.is_refused = True
            return False
        heap.old_committed = wanted
    return True


@native
def allocate_immortal(heap: Heap, size: int, counted: int = 0) -> int:
    """Zeroed memory that never moves, or 0. Only `interp.native.reclaim` and its host free any.

    `counted` bytes of it count against the limit, which the caller has checked.
    """
    acquire(heap.lock)
    size = size_class(size)
    start = spare_list(heap, size)[0] if heap.spare and size else 0
    if start:
        spare_list(heap, size)[0] = Ptr[int](start)[0]
        libc.memset(start, 0, size)
    else:
        start = carve_immortal(heap, size)
    heap.immortal_bytes += counted
    release(heap.lock)
    return start


@inline
def spare_list(heap: Heap, size: int) -> Ptr[int]:
    shift = 60 - leading_zeros(size)
    return heap.spare + (size >> 3 if size <= EXACT_SIZES else 8 * shift + (size >> shift) + 16)


@native
def free_immortal(heap: Heap, start: int, size: int, counted: int = 0) -> None:
    """Only while the other threads are stopped, and `heap.spare` is there."""
    first = spare_list(heap, size_class(size))
    Ptr[int](start)[0], first[0] = first[0], start
    heap.immortal_bytes -= counted


@inline
def carve_immortal(heap: Heap, size: int) -> int:
    if heap.immortal_top + size > heap.immortal_end:
        room = max(size, IMMORTAL_BLOCK)
        block = MallocBlock(libc.calloc(1, size_of(MallocBlock) + room + OVERRUN))
        if not block:
            return 0
        block.next, block.size = heap.immortal, room
        heap.immortal = block
        heap.immortal_top = address(block.data)
        heap.immortal_end = heap.immortal_top + room
    heap.immortal_top += size
    return heap.immortal_top - size


@inline
def enter_slow_path(tc: Mutator) -> None:
    heap = tc.heap
    if tc.disabled:
        refuse_allocation(tc)
    if heap.stress:
        heap.stress_count += 1  # threads may lose a count, which does no harm
        if heap.stress_count % heap.stress == 0:
            request_collection(tc)


@native(cold=True)
def refuse_allocation(tc: Mutator) -> None:
    pattern = "allocation in %s, where it is forbidden"
    libc.format_words(address(tc.scratch), 256, pattern, address(tc.region), 0, 0)
    indirect(fatal_error, tc.heap.fatal)(str(address(tc.scratch)))


@inline
def withhold(tc: Mutator, size: int) -> None:
    tc.end, tc.allocated, tc.withheld = tc.end - size, tc.allocated - size, tc.withheld + size


@native
def disable_allocation(tc: Mutator, region: str) -> None:
    """Nests. The TLAB looks full meanwhile, so only the slow path has to check."""
    if not tc.disabled:
        tc.region = region
    withhold(tc, tc.end - tc.top)
    tc.disabled += 1


@native
def enable_allocation(tc: Mutator) -> None:
    tc.disabled -= 1
    if not tc.disabled:
        withhold(tc, -tc.withheld)


@inline
def in_nursery(tc: Mutator, at: int) -> bool:
    return below(at - tc.young, tc.young_size)


@inline
def is_young(tc: Mutator, value: Value) -> bool:
    return in_nursery(tc, value & PAYLOAD) and is_pointer(value)


@inline
def store(tc: Mutator, slot: Ptr[Value], value: Value) -> None:
    """The write barrier. The slot may be uninitialised, so what it held says nothing."""
    slot[0] = value
    if unlikely(not in_nursery(tc, address(slot)) and in_nursery(tc, value & PAYLOAD)):
        remember(tc, slot)


@native
def remember(tc: Mutator, slot: Ptr[Value]) -> None:
    slots = tc.remembered
    if slots.used and Ptr[int](slots.data + slots.used)[-1] == address(slot):
        return
    if not has_room(slots, 8):
        tc.heap.remset_overflowed = True
        request_collection(tc)
        return
    Ptr[int](slots.data + slots.used)[0] = address(slot)
    slots.used += 8
    if slots.used > REMEMBERED_LIMIT:
        request_collection(tc)
