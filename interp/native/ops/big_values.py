"""Integers beyond 64 bits: their form, and what can be told of one without making another.

A big integer is limbs in two's complement, as few as hold it and at least three. So equal integers
have the same form, and a big one lies further from zero than any other.
"""

import math

from interp.lowering import Value, address, inline, libc, native, size_of
from interp.lowering.intrinsics import bits_of, float_from_bits, leading_zeros, unsigned_shift
from interp.native.errors import no_memory
from interp.native.heap.allocation import allocate
from interp.native.heap.memory import has_room, round_up
from interp.native.heap.objects import MAX_EXTENT, BigInt, Kind, WideInt, is_kind, object_at
from interp.native.heap.values import (
    PAYLOAD,
    Tag,
    as_float,
    as_small,
    fits_small,
    from_float,
    from_small,
    has_tag,
    is_float,
    tagged,
)
from interp.native.numerals.limbs import ALL_ONES, LIMB_BITS, LIMB_BYTES, Limbs, signed
from interp.native.numerals.powers import BIAS, FRACTION_BITS, HIDDEN_BIT
from interp.native.ops.strings import mix
from interp.native.state.thread import Thread

WORD_LIMBS, DOUBLE_LIMBS = 2, 33  # enough for any word, and for any double


@inline
def is_big(value: Value) -> bool:
    return is_kind(value, Kind.BIG_INT)


@inline
def limbs_of(boxed: Value) -> Limbs:
    """A wide integer's word lies where a big one's first two limbs do."""
    return Limbs(address(BigInt(boxed & PAYLOAD).data))


@inline
def limb_count(number: Value) -> int:
    if is_big(number):
        return object_at(number).extent // LIMB_BYTES
    return DOUBLE_LIMBS if is_float(number) else WORD_LIMBS


@native
def limb_at(number: Value, at: int) -> int:
    """Of any integer or finite double, which is rounded down. Its sign goes on for ever."""
    if has_tag(number, Tag.INT):
        word, shift = as_small(number), 0
    elif is_float(number):
        bits = bits_of(libc.fabs(as_float(number)))
        word, shift = bits & HIDDEN_BIT - 1 | HIDDEN_BIT, (bits >> FRACTION_BITS) - BIAS
        word = -word if as_float(number) < 0.0 else word  # 0 is read as a tiny fraction
    else:
        first = min(at, limb_count(number) - 1)
        word, shift = signed(limbs_of(number)[first]), LIMB_BITS * first
    shift -= LIMB_BITS * at
    return (word << min(shift, LIMB_BITS) if shift >= 0 else word >> min(-shift, 63)) & ALL_ONES


@inline
def is_negative(number: Value) -> bool:
    return limb_at(number, limb_count(number)) != 0


@native
def big_difference(left: Value, right: Value) -> float:
    """As `difference`, where `left` is an integer and one of the two is big."""
    if is_float(right) and not libc.fabs(as_float(right)) < math.inf:
        return -as_float(right)
    if is_negative(left) != is_negative(right):
        return -1.0 if is_negative(left) else 1.0
    for at in range(max(limb_count(left), limb_count(right)) - 1, -1, -1):
        gap = limb_at(left, at) - limb_at(right, at)
        if gap:
            return float(gap)
    return 0.0


@native
def big_to_double(big: Value) -> float:
    """Take a word from the top, and make it odd if bits are left. That rounds as all would."""
    limbs, lowest = limbs_of(big), limb_count(big) - 3
    top = limbs[lowest + 2] << LIMB_BITS | limbs[lowest + 1]
    spare = leading_zeros(top ^ top >> 63) - 1  # copies of the sign, of which there are under 33
    following = limbs[lowest] << spare
    word, left_over = top << spare | unsigned_shift(following, LIMB_BITS), following & ALL_ONES
    for at in range(min(lowest, DOUBLE_LIMBS)):  # any longer, and it is infinite anyway
        left_over |= limbs[at]
    exponent = min(LIMB_BITS * (lowest + 1) - spare, 1023)
    return float(word | int(left_over != 0)) * float_from_bits(1023 + exponent << FRACTION_BITS)


@native
def hash_big(big: Value) -> int:
    """As a double's if it equals one. Otherwise every limb counts, as a great many round alike."""
    nearest = from_float(big_to_double(big))
    if big_difference(big, nearest) == 0.0:
        return mix(nearest)
    code = 0
    for at in range(limb_count(big)):
        code = mix(code + limbs_of(big)[at])
    return code


@inline
def workspace(tc: Thread, count: int) -> Limbs:
    """Room outside the heap for an op's operands and result, or null if that is too much."""
    tc.work.used = 0
    fits = count <= min(tc.heap.limit, MAX_EXTENT) // LIMB_BYTES
    return Limbs(tc.work.data if fits and has_room(tc.work, LIMB_BYTES * count) else 0)


@native
def unpack(to: Limbs, count: int, number: Value) -> None:
    """Write a whole number as `count` limbs, which must be at least its own count."""
    own = limb_count(number)
    if is_big(number):
        libc.memmove(address(to), address(limbs_of(number)), LIMB_BYTES * own)
    else:
        for at in range(own):
            to[at] = limb_at(number, at)
    libc.memset(address(to + own), signed(to[own - 1]) >> LIMB_BITS, LIMB_BYTES * (count - own))


@native
def pack(tc: Thread, limbs: Limbs, count: int) -> Value:
    """The integer that two or more limbs stand for, in its smallest form."""
    while count > WORD_LIMBS and signed(limbs[count - 1]) == signed(limbs[count - 2]) >> LIMB_BITS:
        count -= 1
    word, size = limbs[1] << LIMB_BITS | limbs[0], LIMB_BYTES * count
    if count > WORD_LIMBS:
        box = allocate(tc, size_of(BigInt) + round_up(size, 8), Kind.BIG_INT, size)
    elif fits_small(word):
        return from_small(word)
    else:
        box = allocate(tc, size_of(WideInt), Kind.WIDE_INT, 0)
    if not box:
        return no_memory(tc)
    integer = tagged(address(box), Tag.OBJECT)
    libc.memmove(address(limbs_of(integer)), address(limbs), size)
    return integer
