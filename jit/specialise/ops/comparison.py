"""Equality and order, and what a branch on them tells."""

import operator
from collections.abc import Callable

from interp.bytecode import ops
from interp.native.heap.values import TRUE
from interp.native.types import ANY, BOOLEANS, FLOATS, INTS, STRINGS
from jit.ir import ops as ir
from jit.ir.graph import BOOL, DOUBLE, INT, WHOLE_RANGE, Node
from jit.plan.planner import describe_types
from jit.records import Bet
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import (
    BIGS,
    as_double,
    boxed,
    expected_types,
    truth,
    type_test,
    within,
)
from jit.specialise.building.guards import guard
from jit.specialise.building.objects import is_virtual
from jit.specialise.building.runtime_calls import slow_path
from jit.specialise.ops import strings
from jit.specialise.ops.arithmetic import two_numbers
from jit.specialise.ops.table import specialises

NUMBERS = FLOATS | INTS | BIGS
BY_IDENTITY = ANY & ~NUMBERS & ~STRINGS
TESTS: dict[ops.Op, tuple[ir.Binary, ir.Binary, Callable[[int, int], bool]]] = {
    ops.LT: (ir.SLT, ir.OLT, operator.lt),
    ops.LE: (ir.SLE, ir.OLE, operator.le),
    ops.GT: (ir.SGT, ir.OGT, operator.gt),
    ops.GE: (ir.SGE, ir.OGE, operator.ge),
    ops.EQ: (ir.EQ, ir.OEQ, operator.eq),
}


@specialises(ops.NOT)
def negate(b: Builder, value: Node) -> Node:
    return b.negated(truth(b, value))


@specialises(ops.NE)
def unequal(b: Builder, left: Node, right: Node) -> Node:
    return b.negated(equal(b, left, right))


@specialises(ops.EQ)
def equal(b: Builder, left: Node, right: Node) -> Node:
    if test := _by_identity(b, left, right) or _of_numbers(b, ops.EQ, left, right):
        return test
    if strings.require_two(b, left, right):
        return strings.equal(b, left, right)
    return b.pure(ir.EQUAL, boxed(b, left), boxed(b, right))


@specialises(ops.LT, ops.LE, ops.GT, ops.GE)
def order(b: Builder, left: Node, right: Node) -> Node:
    op = b.at.step.op
    if test := _of_numbers(b, op, left, right):
        return test
    if any(map(strings.is_character, (left, right))) and strings.require_two(b, left, right):
        return b.compare(TESTS[op][0], strings.rank(b, left), strings.rank(b, right))
    return b.compare(ir.EQ, slow_path(b, [left, right], BOOLEANS), TRUE)


def _of_numbers(b: Builder, op: ops.Op, left: Node, right: Node) -> Node | None:
    pair, (words, doubles, holds) = two_numbers(b, left, right), TESTS[op]
    if pair and DOUBLE not in (pair[0].rep, pair[1].rep):
        if pair[0] is pair[1]:
            return b.constant(BOOL, holds(0, 0))
        (x_low, x_high), (y_low, y_high) = map(b.bounds_of, pair)
        extremes = holds(x_low, y_high), holds(x_high, y_low)
        if extremes[0] == extremes[1] and (op is not ops.EQ or x_low == x_high and y_low == y_high):
            return b.constant(BOOL, extremes[0])
        return b.compare(words, *pair)
    if pair and all(x.rep is not INT or within(b.bounds_of(x), WHOLE_RANGE) for x in pair):
        return b.pure(doubles, as_double(b, pair[0]), as_double(b, pair[1]))
    return None


def _by_identity(b: Builder, left: Node, right: Node) -> Node | None:
    x, y = (types | NUMBERS * bool(types & NUMBERS) for types in map(b.types_of, (left, right)))
    if not x & y or (left is right and not x & NUMBERS):
        return b.constant(BOOL, bool(x & y))
    if is_virtual(left) or is_virtual(right):  # nothing else can refer to it
        return b.constant(BOOL, False)
    if (
        not x & y & ~BY_IDENTITY
        or strings.are_interned(left, right)
        or _expect_identity(b, left, 0)
        or _expect_identity(b, right, 1)
    ):
        return b.compare(ir.EQ, boxed(b, left), boxed(b, right))
    return None


def _expect_identity(b: Builder, node: Node, position: int) -> bool:
    """Guard that it has one of a few types that equal only themselves, if that is expected."""
    types = expected_types(b, node, position)
    if not types or types & ~BY_IDENTITY or types.bit_count() > 2:
        return False
    guard(b, type_test(b, node, types), Bet.TYPE, describe_types(types), node, types)
    return True


def learn_from_branch(b: Builder, test: Node, outcome: bool) -> None:
    if test.op is ir.NOT:
        return learn_from_branch(b, test.args[0], not outcome)
    for node in test.args:  # what is done under a test of them isn't safe before it
        b.learn(node)
    if test.op not in (ir.SLT, ir.SLE, ir.SGT, ir.SGE):
        return None
    small, large = test.args if (test.op in (ir.SLT, ir.SLE)) == outcome else test.args[::-1]
    gap = int((test.op in (ir.SLT, ir.SGT)) == outcome)
    (low, high), (least, most) = b.bounds_of(small), b.bounds_of(large)
    if low + gap <= most:
        b.state.facts.bounds[small] = (low, min(high, most - gap))
        b.state.facts.bounds[large] = (max(least, low + gap), most)
    return None
