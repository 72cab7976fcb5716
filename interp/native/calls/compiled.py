"""Small functions that only compiled code calls."""

from interp.lowering import Ptr, Value, address, handler, indirect, likely, native
from interp.lowering.functions import inline_handler
from interp.native.calls.calling import call_any, call_code, call_reentrant, call_unit, end_call
from interp.native.calls.polling import poll
from interp.native.calls.switching import next_item, resume
from interp.native.errors import begin_throw
from interp.native.heap.allocation import is_young, remember
from interp.native.heap.objects import Bound, Builtin, Kind, is_kind, object_at
from interp.native.heap.state import LAZY_DEOPT, Frame
from interp.native.heap.values import FAIL, NIL, PAYLOAD
from interp.native.ops.classes import class_of, field_at, method_at, stand_in
from interp.native.ops.coroutines import is_coroutine
from interp.native.ops.messages import error_message
from interp.native.ops.pending import hold
from interp.native.ops.shapes import member_of
from interp.native.ops.variables import code_of, is_closure
from interp.native.state.classes import A_FIELD
from interp.native.state.code import Code, Step
from interp.native.state.thread import Status, Thread
from interp.native.state.units import REGISTER_PARAMETERS, Form, Link, Unit
from interp.native.tiering.tiers import (
    body,
    box,
    can_enter,
    deliver,
    form_of,
    install,
    is_installed,
    request,
    unbox,
)


@native
def remember_once(tc: Thread, slot: Ptr[Value]) -> Value:
    """For a slot that is initialised: if it points into the nursery, it is remembered already."""
    if not is_young(tc, slot[0]):
        remember(tc, slot)
    return NIL


@native(collects=True)
def poll_compiled(tc: Thread, top: Frame) -> Value:
    tc.frame = top
    return poll(tc)


@native(cold=True)
def outgrow(tc: Thread, unit: Unit) -> int:
    """A frugal unit's countdown has run out. Gives 1 if another has taken its place."""
    unit.countdown, unit.outgrown = 32 * tc.vm.tiering.tick, True
    if is_installed(unit):
        unit.entry.info.heat += unit.countdown // 16  # it has far less to gain than the interpreter
        request(tc, Frame(0), unit.entry)
        install(tc, unit.entry)
    return int(not is_installed(unit))


@native
def can_catch(tc: Thread, top: Frame) -> Value:
    """A call has given FAIL. Gives FAIL again unless the caller may go on to its handler."""
    return NIL if tc.failure.status == Status.THROWING and not top.pc & LAZY_DEOPT else FAIL


@native(cold=True)
def catch_error(tc: Thread, step: Step, counts: int) -> Value:
    """An op has given FAIL in a `try`. Gives the message to catch, if that was for an error."""
    if tc.failure.status != Status.ERROR:
        return FAIL
    message, tc.failure.trace_length = error_message(tc, step), 0
    if message != FAIL and counts:
        step.info.failures += 1
        tc.ops -= step.info.refund
    return message


@native
def has_refused(tc: Thread) -> Value:
    """An op that has a fallback has given FAIL. Gives FAIL again unless that was for an error."""
    return NIL if tc.failure.status == Status.ERROR else FAIL


@native
def hold_compiled(tc: Thread, thrown: Value, is_new: int, count: int, steps: Ptr[Step]) -> Value:
    """`hold`, for a throw that also leaves these steps. If it `is_new`, it starts at the first."""
    failure = tc.failure
    if is_new:
        begin_throw(tc, thrown)
    for at in range(count):
        failure.trace[failure.trace_length + at] = steps[at]
    failure.trace_length += count
    return hold(tc, thrown)


@native
def sub_to_call(tc: Thread, callee: Value, count: int) -> Value:
    """The Code of a closure that takes this many arguments, or else FAIL."""
    return (
        Value(address(code_of(callee)))
        if is_closure(callee) and code_of(callee).takes == count
        else FAIL
    )


# These have the type of compiled code, so that they can jump to it.


@inline_handler
def jump_to_code(tc: Thread, frame: Frame, slots: Ptr[Value], code: int, b: int, c: int) -> int:
    """Run a sub whose arguments and closure are in its slots, for a boxed result."""
    enter = Code(code).steps
    unit, frame.slots = Unit(enter.unit), slots
    if unit and not unit.once:
        if likely(unit.forms == 0):
            return indirect(body, unit.body)(tc, frame, slots, slots[0], slots[1], slots[2])
        if can_enter(tc, frame, unit):
            if form_of(unit, 0) != Form.BOXED:  # no jump, but such a unit makes no tail calls
                return call_unit(tc, frame, unit)
            a, b = unbox(slots[0], form_of(unit, 1)), unbox(slots[1], form_of(unit, 2))
            return indirect(body, unit.body)(
                tc, frame, slots, a, b, unbox(slots[2], form_of(unit, 3))
            )
    if tc.native.entry_frame == frame:  # after a tail call: that interpreter must have it back
        frame.pc, tc.frame, tc.failure.status = address(enter), frame, Status.RESUME
        return FAIL
    return indirect(body, enter.handler)(tc, frame, slots, address(enter), b, c)


@handler
def tail_call(tc: Thread, frame: Frame, slots: Ptr[Value], code: int, b: int, c: int) -> int:
    Code(code).is_looked_up = True
    return jump_to_code(tc, frame, slots, code, b, c)


@inline_handler
def jump_from(tc: Thread, caller: Frame, slots: Ptr[Value], step: int, code: int, c: int) -> int:
    """`c` is the closure."""
    tc.site, slots[Code(code).arity], Code(code).is_looked_up = Step(step), Value(c), True
    return jump_to_code(tc, caller + 1, slots, code, step, c)


@inline_handler
def call_value(tc: Thread, caller: Frame, row: Ptr[Value], step: int, count: int, c: int) -> int:
    """`call_any` of `c`, with a short way for what needs no checks but its count."""
    callee = Value(c)
    if is_closure(callee) and code_of(callee).takes == count - 1:
        return jump_from(tc, caller, row + 1, step, address(code_of(callee)), callee)
    if is_kind(callee, Kind.BOUND) and code_of(Bound(callee & PAYLOAD).method).takes == count:
        row[0], method = Bound(callee & PAYLOAD).receiver, Bound(callee & PAYLOAD).method
        return jump_from(tc, caller, row, step, address(code_of(method)), method)
    if callee == tc.vm.resume and 2 <= count <= 3 and not tc.vm.watches_frames:
        return resume_from(tc, caller, row + 1, step, count - 1, c)
    if callee == tc.vm.more and count == 3 and is_coroutine(row[2]) and not tc.vm.watches_frames:
        return next_item_from(tc, caller, row + 1, step, count, c)
    builtin = Builtin(callee & PAYLOAD)
    if is_kind(callee, Kind.BUILTIN) and builtin.reenters and builtin.most == count - 1:
        tc.frame, tc.site = caller, Step(step)
        tc.arguments, tc.argument_count = row + 1, count - 1
        return end_call(tc, caller, Step(step), call_reentrant(tc, caller, Step(step), callee))
    return call_any(tc, caller, Step(step), row, count)


@handler
def resume_from(tc: Thread, caller: Frame, row: Ptr[Value], step: int, count: int, c: int) -> int:
    """A short way to the built-in, whose arguments are the row."""
    result = resume(tc, caller + 1, row, row[1] if count > 1 else NIL)
    tc.frame = caller
    return end_call(tc, caller, Step(step), result)


@handler
def next_item_from(
    tc: Thread, caller: Frame, row: Ptr[Value], step: int, count: int, c: int
) -> int:
    """The same, for the built-in that a loop over a coroutine calls."""
    result = next_item(tc, caller + 1, row)
    tc.frame = caller
    return end_call(tc, caller, Step(step), result)


@handler
def call_megamorphic(
    tc: Thread, caller: Frame, row: Ptr[Value], step: int, count: int, c: int
) -> int:
    return call_value(tc, caller, row, step, count, row[0])


@handler
def invoke_megamorphic(
    tc: Thread, caller: Frame, row: Ptr[Value], step: int, count: int, c: int
) -> int:
    """`call_any`, with a short way through the cache of members."""
    instance = stand_in(Step(step), row[0])
    if instance != NIL:
        member = member_of(tc, object_at(instance).extent, Step(step).operand)
        code = member.code
        if likely(address(code) != 0) and code.takes == count:
            closure = method_at(class_of(instance), member.index) if code.uses_closure else NIL
            return jump_from(tc, caller, row, step, address(code), closure)
        if member.index == A_FIELD:
            return call_value(tc, caller, row, step, count, field_at(instance, member.place)[0])
    return call_any(tc, caller, Step(step), row, count)


@handler
def call_slowly(tc: Thread, caller: Frame, row: Ptr[Value], step: int, count: int, c: int) -> int:
    return call_any(tc, caller, Step(step), row, count)


@handler
def interpreter_stub(tc: Thread, frame: Frame, slots: Ptr[Value], a: int, b: int, c: int) -> int:
    """The body of a link that leads to no compiled code. The caller has put the link in `pc`."""
    link = Link(frame.pc)
    code = link.entry.code
    if link.forms:
        a, b, c = (
            box(tc, a, form_of(link, 1)),
            box(tc, b, form_of(link, 2)),
            box(tc, c, form_of(link, 3)),
        )
    for index in range(min(code.arity, REGISTER_PARAMETERS)):
        slots[index] = Value(a if index == 0 else b if index == 1 else c)
    if form_of(link, 0) == Form.BOXED:
        return jump_to_code(tc, frame, slots, address(code), b, c)
    frame.slots = slots
    return deliver(tc, link, call_code(tc, frame, code))
