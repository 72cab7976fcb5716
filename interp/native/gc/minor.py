"""The minor collection: Cheney's copying, from the nursery to `Heap.copy_top`."""

from interp.lowering import Ptr, Value, address, below, inline, native
from interp.lowering.intrinsics import prefetch
from interp.native.gc.roots import root_scanner
from interp.native.heap.allocation import OVERRUN, young_bytes
from interp.native.heap.objects import Object, holds_references, object_at, size_in_words, words_of
from interp.native.heap.state import Heap, Mutator
from interp.native.heap.values import PAYLOAD, is_pointer

LOOKAHEAD = OVERRUN // 8  # words


@inline
def forward(slot: Ptr[Value], young: int, used: int, top: int) -> int:
    """Point a slot at its object's copy, which goes at `top` if it is new. Gives the next top."""
    value = slot[0]
    if not below((value & PAYLOAD) - young, used) or not is_pointer(value):
        return top
    words = words_of(object_at(value))
    if words[0] & 1:
        size, copy = size_in_words(object_at(value)), Ptr[Value](top)
        # Most objects are this small, and copying too much is cheaper than a loop.
        copy[0], copy[1], copy[2], copy[3] = words[0], words[1], words[2], words[3]
        for word in range(4, size):
            copy[word] = words[word]
        words[0] = Value(top)
        top += size * 8
    slot[0] = Value(value & ~PAYLOAD | words[0])
    return top


@inline
def promote(tc: Mutator, slot: Ptr[Value]) -> None:
    heap = tc.heap
    heap.copy_top = forward(slot, heap.young_start, young_bytes(heap), heap.copy_top)


promote_roots = root_scanner(promote)


@native
def promote_remembered(tc: Mutator) -> None:
    heap, each = tc.heap, tc.heap.mutators
    while each:
        for index in range(each.remembered.used >> 3):
            promote(tc, Ptr[Ptr[Value]](each.remembered.data)[index])
        each = each.next
    if heap.remset_overflowed:
        promote_fields(heap, heap.old, heap.old_top)
        block = heap.large
        while block:
            promote_fields(heap, address(block.data), address(block.data) + block.size)
            block = block.next


@native
def promote_fields(heap: Heap, start: int, end: int) -> None:
    """Of the objects in a range. The heap's state is in locals, which no store can change."""
    young, used, top = heap.young_start, young_bytes(heap), heap.copy_top
    while start < end:
        thing = Object(start)
        size = size_in_words(thing)
        if holds_references(thing):
            for word in range(1, size):
                # Survivors are scattered. Fetching them before their turn halves a long pause.
                soon = words_of(thing)[word + LOOKAHEAD] & PAYLOAD
                if below(soon - young, used):
                    prefetch(Ptr[int](soon))
                top = forward(words_of(thing) + word, young, used, top)
        start += size * 8
    heap.copy_top = top


@inline
def promote_reachable(heap: Heap, scanned: int) -> None:
    """The copies that haven't been scanned yet are the queue."""
    while scanned < heap.copy_top:
        start, scanned = scanned, heap.copy_top
        promote_fields(heap, start, scanned)
