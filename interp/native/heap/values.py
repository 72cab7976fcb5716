"""A value is one word: a double, or a NaN whose top 16 bits are a tag and the rest a payload.

Hardware makes only NaNs with an empty payload, which are below the first tag. A value that is not
a double is a NaN to the hardware, so arithmetic can check both operands by looking at its result.
"""

from interp.lowering import Value, below, inline
from interp.lowering.intrinsics import bits_of, float_from_bits

PAYLOAD_BITS = 48
PAYLOAD = (1 << PAYLOAD_BITS) - 1

# A tag is `value >> 48`. The first five are pointers; OBJECT_TAG leaves the kind to the header.
OBJECT_TAG, STRING_TAG, LIST_TAG, CLOSURE_TAG, INSTANCE_TAG, INT_TAG, SPECIAL_TAG = range(-7, 0)

NIL, FALSE, TRUE = Value(-1), Value(-2), Value(-3)
UNDEFINED = Value(-4)  # an unset global, a missing argument, a removed key: never seen by a guest
FAIL = Value(0x7FF4 << PAYLOAD_BITS)  # in place of a result: a NaN that no arithmetic gives


@inline
def has_tag(value: Value, tag: int) -> bool:
    return value >> PAYLOAD_BITS == tag


@inline
def tagged(payload: int, tag: int) -> Value:
    return Value(payload | tag << PAYLOAD_BITS)


@inline
def is_pointer(value: Value) -> bool:
    return below((value >> PAYLOAD_BITS) - OBJECT_TAG, INT_TAG - OBJECT_TAG)


@inline
def is_float(value: Value) -> bool:
    return below(value, OBJECT_TAG << PAYLOAD_BITS)


@inline
def as_float(value: Value) -> float:
    return float_from_bits(value)


@inline
def from_float(number: float) -> Value:
    return Value(bits_of(number))


@inline
def fits_small(integer: int) -> bool:
    return integer << 16 >> 16 == integer


@inline
def as_small(value: Value) -> int:
    return value << 16 >> 16


@inline
def from_small(integer: int) -> Value:
    return tagged(integer & PAYLOAD, INT_TAG)


@inline
def from_bool(truth: bool) -> Value:
    return Value(FALSE - int(truth))


@inline
def is_falsy(value: Value) -> bool:
    return not below(value, FALSE)
