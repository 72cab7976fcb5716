"""Integers and doubles, and the arithmetic ops."""

from collections.abc import Callable

from interp.lowering import Value, address, inline, libc, likely, native
from interp.lowering.functions import named
from interp.lowering.intrinsics import (
    add_overflows,
    either_nan,
    mul_overflows,
    sub_overflows,
    unsigned_shift,
)
from interp.native.errors import error, no_memory
from interp.native.heap.allocation import allocate
from interp.native.heap.objects import WIDE_INT, WideInt, is_kind
from interp.native.heap.values import (
    FAIL,
    INT_TAG,
    OBJECT_TAG,
    PAYLOAD,
    STRING_TAG,
    as_float,
    as_small,
    fits_small,
    from_float,
    from_small,
    has_tag,
    is_float,
    tagged,
)
from interp.native.ops.strings import join_two
from interp.native.registry import builtin, op, shortcut
from interp.native.state.thread import Thread
from interp.native.types import is_whole

MIN_INT = -(2**63)
NOT_NUMBERS = "Operands must be numbers."
OVERFLOW = "Integer overflow."


@inline
def is_int(value: Value) -> bool:
    return has_tag(value, INT_TAG) or is_kind(value, WIDE_INT)


@inline
def as_int(value: Value) -> int:
    return as_small(value) if has_tag(value, INT_TAG) else WideInt(value & PAYLOAD).integer


@inline
def from_int(tc: Thread, integer: int) -> Value:
    return from_small(integer) if likely(fits_small(integer)) else box_int(tc, integer)


@native
def box_int(tc: Thread, integer: int) -> Value:
    if fits_small(integer):
        return from_small(integer)
    box = WideInt(address(allocate(tc, 16, WIDE_INT, 0)))
    if not box:
        return no_memory(tc)
    box.integer = integer
    return tagged(address(box), OBJECT_TAG)


@inline
def is_number(value: Value) -> bool:
    return is_float(value) or is_int(value)


@inline
def to_double(number: Value) -> float:
    return as_float(number) if is_float(number) else float(as_int(number))


@inline
def fits_int(number: float) -> bool:
    return -(2.0**63) <= number < 2.0**63


@inline
def is_integral(value: Value) -> bool:
    """An integer, or a double that equals one."""
    number = as_float(value)
    return (float(int(number)) == number and fits_int(number)) or is_int(value)


@inline
def to_word(integral: Value) -> int:
    return int(as_float(integral)) if is_float(integral) else as_int(integral)


@inline
def both_floats(left: Value, right: Value) -> bool:
    return not either_nan(as_float(left), as_float(right))


@inline
def both_small(left: Value, right: Value) -> bool:
    return has_tag(left, INT_TAG) and has_tag(right, INT_TAG)


def arithmetic(
    name: str,
    on_floats: Callable[[float, float], float],
    on_ints: Callable[[int, int], int] | None = None,
    overflows: Callable[[int, int], bool] | None = None,
) -> None:
    divides, joins = name in ("idiv", "mod"), name == "add"
    complaint = "Operands must be two numbers or two strings." if joins else NOT_NUMBERS

    def general(tc: Thread, left: Value, right: Value) -> Value:
        if joins and has_tag(left, STRING_TAG) and has_tag(right, STRING_TAG):
            return join_two(tc, left, right)
        if on_ints is not None and overflows is not None:
            if is_int(left) and is_int(right):
                if divides and as_int(right) == 0:
                    return error(tc, "Division by zero.")
                if overflows(as_int(left), as_int(right)):
                    return error(tc, OVERFLOW)
                return from_int(tc, on_ints(as_int(left), as_int(right)))
        if is_number(left) and is_number(right):
            return from_float(on_floats(to_double(left), to_double(right)))
        return error(tc, complaint)

    def floats(tc: Thread, left: Value, right: Value) -> Value:
        return from_float(on_floats(as_float(left), as_float(right)))

    op(name, allocates=on_ints is not None)(named(name, general))
    shortcut(name, both_floats)(named(f"{name}_floats", floats))
    if on_ints and overflows:

        def stays_small(left: Value, right: Value) -> bool:
            if not both_small(left, right) or (divides and as_small(right) == 0):
                return False
            a, b = as_small(left), as_small(right)
            return not overflows(a, b) and fits_small(on_ints(a, b))

        def smalls(tc: Thread, left: Value, right: Value) -> Value:
            return from_small(on_ints(as_small(left), as_small(right)))

        when = inline(named(f"{name}_stays_small", stays_small))
        shortcut(name, when)(named(f"{name}_smalls", smalls))


@inline
def float_add(left: float, right: float) -> float:
    return left + right


@inline
def float_sub(left: float, right: float) -> float:
    return left - right


@inline
def float_mul(left: float, right: float) -> float:
    return left * right


@inline
def float_div(left: float, right: float) -> float:
    return left / right


@inline
def float_idiv(left: float, right: float) -> float:
    return libc.floor(left / right)


@inline
def float_mod(left: float, right: float) -> float:
    if left >= 0.0 and right > 0.0 and is_whole(from_float(left)) and is_whole(from_float(right)):
        return float(int(left) % int(right))  # fmod is many times slower
    return floored_remainder(left, right)


@native
def floored_remainder(left: float, right: float) -> float:
    if 0.0 <= left < 2.0**63 and right > 0.0 and is_whole(from_float(right)):
        if float(int(left)) == left:
            return float(int(left) % int(right))
    remainder = libc.fmod(left, right)
    if remainder == 0.0:
        return libc.copysign(0.0, right)
    return remainder + right if (remainder < 0.0) != (right < 0.0) else remainder


@inline
def int_add(left: int, right: int) -> int:
    return left + right


@inline
def int_sub(left: int, right: int) -> int:
    return left - right


@inline
def int_mul(left: int, right: int) -> int:
    return left * right


@inline
def int_idiv(left: int, right: int) -> int:
    return left // right - int(left % right != 0 and (left ^ right) < 0)


@inline
def int_mod(left: int, right: int) -> int:
    remainder = 0 if right == -1 else left % right
    return remainder + right if remainder != 0 and (remainder ^ right) < 0 else remainder


@inline
def idiv_overflows(left: int, right: int) -> bool:
    return left == MIN_INT and right == -1


@inline
def never(left: int, right: int) -> bool:
    return False


arithmetic("add", float_add, int_add, add_overflows)
arithmetic("sub", float_sub, int_sub, sub_overflows)
arithmetic("mul", float_mul, int_mul, mul_overflows)
arithmetic("div", float_div)
arithmetic("idiv", float_idiv, int_idiv, idiv_overflows)
arithmetic("mod", float_mod, int_mod, never)


@op("neg", allocates=True)
def neg(tc: Thread, number: Value) -> Value:
    if is_float(number):
        return from_float(-as_float(number))
    if not is_int(number):
        return error(tc, "Operand must be a number.")
    return error(tc, OVERFLOW) if as_int(number) == MIN_INT else from_int(tc, -as_int(number))


@op("to_int", allocates=True)
def to_int(tc: Thread, number: Value) -> Value:
    if not is_float(number):
        return number if is_int(number) else error(tc, "Operand must be a number.")
    if not fits_int(as_float(number)):
        return error(tc, "%v doesn't fit in an integer.", number)
    return from_int(tc, int(as_float(number)))


@op("to_float")
def to_float(tc: Thread, number: Value) -> Value:
    if not is_number(number):
        return error(tc, "Operand must be a number.")
    return from_float(to_double(number))


def bitwise(name: str, on_words: Callable[[int, int], int], is_builtin: bool = True) -> None:
    """The op gives an integer. The built-in of the same name, being Lox's, gives a double."""
    shifts = "sh" in name

    @inline
    def refuses(tc: Thread, left: Value, right: Value) -> bool:
        if not (is_integral(left) and is_integral(right)):
            return error(tc, "Operands must be whole numbers that fit in 64 bits.") == FAIL
        return shifts and to_word(right) < 0 and error(tc, "Negative shift count.") == FAIL

    def as_op(tc: Thread, left: Value, right: Value) -> Value:
        if refuses(tc, left, right):
            return FAIL
        return from_int(tc, on_words(to_word(left), to_word(right)))

    def as_builtin(tc: Thread, left: Value, right: Value) -> Value:
        if refuses(tc, left, right):
            return FAIL
        return from_float(float(on_words(to_word(left), to_word(right))))

    named(f"{name}_refuses", refuses)
    op(name, allocates=True)(named(name, as_op))
    if is_builtin:
        builtin(name)(named(f"{name}_builtin", as_builtin))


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


bitwise("band", word_and)
bitwise("bor", word_or)
bitwise("bxor", word_xor)
bitwise("shl", word_shl)
bitwise("shr", word_shr)
bitwise("ushr", word_ushr, is_builtin=False)
bitwise("wrap_add", int_add, is_builtin=False)
bitwise("wrap_sub", int_sub, is_builtin=False)
bitwise("wrap_mul", int_mul, is_builtin=False)
NOT_WHOLE = "Operand must be a whole number that fits in 64 bits."


@op("bnot", allocates=True)
def bnot(tc: Thread, bits: Value) -> Value:
    return from_int(tc, ~to_word(bits)) if is_integral(bits) else error(tc, NOT_WHOLE)


@builtin("bnot")
def bnot_builtin(tc: Thread, bits: Value) -> Value:
    return from_float(float(~to_word(bits))) if is_integral(bits) else error(tc, NOT_WHOLE)
