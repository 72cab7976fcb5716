"""Arithmetic: in doubles, or in machine integers while the result is known to fit."""

import operator
from collections.abc import Callable
from typing import NamedTuple

from interp.bytecode import ops
from interp.native.state.log import RESULT
from interp.native.types import FLOATS, INTS, WHOLE_LIMIT, Type
from jit.ir import ops as ir
from jit.ir.graph import DOUBLE, INT, WHOLE, WHOLE_RANGE, WORD_RANGE, Bounds, Node
from jit.records import Bet
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import (
    BIGS,
    as_double,
    expected_types,
    integral,
    number,
    require_bounds,
    within,
)
from jit.specialise.building.guards import bet_on_no_error, guard
from jit.specialise.ops import strings
from jit.specialise.ops.table import specialises


class Operation(NamedTuple):
    on_words: ir.Binary
    overflows: ir.Binary
    on_doubles: ir.Binary
    exactly: Callable[[int, int], int]


ADDING = Operation(ir.ADD, ir.ADD_OVERFLOWS, ir.FADD, operator.add)
SUBTRACTING = Operation(ir.SUB, ir.SUB_OVERFLOWS, ir.FSUB, operator.sub)
MULTIPLYING = Operation(ir.MUL, ir.MUL_OVERFLOWS, ir.FMUL, operator.mul)
BITWISE = {ops.BAND: ir.AND, ops.BOR: ir.OR, ops.BXOR: ir.XOR}
SHIFTS = {ops.SHL: ir.SHL, ops.SHR: ir.ASHR, ops.USHR: ir.LSHR}
WRAPPING = {ops.WRAP_ADD: ir.ADD, ops.WRAP_SUB: ir.SUB, ops.WRAP_MUL: ir.MUL}


def two_numbers(b: Builder, left: Node, right: Node) -> tuple[Node, Node] | None:
    for position, node in enumerate((left, right)):
        types = expected_types(b, node, position)
        if not types or (types & ~FLOATS and types & ~INTS):
            return None
    x, y = number(b, left, 0), number(b, right, 1)
    return (x, y) if x and y else None


def _has_had_fractions(b: Builder) -> bool:
    return bool(b.at.seen.types[RESULT] & 1 << Type.DOUBLE)


def _stays_whole(b: Builder) -> bool:
    return b.may_bet(Bet.NO_OVERFLOW) and not _has_had_fractions(b)


def _stays_a_word(b: Builder) -> bool:
    """If not, the op's function is called, to raise the error or make a big integer."""
    return b.may_bet(Bet.NO_OVERFLOW) and not b.at.seen.types[RESULT] & BIGS


def _refined(b: Builder, node: Node, bounds: Bounds) -> Node:
    """A node may be shared with paths that know less, so bounds from this one are only a fact."""
    bounds = (max(bounds[0], node.bounds[0]), min(bounds[1], node.bounds[1]))
    if bounds != node.bounds:
        b.state.facts.bounds[node] = bounds
    return node


@specialises(ops.ADD)
def add(b: Builder, left: Node, right: Node) -> Node | None:
    if strings.require_two(b, left, right):
        return strings.join(b, left, right)
    return _compute(b, ADDING, left, right)


@specialises(ops.BIG_ADD)
def big_add(b: Builder, left: Node, right: Node) -> Node | None:
    return _compute(b, ADDING, left, right)


@specialises(ops.SUB, ops.BIG_SUB)
def sub(b: Builder, left: Node, right: Node) -> Node | None:
    return _compute(b, SUBTRACTING, left, right)


@specialises(ops.MUL, ops.BIG_MUL)
def mul(b: Builder, left: Node, right: Node) -> Node | None:
    return _compute(b, MULTIPLYING, left, right)


def _compute(b: Builder, operation: Operation, left: Node, right: Node) -> Node | None:
    if not (pair := two_numbers(b, left, right)):
        return None
    x, y = pair
    in_words = x.rep is y.rep is not DOUBLE and (x.rep is INT or _stays_whole(b))
    corners = [operation.exactly(p, q) for p in b.bounds_of(x) for q in b.bounds_of(y)]
    bounds = min(corners), max(corners)
    if in_words and operation is MULTIPLYING and x.rep is WHOLE and x.value is y.value is None:
        # Checking an unknown product costs more than converting it back does.
        in_words = within(bounds, WHOLE_RANGE)
    if not in_words:
        return b.pure(operation.on_doubles, as_double(b, x), as_double(b, y))
    reason = Bet.NO_OVERFLOW
    if not within(bounds, WORD_RANGE):
        if not _stays_a_word(b):
            return None
        guard(b, b.negated(b.pure(operation.overflows, x, y)), reason, "no overflow")
    result = b.pure(operation.on_words, x, y, rep=x.rep)
    if x.rep is WHOLE:
        b.state.facts.bounds[result] = bounds
        require_bounds(b, result, WHOLE_RANGE, reason, "result below 2^53")
        lows = b.bounds_of(x)[0], b.bounds_of(y)[0]
        if operation is MULTIPLYING and min(lows) < 0 and max(lows) <= 0:
            signs = b.compare(ir.SGE, b.pure(ir.OR, x, y), 0)
            guard(b, b.pure(ir.EITHER, b.compare(ir.NE, result, 0), signs), reason, "not -0")
        del b.state.facts.bounds[result]
    return _refined(b, result, bounds)


@specialises(ops.DIV, ops.IDIV, ops.BIG_IDIV)
def div(b: Builder, left: Node, right: Node) -> Node | None:
    if not (pair := two_numbers(b, left, right)):
        return None
    (x, y), rounds = pair, b.at.step.op is not ops.DIV
    if rounds and x.rep is y.rep is INT:
        if not _positive_divisor(b, y):
            return None
        down = b.emit(ir.ASHR, b.emit(ir.SREM, x, y), b.word(63))
        return b.emit(ir.ADD, b.emit(ir.SDIV, x, y), down, rep=INT)
    quotient = b.pure(ir.FDIV, as_double(b, x), as_double(b, y))
    return b.pure(ir.FLOOR, quotient) if rounds else quotient


def _positive_divisor(b: Builder, y: Node, most: int = WORD_RANGE[1]) -> bool:
    if not within(b.bounds_of(y), (1, most)) and (
        y.op.floats or not b.may_bet(Bet.POSITIVE_DIVISOR)
    ):
        return False
    require_bounds(b, y, (1, most), Bet.POSITIVE_DIVISOR, "positive divisor")
    return True


@specialises(ops.MOD)
def mod(b: Builder, left: Node, right: Node) -> Node | None:
    types = expected_types(b, left, 0), expected_types(b, right, 1)
    rep = INT if not (types[0] | types[1]) & ~INTS else WHOLE
    if (
        not all(types)
        or (rep is WHOLE and (types[0] | types[1]) & ~FLOATS)
        or _has_had_fractions(b)
    ):
        return None
    x, y = integral(b, left, 0), integral(b, right, 1)
    if not (x and y and _positive_divisor(b, y, WHOLE_LIMIT if rep is WHOLE else WORD_RANGE[1])):
        return None
    if y.value is not None and y.value.bit_count() == 1:
        result = b.pure(ir.AND, x, b.word(y.value - 1), rep=rep)
    elif b.bounds_of(x)[0] >= 0:
        result = b.emit(ir.UREM, x, y, rep=rep)
    else:
        remainder = b.emit(ir.SREM, x, y)
        correction = b.emit(ir.AND, b.emit(ir.ASHR, remainder, b.word(63)), y)
        result = b.emit(ir.ADD, remainder, correction, rep=rep)
    return _refined(b, result, (0, b.bounds_of(y)[1] - 1))


@specialises(ops.NEG)
def neg(b: Builder, operand: Node) -> Node | None:
    x = number(b, operand, 0)
    if x and x.rep is INT:
        return sub(b, b.constant(INT, 0), x)
    return x and b.pure(ir.FNEG, as_double(b, x))


@specialises(ops.TO_FLOAT)
def to_float(b: Builder, operand: Node) -> Node | None:
    x = number(b, operand, 0)
    return as_double(b, x) if x and x.rep is INT else x


@specialises(ops.TO_INT, ops.BIG_INT)
def to_int(b: Builder, operand: Node) -> Node | None:
    x = number(b, operand, 0)
    if not x or x.rep is not DOUBLE:
        return x and _refined(b, b.pure(ir.SAME, x, rep=INT), b.bounds_of(x))
    fits = b.pure(ir.OLT, b.pure(ir.FABS, x), b.constant(DOUBLE, 2.0**63))
    if b.at.step.op is ops.BIG_INT and _stays_a_word(b):
        guard(b, fits, Bet.NO_OVERFLOW, "no overflow")
    elif b.at.step.op is ops.BIG_INT or not bet_on_no_error(b, fits):
        return None
    return b.pure(ir.TRUNCATE, x, rep=INT)


@specialises(ops.BNOT)
def bnot(b: Builder, operand: Node) -> Node | None:
    x = integral(b, operand, 0)
    return x and on_words(b, ops.BXOR, x, b.word(-1))


@specialises(*BITWISE, *SHIFTS, *WRAPPING)
def bitwise(b: Builder, left: Node, right: Node) -> Node | None:
    x, y = integral(b, left, 0), integral(b, right, 1)
    return x and y and on_words(b, b.at.step.op, x, y)


@specialises(ops.BIG_SHL)
def big_shl(b: Builder, left: Node, right: Node) -> Node | None:
    if not _stays_a_word(b):
        return None
    x, y = integral(b, left, 0), integral(b, right, 1)
    if not (x and y and (result := on_words(b, ops.SHL, x, y))):
        return None
    (low, high), longest = b.bounds_of(x), min(max(b.bounds_of(y)[1], 0), 63)
    if not within((low << longest, high << longest), WORD_RANGE):
        back = b.pure(ir.ASHR, result, y)
        guard(b, b.compare(ir.EQ, back, x), Bet.NO_OVERFLOW, "no overflow")
    return result


def on_words(b: Builder, op: ops.Op, x: Node, y: Node) -> Node | None:
    (x_low, x_high), (y_low, y_high), bounds = b.bounds_of(x), b.bounds_of(y), WORD_RANGE
    if op in SHIFTS:
        if not within((y_low, y_high), (0, 63)) and (y.op.floats or not b.may_bet(Bet.SHORT_SHIFT)):
            return None
        require_bounds(b, y, (0, 63), Bet.SHORT_SHIFT, "shift below 64")
        if op is ops.SHL and 0 <= y_low == y_high <= 63:
            bounds = (x_low << y_low, x_high << y_low)
        elif op is ops.SHR or (op is ops.USHR and x_low >= 0):
            bounds = (min(x_low, 0), max(x_high, 0) >> min(max(y_low, 0), 63))
        elif op is ops.USHR and y_low > 0:
            bounds = (0, (1 << 64 - min(y_low, 63)) - 1)
    elif op is ops.BAND and max(x_low, y_low) >= 0:
        bounds = (0, min(high for low, high in ((x_low, x_high), (y_low, y_high)) if low >= 0))
    elif op in BITWISE:
        size = 1 << max(-x_low - 1, x_high, -y_low - 1, y_high, 0).bit_length()
        bounds = (0 if min(x_low, y_low) >= 0 else -size, size - 1)
    result = b.pure((BITWISE | SHIFTS | WRAPPING)[op], x, y, rep=INT)
    return _refined(b, result, bounds) if within(bounds, WORD_RANGE) else result


def to_whole(b: Builder, integer: Node) -> Node:
    """An integer as the double that Lox's built-ins give."""
    bounds = b.bounds_of(integer)
    if not within(bounds, WHOLE_RANGE):
        if not _stays_whole(b):
            return as_double(b, integer)
        require_bounds(b, integer, WHOLE_RANGE, Bet.NO_OVERFLOW, "result below 2^53")
    return _refined(b, b.pure(ir.SAME, integer, rep=WHOLE), bounds)
