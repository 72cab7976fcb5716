"""Finds out what a call step calls, so that it can be inlined or called directly."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, repeat
from typing import NamedTuple

from interp.bytecode import ops
from interp.bytecode.literals import Symbol
from interp.lowering import address
from interp.machine.subs import LoadedSub
from interp.native.calls import compiled
from interp.native.heap.objects import EXTENT_SHIFT, Array, Builtin
from interp.native.heap.state import NARROW_FRAME
from interp.native.state.globals import rule_global
from interp.native.state.units import NO_GUARD, Deferred
from interp.native.types import LISTS, Type
from jit.feedback.facts import constant_in, sub_at
from jit.feedback.shapes import KnownShape, KnownTable, Location, Method
from jit.ir import ops as ir
from jit.ir.graph import BOXED, WORD, Node
from jit.ir.memory import (
    BOUND_METHOD,
    BOUND_RECEIVER,
    CLASS_STAND_IN,
    CLASS_TABLE,
    CLOSURE_SUB,
    ITEMS,
    LENGTHS,
    LIST_ARRAY,
    word,
)
from jit.ir.refs import Ref, RefKind
from jit.records import Bet, Place
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import boxed, convert, expected_types, literal, require
from jit.specialise.building.counts import defer, flush
from jit.specialise.building.guards import (
    USUAL_TARGETS,
    bet_on_no_error,
    checkpoint,
    deoptimise,
    guard,
    one_of,
    record_bet,
    switch,
)
from jit.specialise.building.objects import INLINE_WORDS, extent_of, new_list, read
from jit.specialise.building.runtime_calls import wait
from jit.specialise.ops import fields
from jit.specialise.ops.builtins import call_builtin
from jit.specialise.ops.table import specialises
from jit.specialise.ops.types import INSTANCES, StandIn, by_stand_in

# A processor predicts a row of comparisons far better than one jump with many targets, but a call
# to each is much to compile. Past this many callees, a step looks its callee up instead.
FRUGAL_CALLEES = 4
EARLY = 150  # steps into a thorough unit, until which it may have more than the usual number
BY_SUB = (Type.CLOSURE, Type.BOUND)
SLOW_CALLS = {ops.CALL: compiled.call_megamorphic, ops.INVOKE: compiled.invoke_megamorphic}
SLOW_CALLS[ops.RESUME] = compiled.resume_from


class Callee(NamedTuple):
    """A sub about to be called. `skipped` is 1 if its frame starts after the callee's slot."""

    sub: LoadedSub
    closure: Node | None  # if it uses that
    arguments: list[Node]
    skipped: int

    @property
    def slots(self) -> list[Node]:
        return [*self.arguments, self.closure] if self.closure else self.arguments


Outcome = Callee | Node | None  # or else the result, or else to make the call the slow way


def _accepts(sub: LoadedSub, count: int) -> bool:
    most = sub.sub.arity + INLINE_WORDS - 1 if sub.sub.has_rest else sub.sub.arity
    return sub.sub.required <= count <= most and sub.size <= NARROW_FRAME


def _callee(
    b: Builder,
    sub: LoadedSub | None,
    closure: Callable[[], Node],
    arguments: list[Node],
    skipped: int,
) -> Callee | None:
    """`closure` is a function, so that nothing is loaded for a sub that has no use for it."""
    if not sub or not _accepts(sub, len(arguments)):
        return None
    named, missing = sub.sub.arity - sub.sub.has_rest, len(arguments) - sub.sub.required
    given = arguments[:named] + [literal(b, each) for each in sub.sub.defaults[missing:]]
    given += [new_list(b, arguments[named:])] if sub.sub.has_rest else []
    return Callee(sub, closure() if sub.flow.uses_closure else None, given, skipped)


@specialises(ops.CALL, ops.TAIL_CALL)
def call(b: Builder, callee: Node, *rest: Node, may_send: bool = True) -> Iterator[Outcome]:
    arguments = list(rest)
    if callee.sub:
        yield _callee(b, callee.sub, lambda: callee, arguments, 1)
        return
    if isinstance(callee.op, ir.Address) and callee.op.ref.kind is RefKind.BUILTIN:
        yield call_builtin(b, callee.op.ref.target, arguments)
        return
    if may_send and expected_types(b, callee, 0) == INSTANCES and (name := _ruled_name(b, "call")):
        yield from _send(b, StandIn(callee), name, [callee, *arguments])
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
            yield _callee(b, sub, lambda: callee, arguments, 1)
    elif type == Type.BOUND:
        require(b, callee, Type.BOUND, Bet.TARGET)
        method = read(b, callee, BOUND_METHOD)
        for sub in _by_sub(b, method, [target for _, target in seen]):
            yield _callee(b, sub, lambda: method, [read(b, callee, BOUND_RECEIVER), *arguments], 0)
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
    return _callee(
        b, method.sub, lambda: fields.class_entry(b, owner(), method.number), arguments, 0
    )


def _new(b: Builder, owner: Node, table: KnownTable) -> Node | None:
    if not (shape := address(table.native.fresh)):
        return None
    _require_table(b, owner, table)
    b.decisions.assumptions[table] = None  # or its instances would be born out of date
    return fields.new_instance(b, owner, b.shapes.shape(shape))


def _construct(b: Builder, owner: Node, table: KnownTable, arguments: list[Node]) -> Outcome:
    init = fields.method_of(b, table, "init")
    if not (_accepts(init.sub, 1 + len(arguments)) if init else not arguments):
        return None
    instance = _new(b, owner, table) if init or "init" not in table.methods else None
    return (
        _method(b, lambda: owner, init, [instance, *arguments]) if init and instance else instance
    )


@specialises(ops.NEW)
def new(b: Builder, owner: Node) -> Node | None:
    """Many classes may share this step, but a class method's caller has told which this is."""
    if not b.may_bet(Bet.TARGET) or not b.types_of(owner) >> Type.CLASS & 1:
        return None
    tables = [target for type, target in b.at.seen.callees if type == Type.CLASS]
    if len(tables) != 1 and b.types_of(owner) == 1 << Type.CLASS:
        shapes = b.shapes_of(read(b, owner, CLASS_STAND_IN))
        tables = [address(shape.table.native.describes) for shape in shapes]
    return _new(b, owner, b.shapes.table(tables[0])) if len(tables) == 1 and tables[0] else None


@specialises(ops.CALL_LIST)
def call_list(b: Builder, callee: Node, items: Node) -> Iterator[Outcome]:
    """If the list was made in this unit, its length is very likely still the same."""
    is_new = isinstance(items.op, ir.Allocate | ir.Virtual) and b.types_of(items) == LISTS
    if is_new:
        count = items.args[0].value >> EXTENT_SHIFT
        if bet_on_no_error(b, b.compare(ir.EQ, extent_of(b, items, LENGTHS), count)):
            array = read(b, items, LIST_ARRAY)
            words = (word(Array, "items", ITEMS, index) for index in range(count))
            yield from call(b, callee, *(read(b, array, each) for each in words))
            return
    yield None


@specialises(ops.INVOKE)
def invoke(b: Builder, receiver: Node, *arguments: Node) -> Iterator[Outcome]:
    name = b.at.step.operand[0]
    for holder in by_stand_in(b, receiver, name):
        yield from _send(b, holder, name, [receiver, *arguments]) if holder else [None]


class _Found(NamedTuple):
    """A method, with only what its call needs, so that many shapes can share a path."""

    method: Method
    overflows: bool
    is_missing: bool  # it stands in for the one that was asked for


def _find(b: Builder, table: KnownTable, name: str, overflows: bool) -> _Found | None:
    is_missing = name not in table.methods and b.at.step.op is ops.INVOKE
    method = fields.method_of(b, table, _ruled_name(b, "missing_method") if is_missing else name)
    if method and not method.sub.flow.uses_closure:
        return _Found(Method(method.sub, 0), False, is_missing)
    return _Found(method, overflows, is_missing) if method else None


def _ruled_name(b: Builder, rule: str) -> str | None:
    name = rule_global(b.at.place.sub.sub.namespace, rule)
    if (fact := b.given(constant_in, name)) and isinstance(fact.target, Symbol):
        b.decisions.assumptions[name] = None
        return fact.target.name
    return None


def _send(b: Builder, holder: StandIn, name: str, row: list[Node]) -> Iterator[Outcome]:
    def look_up(shape: KnownShape) -> Location | _Found | None:
        if name in shape.fields and name not in shape.table.defaults:
            return shape.fields[name] if b.at.step.op is ops.INVOKE else None
        return _find(b, shape.table, name, shape.overflows)

    instance, table = holder
    if not table and _are_too_many(b, len(set(map(look_up, fields.possible_shapes(b, instance))))):
        yield None
        return
    for found in [_find(b, table, name, False)] if table else fields.by_shape(b, instance, look_up):
        if isinstance(found, Location):
            yield from call(b, fields.read_field(b, instance, found), *row[1:], may_send=False)
        elif not found or (found.is_missing and len(row) > INLINE_WORDS):
            yield None
        else:
            given = (
                [row[0], literal(b, Symbol(name)), new_list(b, row[1:])]
                if found.is_missing
                else row
            )
            owner = partial(fields.class_of, b, instance, found.overflows)
            yield _method(b, owner, found.method, given)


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
    function = SLOW_CALLS.get(b.at.step.op, compiled.call_slowly)
    if function is compiled.resume_from and b.hooks.watches_frames:
        function = compiled.call_slowly
    b.note_slow()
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
