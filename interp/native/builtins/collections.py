"""The built-ins on lists and maps."""

from interp.lowering import Ptr, Value, address
from interp.native.builtins.arguments import clamp, expected, number
from interp.native.errors import NAN_KEY, error, halt, must_stop, no_memory
from interp.native.heap.allocation import store
from interp.native.heap.objects import List, Map, items_of
from interp.native.heap.values import FAIL, NIL, PAYLOAD, UNDEFINED, from_bool, is_float
from interp.native.ops.lists import (
    STRETCH,
    append_item,
    is_list,
    list_items,
    new_blank_list,
    new_list,
)
from interp.native.ops.maps import is_map, is_nan, map_find, new_map, remove_entry
from interp.native.ops.numbers import is_integral, to_double, to_word
from interp.native.ops.strings import is_string, length_of
from interp.native.registry import ALLOCATES, PURE, Effects, Writes, builtin
from interp.native.state.thread import Thread
from interp.native.types import BOOLEANS, FLOATS, LISTS, Type, mask


@builtin("List", ALLOCATES, gives=LISTS)
def filled_list(tc: Thread, count: Value, fill: Value) -> Value:
    if not is_integral(count):
        huge = is_float(count) and 0.0 < to_double(count) - 2.0**62 < 1e308
        return no_memory(tc) if huge else expected(tc, "List", "a whole number and a value")
    items = new_blank_list(tc, max(to_word(count), 0))
    if items != FAIL and fill != NIL:
        for start in range(0, length_of(items), STRETCH):
            if start and must_stop(tc):
                return halt(tc, tc.interrupt)
            for index in range(start, min(start + STRETCH, length_of(items))):
                store(tc, list_items(items) + index, fill)
    return items


@builtin("len", PURE, gives=FLOATS)
def length(tc: Thread, container: Value) -> Value:
    if is_list(container) or is_string(container) or is_map(container):
        return number(length_of(container))
    return expected(tc, "len", "a list, a map or a string")


@builtin("push", Effects(Writes.ITEMS | Writes.LENGTHS))
def push(tc: Thread, items: Value, value: Value) -> Value:
    if not is_list(items):
        return expected(tc, "push", "a list and a value")
    return append_item(tc, items, value)


@builtin("pop", Effects(Writes.ITEMS | Writes.LENGTHS, allocates=False))
def pop(tc: Thread, items: Value) -> Value:
    if not is_list(items) or length_of(items) == 0:
        return expected(tc, "pop", "a list that isn't empty")
    List(items & PAYLOAD).extent -= 1
    slot = list_items(items) + length_of(items)
    last, slot[0] = slot[0], NIL
    return last


@builtin("slice", ALLOCATES, gives=LISTS)
def slice_list(tc: Thread, items: Value, start: Value, end: Value) -> Value:
    if not (is_list(items) and is_integral(start) and is_integral(end)):
        return expected(tc, "slice", "a list and two whole numbers")
    first = clamp(start, length_of(items))
    count = max(clamp(end, length_of(items)) - first, 0)
    return new_list(tc, count, list_items(items) + first, count)


@builtin("Map", ALLOCATES, gives=mask(Type.MAP))
def empty_map(tc: Thread) -> Value:
    return new_map(tc)


@builtin("has", PURE, gives=BOOLEANS)
def has(tc: Thread, table: Value, key: Value) -> Value:
    if not is_map(table):
        return expected(tc, "has", "a map and a key")
    return error(tc, NAN_KEY) if is_nan(key) else from_bool(address(map_find(tc, table, key)) != 0)


@builtin("remove", Effects(Writes.MAPS))
def remove(tc: Thread, table: Value, key: Value) -> Value:
    if not is_map(table):
        return expected(tc, "remove", "a map and a key")
    entry = map_find(tc, table, key)
    if not entry:
        return error(tc, NAN_KEY if is_nan(key) else "The map has no key %v.", key)
    value = entry[1]
    remove_entry(tc, Map(table & PAYLOAD), entry)
    return value


@builtin("keys", ALLOCATES, gives=LISTS)
def keys(tc: Thread, table: Value) -> Value:
    if not is_map(table):
        return expected(tc, "keys", "a map")
    found, count = new_list(tc, length_of(table), Ptr[Value](0), 0), 0
    if found != FAIL:
        entries = items_of(Map(table & PAYLOAD).entries)
        for at in range(0, 2 * Map(table & PAYLOAD).used, 2):
            if entries[at] != UNDEFINED:
                store(tc, list_items(found) + count, entries[at])
                count += 1
    return found
