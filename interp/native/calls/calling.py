"""Calls, apart from the interpreter's fast paths: finding the callee, and calling from native code.

A call's inputs lie in a row of slots, and the callee's frame starts inside that row: at the first
argument, or one slot earlier if there is a receiver.
"""

from interp.lowering import (
    Ptr,
    Value,
    address,
    handler,
    indirect,
    inline,
    likely,
    native,
    prototype,
)
from interp.lowering.intrinsics import memory_fence, signal_fence, stack_pointer
from interp.lowering.types import size_of
from interp.native.errors import ask_host, error, halt
from interp.native.gc.collector import collect
from interp.native.heap.allocation import allocated_bytes
from interp.native.heap.objects import BOUND, BUILTIN, Bound, Builtin, is_kind, object_at
from interp.native.heap.state import (
    COMPILED,
    DOOMED,
    MAX_DEPTH,
    NARROW_FRAME,
    PC_FLAGS,
    STACK_SLOTS,
    WIDE_SLOTS,
    Frame,
)
from interp.native.heap.values import FAIL, NIL, PAYLOAD, UNDEFINED
from interp.native.ops.classes import (
    class_of,
    field_at,
    is_class,
    is_instance,
    layout_of,
    method_at,
    method_named,
    new_instance,
)
from interp.native.ops.shapes import find_method, member_of
from interp.native.ops.text import error_message
from interp.native.ops.variables import code_of, is_closure
from interp.native.state.thread import (
    CALL_HOST,
    ERROR,
    HEAP_FULL,
    INVOKE_STEP,
    NO_MEMORY,
    OUT_OF_MEMORY,
    RESUME,
    RETURNED,
    SUPER_STEP,
    THROWING,
    Code,
    Step,
    Thread,
    Unit,
)
from interp.native.tiering.tiers import (
    REGISTER_PARAMETERS,
    box,
    can_enter,
    deliver,
    interpret,
    invalidate,
    representation,
    run_unit,
)

MAX_NESTING = 200  # of built-ins and host functions that call back
WRONG_COUNT = "Expected %d arguments but got %d."
STACK_OVERFLOW = "Stack overflow."


@prototype()
def simple_builtin(tc: Thread, a: Value, b: Value, c: Value) -> Value:
    """The type of most built-ins. One with fewer parameters ignores the other registers."""


@prototype(collects=True)
def reentrant_builtin(tc: Thread, builtin: Builtin, arguments: Ptr[Value], count: int) -> Value:
    """The type of a built-in that may call guest code. Its arguments' slots are roots."""


@native
def resolve(tc: Thread, step: Step, row: Ptr[Value]) -> Value:
    """Find what a call step calls. Give it, with `tc.arguments` set, or else give the result."""
    kind, count = step.info.kind, step.b - 1
    if kind == SUPER_STEP:
        return with_arguments(tc, method_named(tc, row[count], step.operand), row, count, 1)
    if kind != INVOKE_STEP:
        return resolve_value(tc, row[0], row, count)
    if not is_instance(row[0]):
        return error(tc, "Only instances have methods.")
    member = member_of(tc, object_at(row[0]).extent, step.operand)
    if member.index >= 0 and not member.code:
        return resolve_value(tc, field_at(row[0], member.index)[0], row, count)
    owner = class_of(row[0])
    closure = (
        method_at(owner, member.index) if member.code else method_named(tc, owner, step.operand)
    )
    return with_arguments(tc, closure, row, count + 1, 1)


@inline
def with_arguments(tc: Thread, closure: Value, first: Ptr[Value], count: int, unseen: int) -> Value:
    if closure == FAIL:
        return FAIL
    code = code_of(closure)
    if code.arity != count:
        return error(tc, WRONG_COUNT, code.arity - unseen, count - unseen)
    if code.size > NARROW_FRAME and is_too_deep(tc, code, first):
        return error(tc, STACK_OVERFLOW)
    tc.arguments = first
    return closure


@native
def is_too_deep(tc: Thread, wide: Code, slots: Ptr[Value]) -> bool:
    """Depth decides, so that the tiers agree. The addresses only make sure of room above."""
    depth = (address(tc.frame) - address(tc.first_frame)) // size_of(Frame)
    end = slots + wide.size + (MAX_DEPTH - depth + 2) * NARROW_FRAME
    return depth * wide.size > WIDE_SLOTS or end > tc.first_slot + STACK_SLOTS


@inline
def resolve_value(tc: Thread, callee: Value, row: Ptr[Value], count: int) -> Value:
    if is_closure(callee):
        return with_arguments(tc, callee, row + 1, count, 0)
    tc.arguments = Ptr[Value](0)
    if is_kind(callee, BUILTIN):
        builtin = Builtin(callee & PAYLOAD)
        if not builtin.fewest <= count <= builtin.most:
            wanted = builtin.fewest if count < builtin.fewest else builtin.most
            return error(tc, WRONG_COUNT, wanted, count)
        if builtin.reenters:
            tc.arguments = row + 1
            return callee
        return call_simple(tc, builtin, row, count)
    if is_kind(callee, BOUND):
        receiver, closure = Bound(callee & PAYLOAD).receiver, Bound(callee & PAYLOAD).method
    elif is_class(callee):
        receiver, init = new_instance(tc, callee), find_method(layout_of(callee), tc.init)
        if receiver == FAIL or not init:
            return error(tc, WRONG_COUNT, 0, count) if count and receiver != FAIL else receiver
        closure = method_at(callee, init.index)
    else:
        return error(tc, "Can only call functions and classes.")
    if with_arguments(tc, closure, row, count + 1, 1) == FAIL:
        return FAIL
    row[0] = receiver
    return closure


@inline
def cache_callee(tc: Thread, step: Step, callee: Value) -> None:
    """`resolve` has just accepted it, so the step needn't ask again."""
    if is_closure(callee):
        if code_of(callee).size <= NARROW_FRAME:
            step.cache = address(code_of(callee))
    elif is_kind(callee, BUILTIN) and not tc.arguments:
        step.cache = callee
    elif is_class(callee) and tc.arguments:
        init = find_method(layout_of(callee), tc.init)
        if init.code.size <= NARROW_FRAME and init.index < 1 << 16:
            step.operand, step.c = Value(address(layout_of(callee))), init.index


@inline
def call_simple(tc: Thread, builtin: Builtin, row: Ptr[Value], count: int) -> Value:
    function = builtin.function
    return indirect(simple_builtin, function)(
        tc, row[1], row[2], row[3] if count > 2 else UNDEFINED
    )


@inline
def open_frame(frame: Frame, arguments: Ptr[Value], code: Code, closure: Value) -> None:
    frame.slots = arguments
    arguments[code.arity] = closure


@inline
def open_boundary(tc: Thread, frame: Frame, slots: Ptr[Value], count: int) -> None:
    """Push a frame for native code, whose first `count` slots are roots."""
    frame.slots, frame.pc = slots, address(tc.boundaries + count) | COMPILED
    signal_fence()
    tc.frame = frame


@native(collects=True)
def collect_or_halt(tc: Thread, major: bool) -> Value:
    return NIL if collect(tc, major) else out_of_memory(tc)


@native(cold=True)
def out_of_memory(tc: Thread) -> Value:
    ask_host(tc, HEAP_FULL)
    return halt(tc, OUT_OF_MEMORY)


@native(collects=True, cold=True)
def poll(tc: Thread) -> Value:
    """Do whatever the poll was tripped for. Every frame up to `tc.frame` is at a safepoint."""
    tc.frame_limit = address(tc.last_frame)
    memory_fence()  # another thread sets the reason, and then trips the poll
    if tc.interrupt:
        tc.frame_limit = 0
        return halt(tc, tc.interrupt)
    return collect_or_halt(tc, False) if tc.heap.wants_collection else NIL


@native(cold=True)
def start_throwing(tc: Thread) -> None:
    """Turn a failed op's reason into a thrown message, or a halt."""
    if tc.status == ERROR:
        tc.heap.overdraft = True
        tc.result = error_message(tc)
        tc.heap.overdraft = False
        tc.status, tc.trace_length = NO_MEMORY if tc.result == FAIL else THROWING, 0
    if tc.status == NO_MEMORY:
        out_of_memory(tc)


@native(collects=True)
def call_code(tc: Thread, frame: Frame, code: Code) -> Value:
    """Run a frame that has been opened for a native caller."""
    unit = Unit(code.steps.cache)
    if unit and not unit.once and can_enter(tc, frame, unit):
        result = run_unit(tc, frame, unit)
        if result == FAIL and tc.status == RETURNED and not (frame - 1).pc & DOOMED:
            return tc.result  # it didn't fit the unit's own form of result
        return result
    frame.pc, tc.status = address(code.start), RESUME
    return indirect(interpret, tc.interpret)(tc, frame)


@prototype()
def allocation_hook(tc: Thread, step: Step, size: int) -> None:
    """The type of `tc.on_allocation`."""


@inline
def own_bytes(tc: Thread) -> int:
    return allocated_bytes(tc) - tc.called_back


@native(collects=True)
def call_reentrant(tc: Thread, caller: Frame, step: Step, callee: Value, count: int) -> Value:
    if tc.nesting >= MAX_NESTING or stack_pointer() < tc.native_limit - tc.native_room:
        return error(tc, STACK_OVERFLOW)
    arguments, builtin = tc.arguments, Builtin(callee & PAYLOAD)
    open_boundary(tc, caller + 1, arguments, count)
    tc.nesting += 1
    before = own_bytes(tc)
    result = indirect(reentrant_builtin, builtin.function)(tc, builtin, arguments, count)
    tc.nesting -= 1
    tc.frame = caller
    if tc.on_allocation and step and own_bytes(tc) != before:
        indirect(allocation_hook, tc.on_allocation)(tc, step, own_bytes(tc) - before)
    return result


@native(collects=True)
def call_any(tc: Thread, caller: Frame, step: Step, row: Ptr[Value], count: int) -> Value:
    """Make a call for compiled code or, with no step, for a built-in or the host.

    The caller's pc is set. A failure has become a throw or a halt by the time this returns.
    """
    tc.frame = caller
    callee = resolve(tc, step, row) if step else resolve_value(tc, row[0], row, count - 1)
    if callee == FAIL and tc.status == NO_MEMORY:
        open_boundary(tc, caller + 1, row, count)
        fits = collect(tc, True)
        tc.frame, callee = caller, FAIL
        if fits:
            callee = resolve(tc, step, row) if step else resolve_value(tc, row[0], row, count - 1)
    if callee != FAIL and tc.arguments:
        if step:
            tc.site = step
        if likely(is_closure(callee)):
            open_frame(caller + 1, tc.arguments, code_of(callee), callee)
            return call_code(tc, caller + 1, code_of(callee))
        callee = call_reentrant(tc, caller, step, callee, count - 1)
        if callee != FAIL and step and caller.pc & DOOMED:
            tc.status, tc.result, callee = RETURNED, callee, FAIL
    if callee == FAIL:
        start_throwing(tc)
    return callee


@native(collects=True)
def call_back(tc: Thread, row: Ptr[Value], count: int) -> Value:
    """Call `row[0]` from the boundary frame on top, whose own slots end below the row."""
    frame, site = tc.frame, tc.site
    if address(frame + 1) >= tc.frame_limit:
        if frame + 1 >= tc.last_frame:
            error(tc, STACK_OVERFLOW)
            start_throwing(tc)
            return FAIL
        open_boundary(tc, frame + 1, row, count)
        stopped = poll(tc) == FAIL
        tc.frame = frame
        if stopped:
            return FAIL
    before = own_bytes(tc)
    result = call_any(tc, frame, Step(0), row, count)
    tc.called_back += own_bytes(tc) - before
    tc.frame, tc.site = frame, site
    frame.pc &= ~PC_FLAGS | COMPILED  # its slots may change, so it must be scanned again
    return result


@native(collects=True)
def call_host(tc: Thread, builtin: Builtin, arguments: Ptr[Value], count: int) -> Value:
    result = ask_host(tc, CALL_HOST, builtin.extent, count)
    if tc.broken:
        invalidate(tc, tc.frame)
    return result


@native(collects=True)
def call_from_host(tc: Thread, row: Ptr[Value], count: int) -> Value:
    """The host has put a callee and its arguments just past the top frame's slots."""
    below, outermost = tc.frame, tc.frame < tc.first_frame
    if outermost:
        tc.native_limit = stack_pointer() - tc.native_room
    open_boundary(tc, below + 1, row, 0)
    if tc.broken:
        invalidate(tc, tc.frame)
    result = call_back(tc, row, count)
    tc.frame = below
    return result


@handler
def bridge(tc: Thread, frame: Frame, slots: Ptr[Value], a: int, b: int, c: int) -> int:
    """The body of a link that leads to no compiled code. The caller has put the link in `pc`."""
    unit = Unit(frame.pc)
    code = unit.entry.info.code
    frame.slots = slots
    for index in range(min(code.arity, REGISTER_PARAMETERS)):
        word = a if index == 0 else b if index == 1 else c
        slots[index] = box(tc, word, representation(unit, index + 1))
    return deliver(tc, unit, call_code(tc, frame, code))
