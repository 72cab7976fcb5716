"""Copies the guest's values to Python.

A function here that gives an object gives a new reference, or else null with an exception set.
"""

from interp.lowering import U8, Ptr, Value, address, inline, libc, native, size_of
from interp.native.cpython import api
from interp.native.cpython.api import Arguments
from interp.native.cpython.copies import forget_copies, note_copy
from interp.native.heap.objects import Kind, Map, is_kind, items_of
from interp.native.heap.values import (
    FALSE,
    NIL,
    PAYLOAD,
    TRUE,
    UNDEFINED,
    Tag,
    as_float,
    has_tag,
    is_float,
    is_pointer,
)
from interp.native.ops.lists import is_list, list_items
from interp.native.ops.maps import is_map
from interp.native.ops.numbers import as_int
from interp.native.ops.strings import copy_text, flat_bytes, is_rope, is_string, length_of
from interp.native.ops.word_maps import look_up
from interp.native.state.crossing import TEXT_STEP, Copies, PyObject
from interp.native.state.thread import Thread


@native
def take(thread: PyObject, arguments: Arguments, count: int) -> PyObject:
    """Takes a word, and perhaps whether to copy a list or a map."""
    tc = Thread(api.read_int(thread))
    copies = count == 1 or arguments[1] == tc.crossing.true
    return read(tc, Value(api.read_int(arguments[0])), copies)


@native
def take_row(thread: PyObject, arguments: Arguments, count: int) -> PyObject:
    """The same for the slots from one number up to another, as a tuple."""
    tc, first = Thread(api.read_int(thread)), api.read_int(arguments[0])
    size = api.read_int(arguments[1]) - first
    things = api.new_tuple(size)
    for index in range(size if things else 0):
        thing = read(tc, tc.stack.first_slot[first + index], arguments[2] == tc.crossing.true)
        if not thing:
            api.drop(things)
            return thing
        api.give_to_tuple(things, index, thing)
    return things


@inline
def read(tc: Thread, value: Value, copies: bool) -> PyObject:
    is_copied = copies and (is_list(value) or is_map(value))
    return copy_all(tc, value) if is_copied else read_leaf(tc, value)


@native
def read_leaf(tc: Thread, value: Value) -> PyObject:
    crossing = tc.crossing
    if is_float(value):
        return api.new_float(as_float(value))
    if is_string(value):
        return read_string(value)
    if has_tag(value, Tag.INT) or is_kind(value, Kind.WIDE_INT):
        return api.new_int(as_int(value))
    if value == NIL or value == TRUE or value == FALSE or value == UNDEFINED:
        is_nil = value != TRUE and value != FALSE
        return api.kept(
            crossing.none if is_nil else crossing.true if value == TRUE else crossing.false
        )
    return call_with(crossing.read_object, value)


@inline
def call_with(function: PyObject, number: int) -> PyObject:
    word = api.new_int(number)
    thing = api.call(function, word, PyObject(0), PyObject(0), 0) if word else word
    api.drop(word)
    return thing


@inline
def read_string(string: Value) -> PyObject:
    """A rope is joined outside the heap, which may be full."""
    if not is_rope(string):
        return api.decode(address(flat_bytes(string)), length_of(string), "surrogateescape")
    joined = libc.malloc(length_of(string))
    if not joined:
        return api.raise_no_memory()
    copy_text(Ptr[U8](joined), string)
    text = api.decode(joined, length_of(string), "surrogateescape")
    libc.free(joined)
    return text


@native
def copy_all(tc: Thread, value: Value) -> PyObject:
    """The queue owns a reference to each copy. Python's collector would find no garbage here."""
    copies = Copies(libc.calloc(1, size_of(Copies)))
    if not copies:
        return api.raise_no_memory()
    was_enabled, queue, at = api.disable_collector(), copies.queue, 0
    result = read_shared(tc, copies, value)
    while result and at < queue.used:
        original, copy = Ptr[Value](queue.data + at)[0], Arguments(queue.data + at)[1]
        if (is_list(original) and not fill_list(tc, copies, original, copy)) or (
            is_map(original) and not fill_dict(tc, copies, original, copy)
        ):
            api.drop(result)
            result = PyObject(0)
        at += 16
    for at in range(0, queue.used, 16):
        api.drop(Arguments(queue.data + at)[1])
    forget_copies(copies)
    libc.free(address(copies))
    if was_enabled:
        api.enable_collector()
    return result


@native
def read_shared(tc: Thread, copies: Copies, value: Value) -> PyObject:
    """An object is read once, as one long string too may be in many slots."""
    if not is_pointer(value):
        return read_leaf(tc, value)
    thing = PyObject(look_up(copies.made, value))
    if not thing:
        if is_list(value):
            thing = api.new_list(length_of(value))
        elif not is_string(value) or may_copy_text(tc, copies, length_of(value)):
            thing = api.new_dict() if is_map(value) else read_leaf(tc, value)
        if not thing:
            return thing
        if not note_copy(copies, value, address(thing)):
            api.drop(thing)
            return api.raise_no_memory()
    return api.kept(thing)


@inline
def may_copy_text(tc: Thread, copies: Copies, size: int) -> bool:
    before, copies.text = copies.text, copies.text + size
    if before // TEXT_STEP == copies.text // TEXT_STEP:
        return True
    answer = call_with(tc.crossing.check_text, copies.text)
    api.drop(answer)
    return address(answer) != 0


@inline
def fill_list(tc: Thread, copies: Copies, original: Value, copy: PyObject) -> bool:
    items = list_items(original)
    for at in range(length_of(original)):
        value = items[at]
        item = api.new_float(as_float(value)) if is_float(value) else read_shared(tc, copies, value)
        if not item:
            return False
        api.give_to_list(copy, at, item)
    return True


@inline
def fill_dict(tc: Thread, copies: Copies, original: Value, copy: PyObject) -> bool:
    table = Map(original & PAYLOAD)
    for at in range(0, 2 * table.used, 2):
        entry = items_of(table.entries) + at
        if entry[0] != UNDEFINED:
            is_name = is_string(entry[0])
            key = read_shared(tc, copies, entry[0]) if is_name else read_leaf(tc, entry[0])
            item = read_shared(tc, copies, entry[1]) if key else key
            is_set = item != PyObject(0) and api.set_dict_item(copy, key, item) == 0
            api.drop(key)
            api.drop(item)
            if not is_set:
                return False
    return True
