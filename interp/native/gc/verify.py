"""The heap checker. It can run at any safepoint, and ends the process at the first fault."""

from interp.lowering import Ptr, Value, address, below, indirect, inline, libc, native
from interp.native.gc.major import is_marked, is_old, mark_count
from interp.native.gc.roots import prepare_stacks, root_scanner
from interp.native.gc.stress import POISON
from interp.native.heap import objects
from interp.native.heap.allocation import (
    disable_allocation,
    enable_allocation,
    in_nursery,
    retire_tlab,
)
from interp.native.heap.objects import (
    Object,
    holds_references,
    kind_of,
    size_in_words,
    tag_for,
    words_of,
)
from interp.native.heap.state import Heap, MallocBlock, Mutator, fatal_error
from interp.native.heap.values import PAYLOAD, has_tag, is_pointer

# Patterns for the problem, the word, and the address that holds it
IN_USE = "a value in use %s (%#lx). Is a bit missing from a stack map?"
IN_ROOT = "a root %s (%#lx, held at %#lx). Is a stack map wrong, here or at an earlier safepoint?"
IN_FIELD = "a field %s (%#lx, held at %#lx). Was a write barrier skipped?"
IN_HEADER = "an object %s (%#lx, at %#lx). Did the one before it overflow?"
INTERIOR = "points into the middle of an object"


@native(cold=True)
def fail(tc: Mutator, pattern: str, problem: str, word: int, at: int) -> None:
    libc.format_words(address(tc.scratch), 256, pattern, address(problem), word, at)
    indirect(fatal_error, tc.heap.fatal)(str(address(tc.scratch)))


@inline
def in_blocks(block: MallocBlock, at: int) -> bool:
    while block and not below(at - address(block.data), block.size):
        block = block.next
    return address(block) != 0


@inline
def in_heap(tc: Mutator, at: int) -> bool:
    heap = tc.heap
    if in_nursery(tc, at) or below(at - heap.old_base, heap.old_committed):
        return True
    large = in_blocks(heap.large, at) or in_blocks(heap.quarantine, at)
    return large or in_blocks(heap.immortal, at)


@inline
def is_header(thing: Object) -> bool:
    return objects.KINDS >> kind_of(thing) & 1 != 0


@native
def fault_in(tc: Mutator, value: Value) -> str:
    """What is wrong with it, or null."""
    thing = Object(value & PAYLOAD)
    if value == POISON:
        return "is poison, from freed or uninitialised memory"
    if not is_pointer(value):
        return str(0)
    if not in_heap(tc, address(thing)):
        return "points outside the heap"
    if words_of(thing)[0] == POISON:
        return "points to poisoned memory"
    if not is_header(thing) or not has_tag(value, tag_for(kind_of(thing))):
        return "doesn't point to an object of its type"
    return str(0)


@inline
def misses_start(heap: Heap, value: Value) -> bool:
    """Needs `mark_starts`."""
    at = value & PAYLOAD
    return is_pointer(value) and is_old(heap, at) and not is_marked(heap, at - heap.old >> 3)


@native
def verify_value(tc: Mutator, value: Value, pattern: str, at: int) -> None:
    fault = fault_in(tc, value)
    if fault:
        fail(tc, pattern, fault, value, at)


@inline
def verify_slot(tc: Mutator, slot: Ptr[Value], pattern: str) -> None:
    value = slot[0]
    if is_pointer(value) or value == POISON:
        verify_value(tc, value, pattern, address(slot))
        if misses_start(tc.heap, value):
            fail(tc, pattern, INTERIOR, value, address(slot))


@inline
def verify_root(tc: Mutator, slot: Ptr[Value]) -> None:
    verify_slot(tc, slot, IN_ROOT)


verify_roots = root_scanner(verify_root)


@inline
def checked_size(tc: Mutator, at: int, end: int) -> int:
    thing = Object(at)
    if not is_header(thing) or at + 8 * size_in_words(thing) > end:
        fail(tc, IN_HEADER, "has a damaged header", words_of(thing)[0], at)
    return 8 * size_in_words(thing)


@native
def verify_objects(tc: Mutator, at: int, end: int) -> None:
    while at < end:
        size = checked_size(tc, at, end)
        if holds_references(Object(at)):
            for word in range(1, size >> 3):
                verify_slot(tc, Ptr[Value](at) + word, IN_FIELD)
        at += size


@native
def mark_starts(tc: Mutator) -> None:
    """Outside a major collection, the mark bits are free to say where old objects start."""
    heap, at = tc.heap, tc.heap.old
    while at < heap.old_top:
        heap.marks[at - heap.old >> 9] |= 1 << (at - heap.old >> 3 & 63)
        at += checked_size(tc, at, heap.old_top)


@inline
def clear_marks(heap: Heap) -> None:
    libc.memset(address(heap.marks), 0, 8 * mark_count(heap))


@native
def verify_heap(tc: Mutator, whole: bool) -> None:
    """Check every frame's map, the other roots and the nursery, and if `whole` all else too."""
    heap = tc.heap
    retire_tlab(tc)
    disable_allocation(tc, "the heap checker")
    mark_starts(tc)
    prepare_stacks(tc, True, False)
    verify_roots(tc)
    verify_objects(tc, heap.young_start, heap.young_top)
    if whole:
        verify_objects(tc, heap.old, heap.old_top)
        block = heap.large
        while block:
            verify_objects(tc, address(block.data), address(block.data) + block.size)
            block = block.next
    clear_marks(heap)
    enable_allocation(tc)
