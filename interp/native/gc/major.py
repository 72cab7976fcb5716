"""The major collection: mark, then slide the old space together. The nursery is empty.

The mark bitmap has a bit for every live word, so an object's new address is a count of bits,
and one pass can both update references and move objects.
"""

from interp.lowering import Ptr, Value, address, below, inline, libc, native, size_of
from interp.lowering.intrinsics import count_ones, trailing_zeros, unsigned_shift
from interp.native.gc.roots import root_scanner
from interp.native.gc.stress import free_large
from interp.native.heap.allocation import allocate_large
from interp.native.heap.objects import (
    LARGE,
    Array,
    Kind,
    List,
    Object,
    holds_references,
    kind_of,
    object_at,
    size_in_words,
    words_of,
)
from interp.native.heap.state import Heap, MallocBlock, Mutator
from interp.native.heap.values import PAYLOAD, Tag, is_pointer, tagged

SHORT_ARRAY = 16  # items. A list with no more room than this keeps it.


@inline
def is_old(heap: Heap, at: int) -> bool:
    return below(at - heap.old, heap.old_top - heap.old)


@inline
def is_marked(heap: Heap, word: int) -> bool:
    return heap.marks[word >> 6] >> (word & 63) & 1 != 0


@inline
def block_of(large: Object) -> MallocBlock:
    return MallocBlock(address(large) - size_of(MallocBlock))


@inline
def mark(tc: Mutator, slot: Ptr[Value]) -> None:
    heap, thing = tc.heap, object_at(slot[0])
    if is_old(heap, address(thing)):
        word = address(thing) - heap.old >> 3
        if is_marked(heap, word):
            return
        size = size_in_words(thing)
        mark_words(heap, word, size)
        if size == 1 or not holds_references(thing):
            return  # so an entry of the mark stack stands for two words at least
    else:
        block = block_of(thing)
        if not thing.bits & LARGE or block.marked:
            return
        block.marked = 1
    heap.pending[heap.pending_count] = address(thing)
    heap.pending_count += 1


mark_roots = root_scanner(mark)


@native
def mark_reachable(tc: Mutator) -> None:
    heap = tc.heap
    while heap.pending_count:
        heap.pending_count -= 1
        thing = Object(heap.pending[heap.pending_count])
        if kind_of(thing) == Kind.LIST:
            items = List(address(thing))
            if object_at(items.array).extent > max(4 * items.extent, SHORT_ARRAY):
                trim(heap, items)
        if holds_references(thing):
            for word in range(size_in_words(thing) - 1, 0, -1):
                if is_pointer(words_of(thing)[word]):
                    mark(tc, words_of(thing) + word)


@native(cold=True)
def trim(heap: Heap, items: List) -> None:
    """Leave a list room for twice its items. Doing it here costs `pop` nothing, and can't thrash.

    An array that is marked already is in a compiled frame, which may know its extent.
    """
    array, capacity = object_at(items.array), 2 * items.extent
    if not array.bits & LARGE:
        if not is_marked(heap, address(array) - heap.old >> 3):
            array.extent = capacity
    elif not block_of(array).marked:
        size = size_of(Array) + 8 * capacity
        copy = allocate_large(heap, size)
        if copy:
            libc.memmove(copy, address(array), size)
            Object(copy).extent, items.array = capacity, tagged(copy, Tag.OBJECT)


@inline
def mark_words(heap: Heap, word: int, count: int) -> None:
    while count:
        run = min(count, 64 - (word & 63))
        heap.marks[word >> 6] |= unsigned_shift(-1, 64 - run) << (word & 63)
        word += run
        count -= run


@inline
def mark_count(heap: Heap) -> int:
    return (heap.old_top - heap.old >> 9) + 1


@native
def plan_addresses(heap: Heap, at: int) -> int:
    for index in range(mark_count(heap)):
        heap.offsets[index] = at
        at += 8 * count_ones(heap.marks[index])
    return at


@inline
def new_address(heap: Heap, at: int) -> int:
    word = at - heap.old >> 3
    return heap.offsets[word >> 6] + 8 * count_ones(heap.marks[word >> 6] & (1 << (word & 63)) - 1)


@inline
def relocate(tc: Mutator, slot: Ptr[Value]) -> None:
    heap, value = tc.heap, slot[0]
    if is_old(heap, value & PAYLOAD):
        slot[0] = Value(value & ~PAYLOAD | new_address(heap, value & PAYLOAD))


relocate_roots = root_scanner(relocate)


@inline
def relocate_fields(tc: Mutator, thing: Object, size: int) -> None:
    if holds_references(thing):
        for word in range(1, size):
            if is_pointer(words_of(thing)[word]):
                relocate(tc, words_of(thing) + word)


@native
def sweep_large(tc: Mutator) -> None:
    heap = tc.heap
    block, heap.large = heap.large, MallocBlock(0)
    while block:
        following = block.next
        if block.marked:
            relocate_fields(tc, Object(address(block.data)), block.size >> 3)
            block.next, block.marked, heap.large = heap.large, 0, block
        else:
            heap.large_bytes -= block.size
            free_large(heap, block)
        block = following


@native
def slide(tc: Mutator) -> None:
    heap = tc.heap
    word, end, top = 0, heap.old_top - heap.old >> 3, heap.offsets[0]
    while word < end:
        ahead = unsigned_shift(heap.marks[word >> 6], word & 63)
        if not ahead:
            word = (word | 63) + 1
            continue
        word += trailing_zeros(ahead)
        thing = Object(heap.old + word * 8)
        size = size_in_words(thing)
        relocate_fields(tc, thing, size)
        if top != address(thing):
            for index in range(size):
                Ptr[Value](top)[index] = words_of(thing)[index]
        top += size * 8
        word += size
    libc.memset(address(heap.marks), 0, 8 * mark_count(heap))
    heap.old, heap.old_top = heap.offsets[0], top
