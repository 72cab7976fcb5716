"""How large the nursery is, when a major collection is due, and what the system gets back."""

from interp.lowering import native
from interp.native.gc.roots import end_of_stack
from interp.native.heap.allocation import tenured_bytes
from interp.native.heap.events import log_resize
from interp.native.heap.memory import GRAIN, release, round_up
from interp.native.heap.ranges import mark_stack_size, release_from, shrink
from interp.native.heap.state import Heap, Mutator

SMALLEST_MAJOR = 4 << 20
PATIENCE = 8  # quiet collections before the nursery shrinks


@native
def resize_nursery(tc: Mutator, survived: int, threads: int) -> None:
    """A large nursery gives objects longer to die, and a small one stays in the cache."""
    heap = tc.heap
    before = size = heap.nursery_size
    heap.quiet_collections = heap.quiet_collections + 1 if survived * 256 < size else 0
    if survived * 16 > size:
        size *= 2
    elif heap.quiet_collections >= PATIENCE:
        size //= 2
    size = min(max(size, threads * heap.smallest_nursery), heap.largest_nursery)
    room = (heap.limit - tenured_bytes(heap)) // 2  # for the nursery, and for a copy of it
    size = min(size, max(room, max(heap.limit // 64, 2 * heap.tlab_size)))
    if size != before:
        heap.nursery_size, heap.quiet_collections = size, 0
        log_resize(tc, before, size)
    if round_up(size, GRAIN) < round_up(before, GRAIN):
        release_from(heap.young_range, round_up(size, GRAIN))


@native
def schedule_major(tc: Mutator) -> None:
    """Waiting for growth in proportion to the work, stack included, keeps the total time linear.

    Less than doubling leaves room, within three times the live data, for one nursery's survivors
    and for the mark tables.
    """
    heap = tc.heap
    live = tenured_bytes(heap)
    due = live + live * 3 // 4 + 8 * end_of_stack(tc)
    heap.major_threshold = min(max(due, SMALLEST_MAJOR), heap.limit)


@native
def should_reclaim(heap: Heap) -> bool:
    is_full = tenured_bytes(heap) > heap.limit - heap.limit // 16
    is_due = heap.wants_reclaim or heap.immortal_bytes >= heap.reclaim_at
    return heap.reclaim != 0 and (is_due or (is_full and heap.code_bytes != 0))


@native
def schedule_reclaim(heap: Heap) -> None:
    """That walks the whole heap, so it waits for growth in proportion, unless room is short."""
    growth = max(tenured_bytes(heap) // 2, SMALLEST_MAJOR // 2)
    room = max((heap.limit - tenured_bytes(heap)) // 2, heap.limit // 64)
    heap.reclaim_at, heap.wants_reclaim = heap.immortal_bytes + min(growth, room), False


@native
def give_back(heap: Heap, used_before: int) -> None:
    """Return the pages that won't be needed before the next major collection."""
    needed = max(heap.major_threshold - heap.large_bytes, heap.old_top - heap.old_base)
    keep = round_up(needed, GRAIN)
    if keep < min(used_before, heap.old_committed):
        release(heap.old_base + keep, heap.old_committed - keep)
    if used_before > 2 * SMALLEST_MAJOR:
        release_from(heap.pending_range, 0)
    if keep < heap.old_committed and not heap.old_range.is_whole:
        heap.old_committed = keep
        shrink(heap.old_range, keep)
        shrink(heap.pending_range, mark_stack_size(keep, heap.large_bytes))
