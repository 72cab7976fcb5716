"""Runs feedback and hooks before a step, at no cost to the steps that have none."""

from interp.lowering import Value, handler, native
from interp.native.calls.polling import collect_or_halt
from interp.native.errors import halt, must_stop
from interp.native.heap.state import Frame
from interp.native.heap.values import FAIL
from interp.native.interpreter.dispatch import (
    Slots,
    dispatch_unwatched,
    entry_point,
    hooks,
    record_pc,
    stop_at,
)
from interp.native.interpreter.unwinding import failed
from interp.native.state.code import Step, StepHooks
from interp.native.state.thread import Thread
from interp.native.tiering import feedback, tallies


@handler
def watch(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """Stands in for the handler of a step that is being observed or counted, or that has hooks."""
    info = pc.info
    record_pc(frame, pc)
    if hooks.check and info.hooks & StepHooks.CHECK:
        stop_at(tc, frame, pc)
        if tc.heap.wants_collection and collect_or_halt(tc, False) == FAIL:
            return failed(tc, frame, slots, pc)
        for position in range(pc.inputs):
            hooks.check(tc, slots[pc.a if position == 0 else pc.b if position == 1 else pc.c])
    if info.code.weight:
        tallies.count_step(tc, frame, pc)
    if info.observations:
        feedback.observe_watched(tc, frame, pc)
    elif not info.hooks and not info.code.weight:
        pc.handler = info.real_handler
    if hooks.block and info.hooks & StepHooks.BLOCK:
        hooks.block(tc, frame, pc)
    if hooks.line and info.hooks & StepHooks.LINE:
        hooks.line(tc, frame, pc)
    if hooks.branch and info.hooks & StepHooks.BRANCH:
        hooks.branch(tc, frame, pc - 1 - int(pc.operand), int(pc.operand))
    if hooks.op and info.hooks & StepHooks.OP:
        hooks.op(tc, frame, pc)
        if must_stop(tc):
            halt(tc, tc.interrupt)
            return failed(tc, frame, slots, pc)
    return dispatch_unwatched(tc, frame, slots, pc)


@native
def on_allocation(tc: Thread, pc: Step, size: int) -> None:
    if hooks.allocation:
        hooks.allocation(tc, pc, size)


entry_point("watch", watch)
entry_point("on_allocation", on_allocation)
