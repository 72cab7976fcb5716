"""Equality and order. An integer and a double are compared exactly."""

from collections.abc import Callable

from interp.bytecode import ops
from interp.lowering import Value, inline, native
from interp.lowering.functions import named
from interp.native.errors import error
from interp.native.heap.values import (
    PAYLOAD_BITS,
    Tag,
    as_float,
    as_small,
    from_bool,
    is_falsy,
    is_float,
)
from interp.native.ops.big_values import big_difference, is_big
from interp.native.ops.numbers import (
    NOT_NUMBERS,
    as_int,
    both_floats,
    both_small,
    fits_int,
    is_number,
)
from interp.native.ops.strings import compare_text, is_string, same_text
from interp.native.registry import PURE, fast_path, op
from interp.native.state.thread import Thread


@native
def difference(left: Value, right: Value) -> float:
    """For two numbers: a double that compares with 0 as `left` does with `right`."""
    if is_float(left):
        if not is_float(right):
            return -difference(right, left)
        return 0.0 if as_float(left) == as_float(right) else as_float(left) - as_float(right)
    if is_big(left) or is_big(right):
        return big_difference(left, right)
    if is_float(right) and not fits_int(as_float(right)):
        return -as_float(right)
    other = int(as_float(right)) if is_float(right) else as_int(right)
    if as_int(left) != other:
        return -1.0 if as_int(left) < other else 1.0
    return float(other) - as_float(right) if is_float(right) else 0.0


@inline
def equal(left: Value, right: Value) -> bool:
    if is_string(left):
        return left == right or (is_string(right) and same_text(left, right))
    if both_floats(left, right):
        return as_float(left) == as_float(right)
    if is_number(left) and is_number(right):
        return difference(left, right) == 0.0
    return left == right


@inline
def has_identity(left: Value, right: Value) -> bool:
    tag = right >> PAYLOAD_BITS
    return tag == Tag.SPECIAL or tag == Tag.INSTANCE or tag == Tag.LIST or tag == Tag.CLOSURE


@inline
def both_strings(left: Value, right: Value) -> bool:
    return is_string(left) and is_string(right)


def equality(which: ops.Op, sense: bool) -> None:
    def general(tc: Thread, left: Value, right: Value) -> Value:
        return from_bool(equal(left, right) == sense)

    def floats(tc: Thread, left: Value, right: Value) -> Value:
        return from_bool((as_float(left) == as_float(right)) == sense)

    def words(tc: Thread, left: Value, right: Value) -> Value:
        return from_bool((left == right) == sense)

    def strings(tc: Thread, left: Value, right: Value) -> Value:
        return from_bool((left == right or same_text(left, right)) == sense)

    op(which, PURE)(named(which.name, general))
    fast_path(which, both_floats)(named(f"{which}_floats", floats))
    fast_path(which, has_identity)(named(f"{which}_words", words))
    fast_path(which, both_strings)(named(f"{which}_strings", strings))
    fast_path(which, both_small)(words)


def ordering(which: ops.Op, holds: Callable[[float, float], bool]) -> None:
    def general(tc: Thread, left: Value, right: Value) -> Value:
        if both_strings(left, right):
            return from_bool(holds(float(compare_text(left, right)), 0.0))
        if is_number(left) and is_number(right):
            return from_bool(holds(difference(left, right), 0.0))
        return error(tc, NOT_NUMBERS, left, right)

    def floats(tc: Thread, left: Value, right: Value) -> Value:
        return from_bool(holds(as_float(left), as_float(right)))

    def smalls(tc: Thread, left: Value, right: Value) -> Value:
        return from_bool(holds(float(as_small(left)), float(as_small(right))))

    op(which, PURE)(named(which.name, general))
    fast_path(which, both_floats)(named(f"{which}_floats", floats))
    fast_path(which, both_small)(named(f"{which}_smalls", smalls))


@inline
def less(left: float, right: float) -> bool:
    return left < right


@inline
def at_most(left: float, right: float) -> bool:
    return left <= right


@inline
def greater(left: float, right: float) -> bool:
    return left > right


@inline
def at_least(left: float, right: float) -> bool:
    return left >= right


equality(ops.EQ, True)
equality(ops.NE, False)
ordering(ops.LT, less)
ordering(ops.LE, at_most)
ordering(ops.GT, greater)
ordering(ops.GE, at_least)


@op(ops.NOT, PURE)
def negate(tc: Thread, value: Value) -> Value:
    return from_bool(is_falsy(value))
