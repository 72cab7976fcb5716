"""Call steps. Each remembers its last callee, and asks `resolve` only about a new one."""

from interp.bytecode import ops
from interp.lowering import Value, address, handler, inline, likely, unlikely
from interp.native.calls.calling import call_reentrant, open_frame
from interp.native.calls.resolving import cache_callee, call_simple, resolve
from interp.native.heap.objects import Builtin, Kind, is_kind, object_at
from interp.native.heap.state import NARROW_FRAME, Activity, Frame
from interp.native.heap.values import FAIL, PAYLOAD
from interp.native.interpreter.dispatch import (
    Slots,
    after_allocating,
    before_allocating,
    check_assumptions,
    count_arrival,
    dispatch,
    hooks,
    must_poll,
    record_activity,
    record_frame,
    record_pc,
    step,
    stop_at,
    transfer,
)
from interp.native.interpreter.unwinding import failed, polled
from interp.native.ops.classes import (
    class_of,
    has_cached_shape,
    is_class,
    is_instance,
    method_at,
    new_instance,
    table_of,
)
from interp.native.ops.shapes import member_of
from interp.native.ops.variables import code_of, is_closure
from interp.native.state.code import Code, Step, StepKind
from interp.native.state.thread import Thread
from interp.native.tiering import feedback


@inline
def push_frame(
    tc: Thread, frame: Frame, pc: Step, first: Slots, code: Code, closure: Value
) -> Step:
    """Open the callee's frame, and give the step to go on with."""
    frame.pc, start = address(pc), code.start
    open_frame(frame + 1, first, code, closure)
    if hooks.call:
        tc.site = pc
    if hooks.needs_enter and not tc.vm.tiering.warm_after:  # all that `enter` would do is this
        record_frame(tc, frame + 1, start + 1)
        if hooks.call:
            hooks.call(tc, frame + 1, code)
        count_arrival(tc, start + 1)
        return start + 1
    return start


@step(ops.CALL)
def call(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if must_poll(tc, frame):
        return polled(tc, frame, slots, pc)
    row = slots + pc.a
    callee = row[0]
    if likely(is_closure(callee) and code_of(callee) == pc.callee):
        return dispatch(
            tc, frame + 1, row + 1, push_frame(tc, frame, pc, row + 1, pc.callee, callee)
        )
    if callee == pc.builtin and callee != 0:
        return call_builtin(tc, frame, slots, pc)
    if is_class(callee) and address(table_of(callee)) == pc.constructs:
        return construct(tc, frame, slots, pc)
    return call_slowly(tc, frame, slots, pc)


@handler
def construct(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    record_pc(frame, pc)
    row, before = slots + pc.a, before_allocating(tc)
    instance, init = new_instance(tc, row[0]), method_at(row[0], pc.member)
    after_allocating(tc, pc, before)
    if unlikely(instance == FAIL):
        return failed(tc, frame, slots, pc)
    tc.failure.retrying, row[0] = Step(0), instance
    return dispatch(tc, frame + 1, row, push_frame(tc, frame, pc, row, code_of(init), init))


@handler
def call_builtin(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if not is_kind(slots[pc.a], Kind.BUILTIN):  # a double with the bits of a cached sub's address
        return call_slowly(tc, frame, slots, pc)
    record_pc(frame, pc)
    before = before_allocating(tc)
    record_activity(tc, Activity.BUILTIN)
    result = call_simple(tc, Builtin(pc.builtin & PAYLOAD), slots + pc.a, pc.row_length - 1)
    record_activity(tc, Activity.GUEST)
    after_allocating(tc, pc, before)
    if unlikely(result == FAIL):
        return failed(tc, frame, slots, pc)
    tc.failure.retrying, slots[pc.dst] = Step(0), result
    check_assumptions(tc, frame)
    return transfer(tc, frame, slots, pc + 1)


@step(ops.INVOKE)
def invoke(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if must_poll(tc, frame):
        return polled(tc, frame, slots, pc)
    row = slots + pc.a
    if unlikely(not has_cached_shape(pc, row[0])):
        return invoke_uncached(tc, frame, slots, pc)
    code = pc.callee
    closure = method_at(class_of(row[0]), pc.member) if code.captures else row[0]
    return dispatch(tc, frame + 1, row, push_frame(tc, frame, pc, row, code, closure))


@handler
def invoke_uncached(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    record_pc(frame, pc)
    if is_instance(slots[pc.a]):
        member = member_of(tc, object_at(slots[pc.a]).extent, pc.operand)
        code = member.code
        if (
            code
            and code.arity == pc.row_length
            and code.size <= NARROW_FRAME
            and member.index < 1 << 16
        ):
            pc.shape_key, pc.member, pc.callee = member.key, member.index, code
            feedback.observe_slow_path(tc, frame, pc)
            return invoke(tc, frame, slots, pc)
    return call_slowly(tc, frame, slots, pc)


@step(ops.TAIL_CALL)
def tail_call(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    return call_slowly(tc, frame, slots, pc)


@step(ops.INVOKE_SUPER)
def invoke_super(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    return call_slowly(tc, frame, slots, pc)


@handler
def call_slowly(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if must_poll(tc, frame):
        return polled(tc, frame, slots, pc)
    feedback.observe_slow_path(tc, frame, pc)
    stop_at(tc, frame, pc)
    named, before = slots[pc.a], before_allocating(tc)
    record_activity(tc, Activity.BUILTIN if is_kind(named, Kind.BUILTIN) else Activity.GUEST)
    callee = resolve(tc, pc, slots + pc.a)
    after_allocating(tc, pc, before)
    if callee != FAIL and pc.info.kind == StepKind.CALL:
        cache_callee(tc, pc, named)
    if callee != FAIL and tc.arguments:
        tc.failure.retrying, tc.site = Step(0), pc
        if is_closure(callee):
            tc.result = callee
            return call_resolved(tc, frame, slots, pc)
        callee = call_reentrant(tc, frame, pc, callee, pc.row_length - 1)
        tc.failure.retrying = pc  # it may have had effects
    record_activity(tc, Activity.GUEST)
    if callee == FAIL:
        return failed(tc, frame, slots, pc)
    tc.failure.retrying, slots[pc.dst] = Step(0), callee
    check_assumptions(tc, frame)
    return transfer(tc, frame, slots, pc + 1)


@handler
def call_resolved(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    first, code = tc.arguments, code_of(tc.result)
    if pc.info.kind != StepKind.TAIL_CALL:
        return dispatch(tc, frame + 1, first, push_frame(tc, frame, pc, first, code, tc.result))
    if hooks.ret:
        hooks.ret(tc, frame, pc.info.code)
    for index in range(code.arity):
        slots[index] = first[index]
    open_frame(frame, slots, code, tc.result)
    return dispatch(tc, frame, slots, code.start)
