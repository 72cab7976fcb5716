"""Specialises calls: finds out what is called, and then inlines it or calls it directly."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from interp.lowering import address
from interp.machine.subs import LoadedSub
from interp.native.calls.calling import call_any
from interp.native.calls.compiled import call_megamorphic, invoke_megamorphic
from interp.native.heap import values
from interp.native.heap.objects import Builtin
from interp.native.heap.state import NARROW_FRAME
from interp.native.heap.values import Tag
from interp.native.state.units import REGISTER_PARAMETERS
from interp.native.types import Type
from jit.feedback.shapes import KnownShape, KnownTable, Location, Method
from jit.ir.graph import ALLOCATION, BOXED, EVERYTHING, WORD, Node, mask
from jit.records import Place
from jit.specialise.builder import Builder
from jit.specialise.conversions import boxed, convert, require
from jit.specialise.ops import fields
from jit.specialise.ops.builtins import call_builtin
from jit.specialise.ops.objects import read, sub_at

MAX_CALLEES = 4
SLOW_CALLS = {"call": call_megamorphic, "invoke": invoke_megamorphic, "invoke_super": call_any}


class Callee(NamedTuple):
    """A sub about to be called. `skipped` is 1 if its frame starts after the callee's slot."""

    sub: LoadedSub
    closure: Node | None  # if it has captures
    arguments: list[Node]
    skipped: int


Outcome = Callee | Node | None  # or else the result, or else to make the call the slow way


def _callee(sub: LoadedSub, closure: Any, arguments: list[Node], skipped: int) -> Callee | None:
    """`closure` is a function, so that nothing is loaded for a sub with no captures."""
    if sub.sub.arity != len(arguments) or sub.size > NARROW_FRAME:
        return None
    return Callee(sub, closure() if sub.sub.captures else None, arguments, skipped)


def call_value(b: Builder, callee: Node, arguments: list[Node]) -> Iterator[Outcome]:
    if isinstance(callee.known, LoadedSub):
        yield _callee(callee.known, lambda: callee, arguments, 1)
        return
    if callee.op == "constant" and callee.types == mask(Type.BUILTIN):
        yield _builtin(b, callee.data & values.PAYLOAD, arguments)
        return
    seen = b.seen.callees if b.trusts("target") and callee.rep == BOXED else []
    kind, target = seen[0] if seen else (Type.NIL, 0)
    if not target or len(seen) > MAX_CALLEES or any(other != kind for other, _ in seen):
        yield None
    elif not b.types_of(callee) & mask(kind) or (len(seen) > 1 and kind != Type.CLOSURE):
        yield None
    elif kind == Type.CLOSURE:
        require(b, callee, kind, "target")
        for sub in _by_sub(b, callee, [target for _, target in seen]):
            yield _callee(sub, lambda: callee, arguments, 1)
    elif kind == Type.BOUND:
        require(b, callee, kind, "target")
        method = read(b, callee, 2, "constant")
        for sub in _by_sub(b, method, [target]):
            yield _callee(sub, lambda: method, [read(b, callee, 1, "constant"), *arguments], 0)
    elif kind == Type.CLASS:
        yield _construct(b, callee, b.shapes.table(target), arguments)
    else:
        same = b.compare("eq", callee, values.tagged(target, Tag.OBJECT))
        b.guard(same, "target", "the same built-in", callee)
        yield _builtin(b, target, arguments)


def _by_sub(b: Builder, closure: Node, codes: list[int]) -> Iterator[LoadedSub]:
    code = b.pure("load", WORD, closure, data=8, memory="constant")
    subs = [sub_at(b, each) for each in codes]
    expected = " or ".join(sub.sub.name for sub in subs)
    if len(codes) == 1:
        b.guard(b.compare("eq", code, codes[0]), "target", expected, closure)
        yield subs[0]
    else:
        yield from (subs[way] for way in b.switch(code, [[at] for at in codes], expected, closure))


def _builtin(b: Builder, at: int, arguments: list[Node]) -> Node | None:
    builtin = Builtin(at)
    if builtin.reenters or not builtin.fewest <= len(arguments) <= builtin.most:
        return None
    return call_builtin(b, b.machine.builtin_names[builtin.extent], arguments)


def _require_table(b: Builder, owner: Node, table: KnownTable) -> None:
    require(b, owner, Type.CLASS, "target")
    found = b.pure("load", WORD, owner, data=8, memory="class")
    b.guard(b.compare("eq", found, address(table.native)), "target", table.name, owner)


def _method(b: Builder, owner: Any, method: Method, arguments: list[Node]) -> Callee | None:
    return _callee(method.sub, lambda: fields.method_closure(b, owner(), method), arguments, 0)


def _construct(b: Builder, owner: Node, table: KnownTable, arguments: list[Node]) -> Outcome:
    init, root = fields.method_of(b, table, b.machine.thread.vm.init), table.native.root
    if (
        table.native.is_current.broken
        or not root
        or len(arguments) != (init.sub.sub.arity - 1 if init else 0)
    ):
        return None
    _require_table(b, owner, table)
    instance = fields.new_instance(b, owner, b.shapes.shape(address(root)))
    return _method(b, lambda: owner, init, [instance, *arguments]) if init else instance


def call(b: Builder, callee: Node, *arguments: Node) -> Iterator[Outcome]:
    return call_value(b, callee, list(arguments))


def invoke(b: Builder, receiver: Node, *arguments: Node) -> Iterator[Outcome]:
    name = fields.name_here(b)

    def meaning(shape: KnownShape) -> Any:
        if name in shape.fields:
            return shape.fields[name]
        method = fields.method_of(b, shape.table, name)
        if method and not method.sub.sub.captures:  # then it doesn't matter where its closure is
            return Method(method.sub, 0), False
        return method and (method, shape.overflows)

    for found in fields.by_shape(b, receiver, meaning):
        if isinstance(found, Location):
            yield from call_value(b, fields.read_field(b, receiver, found, name), list(arguments))
        elif found:
            owner = partial(fields.class_of, b, receiver, found[1])
            yield _method(b, owner, found[0], [receiver, *arguments])
        else:
            yield None


def invoke_super(b: Builder, *row: Node) -> Iterator[Outcome]:
    seen, owner, method = b.seen.callees, row[-1], None
    if len(seen) == 1 and b.trusts("target") and b.types_of(owner) & mask(Type.CLASS):
        table = b.shapes.table(seen[0][1])
        if method := fields.method_of(b, table, fields.name_here(b)):
            _require_table(b, owner, table)
    yield method and _method(b, lambda: owner, method, list(row[:-1]))


def _wait(b: Builder, op: str, rep: str, args: list[Node], data: Any) -> Node:
    """A call that this frame waits for, at a safepoint."""
    b.pay()
    node = b.effect(op, rep, *args, data=data)
    node.exit, b.waits = b.frame_state(waiting=True), True
    b.kill(EVERYTHING, ALLOCATION)
    for loop in b.state.loops:
        loop.has_safepoint = True
    return node


def call_slowly(b: Builder, row: list[Node]) -> Node:
    function = SLOW_CALLS[b.place.sub.steps[b.place.step].op.name]
    args = [boxed(b, node) for node in row]
    return _wait(b, "call_any", BOXED, args, (function, b.native_step().data))


def call_directly(b: Builder, callee: Callee) -> Node | None:
    """Through the sub's link, which leads to its compiled code whenever it has any."""
    link, signature = b.link(callee.sub)
    reps = signature.parameters + (BOXED,) * (len(callee.arguments) - REGISTER_PARAMETERS)
    pairs = list(zip(callee.arguments, reps, strict=True))
    if any(node.rep != rep != BOXED for node, rep in pairs) and not b.trusts("argument"):
        return None
    args = [convert(b, node, rep, "argument") for node, rep in pairs]
    if callee.closure:
        args.append(callee.closure)
    own = callee.sub is b.plan.entry.sub and not b.plan.entry.step and signature == b.plan.signature
    number = b.speculation("result", f"a result that is {signature.result}", Place(callee.sub, 0))
    target = (0 if own else link, len(signature.parameters), number)
    b.note_call_site()
    return _wait(b, "call_sub", signature.result, args, target)
