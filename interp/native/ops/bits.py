"""The ops on bits, and the built-ins of the same names."""

from collections.abc import Callable

from interp.bytecode import ops
from interp.lowering import Value, inline, likely
from interp.lowering.functions import named
from interp.lowering.intrinsics import unsigned_shift
from interp.native.errors import error
from interp.native.heap.values import FAIL, as_float, as_small, fits_small, from_float, from_small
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


@inline
def is_exactly(word: int, value: Value) -> bool:
    """A quick test for most doubles. Dropping a bit refuses a word that came from an overflow."""
    return float(word << 1 >> 1) == as_float(value)


def bitwise(which: ops.Op, on_words: Callable[[int, int], int], is_builtin: bool = True) -> None:
    """The op gives an integer. The built-in of the same name, being Lox's, gives a double."""
    name, shifts = which.name, which in (ops.SHL, ops.SHR, ops.USHR)

    @inline
    def refuses(tc: Thread, left: Value, right: Value) -> bool:
        if not (is_integral(left) and is_integral(right)):
            return error(tc, "Operands must be whole numbers that fit in 64 bits.") == FAIL
        return shifts and to_word(right) < 0 and error(tc, "Negative shift count.") == FAIL

    def as_op(tc: Thread, left: Value, right: Value) -> Value:
        if likely(is_int(left) and is_int(right) and not (shifts and as_int(right) < 0)):
            return from_int(tc, on_words(as_int(left), as_int(right)))
        if refuses(tc, left, right):
            return FAIL
        return from_int(tc, on_words(to_word(left), to_word(right)))

    def as_builtin(tc: Thread, left: Value, right: Value) -> Value:
        a, b = int(as_float(left)), int(as_float(right))
        if not likely(is_exactly(a, left) and is_exactly(b, right) and not (shifts and b < 0)):
            if refuses(tc, left, right):
                return FAIL
            a, b = to_word(left), to_word(right)
        return from_float(float(on_words(a, b)))

    def stays_small(left: Value, right: Value) -> bool:
        if not both_small(left, right) or (shifts and as_small(right) < 0):
            return False
        return fits_small(on_words(as_small(left), as_small(right)))

    def smalls(tc: Thread, left: Value, right: Value) -> Value:
        return from_small(on_words(as_small(left), as_small(right)))

    named(f"{name}_refuses", refuses)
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


bitwise(ops.BAND, word_and)
bitwise(ops.BOR, word_or)
bitwise(ops.BXOR, word_xor)
bitwise(ops.SHL, word_shl)
bitwise(ops.SHR, word_shr)
bitwise(ops.USHR, word_ushr, is_builtin=False)
bitwise(ops.WRAP_ADD, int_add, is_builtin=False)
bitwise(ops.WRAP_SUB, int_sub, is_builtin=False)
bitwise(ops.WRAP_MUL, int_mul, is_builtin=False)
NOT_WHOLE = "Operand must be a whole number that fits in 64 bits."


@op(ops.BNOT, ALLOCATES)
def bnot(tc: Thread, bits: Value) -> Value:
    return from_int(tc, ~to_word(bits)) if is_integral(bits) else error(tc, NOT_WHOLE)


@builtin("bnot", PURE, gives=FLOATS)
def bnot_builtin(tc: Thread, bits: Value) -> Value:
    return from_float(float(~to_word(bits))) if is_integral(bits) else error(tc, NOT_WHOLE)
