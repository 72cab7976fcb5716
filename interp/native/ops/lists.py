"""Arrays, and the lists that are made of them. An array's spare items are nil."""

from interp.lowering import Ptr, Value, address, inline, libc, native, pointer_to, size_of
from interp.native.errors import halt, must_stop, no_memory
from interp.native.heap.allocation import allocate, in_nursery, store
from interp.native.heap.objects import MAX_EXTENT, Array, Kind, List, Object, header, items_of
from interp.native.heap.values import FAIL, NIL, PAYLOAD, Tag, has_tag, tagged
from interp.native.ops.strings import length_of
from interp.native.state.thread import Thread

SHORT = 16
STRETCH = 1 << 20  # items, after which a long op sees whether it must stop


@inline
def is_list(value: Value) -> bool:
    return has_tag(value, Tag.LIST)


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
    array = Array(address(allocate(tc, size_of(Array) + 8 * capacity, Kind.ARRAY, capacity)))
    if not array:
        return no_memory(tc)
    if capacity > STRETCH:
        return fill_huge(tc, array, source, count)
    copy_values(tc, array.items, source, count)
    for index in range(count, capacity):
        array.items[index] = NIL
    return tagged(address(array), Tag.OBJECT)


@inline
def fill_with_strings(start: int, size: int) -> None:
    for at in range(0, size, 8 * STRETCH):
        length = min(size - at, 8 * STRETCH) - size_of(Object)
        Ptr[int](start + at)[0] = header(Kind.STRING, length)


@native
def fill_huge(tc: Thread, array: Array, source: Ptr[Value], count: int) -> Value:
    for start in range(0, array.extent, STRETCH):
        if must_stop(tc):
            # The heap can still be walked if the rest is a string, or several.
            fill_with_strings(address(array.items + start), 8 * (array.extent - start))
            array.extent = start
            return halt(tc, tc.interrupt)
        end = min(start + STRETCH, array.extent)
        copy_values(tc, array.items + start, source + start, min(end, count) - start)
        for index in range(max(start, count), end):
            array.items[index] = NIL
    return tagged(address(array), Tag.OBJECT)


@inline
def new_blank_list(tc: Thread, length: int) -> Value:
    """A short one needs no call: a fixed number of nils is written, and the excess does no harm."""
    array = Array(tc.top)
    if length > SHORT or tc.top + size_of(Array) + 8 * SHORT + size_of(List) > tc.end:
        return new_list(tc, length, Ptr[Value](0), 0)
    libc.memset(address(array.items), NIL, 8 * SHORT)
    items = List(address(array.items + length))
    Ptr[int](address(array))[0] = header(Kind.ARRAY, length)
    Ptr[int](address(items))[0] = header(Kind.LIST, length)
    items.array, tc.top = tagged(address(array), Tag.OBJECT), address(items) + size_of(List)
    return tagged(address(items), Tag.LIST)


@native
def new_list(tc: Thread, length: int, source: Ptr[Value], count: int) -> Value:
    array = new_array(tc, length, source, count)
    if array == FAIL:
        return FAIL
    items = List(address(allocate(tc, size_of(List), Kind.LIST, length)))
    if not items:
        return no_memory(tc)
    store(tc, pointer_to(items.array), array)
    return tagged(address(items), Tag.LIST)


@inline
def append_item(tc: Thread, items: Value, value: Value) -> Value:
    held = List(items & PAYLOAD)
    length = held.extent
    if length == length_of(held.array):
        array = new_array(tc, max(2 * length, 4), items_of(held.array), length)
        if array == FAIL:
            return FAIL
        store(tc, pointer_to(held.array), array)
    store(tc, items_of(held.array) + length, value)
    held.extent = length + 1
    return NIL
