"""Numbers each scan of a stack, and logs it or verifies its map if asked.

Both are walks of their own, so they cost the real one nothing.
"""

from interp.lowering import Value, address, below, indirect, inline, libc, native
from interp.lowering.intrinsics import unsigned_shift
from interp.native.gc.major import is_old
from interp.native.gc.roots import end_of_stack, prepare_stack, safepoint_of, slot_number
from interp.native.gc.stress import POISON
from interp.native.gc.verify import (
    INTERIOR,
    clear_marks,
    fault_in,
    in_heap,
    mark_starts,
    misses_start,
)
from interp.native.heap.allocation import in_nursery, is_young, young_bytes
from interp.native.heap.events import OPERATIONS, log_frame, log_map, log_scan, log_slot
from interp.native.heap.objects import kind_of, object_at
from interp.native.heap.state import SCANNED, Mutator, fatal_error
from interp.native.heap.values import PAYLOAD, is_pointer

ROOTS = sum(1 << number for number, each in enumerate(OPERATIONS) if each.logger == "roots")
BAD_SLOT = "stack slot %ld %s, in scan #%ld. The `roots` logger shows its frame."


@native
def watch_scans(tc: Mutator, major: bool) -> None:
    """Every stack has been prepared, and nothing has moved."""
    heap, each = tc.heap, tc.heap.mutators
    knows_starts = heap.verifies_maps and major  # a minor collection can't afford the walk
    if knows_starts:
        mark_starts(tc)
    while each:
        if each.frame >= each.stack.first_frame:
            heap.stack_scans += 1
            log_stack(each, major)
            if heap.verifies_maps:
                verify_map(each, major)
        each = each.next
    if knows_starts:
        clear_marks(heap)


@inline
def is_mapped(tc: Mutator, slot: int) -> bool:
    return tc.stack.reference_map[slot >> 6] >> (slot & 63) & 1 != 0


@native
def log_stack(tc: Mutator, major: bool) -> None:
    heap, frame, end = tc.heap, tc.frame, end_of_stack(tc)
    if not heap.log.enabled & ROOTS or heap.stack_scans <= heap.log.skipped_scans:
        return
    start = address(tc.stack.first_slot + tc.lowest)
    log_scan(tc, heap.stack_scans, int(major), tc.lowest, end, start)
    for word in range(tc.lowest >> 6, end + 63 >> 6):
        low, high = max(word * 64, tc.lowest), min(word * 64 + 64, end)
        if low < high:
            log_map(tc, low, unsigned_shift(tc.stack.reference_map[word], low & 63), high - low)
    while frame >= tc.stack.first_frame:
        first = frame - safepoint_of(frame).inlined
        base = slot_number(tc, first.slots)
        if base < tc.lowest:
            break
        log_frame(tc, frame.pc & ~SCANNED, base)
        for slot in range(base, end):
            if is_mapped(tc, slot):
                value = tc.stack.first_slot[slot]
                is_object = is_pointer(value) and in_heap(tc, value & PAYLOAD)
                kind = kind_of(object_at(value)) if is_object else -int(is_pointer(value))
                log_slot(tc, slot - base, kind, value, frame.pc)
        frame, end = first - 1, base


@native
def verify_map(tc: Mutator, major: bool) -> None:
    """Of the whole stack, and not only of the part that will be scanned.

    No check can find a bit that is missing. So a reference that is about to go stale is poisoned,
    and a later scan finds that if the slot was live after all.
    """
    heap, slots, own = tc.heap, tc.stack.first_slot, tc.statistics
    lowest, frames, time = tc.lowest, own.frames_prepared, own.prepare_time
    prepare_stack(tc, True, False)
    for slot in range(end_of_stack(tc)):
        value = slots[slot]
        if is_mapped(tc, slot):
            fault = fault_in_slot(tc, value, major, slot < lowest)
            if fault:
                if slot < lowest:
                    log_stack(tc, major)
                libc.format_words(
                    address(tc.scratch), 256, BAD_SLOT, slot, address(fault), heap.stack_scans
                )
                indirect(fatal_error, heap.fatal)(str(address(tc.scratch)))
        elif is_young(tc, value) or (is_pointer(value) and is_old(heap, value & PAYLOAD)):
            slots[slot] = Value(POISON)
    tc.lowest, own.frames_prepared, own.prepare_time = lowest, frames, time


@inline
def fault_in_slot(tc: Mutator, value: Value, major: bool, is_skipped: bool) -> str:
    heap, at = tc.heap, value & PAYLOAD
    if value == POISON:
        return "is live, but an earlier map left it out"
    if not is_pointer(value):
        return str(0)
    is_in_use = below(at - heap.young_start, young_bytes(heap)) or is_old(heap, at)
    if not is_in_use and (in_nursery(tc, at) or below(at - heap.old_base, heap.old_reserved)):
        return "points to free memory"
    if is_skipped and in_nursery(tc, at):
        return "points into the nursery, from a frame that minor collections skip"
    return INTERIOR if major and misses_start(heap, value) else fault_in(tc, value)
