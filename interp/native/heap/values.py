"""A value is one word: a double, or a NaN whose top 16 bits are a tag and the rest a payload.

Hardware makes only NaNs with an empty payload, which are below the first tag. A value that is not
a double is a NaN to the hardware, so arithmetic can check both operands by looking at its result.
"""

from enum import IntEnum

from interp.lowering import Value, below, inline
from interp.lowering.intrinsics import bits_of, float_from_bits

PAYLOAD_BITS = 48
PAYLOAD = (1 << PAYLOAD_BITS) - 1

SMALL_LIMIT = 1 << PAYLOAD_BITS - 1  # an integer from minus this to just under it is a payload


class Tag(IntEnum):
    """`value >> 48`. Those before INT are pointers."""

    OBJECT = -7  # its header gives its kind
    STRING = -6
    LIST = -5
    CLOSURE = -4
    INSTANCE = -3
    INT = -2
    SPECIAL = -1  # the constants below, or a symbol: the address of its interned name


NIL, FALSE, TRUE = Value(-1), Value(-2), Value(-3)
UNDEFINED = Value(-4)  # an unset global, a missing argument, a removed key: never seen by a guest
FAIL = Value(0x7FF4 << PAYLOAD_BITS)  # in place of a result: a NaN that no arithmetic gives


@inline
def has_tag(value: Value, tag: Tag) -> bool:
    return value >> PAYLOAD_BITS == tag


@inline
def tagged(payload: int, tag: Tag) -> Value:
    return Value(payload | tag << PAYLOAD_BITS)


@inline
def is_pointer(value: Value) -> bool:
    return below((value >> PAYLOAD_BITS) - Tag.OBJECT, Tag.INT - Tag.OBJECT)


@inline
def is_float(value: Value) -> bool:
    return below(value, Tag.OBJECT << PAYLOAD_BITS)


@inline
def as_float(value: Value) -> float:
    return float_from_bits(value)


@inline
def from_float(number: float) -> Value:
    return Value(bits_of(number))


@inline
def fits_small(integer: int) -> bool:
    return below(integer + SMALL_LIMIT, 2 * SMALL_LIMIT)


@inline
def as_small(value: Value) -> int:
    return (value & PAYLOAD ^ SMALL_LIMIT) - SMALL_LIMIT


@inline
def from_small(integer: int) -> Value:
    return tagged(integer & PAYLOAD, Tag.INT)


@inline
def from_bool(truth: bool) -> Value:
    return Value(FALSE - int(truth))


@inline
def is_symbol(value: Value) -> bool:
    return has_tag(value, Tag.SPECIAL) and value < UNDEFINED


@inline
def symbol_named(name: Value) -> Value:
    return tagged(name & PAYLOAD, Tag.SPECIAL)


@inline
def name_of(symbol: Value) -> Value:
    return tagged(symbol & PAYLOAD, Tag.STRING)


@inline
def is_falsy(value: Value) -> bool:
    return not below(value, FALSE)
