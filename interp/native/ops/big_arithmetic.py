"""Exact arithmetic on integers of any form, by the methods taught at school.

Each function copies its operands into the workspace, computes there, and packs the result. Those
whose time is quadratic look for an interrupt after each row.
"""

from collections.abc import Callable

from interp.lowering import U8, Ptr, Value, address, inline, libc, native
from interp.lowering.functions import named
from interp.lowering.intrinsics import leading_zeros
from interp.native.errors import error, halt, must_stop, no_memory
from interp.native.heap.values import FAIL
from interp.native.numerals.limbs import (
    LIMB_BITS,
    LIMB_BYTES,
    Limbs,
    add_multiple,
    divide_by_limb,
    divide_row,
    negate_limbs,
    scale,
    significant,
    subtract_multiple,
)
from interp.native.numerals.reading import is_digit
from interp.native.numerals.writing import write_decimal, write_sign
from interp.native.ops.big_values import (
    WORD_LIMBS,
    is_negative,
    limb_count,
    pack,
    unpack,
    workspace,
)
from interp.native.ops.strings import bytes_of, length_of
from interp.native.state.thread import Thread

Exact = Callable[[Thread, Value, Value], Value]
BY_ZERO = "Division by zero."
LIMB_DIGITS = 9  # decimal digits that always fit in a limb. One more always holds a limb.


@inline
def unpack_size(to: Limbs, count: int, integer: Value) -> int:
    """As `unpack`, without the sign. Gives the count of significant limbs."""
    unpack(to, count, integer)
    if is_negative(integer):
        negate_limbs(to, count)
    return significant(to, count)


@inline
def pack_size(tc: Thread, limbs: Limbs, count: int, negative: bool) -> Value:
    """There must be room for two more limbs, which take the sign."""
    limbs[count] = limbs[count + 1] = 0
    if negative:
        negate_limbs(limbs, count + 2)
    return pack(tc, limbs, count + 2)


def in_one_pass(name: str, combine: Callable[[Limbs, Limbs, int, int], int]) -> Exact:
    """For what two's complement does whatever the signs."""

    def exact(tc: Thread, left: Value, right: Value) -> Value:
        count = max(limb_count(left), limb_count(right)) + 1
        limbs = workspace(tc, 2 * count)
        if not limbs:
            return no_memory(tc)
        unpack(limbs, count, left)
        unpack(limbs + count, count, right)
        combine(limbs, limbs + count, count, 1)
        return pack(tc, limbs, count)

    return native(named(name, exact))


def limb_by_limb(name: str, on_words: Callable[[int, int], int]) -> Exact:
    def combine(to: Limbs, limbs: Limbs, count: int, factor: int) -> int:
        for at in range(count):
            to[at] = on_words(to[at], limbs[at])
        return 0

    return in_one_pass(name, inline(named(f"{name}_limbs", combine)))


exact_add = in_one_pass("exact_add", add_multiple)
exact_sub = in_one_pass("exact_sub", subtract_multiple)


@native
def exact_mul(tc: Thread, left: Value, right: Value) -> Value:
    if limb_count(left) < limb_count(right):  # a few long rows are quicker than many short ones
        left, right = right, left
    width, height = limb_count(left), limb_count(right)
    row = workspace(tc, 2 * (width + height) + 2)
    if not row:
        return no_memory(tc)
    factors, product = row + width, row + width + height
    width, height = unpack_size(row, width, left), unpack_size(factors, height, right)
    libc.memset(address(product), 0, LIMB_BYTES * width)
    for at in range(height):
        if must_stop(tc):
            return halt(tc, tc.interrupt)
        product[width + at] = add_multiple(product + at, row, width, factors[at])
    return pack_size(tc, product, width + height, is_negative(left) != is_negative(right))


@native
def exact_division(tc: Thread, left: Value, right: Value, gives_remainder: bool) -> Value:
    """Rounds down, so the remainder has the sign of `right`."""
    room = max(limb_count(left), limb_count(right)) + 1
    divisor = workspace(tc, limb_count(right) + room + 3)
    if not divisor:
        return no_memory(tc)
    rest, count = divisor + limb_count(right), unpack_size(divisor, limb_count(right), right)
    if count == 0:
        return error(tc, BY_ZERO)
    unpack_size(rest, room, left)
    factor = 1 << leading_zeros(divisor[count - 1]) - LIMB_BITS  # which sets the divisor's top bit
    scale(divisor, count, factor, 0)
    scale(rest, room, factor, 0)
    for at in range(room - count - 1, -1, -1):
        if must_stop(tc):
            return halt(tc, tc.interrupt)
        divide_row(rest + at, divisor, count)
    negative = is_negative(left) != is_negative(right)
    rounds_away = negative and significant(rest, count) != 0
    if not gives_remainder:
        rest[room] = scale(rest + count, room - count, 1, int(rounds_away))
        return pack_size(tc, rest + count, room - count + 1, negative)
    if rounds_away:
        negate_limbs(rest, count)
        add_multiple(rest, divisor, count, 1)
    divide_by_limb(rest, count, factor)
    return pack_size(tc, rest, count, is_negative(right))


@inline
def exact_idiv(tc: Thread, left: Value, right: Value) -> Value:
    return exact_division(tc, left, right, False)


@inline
def exact_mod(tc: Thread, left: Value, right: Value) -> Value:
    return exact_division(tc, left, right, True)


@native
def exact_shift(tc: Thread, whole: Value, bits: int) -> Value:
    """Times 2 ** `bits`, rounded down. That is a product by one limb, and a move by whole limbs."""
    count, moved = limb_count(whole) + 1 + WORD_LIMBS, bits >> 5
    zeros, dropped = max(moved, 0), min(max(-moved, 0), count - WORD_LIMBS)
    limbs = workspace(tc, zeros + count)
    if not limbs:
        return no_memory(tc)
    libc.memset(address(limbs), 0, LIMB_BYTES * zeros)
    unpack(limbs + zeros, count, whole)
    scale(limbs + zeros, count, 1 << (bits & LIMB_BITS - 1), 0)
    return pack(tc, limbs + dropped, zeros + count - dropped)


@native
def read_big(tc: Thread, string: Value) -> Value:
    """Decimal digits, perhaps after a minus."""
    text, length = bytes_of(tc, string), length_of(string)
    if not text:
        return FAIL
    first = end = int(length > 0 and text[0] == ord("-"))
    while end < length and is_digit(text[end]):
        end += 1
    if end == first or end < length:
        return error(tc, "Can't read '%v' as an integer.", string)
    limbs, count = workspace(tc, length // LIMB_DIGITS + 3), 0
    if not limbs:
        return no_memory(tc)
    for start in range(first, length, LIMB_DIGITS):
        if must_stop(tc):
            return halt(tc, tc.interrupt)
        digits, power = 0, 1
        for at in range(start, min(start + LIMB_DIGITS, length)):
            digits, power = 10 * digits + text[at] - ord("0"), 10 * power
        limbs[count] = scale(limbs, count, power, digits)
        count = significant(limbs, count + 1)
    return pack_size(tc, limbs, count, first != 0)


@inline
def room_to_write(big: Value) -> int:
    """Bytes for a copy of its limbs, and then its text."""
    return (LIMB_BYTES + LIMB_DIGITS + 1) * limb_count(big) + 2


@native
def write_big(tc: Thread, end: Ptr[U8], big: Value) -> Ptr[U8]:
    """Write backwards from the end of that room. Gives the start, or null after an interrupt."""
    limbs = Limbs(address(end) - room_to_write(big))
    count = unpack_size(limbs, limb_count(big), big)
    while count > 1:
        if must_stop(tc):
            return Ptr[U8](0)
        digits = divide_by_limb(limbs, count, 10**LIMB_DIGITS)
        end = write_decimal(end, 10**LIMB_DIGITS + digits, 0) + 1  # the 1 keeps leading zeros
        count = significant(limbs, count)
    return write_sign(write_decimal(end, limbs[0], 0), -int(is_negative(big)))
