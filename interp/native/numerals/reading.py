"""Reads the usual numerals. NaN stands for any other text, which is left to libc."""

import math

from interp.lowering import U8, Ptr, below, inline, native
from interp.lowering.intrinsics import float_from_bits, leading_zeros, unsigned_shift
from interp.native.numerals.powers import (
    BIAS,
    FRACTION_BITS,
    LOWEST,
    binary_exponent,
    product_middle,
    product_top,
)

LONGEST_USUAL = 40
MOST_POWER = 290  # with 18 digits before it, a double still holds it


@inline
def is_digit(byte: int) -> bool:
    return below(byte - ord("0"), 10)


@native
def read_double(text: Ptr[U8], length: int) -> float:
    """Perhaps a minus, up to 18 digits that count, perhaps a point, and perhaps an exponent."""
    if not 0 < length <= LONGEST_USUAL:
        return math.nan
    first = at = int(text[0] == ord("-"))
    digits, point = 0, -1
    while at < length:
        if is_digit(text[at]) and digits < 10**17:
            digits = 10 * digits + text[at] - ord("0")
        elif text[at] == ord(".") and point < 0:
            point = at
        else:
            break
        at += 1
    if at - first == int(point >= 0):
        return math.nan
    power = point + 1 - at if point >= 0 else 0
    if at < length:
        if text[at] | 32 != ord("e"):
            return math.nan
        power += read_exponent(text + at + 1, length - at - 1)
    if not LOWEST <= power <= MOST_POWER:
        return math.nan
    size = float(digits) if power == 0 or digits == 0 else nearest_double(digits, power)
    return -size if first else size


@inline
def read_exponent(text: Ptr[U8], length: int) -> int:
    """One that is far out of range, if this is no short exponent."""
    first, size = int(length > 0 and (text[0] == ord("-") or text[0] == ord("+"))), 0
    if not 0 < length - first <= 3:
        return 2 * MOST_POWER
    for at in range(first, length):
        size = 10 * size + (text[at] - ord("0") if is_digit(text[at]) else 2 * MOST_POWER)
    return -size if text[0] == ord("-") else size


@inline
def nearest_double(digits: int, power: int) -> float:
    """To `digits` times 10 ** `power`, as Eisel and Lemire find it, or NaN if it is near a tie."""
    zeros = leading_zeros(digits)
    top, middle = product_top(digits << zeros, power), product_middle(digits << zeros, power)
    dropped = 9 + unsigned_shift(top, 63)
    halves = unsigned_shift(top, dropped)  # 54 bits
    if halves & 1 and top == halves << dropped and middle == 0:
        return math.nan
    exponent = binary_exponent(power) - zeros + dropped + 2 + BIAS
    # The hidden bit adds one to the exponent, and rounding up may add another.
    return float_from_bits((exponent - 1 << FRACTION_BITS) + (halves + 1 >> 1))
