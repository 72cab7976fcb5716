"""Arrays, and the lists that are made of them. An array's spare items are nil."""

from interp.lowering import Ptr, Value, address, inline, native
from interp.native.errors import no_memory
from interp.native.heap.allocation import allocate, in_nursery, store
from interp.native.heap.objects import ARRAY, LIST, MAX_EXTENT, List, items_of, words_of
from interp.native.heap.values import FAIL, LIST_TAG, NIL, OBJECT_TAG, PAYLOAD, has_tag, tagged
from interp.native.ops.strings import length_of
from interp.native.state.thread import Thread


@inline
def is_list(value: Value) -> bool:
    return has_tag(value, LIST_TAG)


@inline
def list_items(items: Value) -> Ptr[Value]:
    return items_of(List(items & PAYLOAD).array)


@inline
def copy_values(tc: Thread, to: Ptr[Value], source: Ptr[Value], count: int) -> None:
    if in_nursery(tc, address(to)):
        for index in range(count):
            to[index] = source[index]
    else:
        for index in range(count):
            store(tc, to + index, source[index])


@native
def new_array(tc: Thread, capacity: int, source: Ptr[Value], count: int) -> Value:
    """An array that starts with `count` values from `source`."""
    if capacity > MAX_EXTENT:
        return no_memory(tc)
    array = allocate(tc, 8 + 8 * capacity, ARRAY, capacity)
    if not array:
        return no_memory(tc)
    items = words_of(array) + 1
    copy_values(tc, items, source, count)
    for index in range(count, capacity):
        items[index] = NIL
    return tagged(address(array), OBJECT_TAG)


@native
def new_list(tc: Thread, length: int, source: Ptr[Value], count: int) -> Value:
    array = new_array(tc, length, source, count)
    if array == FAIL:
        return FAIL
    items = allocate(tc, 16, LIST, length)
    if not items:
        return no_memory(tc)
    store(tc, words_of(items) + 1, array)
    return tagged(address(items), LIST_TAG)


@inline
def append_item(tc: Thread, items: Value, value: Value) -> Value:
    held = List(items & PAYLOAD)
    length = held.extent
    if length == length_of(held.array):
        array = new_array(tc, max(2 * length, 4), items_of(held.array), length)
        if array == FAIL:
            return FAIL
        store(tc, words_of(held) + 1, array)
    store(tc, items_of(held.array) + length, value)
    held.extent = length + 1
    return NIL
