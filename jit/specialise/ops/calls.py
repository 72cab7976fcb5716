"""Finds out what a call step calls, so that it can be inlined or called directly."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, repeat
from typing import NamedTuple

from interp.bytecode import ops
from interp.lowering import address
from interp.machine.subs import LoadedSub
from interp.native.calls import compiled
from interp.native.heap.objects import Builtin
from interp.native.heap.state import NARROW_FRAME
from interp.native.state.units import NO_GUARD, Deferred
from interp.native.types import Type
from jit.feedback.facts import sub_at
from jit.feedback.shapes import KnownShape, KnownTable, Location, Method
from jit.ir import ops as ir
from jit.ir.graph import BOXED, WORD, Node
from jit.ir.memory import BOUND_METHOD, BOUND_RECEIVER, CLASS_TABLE, CLOSURE_SUB
from jit.ir.refs import Ref, RefKind
from jit.records import Bet, Place
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import boxed, convert, require
from jit.specialise.building.counts import defer, flush
from jit.specialise.building.guards import (
    USUAL_TARGETS,
    checkpoint,
    deoptimise,
    guard,
    one_of,
    record_bet,
    switch,
)
from jit.specialise.building.objects import read
from jit.specialise.building.runtime_calls import wait
from jit.specialise.ops import fields
from jit.specialise.ops.builtins import call_builtin
from jit.specialise.ops.table import specialises

# A processor predicts a row of comparisons far better than one jump with many targets, but a call
# to each is much to compile. Past this many callees, a step looks its callee up instead.
FRUGAL_CALLEES = 4
EARLY = 150  # steps into a thorough unit, until which it may have more than the usual number
BY_SUB = (Type.CLOSURE, Type.BOUND)
SLOW_CALLS = {ops.CALL: compiled.call_megamorphic, ops.INVOKE: compiled.invoke_megamorphic}


class Callee(NamedTuple):
    """A sub about to be called. `skipped` is 1 if its frame starts after the callee's slot."""

    sub: LoadedSub
    closure: Node | None  # if it has captures
    arguments: list[Node]
    skipped: int

    @property
    def slots(self) -> list[Node]:
        return [*self.arguments, self.closure] if self.closure else self.arguments


Outcome = Callee | Node | None  # or else the result, or else to make the call the slow way


def _callee(
    sub: LoadedSub | None, closure: Callable[[], Node], arguments: list[Node], skipped: int
) -> Callee | None:
    """`closure` is a function, so that nothing is loaded for a sub with no captures."""
    if not sub or sub.sub.arity != len(arguments) or sub.size > NARROW_FRAME:
        return None
    return Callee(sub, closure() if sub.sub.captures else None, arguments, skipped)


@specialises(ops.CALL, ops.TAIL_CALL)
def call(b: Builder, callee: Node, *rest: Node) -> Iterator[Outcome]:
    arguments = list(rest)
    if callee.sub:
        yield _callee(callee.sub, lambda: callee, arguments, 1)
        return
    if isinstance(callee.op, ir.Address) and callee.op.ref.kind is RefKind.BUILTIN:
        yield call_builtin(b, callee.op.ref.target, arguments)
        return
    seen = b.at.seen.callees if b.may_bet(Bet.TARGET) and callee.rep is BOXED else []
    type, target = seen[0] if seen else (Type.NIL, 0)
    if not target or b.at.seen.is_megamorphic or any(other != type for other, _ in seen):
        yield None
    elif _are_too_many(b, len(seen)):
        yield None
    elif not b.types_of(callee) >> type & 1 or (len(seen) > 1 and type not in BY_SUB):
        yield None
    elif type == Type.CLOSURE:
        require(b, callee, Type.CLOSURE, Bet.TARGET)
        for sub in _by_sub(b, callee, [target for _, target in seen]):
            yield _callee(sub, lambda: callee, arguments, 1)
    elif type == Type.BOUND:
        require(b, callee, Type.BOUND, Bet.TARGET)
        method = read(b, callee, BOUND_METHOD)
        for sub in _by_sub(b, method, [target for _, target in seen]):
            yield _callee(sub, lambda: method, [read(b, callee, BOUND_RECEIVER), *arguments], 0)
    elif type == Type.CLASS:
        yield _construct(b, callee, b.shapes.table(target), arguments)
    elif Builtin(target).reenters:
        yield None
    else:
        name = b.machine.builtin_names[Builtin(target).extent]
        same = b.compare(ir.EQ, callee, b.address(RefKind.BUILTIN, name, 1 << Type.BUILTIN))
        guard(b, same, Bet.TARGET, "the same built-in", callee)
        yield call_builtin(b, name, arguments)


def _are_too_many(b: Builder, callees: int) -> bool:
    if not b.plan.frugal_for:
        return callees > USUAL_TARGETS and (b.at.depth > 1 or b.decisions.size > EARLY)
    b.decisions.could_be_better |= callees > FRUGAL_CALLEES
    return callees > FRUGAL_CALLEES


def _by_sub(b: Builder, closure: Node, codes: list[int]) -> Iterator[LoadedSub | None]:
    code, subs = read(b, closure, CLOSURE_SUB, WORD), [sub_at(b.machine, each) for each in codes]
    cases, expected = [[b.address(RefKind.CODE, sub)] for sub in subs], " or ".join(map(str, subs))
    if len(subs) == 1:
        guard(b, one_of(b, code, cases[0]), Bet.TARGET, expected, closure)
        yield subs[0]
    else:
        for way in switch(b, code, cases, expected, closure):
            yield None if way is None else subs[way]


def _require_table(b: Builder, owner: Node, table: KnownTable) -> None:
    require(b, owner, Type.CLASS, Bet.TARGET)
    same = b.compare(ir.EQ, read(b, owner, CLASS_TABLE, WORD), b.address(RefKind.TABLE, table))
    guard(b, same, Bet.TARGET, table.name, owner)


def _method(
    b: Builder, owner: Callable[[], Node], method: Method, arguments: list[Node]
) -> Callee | None:
    return _callee(method.sub, lambda: fields.method_closure(b, owner(), method), arguments, 0)


def _construct(b: Builder, owner: Node, table: KnownTable, arguments: list[Node]) -> Outcome:
    init, root = fields.method_of(b, table, "init"), table.native.root
    if (
        table.native.is_current.broken
        or not root
        or len(arguments) != (init.sub.sub.arity - 1 if init else 0)
    ):
        return None
    _require_table(b, owner, table)
    instance = fields.new_instance(b, owner, b.shapes.shape(address(root)))
    return _method(b, lambda: owner, init, [instance, *arguments]) if init else instance


@specialises(ops.INVOKE)
def invoke(b: Builder, receiver: Node, *arguments: Node) -> Iterator[Outcome]:
    name = b.at.step.operand[0]

    def look_up(shape: KnownShape) -> Location | tuple[Method, bool] | None:
        if name in shape.fields:
            return shape.fields[name]
        method = fields.method_of(b, shape.table, name)
        if method and not method.sub.sub.captures:  # then it doesn't matter where its closure is
            return Method(method.sub, 0), False
        return (method, shape.overflows) if method else None

    if _are_too_many(b, len(set(map(look_up, fields.possible_shapes(b, receiver))))):
        yield None
        return
    for found in fields.by_shape(b, receiver, look_up):
        if isinstance(found, Location):
            yield from call(b, fields.read_field(b, receiver, found), *arguments)
        elif found:
            yield _method(
                b, partial(fields.class_of, b, receiver, found[1]), found[0], [receiver, *arguments]
            )
        else:
            yield None


@specialises(ops.INVOKE_SUPER)
def invoke_super(b: Builder, *row: Node) -> Outcome:
    seen, owner = b.at.seen.callees, row[-1]
    if len(seen) == 1 and b.may_bet(Bet.TARGET) and b.types_of(owner) >> Type.CLASS & 1:
        table = b.shapes.table(seen[0][1])
        if method := fields.method_of(b, table, b.at.step.operand[0]):
            _require_table(b, owner, table)
            return _method(b, lambda: owner, method, list(row[:-1]))
    return None


def call_slowly(b: Builder, row: list[Node]) -> Node:
    b.note_slow()
    function = SLOW_CALLS.get(b.at.step.op, compiled.call_slowly)
    return wait(b, ir.CallAny(function), [boxed(b, node) for node in row])


def call_directly(b: Builder, callee: Callee) -> Node | None:
    """Through the sub's link, which leads to its compiled code whenever it has any."""
    sub, signature = callee.sub, b.planner.signature(callee.sub)
    pairs = list(zip(callee.slots, chain(signature.parameters, repeat(BOXED)), strict=False))
    if any(node.rep is not rep is not BOXED for node, rep in pairs) and not b.may_bet(Bet.ARGUMENT):
        return None
    args = [convert(b, node, rep, Bet.ARGUMENT) for node, rep in pairs]
    is_itself = b.plan.entry == (sub, 0) and signature == b.plan.signature
    link = None if is_itself else Ref(RefKind.LINK, (sub, signature))
    number = record_bet(b, Bet.RESULT, f"a result that is {signature.result}", blame=Place(sub, 0))
    defer(b, Deferred.SITE)
    return wait(b, ir.CallSub(str(sub), link, *signature, number), args)


def tail_call(b: Builder, callee: Callee | None) -> None:
    """Jump to the callee, in this frame. Its result is passed on unseen, so it must be boxed."""
    if b.plan.signature.result is not BOXED:
        return deoptimise(b)
    if callee:
        code, slots = b.address(RefKind.CODE, callee.sub), [boxed(b, each) for each in callee.slots]
    else:  # the interpreter deals with anything but a closure
        closure, *arguments = (boxed(b, each) for each in b.at.inputs)
        state, slots = checkpoint(b), [*arguments, closure]
        code = b.emit(
            ir.CallRuntime(compiled.sub_to_call, NO_GUARD),
            closure,
            b.word(len(arguments)),
            rep=WORD,
        )
        code.exit = state
    defer(b, Deferred.SITE)
    defer(b, Deferred.RETURN)
    flush(b)
    b.emit(ir.TAIL_CALL, code, *slots)
    return None
