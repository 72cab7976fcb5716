"""The ops on bits, and the built-ins of the same names."""

from collections.abc import Callable

from interp.bytecode import ops
from interp.lowering import Value, inline, likely, native
from interp.lowering.functions import named
from interp.lowering.intrinsics import unsigned_shift
from interp.native.errors import error
from interp.native.heap.values import FAIL, as_float, as_small, fits_small, from_float, from_small
from interp.native.ops.big_arithmetic import Exact, exact_shift, exact_sub, limb_by_limb
from interp.native.ops.big_values import is_big, is_negative
from interp.native.ops.numbers import (
    as_int,
    both_small,
    from_int,
    int_add,
    int_mul,
    int_sub,
    is_int,
    is_integral,
    to_word,
)
from interp.native.registry import ALLOCATES, PURE, builtin, fast_path, op
from interp.native.state.thread import Thread
from interp.native.types import FLOATS

NOT_WHOLES = "Operands must be whole numbers that fit in 64 bits."
NOT_WHOLE = "Operand must be a whole number that fits in 64 bits."
LONGEST_SHIFT = 2**62  # any longer has the same result


@inline
def is_exactly(word: int, value: Value) -> bool:
    """A quick test for most doubles. Dropping a bit refuses a word that came from an overflow."""
    return float(word << 1 >> 1) == as_float(value)


@inline
def is_bits(value: Value, may_be_big: bool) -> bool:
    return is_integral(value) or (may_be_big and is_big(value))


@inline
def shift_count(count: Value) -> int:
    if is_big(count):
        return -1 if is_negative(count) else LONGEST_SHIFT
    return to_word(count)


def bitwise(
    which: ops.Op,
    on_words: Callable[[int, int], int],
    exactly: Exact | None = None,
    is_builtin: bool = True,
) -> None:
    """The op gives an integer. The built-in of the same name, being Lox's, gives a double.

    Only an op that can be done `exactly` takes big integers.
    """
    name, shifts = which.name, which in (ops.SHL, ops.BIG_SHL, ops.SHR, ops.USHR)
    grows = which is ops.BIG_SHL

    @inline
    def refuses(tc: Thread, left: Value, right: Value, may_be_big: bool) -> bool:
        if not (is_bits(left, may_be_big) and is_bits(right, may_be_big)):
            return error(tc, NOT_WHOLES, left, right) == FAIL
        return shifts and shift_count(right) < 0 and error(tc, "Negative shift count.") == FAIL

    @inline
    def suit_a_word(left: int, right: int) -> bool:
        if shifts and right < 0:
            return False
        return not grows or word_shr(on_words(left, right), right) == left

    def as_op(tc: Thread, left: Value, right: Value) -> Value:
        if likely(is_int(left) and is_int(right) and suit_a_word(as_int(left), as_int(right))):
            return from_int(tc, on_words(as_int(left), as_int(right)))
        if refuses(tc, left, right, exactly is not None):
            return FAIL
        if exactly is not None and (grows or is_big(left) or is_big(right)):
            return exactly(tc, left, right)
        return from_int(tc, on_words(to_word(left), to_word(right)))

    def as_builtin(tc: Thread, left: Value, right: Value) -> Value:
        a, b = int(as_float(left)), int(as_float(right))
        if not likely(is_exactly(a, left) and is_exactly(b, right) and not (shifts and b < 0)):
            if refuses(tc, left, right, False):
                return FAIL
            a, b = to_word(left), to_word(right)
        return from_float(float(on_words(a, b)))

    def stays_small(left: Value, right: Value) -> bool:
        if not both_small(left, right) or not suit_a_word(as_small(left), as_small(right)):
            return False
        return fits_small(on_words(as_small(left), as_small(right)))

    def smalls(tc: Thread, left: Value, right: Value) -> Value:
        return from_small(on_words(as_small(left), as_small(right)))

    named(f"{name}_refuses", refuses)
    named(f"{name}_suit_a_word", suit_a_word)
    op(which, ALLOCATES)(named(name, as_op))
    when = inline(named(f"{name}_stays_small", stays_small))
    fast_path(which, when)(named(f"{name}_smalls", smalls))
    if is_builtin:
        builtin(name, PURE, gives=FLOATS)(named(f"{name}_builtin", as_builtin))


@inline
def word_and(left: int, right: int) -> int:
    return left & right


@inline
def word_or(left: int, right: int) -> int:
    return left | right


@inline
def word_xor(left: int, right: int) -> int:
    return left ^ right


@inline
def word_shl(bits: int, count: int) -> int:
    return bits << count if count < 64 else 0


@inline
def word_shr(bits: int, count: int) -> int:
    return bits >> min(count, 63)


@inline
def word_ushr(bits: int, count: int) -> int:
    return unsigned_shift(bits, count) if count < 64 else 0


@native
def exact_shl(tc: Thread, bits: Value, count: Value) -> Value:
    is_zero = is_integral(bits) and to_word(bits) == 0  # which needs no room, whatever the count
    return exact_shift(tc, bits, 0 if is_zero else shift_count(count))


@native
def exact_shr(tc: Thread, bits: Value, count: Value) -> Value:
    return exact_shift(tc, bits, -shift_count(count))


bitwise(ops.BAND, word_and, limb_by_limb("exact_and", word_and))
bitwise(ops.BOR, word_or, limb_by_limb("exact_or", word_or))
bitwise(ops.BXOR, word_xor, limb_by_limb("exact_xor", word_xor))
bitwise(ops.SHL, word_shl)
bitwise(ops.BIG_SHL, word_shl, exact_shl, is_builtin=False)
bitwise(ops.SHR, word_shr, exact_shr)
bitwise(ops.USHR, word_ushr, is_builtin=False)
bitwise(ops.WRAP_ADD, int_add, is_builtin=False)
bitwise(ops.WRAP_SUB, int_sub, is_builtin=False)
bitwise(ops.WRAP_MUL, int_mul, is_builtin=False)


@op(ops.BNOT, ALLOCATES)
def bnot(tc: Thread, bits: Value) -> Value:
    if is_integral(bits):
        return from_int(tc, ~to_word(bits))
    return exact_sub(tc, from_small(-1), bits) if is_big(bits) else error(tc, NOT_WHOLE, bits)


@builtin("bnot", PURE, gives=FLOATS)
def bnot_builtin(tc: Thread, bits: Value) -> Value:
    return from_float(float(~to_word(bits))) if is_integral(bits) else error(tc, NOT_WHOLE, bits)
