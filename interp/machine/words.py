"""The host's one codec for values. It reads only, so it is safe while nothing moves."""

import ctypes
import math

from interp.lowering import Value, address
from interp.native.heap.objects import MAX_EXTENT
from interp.native.heap.values import (
    FALSE,
    NIL,
    SMALL_LIMIT,
    TRUE,
    Tag,
    as_float,
    as_small,
    from_bool,
    from_float,
    from_small,
    has_tag,
    tagged,
)
from interp.native.ops.strings import bytes_of, length_of

Immediate = None | bool | int | float
SPECIALS: dict[int, Immediate] = {NIL: None, TRUE: True, FALSE: False}
INT_BITS = tagged(0, Tag.INT)  # with a payload, a small integer
FIRST_TAGGED = tagged(0, Tag.OBJECT)  # a word from here up to 0 is not a double


def is_small(integer: int) -> bool:
    return -SMALL_LIMIT <= integer < SMALL_LIMIT


def encode_immediate(thing: Immediate) -> Value:
    """An integer must be small."""
    if thing is None or isinstance(thing, bool):
        return NIL if thing is None else from_bool(thing)
    if isinstance(thing, int):
        return from_small(thing)
    # A NaN from outside may have any payload, and so could pass for a pointer.
    return from_float(thing if thing == thing else math.nan)


def decode_immediate(value: Value) -> Immediate:
    """For a value that isn't a pointer."""
    if not FIRST_TAGGED <= value < 0:
        return as_float(value)
    return as_small(value) if has_tag(value, Tag.INT) else SPECIALS.get(value)


def string_bytes(string: Value, most: int = MAX_EXTENT) -> bytes:
    return ctypes.string_at(address(bytes_of(string)), min(length_of(string), most))


def name_text(name: int) -> str:
    """Names are immortal, so any thread may read one."""
    return string_bytes(Value(name)).decode(errors="replace")
