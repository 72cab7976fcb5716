"""Stops every thread, as a collection would, on behalf of one that is parked or isn't a guest's."""

from interp.lowering import native
from interp.lowering.intrinsics import memory_fence
from interp.native.gc.parking import resume_others
from interp.native.gc.roots import safepoint_of
from interp.native.heap.locks import acquire, release, wait
from interp.native.heap.state import SCANNED, Mutator
from interp.native.heap.timing import now


@native
def stop_all(outsider: Mutator) -> None:
    """The outsider has only a heap and a clock, and isn't among the heap's threads."""
    heap = outsider.heap
    acquire(heap.lock)
    while heap.stopper:
        wait(heap.changed, heap.lock)
    heap.stopper, heap.stop_started = outsider, now(outsider)
    memory_fence()  # as in `poll`
    each = heap.mutators
    while each:
        if not each.is_parked:
            each.frame_limit = 0
        each = each.next
    while heap.others_running >= 0:
        wait(heap.changed, heap.lock)
    release(heap.lock)


@native
def resume_all(outsider: Mutator) -> None:
    """The threads have marked their frames as scanned, and no collection has made that true."""
    each = outsider.heap.mutators
    while each:
        frame = each.frame
        while each.is_prepared and frame >= each.stack.first_frame:
            frame.pc &= ~SCANNED
            frame -= safepoint_of(frame).inlined + 1
        each = each.next
    resume_others(outsider)
