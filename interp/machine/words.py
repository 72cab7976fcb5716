"""The host's one codec for values. It reads only, so it is safe while nothing moves."""

import ctypes
import struct
from collections.abc import Iterator

from interp.bytecode.literals import Symbol
from interp.lowering import Value
from interp.lowering.types import offset_of
from interp.native.heap.objects import (
    EXTENT_SHIFT,
    KIND_BITS,
    MAX_EXTENT,
    ROPE,
    Array,
    BigInt,
    Branch,
    Kind,
    List,
    Map,
    Rope,
    String,
    Variety,
    View,
    header,
)
from interp.native.heap.values import (
    FALSE,
    NIL,
    PAYLOAD,
    SMALL_LIMIT,
    TRUE,
    UNDEFINED,
    Tag,
    as_float,
    as_small,
    from_bool,
    tagged,
)
from interp.native.state.classes import Shape

Immediate = None | bool | int | float
SPECIALS: dict[int, Immediate] = {NIL: None, TRUE: True, FALSE: False}
INT_BITS = tagged(0, Tag.INT)  # with a payload, a small integer
FIRST_TAGGED = tagged(0, Tag.OBJECT)  # a word from here up to 0 is not a double
FIRST_SPECIAL = tagged(0, Tag.SPECIAL)

# Copying and snapshots read every object, and this is many times quicker than a Struct. ctypes
# refuses a null pointer, so it starts at the second word of memory.
_MEMORY = ctypes.cast(8, ctypes.POINTER(ctypes.c_int64))
_ITEMS, _ARRAY = offset_of(Array, "items"), offset_of(List, "array")
_ENTRIES, _USED = offset_of(Map, "entries"), offset_of(Map, "used")
_STRING_DATA, _OFFSET = offset_of(String, "data"), offset_of(View, "offset")
_BUFFER, _VIEW = offset_of(View, "buffer"), int(Kind.VIEW)
_LIMBS = offset_of(BigInt, "data")
_TREE, _LEFT = offset_of(Rope, "tree"), offset_of(Branch, "left")


def is_pointer(value: int) -> bool:
    return FIRST_TAGGED <= value < INT_BITS


_pack_double, _unpack_word = struct.Struct("d").pack, struct.Struct("q").unpack


def is_small(integer: int) -> bool:
    return -SMALL_LIMIT <= integer < SMALL_LIMIT


def encode_immediate(thing: Immediate) -> Value:
    """An integer must be small."""
    if isinstance(thing, float):
        # A NaN from outside may have any payload, and so could pass for a pointer.
        word: Value = _unpack_word(_pack_double(thing if thing == thing else float("nan")))[0]
        return word
    if thing is None or isinstance(thing, bool):
        return NIL if thing is None else from_bool(thing)
    return Value(thing & PAYLOAD | INT_BITS)


def decode_immediate(value: Value) -> Immediate | Symbol:
    """For a value that isn't a pointer."""
    if not FIRST_TAGGED <= value < 0:
        return as_float(value)
    if FIRST_SPECIAL <= value < UNDEFINED:
        return Symbol(name_text(value))
    return as_small(value) if value < FIRST_SPECIAL else SPECIALS.get(value)


def word_at(thing: Value, offset: int = 0) -> Value:
    """An object's header, or its field at an offset that `offset_of` gave."""
    return _MEMORY[((thing & PAYLOAD) + offset >> 3) - 1]  # type: ignore[no-any-return]


def words_at(thing: Value, offset: int, count: int) -> list[Value]:
    first = ((thing & PAYLOAD) + offset >> 3) - 1
    return _MEMORY[first : first + count]


def variety_of(opaque: Value) -> Variety:
    return Variety(word_at(opaque) & 255)


def kind_and_extent(thing: Value) -> tuple[int, int]:
    word = word_at(thing)
    return word & KIND_BITS, word >> EXTENT_SHIFT


def boxed_integer(boxed: Value) -> int:
    """A wide one, or a big one."""
    kind, size = kind_and_extent(boxed)
    data = ctypes.string_at((boxed & PAYLOAD) + _LIMBS, size if kind == Kind.BIG_INT else 8)
    return int.from_bytes(data, "little", signed=True)


def integer_object(integer: int) -> bytes:
    """The bytes of the box for one that isn't small."""
    size = 4 * (max(integer, ~integer).bit_length() // 32 + 1)  # whole limbs, with the sign
    head = header(Kind.BIG_INT, size) if size > 8 else header(Kind.WIDE_INT, 0)
    return struct.pack("q", head) + integer.to_bytes(size + size % 8, "little", signed=True)


def array_items(array: Value) -> list[Value]:
    return words_at(array, _ITEMS, word_at(array) >> EXTENT_SHIFT)


def list_items(items: Value) -> list[Value]:
    return words_at(word_at(items, _ARRAY), _ITEMS, word_at(items) >> EXTENT_SHIFT)


def list_item(items: Value, index: int) -> Value:
    return word_at(word_at(items, _ARRAY), _ITEMS + 8 * index)


def map_items(table: Value) -> Iterator[tuple[Value, Value]]:
    entries = words_at(word_at(table, _ENTRIES), _ITEMS, 2 * word_at(table, _USED))
    return (pair for pair in zip(entries[::2], entries[1::2], strict=True) if pair[0] != UNDEFINED)


def rope_parts(rope: Value) -> list[Value]:
    """A Branch's two sides, or a Rope's tree."""
    sides = words_at(rope, _LEFT, 2)
    return sides if is_pointer(sides[1]) else [word_at(rope, _TREE)]


def _rope_bytes(rope: Value, most: int) -> bytes:
    data, pending = bytearray(), [rope]
    while pending and len(data) < most:
        tree = pending.pop()
        if word_at(tree) & ROPE:
            pending += reversed(rope_parts(tree))
        else:
            data += string_bytes(tree, most - len(data))
    return bytes(data)


def string_bytes(string: Value, most: int = MAX_EXTENT) -> bytes:
    kind, length = kind_and_extent(string)
    if kind == _VIEW:
        if word_at(string) & ROPE:
            return _rope_bytes(string, most)
        start = (word_at(string, _BUFFER) & PAYLOAD) + word_at(string, _OFFSET)
    else:
        start = (string & PAYLOAD) + _STRING_DATA
    return ctypes.string_at(start, length if length < most else most)


def clipped_text(string: Value, most: int, errors: str = "replace") -> str:
    """The first `most` bytes, and "..." if there are more."""
    data = string_bytes(string, most + 1)
    return data[:most].decode(errors=errors) + "..." * (len(data) > most)


def name_text(name: int) -> str:
    """Names are immortal, so any thread may read one."""
    return string_bytes(Value(name)).decode(errors="replace")


def thread_label(number: int, name: int) -> str:
    return f"thread {number} ({name_text(name)})" if number else "main"


def field_names(shape: Shape) -> list[Value]:
    """In the order of the fields."""
    names = []
    while shape.count:
        names.append(shape.name)
        shape = shape.parent
    return names[::-1]
