"""Long arithmetic, one row at a time. A number is an array of 32-bit limbs, the lowest first.

A limb times a limb, plus two more, just fits in an unsigned word. A store keeps the low half.
"""

from interp.lowering import U32, Ptr, inline, instruction, native
from interp.lowering.intrinsics import unsigned_shift

Limbs = Ptr[U32]
LIMB_BITS, LIMB_BYTES = 32, 4
ALL_ONES = (1 << LIMB_BITS) - 1


@instruction("udiv i64 {0}, {1}")
def unsigned_quotient(word: int, divisor: int) -> int: ...


@inline
def signed(limb: int) -> int:
    return limb << LIMB_BITS >> LIMB_BITS


@inline
def significant(limbs: Limbs, count: int) -> int:
    """How many limbs are left without the zeros at the top."""
    while count and limbs[count - 1] == 0:
        count -= 1
    return count


@native
def negate_limbs(limbs: Limbs, count: int) -> None:
    carry = 0
    for at in range(count):
        carry -= limbs[at]
        limbs[at], carry = carry, carry >> LIMB_BITS


@native
def scale(limbs: Limbs, count: int, factor: int, carry: int) -> int:
    """Multiply by one limb, and add another. Gives the carry."""
    for at in range(count):
        carry += limbs[at] * factor
        limbs[at], carry = carry, unsigned_shift(carry, LIMB_BITS)
    return carry


@inline
def add_multiple(to: Limbs, limbs: Limbs, count: int, factor: int) -> int:
    """Gives the carry."""
    carry = 0
    for at in range(count):
        carry += to[at] + limbs[at] * factor
        to[at], carry = carry, unsigned_shift(carry, LIMB_BITS)
    return carry


@inline
def subtract_multiple(to: Limbs, limbs: Limbs, count: int, factor: int) -> int:
    """Gives the borrow."""
    borrow = 0
    for at in range(count):
        borrow += limbs[at] * factor
        rest = to[at] - (borrow & ALL_ONES)
        to[at], borrow = rest, unsigned_shift(borrow, LIMB_BITS) + int(rest < 0)
    return borrow


@inline
def divide_by_limb(limbs: Limbs, count: int, divisor: int) -> int:
    """Gives the remainder."""
    rest = 0
    for at in range(count - 1, -1, -1):
        word = rest << LIMB_BITS | limbs[at]
        limbs[at] = quotient = unsigned_quotient(word, divisor)
        rest = word - quotient * divisor
    return rest


@native
def divide_row(rest: Limbs, divisor: Limbs, count: int) -> None:
    """One turn of Knuth's algorithm D: divide `count + 1` limbs whose quotient is a single limb.

    That takes the place of the top one, above the remainder. The divisor's top bit must be set,
    so that a guess from the leading limbs is at most 2 too large.
    """
    leading = rest[count] << LIMB_BITS | rest[count - 1]
    guess = min(unsigned_quotient(leading, divisor[count - 1]), ALL_ONES)
    top = rest[count] - subtract_multiple(rest, divisor, count, guess)
    while top < 0:
        guess, top = guess - 1, top + add_multiple(rest, divisor, count, 1)
    rest[count] = guess
