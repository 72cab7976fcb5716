"""Makes calls from native code: for compiled code, for `sort`, and for the host."""

from interp.lowering import Ptr, Value, address, indirect, inline, likely, native, prototype
from interp.lowering.intrinsics import signal_fence, stack_pointer
from interp.native.calls.polling import poll, start_throwing
from interp.native.calls.resolving import resolve, resolve_value
from interp.native.errors import STACK_OVERFLOW, error
from interp.native.gc.collector import collect
from interp.native.heap.allocation import allocated_bytes
from interp.native.heap.objects import Builtin
from interp.native.heap.state import COMPILED, LAZY_DEOPT, PC_FLAGS, Frame
from interp.native.heap.values import FAIL, PAYLOAD
from interp.native.ops.variables import code_of, is_closure
from interp.native.state.code import Code, Step
from interp.native.state.thread import Status, Thread
from interp.native.state.units import Unit
from interp.native.tiering.tiers import body, can_enter, interpret, invalidate, run_unit

MAX_NESTING = 200  # of built-ins and host functions that call back


@prototype(collects=True)
def reentrant_builtin(tc: Thread, builtin: Builtin, arguments: Ptr[Value], count: int) -> Value:
    """The type of a built-in that may call guest code. Its arguments' slots are roots."""


@inline
def open_frame(frame: Frame, arguments: Ptr[Value], code: Code, closure: Value) -> None:
    frame.slots = arguments
    arguments[code.arity] = closure


@inline
def open_boundary(tc: Thread, frame: Frame, slots: Ptr[Value], count: int) -> None:
    """Push a frame for native code, whose first `count` slots are roots."""
    frame.slots, frame.pc = slots, address(tc.vm.boundaries + count) | COMPILED
    signal_fence()
    tc.frame = frame


@native(collects=True)
def call_unit(tc: Thread, frame: Frame, unit: Unit) -> Value:
    result = run_unit(tc, frame, unit)
    if result == FAIL and tc.failure.status == Status.RETURNED and not (frame - 1).pc & LAZY_DEOPT:
        return tc.result  # it didn't fit the unit's own form of result
    return result


@native(collects=True)
def call_code(tc: Thread, frame: Frame, code: Code) -> Value:
    """Run a frame that has been opened for a native caller."""
    unit = Unit(code.steps.unit)
    if unit and not unit.once and can_enter(tc, frame, unit):
        if unit.forms == 0:
            slots = frame.slots
            return Value(indirect(body, unit.body)(tc, frame, slots, slots[0], slots[1], slots[2]))
        return call_unit(tc, frame, unit)
    frame.pc, tc.failure.status = address(code.start), Status.RESUME
    return indirect(interpret, tc.vm.interpret)(tc, frame)


@prototype()
def allocation_hook(tc: Thread, step: Step, size: int) -> None:
    """The type of `VMState.on_allocation`."""


@inline
def own_bytes(tc: Thread) -> int:
    return allocated_bytes(tc) - tc.called_back


@native(collects=True)
def call_reentrant(tc: Thread, caller: Frame, step: Step, callee: Value) -> Value:
    if tc.native.nesting >= MAX_NESTING or stack_pointer() < tc.native.limit - tc.native.room:
        return error(tc, STACK_OVERFLOW)
    arguments, count, builtin = tc.arguments, tc.argument_count, Builtin(callee & PAYLOAD)
    open_boundary(tc, caller + 1, arguments, count)
    tc.native.nesting += 1
    before = own_bytes(tc)
    result = indirect(reentrant_builtin, builtin.function)(tc, builtin, arguments, count)
    tc.native.nesting -= 1
    tc.frame = caller
    if tc.vm.on_allocation and step and own_bytes(tc) != before:
        indirect(allocation_hook, tc.vm.on_allocation)(tc, step, own_bytes(tc) - before)
    return result


@native(collects=True)
def call_any(tc: Thread, caller: Frame, step: Step, row: Ptr[Value], count: int) -> Value:
    """Make a call for compiled code or, with no step, for a built-in or the host.

    The caller's pc is set. A failure has become a throw or a halt by the time this returns,
    except that with no step an error is left for one, whose language may have its own words.
    """
    tc.frame = caller
    callee = resolve(tc, step, row) if step else resolve_value(tc, step, row[0], row, count - 1)
    if callee == FAIL and tc.failure.status == Status.NO_MEMORY:
        open_boundary(tc, caller + 1, row, count)
        fits = collect(tc, True)
        tc.frame, callee = caller, FAIL
        if fits:
            callee = (
                resolve(tc, step, row) if step else resolve_value(tc, step, row[0], row, count - 1)
            )
    if callee != FAIL and tc.arguments:
        if step:
            tc.site = step
        if likely(is_closure(callee)):
            code_of(callee).is_looked_up = True
            open_frame(caller + 1, tc.arguments, code_of(callee), callee)
            return call_code(tc, caller + 1, code_of(callee))
        callee = call_reentrant(tc, caller, step, callee)
    return end_call(tc, caller, step, callee)


@inline
def end_call(tc: Thread, caller: Frame, step: Step, result: Value) -> Value:
    """After a built-in."""
    if tc.broken:
        invalidate(tc, caller + 1)
    if result != FAIL and step and caller.pc & LAZY_DEOPT:
        tc.failure.status, tc.result, result = Status.RETURNED, result, FAIL
    if result == FAIL and (step or tc.failure.status != Status.ERROR):
        start_throwing(tc, step)
    return result


@native(collects=True)
def call_back(tc: Thread, row: Ptr[Value], count: int) -> Value:
    """Call `row[0]` from the boundary frame on top, whose own slots end below the row."""
    frame, site = tc.frame, tc.site
    if address(frame + 1) >= tc.frame_limit:
        if frame + 1 >= tc.stack.last_frame:
            return error(tc, STACK_OVERFLOW)
        open_boundary(tc, frame + 1, row, count)
        stopped = poll(tc) == FAIL
        tc.frame = frame
        if stopped:
            return FAIL
    before = own_bytes(tc)
    if is_closure(row[0]) and code_of(row[0]).takes == count - 1:
        code = code_of(row[0])
        code.is_looked_up = True
        open_frame(frame + 1, row + 1, code, row[0])
        result = call_code(tc, frame + 1, code)
    else:
        result = call_any(tc, frame, Step(0), row, count)
    tc.called_back += own_bytes(tc) - before
    tc.frame, tc.site = frame, site
    frame.pc &= ~PC_FLAGS | COMPILED  # its slots may change, so it must be scanned again
    return result
