"""The built-in functions that need no host. Their numbers are doubles, as Lox's are."""

import time
from collections.abc import Callable

from interp.lowering import U8, Ptr, Value, address, below, inline, libc, native
from interp.lowering.functions import named
from interp.native import types
from interp.native.errors import error, halt, no_memory
from interp.native.heap.allocation import store
from interp.native.heap.objects import List, Map, items_of
from interp.native.heap.values import FAIL, NIL, PAYLOAD, UNDEFINED, from_bool, from_float, is_float
from interp.native.ops.comparison import difference
from interp.native.ops.lists import append_item, is_list, list_items, new_list
from interp.native.ops.maps import NAN_KEY, is_map, is_nan, map_find, new_map
from interp.native.ops.numbers import is_integral, is_number, to_double, to_word
from interp.native.ops.strings import blank_string, bytes_of, is_string, length_of, new_string
from interp.native.ops.text import (
    put,
    put_value,
    restore_locale,
    take_text,
    use_decimal_point,
    write_output,
)
from interp.native.registry import builtin
from interp.native.state.thread import EXITED, Thread

MAX_DECIMALS = 1100  # past this, every double's digits are zeros


@inline
def expected(tc: Thread, name: str, arguments: str) -> Value:
    return error(tc, "%s() expects %s.", address(name), address(arguments))


@inline
def number(count: int) -> Value:
    return from_float(float(count))


@inline
def clamp(position: Value, length: int) -> int:
    """A bound of a range, which counts from the end if it is negative."""
    at = to_word(position)
    return max(at + length, 0) if at < 0 else min(at, length)


@builtin("List", allocates=True)
def filled_list(tc: Thread, count: Value, fill: Value) -> Value:
    if not is_integral(count):
        huge = is_float(count) and 0.0 < to_double(count) - 2.0**62 < 1e308
        return no_memory(tc) if huge else expected(tc, "List", "a whole number and a value")
    items = new_list(tc, max(to_word(count), 0), Ptr[Value](0), 0)
    if items != FAIL and fill != NIL:
        for index in range(length_of(items)):
            store(tc, list_items(items) + index, fill)
    return items


@builtin("len")
def length(tc: Thread, container: Value) -> Value:
    if is_list(container) or is_string(container) or is_map(container):
        return number(length_of(container))
    return expected(tc, "len", "a list, a map or a string")


@builtin("push", allocates=True)
def push(tc: Thread, items: Value, value: Value) -> Value:
    if not is_list(items):
        return expected(tc, "push", "a list and a value")
    return append_item(tc, items, value)


@builtin("pop")
def pop(tc: Thread, items: Value) -> Value:
    if not is_list(items) or length_of(items) == 0:
        return expected(tc, "pop", "a list that isn't empty")
    List(items & PAYLOAD).extent -= 1
    slot = list_items(items) + length_of(items)
    last, slot[0] = slot[0], NIL
    return last


@builtin("slice", allocates=True)
def slice_list(tc: Thread, items: Value, start: Value, end: Value) -> Value:
    if not (is_list(items) and is_integral(start) and is_integral(end)):
        return expected(tc, "slice", "a list and two whole numbers")
    first = clamp(start, length_of(items))
    count = max(clamp(end, length_of(items)) - first, 0)
    return new_list(tc, count, list_items(items) + first, count)


@builtin("Map", allocates=True)
def empty_map(tc: Thread) -> Value:
    return new_map(tc)


@builtin("has")
def has(tc: Thread, table: Value, key: Value) -> Value:
    if not is_map(table):
        return expected(tc, "has", "a map and a key")
    return error(tc, NAN_KEY) if is_nan(key) else from_bool(address(map_find(tc, table, key)) != 0)


@builtin("remove")
def remove(tc: Thread, table: Value, key: Value) -> Value:
    if not is_map(table):
        return expected(tc, "remove", "a map and a key")
    entry = map_find(tc, table, key)
    if not entry:
        return error(tc, NAN_KEY if is_nan(key) else "The map has no key %v.", key)
    value, entry[0], entry[1] = entry[1], UNDEFINED, NIL
    Map(table & PAYLOAD).extent -= 1
    return value


@builtin("keys", allocates=True)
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


@builtin("str", allocates=True)
def to_text(tc: Thread, value: Value) -> Value:
    if is_string(value):
        return value
    tc.text.used = 0
    return FAIL if put_value(tc, tc.text, value) == FAIL else take_text(tc)


@inline
def is_space(byte: int) -> bool:
    return byte == ord(" ") or ord("\t") <= byte <= ord("\r")


@inline
def is_digit(byte: int) -> bool:
    return below(byte - ord("0"), 10)


@builtin("num")
def to_number(tc: Thread, text: Value) -> Value:
    if not is_string(text):
        return expected(tc, "num", "a string")
    data, end, clean = bytes_of(text), length_of(text), tc.text
    while end and is_space(data[end - 1]):
        end -= 1
    clean.used = 0
    for at in range(end):
        if tc.interrupt:
            return halt(tc, tc.interrupt)
        byte = data[at]
        if byte | 32 == ord("x") or byte == ord("("):  # C reads hex and NaN payloads too
            return NIL
        between = 0 < at < end - 1 and is_digit(data[at - 1]) and is_digit(data[at + 1])
        if byte != ord("_") or not between:
            put(clean, address(data + at), 1)
    put(clean, address(""), 1)
    if clean.used < 0:
        return no_memory(tc)
    locale = use_decimal_point()
    result = libc.strtod(clean.data, address(tc.scratch))
    restore_locale(locale)
    return from_float(result) if end and tc.scratch[0] == clean.data + clean.used - 1 else NIL


@builtin("fixed", allocates=True)
def fixed(tc: Thread, value: Value, digits: Value) -> Value:
    if not (is_number(value) and is_integral(digits) and 0 <= to_word(digits) <= MAX_DECIMALS):
        return expected(tc, "fixed", f"a number and a count of digits from 0 to {MAX_DECIMALS}")
    if is_nan(value):
        return to_text(tc, value)
    text, locale = address(tc.scratch), use_decimal_point()
    size = libc.format_double(text, 2048, "%.*f", to_word(digits), to_double(value))
    restore_locale(locale)
    return new_string(tc, text, size)


@builtin("chr")
def character(tc: Thread, byte: Value) -> Value:
    if not (is_integral(byte) and below(to_word(byte), 256)):
        return expected(tc, "chr", "a whole number from 0 to 255")
    return tc.characters[to_word(byte)]


@builtin("ord")
def ordinal(tc: Thread, text: Value) -> Value:
    if not (is_string(text) and length_of(text) == 1):
        return expected(tc, "ord", "a string of one byte")
    return number(bytes_of(text)[0])


@builtin("substr", allocates=True)
def substring(tc: Thread, text: Value, start: Value, end: Value) -> Value:
    if not (is_string(text) and is_integral(start) and is_integral(end)):
        return expected(tc, "substr", "a string and two whole numbers")
    first = clamp(start, length_of(text))
    count = max(clamp(end, length_of(text)) - first, 0)
    return new_string(tc, address(bytes_of(text) + first), count)


@native
def search(text: Value, part: Value, start: int) -> int:
    data, size = address(bytes_of(text)), length_of(text) - start
    found = libc.memmem(data + start, size, address(bytes_of(part)), length_of(part))
    return start if length_of(part) == 0 else found - data if found else -1


@builtin("find")
def find(tc: Thread, text: Value, part: Value, start: Value = UNDEFINED) -> Value:
    start = Value(0) if start == UNDEFINED else start
    if not (is_string(text) and is_string(part) and is_integral(start)):
        return expected(tc, "find", "two strings and perhaps a whole number")
    if to_word(start) > length_of(text):
        return number(-1)
    return number(search(text, part, clamp(start, length_of(text))))


@builtin("split", allocates=True)
def split(tc: Thread, text: Value, separator: Value) -> Value:
    if not (is_string(text) and is_string(separator) and length_of(separator)):
        return expected(tc, "split", "a string and a separator that isn't empty")
    parts, start = new_list(tc, 0, Ptr[Value](0), 0), 0
    while parts != FAIL and start <= length_of(text):
        end = search(text, separator, start)
        end = length_of(text) if end < 0 else end
        part = new_string(tc, address(bytes_of(text) + start), end - start)
        if part == FAIL or append_item(tc, parts, part) == FAIL:
            return FAIL
        if tc.interrupt:
            return halt(tc, tc.interrupt)
        start = end + length_of(separator)
    return parts


@builtin("join", allocates=True)
def join(tc: Thread, parts: Value, separator: Value) -> Value:
    if not (is_list(parts) and is_string(separator)):
        return expected(tc, "join", "a list of strings and a separator")
    items, gap = list_items(parts), length_of(separator)
    size = gap * max(length_of(parts) - 1, 0)
    for index in range(length_of(parts)):
        if not is_string(items[index]):
            return expected(tc, "join", "a list of strings and a separator")
        size += length_of(items[index])
    if size == 0:
        return new_string(tc, address(""), 0)
    joined = blank_string(tc, size)
    if joined == FAIL:
        return FAIL
    at = bytes_of(joined)
    for index in range(length_of(parts)):
        at = copy_text(copy_text(at, separator) if index and gap else at, items[index])
    return tc.characters[bytes_of(joined)[0]] if size == 1 else joined


@inline
def copy_text(to: Ptr[U8], text: Value) -> Ptr[U8]:
    libc.memmove(address(to), address(bytes_of(text)), length_of(text))
    return to + length_of(text)


def of_one_number(name: str, function: Callable[[float], float]) -> None:
    def apply(tc: Thread, x: Value) -> Value:
        if not is_number(x):
            return expected(tc, name, "a number")
        return from_float(function(to_double(x)))

    builtin(name)(named(name, apply))


def of_two_numbers(name: str, function: Callable[[float, float], float] | None = None) -> None:
    def apply(tc: Thread, x: Value, y: Value) -> Value:
        if not (is_number(x) and is_number(y)):
            return expected(tc, name, "two numbers")
        if function is not None:
            return from_float(function(to_double(x), to_double(y)))
        return y if (difference(y, x) if name == "min" else difference(x, y)) < 0.0 else x

    builtin(name)(named(name, apply))


for _name in ("floor", "ceil", "sqrt", "exp", "log", "sin", "cos"):
    of_one_number(_name, getattr(libc, _name))
of_one_number("abs", libc.fabs)
of_two_numbers("pow", libc.power)
of_two_numbers("atan2", libc.atan2)
of_two_numbers("min")
of_two_numbers("max")

TYPE_NAMES = "nil boolean number number number number string list map function instance class"
TYPE_NAMES += " function function cell"


@builtin("type")
def type_name(tc: Thread, value: Value) -> Value:
    return tc.characters[256 + types.type_of(value)]


@native
def seconds(tc: Thread) -> float:
    libc.clock_gettime(time.CLOCK_MONOTONIC, address(tc.scratch))
    return float(tc.scratch[0]) + float(tc.scratch[1]) * 1e-9


@builtin("clock")
def clock(tc: Thread) -> Value:
    return from_float(seconds(tc))


@builtin("exit")
def exit_program(tc: Thread, code: Value) -> Value:
    if not is_integral(code):
        return expected(tc, "exit", "a whole number")
    tc.exit_code = to_word(code)
    return halt(tc, EXITED)


@builtin("write")
def write(tc: Thread, value: Value) -> Value:
    return write_output(tc, value, "")
