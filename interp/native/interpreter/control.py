"""Moves, jumps, and the start and end of a sub. Loops and subs count their way to compiled code."""

from interp.bytecode import ops
from interp.lowering import Value, address, below, handler, native, unlikely
from interp.lowering.functions import inline_handler
from interp.native.calls.polling import poll
from interp.native.errors import ask_host, halt, must_stop
from interp.native.heap.state import COMPILED, LAZY_DEOPT, PC_FLAGS, Frame
from interp.native.heap.values import FAIL, is_falsy
from interp.native.interpreter.dispatch import (
    Slots,
    count_arrival,
    dispatch,
    entry_point,
    hooks,
    must_poll,
    record_frame,
    step,
    stop_at,
    transfer,
)
from interp.native.interpreter.unwinding import failed, polled, resume, unwind
from interp.native.ops.indexing import table_index
from interp.native.state.code import LOOKED_AT, Step
from interp.native.state.thread import Halt, Request, Status, Thread
from interp.native.state.units import Unit
from interp.native.tiering import feedback, tallies
from interp.native.tiering.tiers import can_enter, run_unit, tick


@step(ops.NOP)
def nop(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    return dispatch(tc, frame, slots, pc + 1)


@step(ops.MOVE)
def move(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    slots[pc.dst] = slots[pc.a]
    return dispatch(tc, frame, slots, pc + 1)


@step(ops.MOVE, constant=True)
def move_constant(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    slots[pc.dst] = pc.operand
    return dispatch(tc, frame, slots, pc + 1)


@step(ops.JUMP)
def jump(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    return transfer(tc, frame, slots, pc.target)


@step(ops.BRANCH, when=True)
def branch_if_true(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if is_falsy(slots[pc.a]):
        return transfer(tc, frame, slots, pc + 1)
    return transfer(tc, frame, slots, pc.target)


@step(ops.BRANCH, when=False)
def branch_if_false(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if is_falsy(slots[pc.a]):
        return transfer(tc, frame, slots, pc.target)
    return transfer(tc, frame, slots, pc + 1)


@step(ops.JUMP_TABLE)
def jump_table(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    way = table_index(tc, slots[pc.a])
    return transfer(tc, frame, slots, pc + 1 + (way if below(way, pc.operand) else int(pc.operand)))


@step(ops.LOOP)
def loop(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if must_poll(tc, frame - 1):
        return polled(tc, frame, slots, pc)
    return transfer(tc, frame, slots, pc.target)


@handler
def loop_counting(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """`loop`, when there is a JIT."""
    if must_poll(tc, frame - 1):
        return polled(tc, frame, slots, pc)
    pc.countdown -= 1
    if unlikely(pc.countdown == 0 or pc.unit != 0):
        return loop_ticking(tc, frame, slots, pc)
    return transfer(tc, frame, slots, pc.target)


entry_point("loop_counting", loop_counting)


@handler
def loop_ticking(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if pc.countdown == 0:
        pc.countdown = tick(tc, frame, pc)
    count_arrival(tc, pc.target)
    if pc.unit and can_enter(tc, frame, Unit(pc.unit)):
        return run_compiled(tc, frame, slots, pc)
    return dispatch(tc, frame, slots, pc.target)


@step(ops.ENTER)
def enter(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    record_frame(tc, frame, pc)
    pc.countdown -= 1
    if unlikely(pc.countdown == 0 or pc.unit | pc.logs != 0):
        return enter_slowly(tc, frame, slots, pc)
    return begin_interpreting(tc, frame, slots, pc)


@handler
def enter_first(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """The stand-in for the `enter` of a sub that the host has yet to lay out."""
    ask_host(tc, Request.LAY_OUT, pc.code.number)
    if pc.code.start == pc:
        halt(tc, Halt.HOST_FAILED)
        return unwind(tc, frame, slots, pc)
    return dispatch(tc, frame, slots, pc.code.start)


entry_point("enter_first", enter_first)


@handler
def enter_slowly(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    ticks = pc.countdown == 0 and tc.vm.tiering.warm_after != 0
    if unlikely(ticks):
        pc.countdown = tick(tc, frame, pc)
    deepest = frame + (Unit(pc.unit).depth if pc.unit else 0)
    if unlikely(address(deepest) >= tc.frame_limit):  # compiled code's prologue leaves this to us
        stop_at(tc, frame, pc)
        if poll(tc) == FAIL:
            return unwind(tc, frame, slots, pc)
    if pc.unit and can_enter(tc, frame, Unit(pc.unit)):
        return run_compiled(tc, frame, slots, pc)
    if pc.logs & LOOKED_AT or ticks or pc.unit:
        feedback.observe_entry(tc, frame, pc.code)
    if pc.code.weight:
        tallies.count_call(tc, frame, pc.code)
    return begin_interpreting(tc, frame, slots, pc)


@inline_handler
def begin_interpreting(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if hooks.call:
        hooks.call(tc, frame, pc.code)
    return transfer(tc, frame, slots, pc + 1)


@native(collects=True)
def interpret(tc: Thread, frame: Frame) -> Value:
    if tc.failure.status == Status.THAWED:
        return thawed(tc, frame, frame.slots, Step(frame.pc))
    return resume(tc, frame, frame.slots, Step(frame.pc))


entry_point("interpret", interpret)


@handler
def thawed(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """A coroutine goes on after this call. Like a loop, that counts its way to compiled code."""
    record_frame(tc, frame, pc)
    each = tc.running.base + 1
    if hooks.call:
        while each <= frame:
            hooks.on_resume(tc, each, Step(each.pc).info.code)
            tc.site, each = Step(each.pc), each + 1
    info, slots[pc.dst] = pc.info, tc.result
    if tc.vm.tiering.warm_after:
        info.wait = info.wait - 1 if info.wait else tick(tc, frame, pc) - 1
        if info.unit and can_enter(tc, frame, Unit(info.unit)):
            return run_compiled(tc, frame, slots, pc)
    return transfer(tc, frame, slots, pc + 1)


@handler
def run_compiled(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    unit, outer = Unit(pc.info.unit), tc.native.entry_frame
    if unit.once:
        pc.unit, pc.info.unit, pc.countdown = 0, 0, 2
    if hooks.sampled:
        frame.pc = unit.start | COMPILED
    tc.native.entry_frame = frame
    unit.entered += 1
    result = run_unit(tc, frame, unit)
    tc.native.entry_frame = outer
    if result != FAIL:
        tc.result = result
        return give_result(tc, frame, slots, pc)
    return resume(tc, tc.frame, tc.frame.slots, Step(tc.frame.pc))


@step(ops.RET)
def ret(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if unlikely(tc.frame_limit == 0):
        return ret_polled(tc, frame, slots, pc)
    return leave_frame(tc, frame, slots, pc)


@handler
def ret_polled(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """A long row of returns has no call and no loop in it. This is no safepoint."""
    if must_stop(tc):
        halt(tc, tc.interrupt)
        return failed(tc, frame, slots, pc)
    return leave_frame(tc, frame, slots, pc)


@inline_handler
def leave_frame(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    result = slots[pc.a]
    if hooks.ret:
        hooks.ret(tc, frame, pc.callee)
    caller = frame - 1
    if unlikely(caller.pc & PC_FLAGS != 0):
        tc.result = result
        return give_result(tc, frame, slots, pc)
    pc, slots = Step(caller.pc), caller.slots
    slots[pc.dst] = result
    if hooks.sampled:
        tc.frame = caller
    return transfer(tc, caller, slots, pc + 1)


@step(ops.RET, constant=True)
def ret_constant(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    slots[0] = pc.operand
    return ret(tc, frame, slots, pc)


@handler
def give_result(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """The frame has ended with `tc.result`."""
    caller = frame - 1
    if caller.pc & COMPILED:
        if hooks.sampled:
            tc.frame = caller
        if caller.pc & LAZY_DEOPT:
            tc.failure.status = Status.RETURNED
            return FAIL
        return tc.result
    pc, slots = Step(caller.pc & ~PC_FLAGS), caller.slots
    slots[pc.dst] = tc.result
    record_frame(tc, caller, pc)
    return transfer(tc, caller, slots, pc + 1)
