"""Call steps. Each remembers its last callee, and takes a handler that suits it."""

from typing import Any

from interp.bytecode import ops
from interp.bytecode.steps import handler_name
from interp.lowering import Value, address, handler, inline, likely, unlikely
from interp.lowering.functions import inline_handler, inlined
from interp.native.calls.calling import call_reentrant, open_frame
from interp.native.calls.resolving import call_simple, resolve
from interp.native.heap.objects import Builtin, Kind, is_kind, object_at
from interp.native.heap.state import Activity, Frame
from interp.native.heap.values import FAIL, NIL, PAYLOAD
from interp.native.interpreter.dispatch import (
    Slots,
    after_allocating,
    become,
    before_allocating,
    check_assumptions,
    choice,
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
    is_class,
    method_at,
    new_instance,
    stand_in,
    table_of,
)
from interp.native.ops.fields import cached_member, has_cached_field, has_cached_shape, read_member
from interp.native.ops.shapes import is_entry_for
from interp.native.ops.tables import find_method
from interp.native.ops.variables import code_of, is_closure
from interp.native.registry import BUILTINS, UNKNOWN, BuiltinFunction, Writes
from interp.native.state.classes import A_FIELD
from interp.native.state.code import Code, Step, StepKind
from interp.native.state.thread import Thread
from interp.native.tiering import feedback

# The built-ins that do less work than it takes to call them. None has an optional parameter.
BRIEF = {"len", "push", "pop", "has", "ord", "chr", "floor", "sqrt", "abs", "min", "max"}
BRIEF |= {"band", "bor", "bxor", "shl", "shr"}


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
    first, callee = slots + pc.a + 1, slots[pc.a]
    if unlikely(not is_closure(callee) or code_of(callee) != pc.callee):
        return call_another(tc, frame, slots, pc)
    return dispatch(tc, frame + 1, first, push_frame(tc, frame, pc, first, pc.callee, callee))


@handler
def call_another(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    first, callee = slots + pc.a + 1, slots[pc.a]
    if likely(is_closure(callee) and code_of(callee).takes == pc.row_length - 1):
        if likely(feedback.skips_look(pc)):
            pc.callee = code_of(callee)
            start = push_frame(tc, frame, pc, first, pc.callee, callee)
            return dispatch(tc, frame + 1, first, start)
    return call_slowly(tc, frame, slots, pc)


@inline
def has_cached_table(pc: Step, owner: Value) -> bool:
    return is_class(owner) and address(table_of(owner)) == pc.table


@handler
def construct(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if must_poll(tc, frame):
        return polled(tc, frame, slots, pc)
    row, before = slots + pc.a, before_allocating(tc)
    if unlikely(not has_cached_table(pc, row[0])):
        return call_slowly(tc, frame, slots, pc)
    record_pc(frame, pc)
    instance = new_instance(tc, row[0])
    after_allocating(tc, pc, before)
    if unlikely(instance == FAIL):
        return failed(tc, frame, slots, pc)
    tc.failure.retrying = Step(0)
    if not pc.callee:
        slots[pc.dst] = instance
        return transfer(tc, frame, slots, pc + 1)
    init, row[0] = method_at(row[0], pc.member), instance
    return dispatch(tc, frame + 1, row, push_frame(tc, frame, pc, row, pc.callee, init))


def builtin_handler(name: str, declared: BuiltinFunction | None = None) -> Any:
    """With the built-in compiled in, or else for whichever the step last called."""
    function = declared and inlined(declared.function)
    arguments = range(1, declared.most + 1 if declared else 0)
    effects = declared.effects if declared else UNKNOWN

    def call_builtin(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        if must_poll(tc, frame):
            return polled(tc, frame, slots, pc)
        row, before = slots + pc.a, before_allocating(tc)
        if unlikely(row[0] != pc.builtin):
            return call_slowly(tc, frame, slots, pc)
        record_pc(frame, pc)
        record_activity(tc, Activity.BUILTIN)
        if function:
            result = function(tc, *(row[at] for at in arguments))
        else:
            result = call_simple(tc, Builtin(pc.builtin & PAYLOAD), row, pc.row_length - 1)
        record_activity(tc, Activity.GUEST)
        after_allocating(tc, pc, before)
        if unlikely(result == FAIL):
            return failed(tc, frame, slots, pc)
        if effects.allocates:
            tc.failure.retrying = Step(0)
        slots[pc.dst] = result
        if effects.writes & Writes.ANYTHING:
            check_assumptions(tc, frame)
        return transfer(tc, frame, slots, pc + 1)

    return handler(call_builtin, handler_name(name))


call_builtin = builtin_handler("call.builtin")
OWN_HANDLERS = {
    name: builtin_handler(f"call.{name}", each) for name, each in BUILTINS.items() if name in BRIEF
}
handler_for_builtin = choice(
    [(BUILTINS[name].function, each) for name, each in OWN_HANDLERS.items()], call_builtin
)


@step(ops.INVOKE)
def invoke(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if must_poll(tc, frame):
        return polled(tc, frame, slots, pc)
    if unlikely(not has_cached_shape(pc, slots[pc.a])):
        return invoke_another(tc, frame, slots, pc)
    return invoke_cached(tc, frame, slots, pc)


@inline_handler
def invoke_cached(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    row, code = slots + pc.a, pc.callee
    closure = row[0]
    if unlikely(code.uses_closure):
        closure = method_at(class_of(stand_in(pc, row[0])), pc.member)
    return dispatch(tc, frame + 1, row, push_frame(tc, frame, pc, row, code, closure))


@inline
def remember_member(tc: Thread, pc: Step, receiver: Value) -> bool:
    """If the thread's cache has a method for it that suits."""
    member = cached_member(tc, pc, receiver)
    if unlikely(not is_entry_for(member, object_at(receiver).extent, pc.operand)):
        return False
    if unlikely(not member.code or member.code.takes != pc.row_length or member.index >= 1 << 16):
        return False
    pc.shape_key, pc.member, pc.callee = member.key, member.index, member.code
    return True


@handler
def invoke_another(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    instance = stand_in(pc, slots[pc.a])
    if has_cached_shape(pc, instance):
        return invoke_cached(tc, frame, slots, pc)
    if likely(feedback.skips_look(pc) and instance != NIL):
        if remember_member(tc, pc, instance):
            return invoke_cached(tc, frame, slots, pc)
        if has_cached_field(tc, pc, instance) and cached_member(tc, pc, instance).index == A_FIELD:
            first, held = slots + pc.a + 1, read_member(tc, pc, instance)
            if is_closure(held) and code_of(held).takes == pc.row_length - 1:
                start = push_frame(tc, frame, pc, first, code_of(held), held)
                return dispatch(tc, frame + 1, first, start)
    return call_slowly(tc, frame, slots, pc)


@step(ops.INVOKE_SUPER)
def invoke_super(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if must_poll(tc, frame):
        return polled(tc, frame, slots, pc)
    row = slots + pc.a
    owner = row[pc.row_length - 1]
    if unlikely(not pc.callee or not has_cached_table(pc, owner)):
        return call_slowly(tc, frame, slots, pc)
    closure = method_at(owner, pc.member)
    return dispatch(tc, frame + 1, row, push_frame(tc, frame, pc, row, pc.callee, closure))


@step(ops.TAIL_CALL)
def tail_call(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    return call_slowly(tc, frame, slots, pc)


@step(ops.CALL_LIST)
def call_list(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    return call_slowly(tc, frame, slots, pc)


@step(ops.RESUME)
def resume_coroutine(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    return call_slowly(tc, frame, slots, pc)


@step(ops.YIELD)
def yield_value(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    return call_slowly(tc, frame, slots, pc)


@inline
def remember_method(pc: Step, owner: Value, name: Value, count: int) -> bool:
    method = find_method(table_of(owner), name)
    if not method or method.code.takes != count or method.index >= 1 << 16:
        return False
    pc.table, pc.member, pc.callee = address(table_of(owner)), method.index, method.code
    return True


@inline
def specialise(tc: Thread, pc: Step, first: Value, last: Value) -> None:
    """`resolve` has accepted a row with these ends, so the step needn't ask of the like again."""
    if pc.info.kind == StepKind.INVOKE_SUPER:
        remember_method(pc, last, pc.operand, pc.row_length - 1)
    elif pc.info.kind == StepKind.INVOKE:
        remember_member(tc, pc, stand_in(pc, first))
    elif pc.info.kind != StepKind.CALL:
        return
    elif is_closure(first):
        if code_of(first).takes == pc.row_length - 1:
            pc.callee = code_of(first)
            become(tc, pc, address(call))
    elif is_kind(first, Kind.BUILTIN) and not tc.arguments:
        pc.builtin = first
        become(tc, pc, handler_for_builtin(Builtin(first & PAYLOAD).function))
    elif is_class(first) and not tc.arguments:  # it has no `init`
        pc.table, pc.callee = address(table_of(first)), Code(0)
        become(tc, pc, address(construct))
    elif is_class(first) and remember_method(pc, first, tc.vm.init, pc.row_length):
        become(tc, pc, address(construct))


@handler
def call_slowly(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    if must_poll(tc, frame):
        return polled(tc, frame, slots, pc)
    feedback.observe_slow_path(tc, frame, pc)
    stop_at(tc, frame, pc)
    first, last, before = slots[pc.a], slots[pc.a + pc.row_length - 1], before_allocating(tc)
    record_activity(tc, Activity.BUILTIN if is_kind(first, Kind.BUILTIN) else Activity.GUEST)
    callee = resolve(tc, pc, slots + pc.a)
    after_allocating(tc, pc, before)
    if callee != FAIL:
        specialise(tc, pc, first, last)
    if callee != FAIL and tc.arguments:
        tc.failure.retrying, tc.site = Step(0), pc
        if is_closure(callee):
            tc.result = callee
            return call_resolved(tc, frame, slots, pc)
        callee = call_reentrant(tc, frame, pc, callee)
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
