"""When a step can't just run: polls, failures, throws, and frames that native code hands back."""

from interp.bytecode import ops
from interp.lowering import Value, handler, inline
from interp.native.calls.polling import (
    collect_or_halt,
    halt_here,
    has_more_ops,
    poll,
    start_throwing,
)
from interp.native.errors import STACK_OVERFLOW, begin_throw, error
from interp.native.heap.objects import Pending
from interp.native.heap.state import COMPILED, PC_FLAGS, Frame
from interp.native.heap.values import FAIL, PAYLOAD
from interp.native.interpreter.dispatch import (
    Slots,
    check_assumptions,
    count_arrival,
    dispatch,
    dispatch_unwatched,
    hooks,
    record_frame,
    step,
    stop_at,
    transfer,
)
from interp.native.ops.coroutines import freeze
from interp.native.ops.pending import hold, is_escape, is_pending
from interp.native.state.code import Step, StepKind
from interp.native.state.thread import Halt, Status, Thread
from interp.native.state.units import Deferred, DeferredWork, DeoptPoint
from interp.native.tiering import feedback


@handler
def polled(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """A call or a back edge found the poll tripped. Deal with that, and start it again."""
    stop_at(tc, frame, pc)
    if hooks.counts and tc.ops >= tc.max_ops and not has_more_ops(tc):
        halt_here(tc, Halt.OUT_OF_OPS)
    elif poll(tc) != FAIL:
        if frame < tc.stack.last_frame or not pc.writes:
            return dispatch_unwatched(tc, frame, slots, pc)
        error(tc, STACK_OVERFLOW)
    return failed(tc, frame, slots, pc)


@handler
def failed(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """The step has done nothing. If it lacked memory it gets one more try, or else it throws."""
    stop_at(tc, frame, pc)
    if tc.failure.status == Status.YIELDING:
        tc.failure.retrying = Step(0)
        return unwind(tc, frame, slots, pc)
    if tc.failure.status == Status.NO_MEMORY and tc.failure.retrying != pc:
        if collect_or_halt(tc, True) != FAIL:
            tc.failure.retrying = pc
            return dispatch_unwatched(tc, frame, slots, pc)
    tc.failure.retrying = Step(0)
    if pc.info.fallback and tc.failure.status == Status.ERROR:
        return transfer(tc, frame, slots, pc.info.fallback)
    start_throwing(tc, pc)
    if hooks.counts:
        pc.info.failures += 1
        tc.ops -= pc.info.refund
    return unwind(tc, frame, slots, pc)


@step(ops.THROW)
def throw(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    begin_throw(tc, slots[pc.a])
    return unwind(tc, frame, slots, pc)


@step(ops.CATCH)
def catch(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if is_escape(slots[pc.a]):
        return throw(tc, frame, slots, pc)
    if is_pending(slots[pc.a]):
        slots[pc.a] = Pending(slots[pc.a] & PAYLOAD).value
    return dispatch(tc, frame, slots, pc + 1)


@handler
def unwind(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """Leave frames until one catches the throw, or a native caller must be told."""
    failure = tc.failure
    while failure.status != Status.THROWING or not pc.info.catch:
        if pc.info.kind != StepKind.ENTER:
            if failure.status == Status.YIELDING:
                freeze(tc, frame, pc)
            else:
                failure.trace[failure.trace_length] = pc
                failure.trace_length += 1
            if hooks.ret:
                hooks.ret(tc, frame, pc.info.code)
        frame -= 1
        tc.frame = frame
        if frame.pc & COMPILED:
            return FAIL
        pc = Step(frame.pc & ~PC_FLAGS)
    if pc.info.catch.info.kind != StepKind.CATCH:  # it is a `finally`
        failure.trace[failure.trace_length] = pc
        failure.trace_length += 1
        tc.result = hold(tc, tc.result)
    pc = pc.info.catch
    frame.slots[pc.a] = tc.result
    return dispatch(tc, frame, frame.slots, pc)


@inline
def do_deferred(tc: Thread, outermost: Frame, work: DeferredWork) -> None:
    """The counts and call hooks that compiled code had put off when it was left."""
    while work and work.kind != Deferred.END:
        if work.kind == Deferred.ARRIVAL:
            count_arrival(tc, work.step)
        if work.kind == Deferred.SITE:
            tc.site = work.step
        if hooks.call and work.kind == Deferred.CALL:
            hooks.call(tc, outermost + work.level, work.step.info.code)
        if hooks.ret and work.kind == Deferred.RETURN:
            hooks.ret(tc, outermost + work.level, work.step.info.code)
        work += 1


@handler
def resume(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """Go on with a frame that native code has opened or rebuilt."""
    point, tc.failure.deopt_point = tc.failure.deopt_point, DeoptPoint(0)
    if (hooks.counts or hooks.call or hooks.ret) and point:
        do_deferred(tc, frame - point.inlined, point.deferred)
    check_assumptions(tc, frame)
    record_frame(tc, frame, pc)
    if tc.failure.status == Status.RESUME:
        if hooks.watches_steps and point and point.hooks_ran:
            if pc.info.observations:
                feedback.observe_watched(tc, frame, pc)
            return dispatch_unwatched(tc, frame, slots, pc)
        return dispatch(tc, frame, slots, pc)
    if tc.failure.status == Status.RETURNED:
        slots[pc.dst] = tc.result
        return transfer(tc, frame, slots, pc + 1)
    return unwind(tc, frame, slots, pc)
