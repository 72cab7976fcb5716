"""Integers and doubles, and the arithmetic ops."""

import math
from collections.abc import Callable

from interp.bytecode import ops
from interp.lowering import Value, address, inline, libc, likely, native, size_of
from interp.lowering.functions import named
from interp.lowering.intrinsics import add_overflows, either_nan, mul_overflows, sub_overflows
from interp.native.errors import error, no_memory
from interp.native.heap.allocation import allocate
from interp.native.heap.objects import Kind, WideInt, is_kind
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
from interp.native.ops.big_arithmetic import (
    BY_ZERO,
    Exact,
    exact_add,
    exact_idiv,
    exact_mod,
    exact_mul,
    exact_shift,
    exact_sub,
    read_big,
)
from interp.native.ops.big_values import big_to_double, is_big
from interp.native.ops.strings import is_string, join_two
from interp.native.registry import ALLOCATES, PURE, fast_path, op
from interp.native.state.thread import Thread
from interp.native.types import is_whole

MIN_INT = -(2**63)
NOT_ADDABLE = "Operands must be two numbers or two strings."
NOT_NUMBERS = "Operands must be numbers."
NOT_A_NUMBER = "Operand must be a number."
OVERFLOW = "Integer overflow."
TOO_LARGE = "%v doesn't fit in an integer."


@inline
def is_int(value: Value) -> bool:
    """Of up to 64 bits."""
    return has_tag(value, Tag.INT) or is_kind(value, Kind.WIDE_INT)


@inline
def as_int(value: Value) -> int:
    return as_small(value) if has_tag(value, Tag.INT) else WideInt(value & PAYLOAD).integer


@inline
def from_int(tc: Thread, integer: int) -> Value:
    return from_small(integer) if likely(fits_small(integer)) else box_int(tc, integer)


@native
def box_int(tc: Thread, integer: int) -> Value:
    if fits_small(integer):
        return from_small(integer)
    box = WideInt(address(allocate(tc, size_of(WideInt), Kind.WIDE_INT, 0)))
    if not box:
        return no_memory(tc)
    box.integer = integer
    return tagged(address(box), Tag.OBJECT)


@inline
def is_number(value: Value) -> bool:
    return is_float(value) or is_int(value) or is_big(value)


@inline
def to_double(number: Value) -> float:
    if is_float(number):
        return as_float(number)
    return big_to_double(number) if is_big(number) else float(as_int(number))


@inline
def fits_int(number: float) -> bool:
    return -(2.0**63) <= number < 2.0**63


@inline
def is_integral(value: Value) -> bool:
    """An integer of up to 64 bits, or a double that equals one."""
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
    return has_tag(left, Tag.INT) and has_tag(right, Tag.INT)


@inline
def within_64_bits(tc: Thread, result: Value) -> Value:
    return error(tc, OVERFLOW) if is_big(result) else result


def arithmetic(
    which: ops.Op,
    on_floats: Callable[[float, float], float],
    on_ints: Callable[[int, int], int] | None = None,
    overflows: Callable[[int, int], bool] | None = None,
    exactly: Exact | None = None,
    *,
    grows: bool = False,
) -> None:
    """If the op `grows`, its result may be a big integer."""
    divides, joins = which in (ops.IDIV, ops.BIG_IDIV, ops.MOD), which is ops.ADD
    complaint = NOT_ADDABLE if joins else NOT_NUMBERS

    def general(tc: Thread, left: Value, right: Value) -> Value:
        if joins and has_tag(left, Tag.STRING) and has_tag(right, Tag.STRING):
            return join_two(tc, left, right)
        if on_ints is not None and overflows is not None:
            if is_int(left) and is_int(right):
                if divides and as_int(right) == 0:
                    return error(tc, BY_ZERO)
                if not overflows(as_int(left), as_int(right)):
                    return from_int(tc, on_ints(as_int(left), as_int(right)))
        if not (is_number(left) and is_number(right)):
            return error(tc, complaint, left, right)
        if exactly is not None and not (is_float(left) or is_float(right)):
            result = exactly(tc, left, right)
            return result if grows else within_64_bits(tc, result)
        return from_float(on_floats(to_double(left), to_double(right)))

    def floats(tc: Thread, left: Value, right: Value) -> Value:
        return from_float(on_floats(as_float(left), as_float(right)))

    op(which, ALLOCATES if on_ints else PURE)(named(which.name, general))
    fast_path(which, both_floats)(named(f"{which}_floats", floats))
    if on_ints and overflows:

        def stays_small(left: Value, right: Value) -> bool:
            if not both_small(left, right) or (divides and as_small(right) == 0):
                return False
            a, b = as_small(left), as_small(right)
            return not overflows(a, b) and fits_small(on_ints(a, b))

        def smalls(tc: Thread, left: Value, right: Value) -> Value:
            return from_small(on_ints(as_small(left), as_small(right)))

        when = inline(named(f"{which}_stays_small", stays_small))
        fast_path(which, when)(named(f"{which}_smalls", smalls))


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
    """fmod is many times slower. Here each operation is exact, unless the quotient rounds up."""
    remainder = left - libc.floor(left / right) * right
    if likely(0.0 <= left < 2.0**53 and right > 0.0 and libc.floor(right) == right):
        if likely(remainder >= 0.0):
            return remainder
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


arithmetic(ops.ADD, float_add, int_add, add_overflows, exact_add)
arithmetic(ops.SUB, float_sub, int_sub, sub_overflows, exact_sub)
arithmetic(ops.MUL, float_mul, int_mul, mul_overflows, exact_mul)
arithmetic(ops.DIV, float_div)
arithmetic(ops.IDIV, float_idiv, int_idiv, idiv_overflows, exact_idiv)
arithmetic(ops.MOD, float_mod, int_mod, never, exact_mod, grows=True)
arithmetic(ops.BIG_ADD, float_add, int_add, add_overflows, exact_add, grows=True)
arithmetic(ops.BIG_SUB, float_sub, int_sub, sub_overflows, exact_sub, grows=True)
arithmetic(ops.BIG_MUL, float_mul, int_mul, mul_overflows, exact_mul, grows=True)
arithmetic(ops.BIG_IDIV, float_idiv, int_idiv, idiv_overflows, exact_idiv, grows=True)


@op(ops.NEG, ALLOCATES)
def neg(tc: Thread, number: Value) -> Value:
    if is_float(number):
        return from_float(-as_float(number))
    if is_int(number) and as_int(number) != MIN_INT:
        return from_int(tc, -as_int(number))
    if not is_number(number):
        return error(tc, NOT_A_NUMBER, number)
    return within_64_bits(tc, exact_sub(tc, from_small(0), number))


@op(ops.TO_INT, ALLOCATES)
def to_int(tc: Thread, number: Value) -> Value:
    if not is_float(number):
        return number if is_number(number) else error(tc, NOT_A_NUMBER, number)
    if not fits_int(as_float(number)):
        return error(tc, TOO_LARGE, number)
    return from_int(tc, int(as_float(number)))


@op(ops.BIG_INT, ALLOCATES)
def big_int(tc: Thread, value: Value) -> Value:
    if is_string(value):
        return read_big(tc, value)
    if not is_number(value):
        return error(tc, "Operand must be a number or a string.", value)
    if 2.0**63 <= libc.fabs(as_float(value)) < math.inf:
        return exact_shift(tc, value, 0)
    return to_int(tc, value)


@op(ops.TO_FLOAT, PURE)
def to_float(tc: Thread, number: Value) -> Value:
    if not is_number(number):
        return error(tc, NOT_A_NUMBER, number)
    return from_float(to_double(number))
