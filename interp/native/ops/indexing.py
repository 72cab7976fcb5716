"""The ops on lists, maps and strings."""

from interp.bytecode import ops
from interp.lowering import Ptr, Value, address, below, inline, native
from interp.native.errors import error
from interp.native.heap.allocation import store
from interp.native.heap.objects import MAX_EXTENT
from interp.native.heap.values import NIL, Tag, as_float, as_small, from_small, has_tag
from interp.native.ops.lists import is_list, list_items, new_list
from interp.native.ops.maps import is_map, map_get, map_set
from interp.native.ops.numbers import is_integral, to_word
from interp.native.ops.strings import byte_at, is_string, length_of
from interp.native.registry import ALLOCATES, PURE, Effects, Writes, fast_path, op
from interp.native.state.code import Step
from interp.native.state.thread import Thread

OUT_OF_RANGE, NOT_AN_INDEX = "%s index %v is out of range.", "%s index must be a whole number."
NOT_INDEXABLE = "Only lists, maps and strings can be indexed."
NOT_SETTABLE = "Only the items of lists and maps can be set."


@op(ops.LIST, ALLOCATES)
def make_list(tc: Thread, step: Step, row: Ptr[Value]) -> Value:
    return new_list(tc, step.row_length, row, step.row_length)


@inline
def is_index(container: Value, key: Value) -> bool:
    return is_integral(key) and below(to_word(key), length_of(container))


@native
def table_index(tc: Thread, key: Value) -> int:
    """For `jump_table`: -1 if it can be no index."""
    return to_word(key) if is_integral(key) and below(to_word(key), MAX_EXTENT) else -1


@native(cold=True)
def bad_index(tc: Thread, container: Value, key: Value) -> Value:
    kind = "List" if is_list(container) else "String"
    if is_integral(key):
        return error(tc, OUT_OF_RANGE, address(kind), key, container)
    return error(tc, NOT_AN_INDEX, address(kind), key)


@op(ops.GET_INDEX, ALLOCATES)
def get_index(tc: Thread, container: Value, key: Value) -> Value:
    if is_map(container):
        return map_get(tc, container, key)
    if not is_list(container) and not is_string(container):
        return error(tc, NOT_INDEXABLE, container)
    if not is_index(container, key):
        return bad_index(tc, container, key)
    if is_list(container):
        return list_items(container)[to_word(key)]
    return tc.vm.characters[byte_at(tc, container, to_word(key))]


@op(ops.SET_INDEX, Effects(Writes.ITEMS | Writes.MAPS))
def set_index(tc: Thread, container: Value, key: Value, value: Value) -> Value:
    if is_map(container):
        return map_set(tc, container, key, value)
    if not is_list(container):
        return error(tc, NOT_SETTABLE, container)
    if not is_index(container, key):
        return bad_index(tc, container, key)
    store(tc, list_items(container) + to_word(key), value)
    return NIL


@inline
def list_and_double(items: Value, key: Value) -> bool:
    index = int(as_float(key))
    return is_list(items) and float(index) == as_float(key) and below(index, length_of(items))


@inline
def list_and_integer(items: Value, key: Value) -> bool:
    return is_list(items) and has_tag(key, Tag.INT) and below(as_small(key), length_of(items))


@fast_path(ops.GET_INDEX, list_and_double)
def get_by_double(tc: Thread, items: Value, key: Value) -> Value:
    return list_items(items)[int(as_float(key))]


@fast_path(ops.GET_INDEX, list_and_integer)
def get_by_integer(tc: Thread, items: Value, key: Value) -> Value:
    return list_items(items)[as_small(key)]


@inline
def string_and_double(string: Value, key: Value) -> bool:
    index = int(as_float(key))
    return is_string(string) and float(index) == as_float(key) and below(index, length_of(string))


@fast_path(ops.GET_INDEX, string_and_double, allocates=True)
def get_character(tc: Thread, string: Value, key: Value) -> Value:
    return tc.vm.characters[byte_at(tc, string, int(as_float(key)))]


@fast_path(ops.SET_INDEX, list_and_double)
def set_by_double(tc: Thread, items: Value, key: Value, value: Value) -> Value:
    store(tc, list_items(items) + int(as_float(key)), value)
    return NIL


@fast_path(ops.SET_INDEX, list_and_integer)
def set_by_integer(tc: Thread, items: Value, key: Value, value: Value) -> Value:
    store(tc, list_items(items) + as_small(key), value)
    return NIL


@op(ops.LENGTH, PURE)
def length(tc: Thread, container: Value) -> Value:
    if is_list(container) or is_string(container) or is_map(container):
        return from_small(length_of(container))
    return error(tc, "Only lists, maps and strings have a length.")
