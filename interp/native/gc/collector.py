"""Sets up the heap, and runs the phases of a collection."""

from interp.lowering import Ptr, address, indirect, inline, libc, native
from interp.native.gc import stress
from interp.native.gc.major import (
    mark_reachable,
    mark_roots,
    plan_addresses,
    relocate_roots,
    slide,
    sweep_large,
)
from interp.native.gc.minor import promote_reachable, promote_remembered, promote_roots
from interp.native.gc.parking import resume_others, stop_others
from interp.native.gc.policy import (
    SMALLEST_MAJOR,
    give_back,
    resize_nursery,
    schedule_major,
    schedule_reclaim,
    should_reclaim,
)
from interp.native.gc.roots import prepare_stacks
from interp.native.gc.scans import watch_scans
from interp.native.gc.verify import verify_heap
from interp.native.gc.weak import promote_weak, relocate_weak
from interp.native.heap.allocation import (
    allocate_immortal,
    commit_old,
    commit_young,
    disable_allocation,
    enable_allocation,
    retire_tlab,
    tenured_bytes,
    young_bytes,
)
from interp.native.heap.events import log_major, log_minor, log_plan
from interp.native.heap.memory import GRAIN, HUGE_PAGES, free_blocks
from interp.native.heap.state import Activity, Heap, Mutator, reclaimer
from interp.native.heap.timing import BUCKETS, count_pause, now


@native
def open_heap(tc: Mutator) -> bool:
    """The host has set its sizes, and opened its ranges."""
    heap = tc.heap
    heap.mutators, heap.pauses = tc, Ptr[int](allocate_immortal(heap, 8 * BUCKETS))
    tc.young = heap.young_start = heap.young_top = heap.young_range.start
    tc.young_size = heap.young_range.size
    heap.old_base = heap.old = heap.old_top = heap.old_range.start
    heap.marks, heap.offsets = Ptr[int](heap.marks_range.start), Ptr[int](heap.offsets_range.start)
    heap.pending = Ptr[int](heap.pending_range.start)
    heap.major_threshold = min(SMALLEST_MAJOR, heap.limit)
    schedule_reclaim(heap)
    heap.young_range.wants_huge_pages = heap.old_range.wants_huge_pages = True
    if heap.young_range.is_whole:  # small programs shouldn't pay for clearing a huge page
        libc.madvise(tc.young + GRAIN // 8, tc.young_size - GRAIN // 8, HUGE_PAGES)
    if heap.old_range.is_whole:
        libc.madvise(heap.old + GRAIN, heap.old_range.size - GRAIN, HUGE_PAGES)
    return address(heap.pauses) != 0 and commit_young(heap, tc.young) and commit_old(heap, 0)


@native
def unmap(start: int, size: int) -> None:
    if start:
        libc.munmap(start, size)


@native
def close_heap(tc: Mutator) -> None:
    heap = tc.heap
    free_blocks(heap.large)
    free_blocks(heap.quarantine)
    free_blocks(heap.immortal)


@native(collects=True)
def collect(tc: Mutator, major: bool) -> bool:
    """Every frame up to `tc.frame` must be at a safepoint. Says whether the live data fits."""
    heap, activity, fits = tc.heap, tc.activity, True
    tc.activity = Activity.COLLECTOR
    if stop_others(tc, major):
        collect_alone(tc, major)
        tc.room = heap.limit - tenured_bytes(heap)
        fits = tc.room >= 0
        count_pause(heap, now(tc) - heap.stop_started)
        resume_others(tc)
    tc.activity = activity
    return fits


@native(collects=True)
def collect_alone(tc: Mutator, major: bool) -> None:
    heap, threads = tc.heap, retire_tlabs(tc)
    disable_allocation(tc, "the collector")
    if heap.stress:
        verify_heap(tc, False)
    major = major or heap.wants_major or stress.forces_major(heap)
    survived = collect_nursery(tc, major or not stress.keeps_young(tc))
    heap.peak_tenured = max(heap.peak_tenured, tenured_bytes(heap))
    if major or tenured_bytes(heap) > heap.major_threshold:
        collect_everything(tc)
        if should_reclaim(heap):
            indirect(reclaimer, heap.reclaim)(tc)
            schedule_major(tc)
            schedule_reclaim(heap)
    if not heap.stress:
        resize_nursery(tc, survived, max(threads, 1))
    heap.wants_collection = heap.wants_major = heap.is_refused = False
    enable_allocation(tc)


@inline
def retire_tlabs(tc: Mutator) -> int:
    """Gives how many threads had one."""
    each, count = tc.heap.mutators, 0
    while each:
        count += int(each.end != 0)
        retire_tlab(each)
        each = each.next
    return count


@inline
def prepare_roots(tc: Mutator, whole: bool, promoting: bool) -> None:
    prepare_stacks(tc, whole, promoting)
    watch_scans(tc, whole)


@inline
def forget_remembered(heap: Heap) -> None:
    each, heap.remset_overflowed = heap.mutators, False
    while each:
        each.remembered.used, each = 0, each.next


@native(collects=True)
def collect_nursery(tc: Mutator, promoting: bool) -> int:
    """Gives the bytes that survived. Unless `promoting`, they only move along the nursery."""
    heap = tc.heap
    started, used = now(tc), young_bytes(heap)
    first = heap.copy_top = heap.old_top if promoting else heap.young_top
    prepare_roots(tc, False, promoting)
    promote_roots(tc)
    promote_weak(tc)
    promote_remembered(tc)
    promote_reachable(heap, first)
    survived = heap.copy_top - first
    if heap.stress:
        stress.poison(heap.young_start, heap.young_top)
    if promoting:
        forget_remembered(heap)
        heap.old_top = heap.copy_top
        heap.young_start = heap.young_top = stress.next_young_start(tc)
        heap.promoted += survived
    else:
        heap.young_start, heap.young_top = first, heap.copy_top
    heap.minor_collections += 1
    log_minor(tc, heap.minor_collections, used, survived, now(tc) - started)
    if heap.stress:
        verify_heap(tc, True)
    return survived


@native(collects=True)
def collect_everything(tc: Mutator) -> None:
    heap = tc.heap
    started, used, start, end = now(tc), tenured_bytes(heap), heap.old, heap.old_top
    prepare_roots(tc, True, True)
    mark_roots(tc)
    mark_reachable(tc)
    log_plan(tc, plan_addresses(heap, stress.next_old_start(heap)))
    relocate_roots(tc)
    relocate_weak(tc)
    sweep_large(tc)
    slide(tc)
    schedule_major(tc)
    heap.major_collections += 1
    kept, took = tenured_bytes(heap), now(tc) - started
    log_major(tc, heap.major_collections, used, kept, took, heap.major_threshold)
    if heap.stress:
        stress.poison(start if heap.old > start else max(start, heap.old_top), end)
        verify_heap(tc, True)
    else:
        give_back(heap, used)
