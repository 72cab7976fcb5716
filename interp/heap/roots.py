"""Finds the roots. On the stack, that is done in two phases, as in the Maxine VM: the preparer
copies each frame's precomputed map into one bitmap, and scanning then reads only the bitmap.
"""

from collections.abc import Callable

from interp.heap.state import COMPILED, PC_FLAGS, SCANNED, Frame, Mutator, Safepoint
from interp.heap.values import is_pointer
from interp.native import Ptr, Value, address, inline, native
from interp.native.functions import named
from interp.native.intrinsics import trailing_zeros


@inline
def safepoint_of(frame: Frame) -> Safepoint:
    at = frame.pc & ~PC_FLAGS
    return Safepoint(at) if frame.pc & COMPILED else Ptr[Safepoint](at)[0]


@inline
def slot_number(tc: Mutator, slot: Ptr[Value]) -> int:
    return address(slot) - address(tc.first_slot) >> 3


@inline
def end_of_stack(tc: Mutator) -> int:
    point = safepoint_of(tc.frame)
    return slot_number(tc, (tc.frame - point.inlined).slots) + point.size


@native
def prepare_stack(tc: Mutator, whole: bool) -> int:
    """Set a bit for each live slot, and give the number of the lowest slot that was prepared.

    Unless `whole`, stop at a frame that the last collection saw and that hasn't run since:
    it and all below it refer only to old objects.
    """
    bitmap, frame = tc.reference_map, tc.frame
    lowest = end_of_stack(tc)
    bitmap[lowest >> 6] = 0
    while frame >= tc.first_frame and (whole or frame == tc.frame or not frame.pc & SCANNED):
        point = safepoint_of(frame)
        count = point.size if frame == tc.frame else point.kept
        if frame != tc.frame:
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
    return lowest


def root_scanner(visit: Callable[[Mutator, Ptr[Value]], None]) -> Callable[[Mutator, int], None]:
    """Makes a function that visits each root that holds a pointer, from a prepared slot up."""

    @native
    def scan(tc: Mutator, lowest: int) -> None:
        for word in range(lowest >> 6, (end_of_stack(tc) >> 6) + 1):
            live = tc.reference_map[word]
            while live:
                slot = tc.first_slot + word * 64 + trailing_zeros(live)
                if is_pointer(slot[0]):
                    visit(tc, slot)
                live &= live - 1
        root = tc.heap.roots
        while root:
            if is_pointer(root.value):
                visit(tc, Ptr[Value](address(root)))
            root = root.next

    return named(f"scan_to_{visit.__name__}", scan)
