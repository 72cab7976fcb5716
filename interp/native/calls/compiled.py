"""Small functions that only compiled code calls."""

from interp.lowering import Ptr, Value, handler, native
from interp.native.calls.calling import call_any, call_code, open_frame
from interp.native.calls.polling import poll
from interp.native.heap.allocation import is_young, remember
from interp.native.heap.objects import object_at
from interp.native.heap.state import NARROW_FRAME, Frame
from interp.native.heap.values import NIL
from interp.native.ops.classes import class_of, is_instance, method_at
from interp.native.ops.shapes import member_of
from interp.native.ops.variables import code_of, is_closure
from interp.native.state.code import Step
from interp.native.state.thread import Thread
from interp.native.state.units import REGISTER_PARAMETERS, Link
from interp.native.tiering.tiers import box, deliver, form_of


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


@native(collects=True)
def call_megamorphic(tc: Thread, caller: Frame, step: Step, row: Ptr[Value], count: int) -> Value:
    """`call_any`, with a short way for a closure."""
    if is_closure(row[0]):
        code = code_of(row[0])
        if code.arity == count - 1 and code.size <= NARROW_FRAME:
            tc.site = step
            open_frame(caller + 1, row + 1, code, row[0])
            return call_code(tc, caller + 1, code)
    return call_any(tc, caller, step, row, count)


@native(collects=True)
def invoke_megamorphic(tc: Thread, caller: Frame, step: Step, row: Ptr[Value], count: int) -> Value:
    """`call_any`, with a short way for a method, through the cache of members."""
    if is_instance(row[0]):
        member = member_of(tc, object_at(row[0]).extent, step.operand)
        code = member.code
        if code and code.arity == count and code.size <= NARROW_FRAME:
            closure = method_at(class_of(row[0]), member.index) if code.captures else NIL
            tc.site = step
            open_frame(caller + 1, row, code, closure)
            return call_code(tc, caller + 1, code)
    return call_any(tc, caller, step, row, count)


@handler
def interpreter_stub(tc: Thread, frame: Frame, slots: Ptr[Value], a: int, b: int, c: int) -> int:
    """The body of a link that leads to no compiled code. The caller has put the link in `pc`."""
    link = Link(frame.pc)
    code = link.entry.info.code
    frame.slots = slots
    for index in range(min(code.arity, REGISTER_PARAMETERS)):
        word = a if index == 0 else b if index == 1 else c
        slots[index] = box(tc, word, form_of(link, index + 1))
    return deliver(tc, link, call_code(tc, frame, code))
