"""Copies Python's plain data to the guest.

No Python code runs meanwhile, and Python's collector is off wherever it could start. So nothing
changes or dies under a copy, which only borrows references. Any other object needs a *stand-in*,
which the host finds before it tries again.
"""

import math

from interp.lowering import U32, Ptr, Value, address, inline, libc, likely, native
from interp.lowering.intrinsics import leading_zeros, trailing_zeros
from interp.native.cpython import api
from interp.native.cpython.api import Arguments
from interp.native.cpython.copies import forget_copies, note_copy
from interp.native.heap.allocation import store
from interp.native.heap.objects import Map
from interp.native.heap.values import (
    FAIL,
    FALSE,
    NIL,
    PAYLOAD,
    TRUE,
    as_float,
    from_float,
    is_pointer,
)
from interp.native.numerals.limbs import LIMB_BITS, LIMB_BYTES, Limbs
from interp.native.ops.big_values import big_difference, big_to_double, pack
from interp.native.ops.lists import is_list, list_items, new_list
from interp.native.ops.maps import is_nan, map_set, new_map, rebuild
from interp.native.ops.numbers import from_int
from interp.native.ops.strings import length_of, new_string
from interp.native.ops.word_maps import enter, look_up
from interp.native.state.crossing import PyObject, Trouble
from interp.native.state.thread import Thread

DOUBLE_BITS = 53


@native
def put(thread: PyObject, arguments: Arguments, count: int) -> PyObject:
    """Takes a tuple, the number of the first slot to fill, and perhaps stand-ins."""
    tc = Thread(api.read_int(thread))
    row = tc.stack.first_slot + api.read_int(arguments[1])
    return api.new_int(put_row(tc, arguments[0], row, arguments[2] if count > 2 else PyObject(0)))


@native
def put_row(tc: Thread, things: PyObject, row: Ptr[Value], standins: PyObject) -> Trouble:
    """Given stand-ins, it goes ahead even if a collection is due."""
    crossing, is_due = tc.crossing, not standins and tc.heap.wants_collection
    crossing.standins, crossing.trouble = standins, Trouble.NONE
    for index in range(api.tuple_size(things)):
        row[index] = convert(tc, api.tuple_item(things, index))
        if row[index] == FAIL:
            fail(tc, Trouble.FULL, things)
            break
        if is_due and is_pointer(row[index]):
            fail(tc, Trouble.COLLECT, things)
            break
    queue, at = crossing.copies.queue, 0
    while at < queue.used and not crossing.trouble:
        original, copy = Arguments(queue.data + at)[0], Ptr[Value](queue.data + at)[1]
        if not (fill_list(tc, original, copy) if is_list(copy) else fill_map(tc, original, copy)):
            fail(tc, Trouble.FULL, original)
        at += 16
    forget_copies(crossing.copies)
    return crossing.trouble


@native(cold=True)
def fail(tc: Thread, trouble: Trouble, culprit: PyObject) -> Value:
    """The first reason stands."""
    if not tc.crossing.trouble:
        tc.crossing.trouble, tc.crossing.culprit = trouble, address(culprit)
    return FAIL


@inline
def convert(tc: Thread, thing: PyObject) -> Value:
    if thing.type != tc.crossing.float_type:
        return convert_other(tc, thing)
    number = api.read_float(thing)
    # A NaN from outside may have any payload, and so could pass for a pointer.
    return from_float(number if likely(number == number) else math.nan)


@native
def convert_other(tc: Thread, thing: PyObject) -> Value:
    crossing, kind = tc.crossing, thing.type
    if kind == crossing.str_type:
        return convert_str(tc, thing)
    if kind == crossing.int_type:
        return convert_int(tc, thing)
    if thing == crossing.none or thing == crossing.true or thing == crossing.false:
        return NIL if thing == crossing.none else TRUE if thing == crossing.true else FALSE
    if kind == crossing.dict_type or kind == crossing.list_type or kind == crossing.tuple_type:
        known = look_up(crossing.copies.made, address(thing))
        return Value(known) if known else new_container(tc, thing)
    if kind == crossing.bytes_type:
        return new_string(tc, api.bytes_data(thing), api.bytes_size(thing))
    if api.is_subtype(kind, crossing.handle_type):
        return value_of_handle(tc, thing)
    key = api.new_int(address(thing)) if crossing.standins else PyObject(0)
    standin = api.dict_item(crossing.standins, key) if key else key
    api.drop(key)
    api.clear_error()
    return convert(tc, standin) if standin else fail(tc, Trouble.FOREIGN, thing)


@inline
def new_container(tc: Thread, thing: PyObject) -> Value:
    if thing.type == tc.crossing.dict_type:
        made = new_map(tc)
    else:
        is_tuple = thing.type == tc.crossing.tuple_type
        size = api.tuple_size(thing) if is_tuple else api.list_size(thing)
        made = new_list(tc, size, Ptr[Value](0), 0)
    return made if made != FAIL and note_copy(tc.crossing.copies, address(thing), made) else FAIL


@inline
def fill_list(tc: Thread, original: PyObject, copy: Value) -> bool:
    items, is_tuple = list_items(copy), original.type == tc.crossing.tuple_type
    for at in range(length_of(copy)):
        item = convert(
            tc, api.tuple_item(original, at) if is_tuple else api.list_item(original, at)
        )
        if item == FAIL:
            return False
        store(tc, items + at, item)
    return True


@inline
def fill_map(tc: Thread, original: PyObject, copy: Value) -> bool:
    table, size = Map(copy & PAYLOAD), api.dict_size(original)
    if size:
        table.extent = (2 * size - 1) // 3  # as `rebuild` leaves room for half as many again
        rebuild(tc, table)
        table.extent = 0
    place, entry = tc.scratch + 1, Arguments(address(tc.scratch + 2))
    place[0] = 0
    while api.next_entry(original, place, entry, entry + 1):
        key = convert_key(tc, entry[0])
        if key == FAIL:
            return False
        if is_nan(key):
            fail(tc, Trouble.NAN_KEY, original)
            return False
        value = convert(tc, entry[1])
        if value == FAIL or map_set(tc, copy, key, value) == FAIL:
            return False
    return True


@inline
def convert_key(tc: Thread, key: PyObject) -> Value:
    """Records have the same few names, so each is copied and hashed once."""
    if key.type != tc.crossing.str_type or key.references == 1:
        return convert(tc, key)
    name = Value(look_up(tc.crossing.copies.made, address(key)))
    if not name:
        name = convert_str(tc, key)
        enter(tc.crossing.copies.made, address(key), name)
    return name


@native
def convert_str(tc: Thread, text: PyObject) -> Value:
    was_enabled = api.disable_collector()  # an exception is an object, so making one may collect
    data = api.read_str(text, tc.scratch)
    string = new_string(tc, data, tc.scratch[0]) if data else convert_surrogates(tc, text)
    if was_enabled:
        api.enable_collector()
    return string


@native(cold=True)
def convert_surrogates(tc: Thread, text: PyObject) -> Value:
    api.clear_error()
    data = api.encode(text, "utf-8", "surrogateescape")
    if not data:
        api.clear_error()
        return fail(tc, Trouble.NOT_UTF8, text)
    string = new_string(tc, api.bytes_data(data), api.bytes_size(data))
    api.drop(data)
    return string


@inline
def convert_int(tc: Thread, integer: PyObject) -> Value:
    overflow = Ptr[U32](address(tc.scratch))
    word = api.read_any_int(integer, overflow)
    if overflow[0]:
        return convert_big(tc, integer)
    if not tc.crossing.doubles:
        return from_int(tc, word)
    size = max(word, -word)
    if 64 - leading_zeros(size) - trailing_zeros(size) > DOUBLE_BITS:
        return fail(tc, Trouble.INEXACT, integer)
    return from_float(float(word))


@native(cold=True)
def convert_big(tc: Thread, integer: PyObject) -> Value:
    was_enabled, null = api.disable_collector(), PyObject(0)
    bits = api.call(tc.crossing.bit_length, integer, null, null, 0)
    count = api.read_int(bits) // LIMB_BITS + 2 if bits else 0  # with room for the sign
    size = api.new_int(LIMB_BYTES * count) if bits else null
    data = api.call(tc.crossing.to_bytes, integer, size, null, 0) if size else null
    big = pack(tc, Limbs(api.bytes_data(data)), count) if data else FAIL
    api.clear_error()
    api.drop(bits)
    api.drop(size)
    api.drop(data)
    if was_enabled:
        api.enable_collector()
    if big == FAIL or not tc.crossing.doubles:
        return big
    nearest = from_float(big_to_double(big))
    is_exact = libc.fabs(as_float(nearest)) < math.inf and big_difference(big, nearest) == 0.0
    return nearest if is_exact else fail(tc, Trouble.INEXACT, integer)


@native
def value_of_handle(tc: Thread, handle: PyObject) -> Value:
    crossing = tc.crossing
    converter = api.get_attribute(handle, crossing.converter_name)
    api.drop(converter)
    is_ours = converter == crossing.converter
    cell = api.get_attribute(handle, crossing.cell_name) if is_ours else PyObject(0)
    if not cell:
        api.clear_error()
        return fail(tc, Trouble.STRANGER, handle)
    value = value_in_cell(tc, cell)
    api.drop(cell)
    return value


@inline
def value_in_cell(tc: Thread, cell: PyObject) -> Value:
    word = api.get_attribute(cell, tc.crossing.value_name)
    if not word:
        api.clear_error()
        return FAIL
    value = Value(api.read_int(word))
    api.drop(word)
    return value
