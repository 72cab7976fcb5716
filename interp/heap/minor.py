"""The minor collection: Cheney's copying, from the nursery to the top of the old space."""

from interp.heap.allocation import is_young
from interp.heap.objects import Object, holds_references, object_at, size_in_words, words_of
from interp.heap.roots import root_scanner
from interp.heap.state import Mutator
from interp.heap.values import PAYLOAD
from interp.native import Ptr, Value, inline, native


@inline
def promote(tc: Mutator, slot: Ptr[Value]) -> None:
    value = slot[0]
    if not is_young(tc, value):
        return
    young = object_at(value)
    words = words_of(young)
    if young.bits & 1:
        size, top = size_in_words(young), tc.heap.old_top
        for word in range(size):
            Ptr[Value](top)[word] = words[word]
        tc.heap.old_top = top + size * 8
        words[0] = Value(top)
    slot[0] = Value(value & ~PAYLOAD | words[0])


promote_roots = root_scanner(promote)


@native
def promote_remembered(tc: Mutator) -> None:
    slots = tc.heap.remembered
    for index in range(slots.used >> 3):
        promote(tc, Ptr[Ptr[Value]](slots.data)[index])
    slots.used = 0


@native
def promote_reachable(tc: Mutator, scan: int) -> None:
    """The objects between `scan` and the top of the old space are the queue."""
    while scan < tc.heap.old_top:
        thing = Object(scan)
        size = size_in_words(thing)
        if holds_references(thing):
            for word in range(1, size):
                promote(tc, words_of(thing) + word)
        scan += size * 8
