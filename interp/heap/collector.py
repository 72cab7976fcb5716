"""Sets up the heap, and decides when and how to collect it."""

from interp.heap.allocation import (
    commit_old,
    disable_allocation,
    enable_allocation,
    tenured_bytes,
)
from interp.heap.major import (
    give_back,
    mark_reachable,
    mark_roots,
    plan_addresses,
    relocate_roots,
    slide,
    sweep_large,
)
from interp.heap.memory import GRAIN, HUGE_PAGES, READ_WRITE, reserve, round_up
from interp.heap.minor import promote_reachable, promote_remembered, promote_roots
from interp.heap.roots import prepare_stack
from interp.heap.state import RUNNING_COLLECTOR, Block, Heap, Mutator
from interp.native import Ptr, address, inline, libc, native

SMALLEST_MAJOR = 8 << 20


@inline
def tables_size(heap: Heap) -> int:
    """The marks and offsets take a 64th of the old space each, and the mark stack at most half."""
    return heap.old_reserved // 32 + heap.old_reserved // 2 + GRAIN


@native
def open_heap(tc: Mutator) -> bool:
    """Reserve the spaces for the sizes that the host has set."""
    heap = tc.heap
    tc.young_size = round_up(heap.largest_nursery + heap.largest_nursery // 4 + GRAIN, GRAIN)
    tc.young = heap.young_start = heap.young_top = reserve(tc.young_size, READ_WRITE)
    while tc.young:
        heap.old_reserved = round_up(heap.limit, GRAIN) + 2 * tc.young_size
        heap.old = heap.old_top = reserve(heap.old_reserved, 0)
        tables = reserve(tables_size(heap), READ_WRITE)
        if heap.old and tables:
            heap.marks = Ptr[int](tables)
            heap.offsets = Ptr[int](tables + heap.old_reserved // 64)
            heap.pending = Ptr[int](tables + heap.old_reserved // 32)
            heap.major_threshold = min(SMALLEST_MAJOR, heap.limit)
            # Small programs shouldn't pay for clearing a huge page.
            libc.madvise(tc.young + GRAIN // 8, tc.young_size - GRAIN // 8, HUGE_PAGES)
            libc.madvise(heap.old + GRAIN, heap.old_reserved - GRAIN, HUGE_PAGES)
            return True
        unmap(heap.old, heap.old_reserved)
        unmap(tables, tables_size(heap))
        heap.old = 0
        if heap.limit < GRAIN:
            break
        heap.limit //= 2  # the system allows fewer addresses than the limit asks for
    return False


@native
def unmap(start: int, size: int) -> None:
    if start:
        libc.munmap(start, size)


@native
def free_blocks(block: Block) -> None:
    while block:
        following = block.next
        libc.free(address(block))
        block = following


@native
def close_heap(tc: Mutator) -> None:
    heap = tc.heap
    unmap(tc.young, tc.young_size)
    unmap(heap.old, heap.old_reserved)
    unmap(address(heap.marks), tables_size(heap))
    libc.free(heap.remembered.data)
    free_blocks(heap.large)
    free_blocks(heap.immortal)


@native(collects=True)
def collect(tc: Mutator, major: bool) -> bool:
    """Every frame up to `tc.frame` must be at a safepoint. Says whether the live data fits."""
    heap, activity = tc.heap, tc.activity
    tc.activity = RUNNING_COLLECTOR
    disable_allocation(tc)
    fits = commit_old(heap, heap.young_top - heap.young_start)
    if fits:
        collect_nursery(tc)
        if major or heap.wants_major or tenured_bytes(heap) > heap.major_threshold:
            collect_everything(tc)
        fits = tenured_bytes(heap) <= heap.limit
    heap.wants_collection = heap.wants_major = False
    enable_allocation(tc)
    tc.activity = activity
    return fits


@native(collects=True)
def collect_nursery(tc: Mutator) -> None:
    heap = tc.heap
    start = heap.old_top
    promote_roots(tc, prepare_stack(tc, False))
    promote_remembered(tc)
    promote_reachable(tc, start)
    survived = heap.old_top - start
    if survived * 8 > heap.nursery_size:  # give objects longer to die
        heap.nursery_size = min(2 * heap.nursery_size, heap.largest_nursery)
    heap.young_start = heap.young_top = tc.young
    heap.promoted += survived
    heap.minor_collections += 1


@native(collects=True)
def collect_everything(tc: Mutator) -> None:
    heap = tc.heap
    before = tenured_bytes(heap)
    lowest = prepare_stack(tc, True)
    mark_roots(tc, lowest)
    mark_reachable(tc)
    plan_addresses(heap)
    relocate_roots(tc, lowest)
    sweep_large(tc)
    slide(tc)
    heap.major_threshold = min(max(2 * tenured_bytes(heap), SMALLEST_MAJOR), heap.limit)
    give_back(heap, before)
    heap.major_collections += 1
