"""Finds the roots. On the stack, that is done in two phases, as in the Maxine VM: the preparer
copies each frame's precomputed map into one bitmap, and scanning then reads only the bitmap.
"""

from collections.abc import Callable

from interp.lowering import Ptr, Value, address, inline, native
from interp.lowering.functions import named
from interp.lowering.intrinsics import trailing_zeros
from interp.native.heap.events import record_at
from interp.native.heap.state import COMPILED, PC_FLAGS, SCANNED, Frame, Mutator, Safepoint
from interp.native.heap.timing import now
from interp.native.heap.values import is_pointer


@inline
def safepoint_of(frame: Frame) -> Safepoint:
    at = frame.pc & ~PC_FLAGS
    return Safepoint(at) if frame.pc & COMPILED else Ptr[Safepoint](at)[0]


@inline
def slot_number(tc: Mutator, slot: Ptr[Value]) -> int:
    return address(slot) - address(tc.stack.first_slot) >> 3


@inline
def end_of_stack(tc: Mutator) -> int:
    if tc.frame < tc.stack.first_frame:  # the host is collecting between calls
        return 0
    point = safepoint_of(tc.frame)
    return slot_number(tc, (tc.frame - point.inlined).slots) + point.size


@native
def prepare_stack(tc: Mutator, whole: bool, promoting: bool) -> None:
    """Set a bit for each live slot, and note the lowest slot that was prepared.

    Unless `whole`, stop at a frame that hasn't run since a collection that was `promoting`
    saw it: it and all below it refer only to old objects.
    """
    bitmap, frame, started = tc.stack.reference_map, tc.frame, now(tc)
    lowest = end_of_stack(tc)
    bitmap[lowest >> 6] = 0
    while frame >= tc.stack.first_frame and (whole or frame == tc.frame or not frame.pc & SCANNED):
        point = safepoint_of(frame)
        count = point.size if frame == tc.frame else point.kept
        if promoting and frame != tc.frame:
            frame.pc |= SCANNED
        frame -= point.inlined
        base = slot_number(tc, frame.slots)
        for word in range(base >> 6, lowest >> 6):
            bitmap[word] = 0
        for word in range(count + 63 >> 6):
            live = point.live[word]
            while live and word * 64 + trailing_zeros(live) < count:
                slot = base + word * 64 + trailing_zeros(live)
                bitmap[slot >> 6] |= 1 << (slot & 63)
                live &= live - 1
        lowest = base
        frame -= 1
        tc.statistics.frames_prepared += 1
    tc.lowest = lowest
    tc.statistics.prepare_time += now(tc) - started


@native
def prepare_stacks(tc: Mutator, whole: bool, promoting: bool) -> None:
    """Of every thread, but for those that have prepared their own."""
    each = tc.heap.mutators
    while each:
        if whole or not each.is_prepared:
            prepare_stack(each, whole, promoting)
        each = each.next


def root_scanner(visit: Callable[[Mutator, Ptr[Value]], None]) -> Callable[[Mutator], None]:
    """Makes a function that visits each root of each thread, once their stacks are prepared."""

    @inline
    def scan_thread(collector: Mutator, tc: Mutator) -> None:
        for word in range(tc.lowest >> 6, (end_of_stack(tc) >> 6) + 1):
            live = tc.stack.reference_map[word]
            while live:
                slot = tc.stack.first_slot + word * 64 + trailing_zeros(live)
                if is_pointer(slot[0]):
                    visit(collector, slot)
                live &= live - 1
        root = tc.roots
        while root:
            if is_pointer(root.value):
                visit(collector, Ptr[Value](address(root)))
            root = root.next
        ring = tc.events
        for index in range(min(ring.written, ring.capacity) if ring else 0):
            record = record_at(ring, index)
            live = record.references
            while live:
                if is_pointer(record.arguments[trailing_zeros(live)]):
                    visit(collector, record.arguments + trailing_zeros(live))
                live &= live - 1

    named(f"scan_thread_to_{visit.__name__}", scan_thread)

    @native
    def scan(tc: Mutator) -> None:
        each = tc.heap.mutators
        while each:
            scan_thread(tc, each)
            each = each.next

    return named(f"scan_to_{visit.__name__}", scan)
