"""Splits a path by a value's type: to test it, or to find the stand-in that has its methods."""

from collections.abc import Iterator
from typing import NamedTuple

from interp.bytecode import ops
from interp.native.heap.objects import Kind
from interp.native.state.globals import rule_global
from interp.native.types import (
    ANY,
    BOOLEANS,
    FLOATS,
    LOX_TYPE_NAMES,
    TESTED_TYPES,
    Type,
    TypeSet,
    mask,
)
from jit.feedback.facts import stands_in
from jit.feedback.shapes import KnownTable
from jit.ir import ops as ir
from jit.ir.graph import BOOL, INT, Node
from jit.ir.memory import CLASS_STAND_IN, INSTANCE_OWNER, OVERFLOW_CLASS
from jit.plan.planner import describe_types
from jit.records import Bet
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import expected_types, literal, truth, type_test, typed
from jit.specialise.building.guards import checkpoint, guard
from jit.specialise.building.objects import is_virtual, read
from jit.specialise.ops.table import inlines, specialises

INSTANCES, CLASSES = mask(Type.INSTANCE), mask(Type.CLASS)
RULED = {name: TESTED_TYPES.get(name, BOOLEANS) for name in ops.STAND_INS if name != "class"}


class StandIn(NamedTuple):
    """With a table, it is a rule's and needs no guard. Without, it may be any value."""

    node: Node
    table: KnownTable | None = None


def by_type(b: Builder, node: Node, groups: list[TypeSet], position: int = 0) -> Iterator[TypeSet]:
    """Yields each group that is to be expected, on a path of its own, and 0 for the rest."""
    at, possible = b.at, b.types_of(node)
    possible |= FLOATS * bool(possible & FLOATS)
    expected = expected_types(b, node, position) or possible
    ways = [group for group in (*groups, ANY & ~sum(groups)) if group & expected]
    if len(ways) > 1:
        checkpoint(b)
    for group in ways:
        types, is_last = group & expected, group == ways[-1]
        if not is_last:
            b.state, otherwise = b.branch(type_test(b, node, types))
            b.learn(node, types)
        elif possible & ~group and group in groups:
            test, name = type_test(b, node, types), describe_types(types)
            guard(b, test, Bet.TYPE, name, node, types, hoists=len(ways) == 1)
        yield group if group in groups else 0
        if not is_last:
            b.state, b.at, possible = otherwise, at, possible & ~types


@specialises(ops.IS_TYPE)
def is_type(b: Builder, value: Node) -> Iterator[Node]:
    for answer in test_type(b, value, TESTED_TYPES[b.at.step.operand]):
        yield b.constant(BOOL, answer)


def test_type(b: Builder, value: Node, types: TypeSet) -> Iterator[bool]:
    """Yields each answer that is to be expected, on a path of its own."""
    at, expected, possible = b.at, expected_types(b, value, 0), b.types_of(value)
    if not possible & types or not possible & ~types:
        yield bool(possible & types)
    elif expected and (
        not expected & ~types
        # To test for the few types that it has had is quicker, and tells the next step more.
        or (not expected & types and expected.bit_count() < min(types.bit_count(), 3))
    ):
        guard(b, type_test(b, value, expected), Bet.TYPE, describe_types(expected), value, expected)
        yield bool(expected & types)
    elif expected and not expected & types:
        test, name = b.negated(type_test(b, value, types)), f"no {describe_types(types)}"
        guard(b, test, Bet.TYPE, name, value, possible & ~types)
        yield False
    else:
        for state, answer in zip(b.branch(type_test(b, value, types)), (True, False), strict=True):
            b.state, b.at = state, at
            b.learn(value, possible & (types if answer else ~types))
            yield answer


def by_stand_in(b: Builder, receiver: Node, method: str = "") -> Iterator[StandIn | None]:
    """A path for each stand-in that is to be expected. None means the slow path.

    If it is only to call a `method` that true and false share, so do they a path.
    """
    expected = expected_types(b, receiver, 0)
    if not expected & ~INSTANCES:  # one guard then checks both its type and its shape
        yield StandIn(receiver)
        return
    for group in by_type(b, receiver, [*dict.fromkeys(RULED.values()), CLASSES, INSTANCES]):
        if group == BOOLEANS:
            yield from _by_truth(b, truth(b, receiver), method)
        elif group in (INSTANCES, CLASSES):
            yield StandIn(receiver if group == INSTANCES else read(b, receiver, CLASS_STAND_IN))
        else:
            yield next((_of_rule(b, name) for name in RULED if RULED[name] == group), None)


def _by_truth(b: Builder, test: Node, method: str) -> Iterator[StandIn | None]:
    if (known := b.outcome_of(test)) is not None:
        yield _of_rule(b, str(known).lower())
        return
    at, both = b.at, [_of_rule(b, "true"), _of_rule(b, "false")]
    tables = [it.table for it in both if it and it.table and not it.table.native.is_current.broken]
    subs = [table.methods[method].sub for table in tables if method in table.methods]
    if len(subs) == 2 and subs[0] is subs[1] and not subs[0].flow.uses_closure:
        b.decisions.assumptions.update(dict.fromkeys(tables))
        yield both[0]
        return
    for state, holder in zip(b.branch(test), both, strict=True):
        b.state, b.at = state, at
        yield holder


def _of_rule(b: Builder, rule: str) -> StandIn | None:
    name = rule_global(b.at.place.sub.sub.namespace, rule)
    variable = b.machine.globals.get(name)
    table = b.shapes.table(variable.table) if variable and variable.table else None
    if not table or not b.given(stands_in, (name, table)):
        return None
    b.decisions.assumptions[name] = None
    return StandIn(typed(b.pure(ir.LoadGlobal(name)), INSTANCES), table)


@specialises(ops.CLASS_OF)
def class_of(b: Builder, value: Node) -> Iterator[Node | None]:
    at = b.at
    for group in by_type(b, value, [INSTANCES]):
        if not group:
            yield None
            continue
        owner = read(b, value, INSTANCE_OWNER)
        if is_virtual(value):
            yield owner
            continue
        overflows, fits = b.branch(b.pure(ir.IS_KIND[Kind.ARRAY], owner), likely=False)
        b.state = overflows
        yield b.emit(ir.Load(OVERFLOW_CLASS), owner)
        b.state, b.at = fits, at
        yield owner


@specialises(ops.ARITY)
def arity(b: Builder, closure: Node) -> Node | None:
    known = closure.sub.sub if closure.sub else None
    return b.constant(INT, known.arity - known.has_rest) if known else None


@inlines("type")
def type_name(b: Builder, value: Node) -> Node | None:
    expected = expected_types(b, value, 1)
    names = {name for type, name in enumerate(LOX_TYPE_NAMES) if expected >> type & 1}
    if len(names) != 1:
        return None
    if b.types_of(value) & ~expected:
        guard(b, type_test(b, value, expected), Bet.TYPE, describe_types(expected), value, expected)
    return literal(b, names.pop().encode())
