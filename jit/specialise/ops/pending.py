"""Escapes, and what a `finally` gets. An escape that is caught in its own unit is only a jump."""

from collections.abc import Iterator

from interp.bytecode import ops
from interp.native.calls.compiled import hold_compiled
from interp.native.heap.objects import Kind
from interp.native.types import Type, mask
from jit.ir import ops as ir
from jit.ir.graph import Node
from jit.ir.memory import ALLOCATION, PENDING_TAG, PENDING_VALUE
from jit.ir.refs import RefKind
from jit.records import Place
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import boxed, expected_types, require
from jit.specialise.building.guards import bet_on_no_error
from jit.specialise.building.objects import allocate, read
from jit.specialise.ops.comparison import equal
from jit.specialise.ops.table import specialises

PENDINGS = mask(Type.PENDING)


def is_escape(b: Builder, value: Node) -> bool:
    """Whether it is known to be. Compiled code allocates no other pending value itself."""
    return isinstance(value.op, ir.Allocate | ir.Virtual) and b.types_of(value) == PENDINGS


@specialises(ops.ESCAPE)
def escape(b: Builder, tag: Node, value: Node) -> Node | None:
    if not bet_on_no_error(b, b.negated(equal(b, tag, b.nil))):
        return None
    return allocate(b, Kind.PENDING, 1, [tag, value, b.nil, b.address(RefKind.STEP, b.at.place)])


@specialises(ops.CAUGHT)
def caught(b: Builder, pending: Node, tag: Node) -> Iterator[Node | None]:
    at = b.at
    if expected_types(b, pending, 0) != PENDINGS:
        yield None
        return
    require(b, pending, Type.PENDING)
    same = equal(b, read(b, pending, PENDING_TAG), tag)
    if not at.fall_back or same.value is True:
        yield read(b, pending, PENDING_VALUE) if bet_on_no_error(b, same) else None
        return
    matches, b.state = b.branch(same)
    at.fall_back()
    b.state, b.at = matches, at
    yield read(b, pending, PENDING_VALUE)


def hold(b: Builder, thrown: Node, is_new: bool, left: tuple[Place, ...]) -> Node:
    """`left` are the steps that the throw has come through in this unit, outermost first."""
    if is_escape(b, thrown):
        return thrown
    steps = [b.address(RefKind.STEP, place) for place in reversed(left)]
    op = ir.CallRuntime(hold_compiled, None, ALLOCATION, repeats=False, row_from=3)
    return b.emit(op, boxed(b, thrown, may_leave=False), b.word(is_new), b.word(len(steps)), *steps)
