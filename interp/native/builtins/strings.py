"""The built-ins that make, read and search strings."""

from interp.lowering import U8, Ptr, Value, address, below, inline, libc, native
from interp.native.builtins.arguments import clamp, expected, number
from interp.native.errors import halt, must_stop, no_memory
from interp.native.heap.values import (
    FAIL,
    NIL,
    UNDEFINED,
    as_float,
    from_float,
    is_float,
    is_symbol,
    name_of,
)
from interp.native.numerals.reading import is_digit, read_double
from interp.native.numerals.writing import write_double, write_fixed
from interp.native.ops.lists import append_item, is_list, list_items, new_list
from interp.native.ops.maps import is_nan
from interp.native.ops.numbers import is_integral, is_number, to_double, to_word
from interp.native.ops.strings import (
    blank_string,
    bytes_of,
    copy_text,
    flat_bytes,
    is_string,
    length_of,
    new_string,
    part_of,
)
from interp.native.ops.text import put, put_value, scratch_end, take_text
from interp.native.registry import ALLOCATES, PURE, builtin
from interp.native.state.thread import Thread
from interp.native.types import FLOATS, LISTS, STRINGS

MAX_DECIMALS = 1100  # past this, every double's digits are zeros


@inline
def take_scratch(tc: Thread, start: Ptr[U8]) -> Value:
    return new_string(tc, address(start), address(scratch_end(tc)) - address(start))


@inline
def use_decimal_point() -> int:
    """The host may have chosen a comma. Gives its locale, for `restore_locale`."""
    return libc.uselocale(libc.newlocale(0, "C", 0))


@inline
def restore_locale(locale: int) -> None:
    libc.freelocale(libc.uselocale(locale))


@builtin("str", ALLOCATES, gives=STRINGS)
def to_text(tc: Thread, value: Value) -> Value:
    if is_string(value):
        return value
    if is_symbol(value):
        return name_of(value)
    if is_float(value):
        return take_scratch(tc, write_double(scratch_end(tc), as_float(value)))
    tc.text.used = 0
    return FAIL if put_value(tc, tc.text, value) == FAIL else take_text(tc)


@inline
def is_space(byte: int) -> bool:
    return byte == ord(" ") or ord("\t") <= byte <= ord("\r")


@builtin("num", ALLOCATES)
def to_number(tc: Thread, text: Value) -> Value:
    if not is_string(text):
        return expected(tc, "num", "a string")
    data = bytes_of(tc, text)
    if not data:
        return FAIL
    plain = read_double(data, length_of(text))
    return from_float(plain) if plain == plain else read_unusual(tc, data, length_of(text))


@native
def read_unusual(tc: Thread, data: Ptr[U8], end: int) -> Value:
    clean = tc.text
    if end == 0 or (data[0] > ord("9") and data[0] | 32 != ord("i") and data[0] | 32 != ord("n")):
        return NIL
    while end and is_space(data[end - 1]):
        end -= 1
    clean.used = 0
    for at in range(end):
        if must_stop(tc):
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


@builtin("fixed", ALLOCATES, gives=STRINGS)
def fixed(tc: Thread, value: Value, digits: Value) -> Value:
    if not (is_number(value) and is_integral(digits) and 0 <= to_word(digits) <= MAX_DECIMALS):
        return expected(tc, "fixed", f"a number and a count of digits from 0 to {MAX_DECIMALS}")
    if is_nan(value):
        return to_text(tc, value)
    start = write_fixed(scratch_end(tc), to_double(value), to_word(digits))
    if start:
        return take_scratch(tc, start)
    text, locale = address(tc.scratch), use_decimal_point()
    size = libc.format_double(text, 2048, "%.*f", to_word(digits), to_double(value))
    restore_locale(locale)
    return new_string(tc, text, size)


@builtin("chr", PURE, gives=STRINGS)
def character(tc: Thread, byte: Value) -> Value:
    if not (is_integral(byte) and below(to_word(byte), 256)):
        return expected(tc, "chr", "a whole number from 0 to 255")
    return tc.vm.characters[to_word(byte)]


@builtin("ord", PURE, gives=FLOATS)
def ordinal(tc: Thread, text: Value) -> Value:
    if not (is_string(text) and length_of(text) == 1):
        return expected(tc, "ord", "a string of one byte")
    return number(flat_bytes(text)[0])


@builtin("substr", ALLOCATES, gives=STRINGS)
def substring(tc: Thread, text: Value, start: Value, end: Value) -> Value:
    if not (is_string(text) and is_integral(start) and is_integral(end)):
        return expected(tc, "substr", "a string and two whole numbers")
    first = clamp(start, length_of(text))
    count = max(clamp(end, length_of(text)) - first, 0)
    return part_of(tc, text, first, count)


@inline
def search(text: Value, part: Value, start: int) -> int:
    """Both are flat."""
    data, size = address(flat_bytes(text)), length_of(text) - start
    if length_of(part) == 1:
        found = libc.memchr(data + start, flat_bytes(part)[0], size)
    else:
        found = libc.memmem(data + start, size, address(flat_bytes(part)), length_of(part))
    return start if length_of(part) == 0 else found - data if found else -1


@builtin("find", ALLOCATES, gives=FLOATS)
def find(tc: Thread, text: Value, part: Value, start: Value = UNDEFINED) -> Value:
    start = Value(0) if start == UNDEFINED else start
    if not (is_string(text) and is_string(part) and is_integral(start)):
        return expected(tc, "find", "two strings and perhaps a whole number")
    if to_word(start) > length_of(text):
        return number(-1)
    if not (bytes_of(tc, text) and bytes_of(tc, part)):
        return FAIL
    return number(search(text, part, clamp(start, length_of(text))))


@builtin("split", ALLOCATES, gives=LISTS)
def split(tc: Thread, text: Value, separator: Value) -> Value:
    if not (is_string(text) and is_string(separator) and length_of(separator)):
        return expected(tc, "split", "a string and a separator that isn't empty")
    if not (bytes_of(tc, text) and bytes_of(tc, separator)):
        return FAIL
    parts, start = new_list(tc, 0, Ptr[Value](0), 0), 0
    while parts != FAIL and start <= length_of(text):
        end = search(text, separator, start)
        end = length_of(text) if end < 0 else end
        part = new_string(tc, address(flat_bytes(text) + start), end - start)
        if part == FAIL or append_item(tc, parts, part) == FAIL:
            return FAIL
        if must_stop(tc):
            return halt(tc, tc.interrupt)
        start = end + length_of(separator)
    return parts


@inline
def is_stopped_at(tc: Thread, index: int) -> bool:
    return index & 63 == 63 and must_stop(tc)


@builtin("join", ALLOCATES, gives=STRINGS)
def join(tc: Thread, parts: Value, separator: Value) -> Value:
    if not (is_list(parts) and is_string(separator)):
        return expected(tc, "join", "a list of strings and a separator")
    items, gap = list_items(parts), length_of(separator)
    size = gap * max(length_of(parts) - 1, 0)
    for index in range(length_of(parts)):
        if not is_string(items[index]):
            return expected(tc, "join", "a list of strings and a separator")
        if is_stopped_at(tc, index):
            return halt(tc, tc.interrupt)
        size += length_of(items[index])
    if size == 0:
        return new_string(tc, address(""), 0)
    joined = blank_string(tc, size)
    if joined == FAIL:
        return FAIL
    at = flat_bytes(joined)
    for index in range(length_of(parts)):
        if is_stopped_at(tc, index):
            return halt(tc, tc.interrupt)
        at = copy_text(copy_text(at, separator) if index and gap else at, items[index])
    return tc.vm.characters[flat_bytes(joined)[0]] if size == 1 else joined
