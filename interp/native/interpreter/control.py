"""The interpreter's control flow: dispatch, jumps, calls, returns and unwinding.

A handler runs one step and jumps to the next one's handler, with the thread, the frame, its slots
and the step in registers. Interpreted calls use no native stack. Each runcore gets its own copy of
the handlers, with its hooks compiled in.
"""

from types import SimpleNamespace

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
    unlikely,
)
from interp.lowering.intrinsics import signal_fence
from interp.native.calls.calling import (
    STACK_OVERFLOW,
    cache_callee,
    call_reentrant,
    call_simple,
    collect_or_halt,
    open_frame,
    poll,
    resolve,
    start_throwing,
)
from interp.native.errors import error, halt
from interp.native.heap.allocation import allocated_bytes
from interp.native.heap.objects import BUILTIN, Builtin, is_kind, object_at
from interp.native.heap.state import (
    COMPILED,
    DOOMED,
    NARROW_FRAME,
    PC_FLAGS,
    RUNNING_BUILTIN,
    RUNNING_GUEST,
    Frame,
)
from interp.native.heap.values import FAIL, PAYLOAD, is_falsy
from interp.native.ops.classes import (
    class_of,
    has_cached_shape,
    is_class,
    is_instance,
    layout_of,
    method_at,
    new_instance,
)
from interp.native.ops.shapes import member_of
from interp.native.ops.variables import code_of, is_closure
from interp.native.state.hooks import Hooks
from interp.native.state.thread import (
    BLOCK_HOOK,
    CALL_STEP,
    CHECK_HOOK,
    ENTER_STEP,
    LINE_HOOK,
    NO_MEMORY,
    OP_HOOK,
    OUT_OF_OPS,
    OWES_ARRIVAL,
    OWES_CALL,
    OWES_RETURN,
    OWES_SITE,
    RESUME,
    RETURNED,
    TAIL_CALL_STEP,
    THROWING,
    Code,
    Site,
    Step,
    Thread,
    Unit,
)
from interp.native.tiering import feedback
from interp.native.tiering.tiers import can_enter, invalidate, run_unit, tick

Slots = Ptr[Value]


@prototype(handler=True)
def step_handler(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """The type of a handler. It returns only to a native caller, with a frame's result or FAIL."""


def control_flow(hooks: Hooks) -> SimpleNamespace:
    @inline
    def publish(frame: Frame, pc: Step) -> None:
        """The sampler finds `pc` in its register, but not inside what a handler calls."""
        if hooks.publishes:
            frame.pc = address(pc)

    @inline
    def arrive(tc: Thread, pc: Step) -> int:
        """Control is transferred to `pc`, which starts a run of ops. Gives its handler."""
        if hooks.counts:
            pc.count += 1
            tc.ops += pc.info.charge
        return pc.handler

    @inline
    def show(tc: Thread, frame: Frame, pc: Step) -> None:
        """`frame` is the top frame from now on."""
        if hooks.publishes:
            frame.pc = address(pc)
            signal_fence()
            tc.frame = frame

    @inline
    def stop_at(tc: Thread, frame: Frame, pc: Step) -> None:
        frame.pc, tc.frame = address(pc), frame

    @inline
    def must_poll(tc: Thread, frame: Frame) -> bool:
        return unlikely(address(frame) >= tc.frame_limit or (hooks.counts and tc.ops >= tc.max_ops))

    @inline
    def before_allocating(tc: Thread) -> int:
        return allocated_bytes(tc) if hooks.allocation else 0

    @inline
    def after_allocating(tc: Thread, pc: Step, before: int) -> None:
        if hooks.allocation:
            if allocated_bytes(tc) != before:
                hooks.allocation(tc, pc, allocated_bytes(tc) - before)

    @native(collects=True)
    def on_allocation(tc: Thread, pc: Step, size: int) -> None:
        if hooks.allocation:
            hooks.allocation(tc, pc, size)

    @inline
    def doing(tc: Thread, activity: int) -> None:
        if hooks.publishes:
            tc.activity = activity

    @handler
    def polled(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        """A call or a back edge found the poll tripped. Deal with that, and start it again."""
        stop_at(tc, frame, pc)
        if hooks.counts and tc.ops >= tc.max_ops:
            halt(tc, OUT_OF_OPS)
        elif poll(tc) != FAIL:
            if frame < tc.last_frame or not pc.writes:
                return indirect(step_handler, pc.info.real_handler)(tc, frame, slots, pc)
            error(tc, STACK_OVERFLOW)
        return failed(tc, frame, slots, pc)

    @handler
    def failed(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        stop_at(tc, frame, pc)
        if tc.status == NO_MEMORY and tc.retrying != pc:
            if collect_or_halt(tc, True) != FAIL:
                tc.retrying = pc
                return indirect(step_handler, pc.info.real_handler)(tc, frame, slots, pc)
        tc.retrying = Step(0)
        start_throwing(tc)
        if hooks.counts:
            pc.info.failures += 1
            tc.ops -= pc.info.refund
        return unwind(tc, frame, slots, pc)

    @handler
    def unwind(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        while tc.status != THROWING or not pc.info.catch:
            if pc.info.kind != ENTER_STEP:
                tc.trace[tc.trace_length] = pc
                tc.trace_length += 1
                if hooks.ret:
                    hooks.ret(tc, frame, pc.info.code)
            frame -= 1
            tc.frame = frame
            if frame.pc & COMPILED:
                return FAIL
            pc = Step(frame.pc & ~PC_FLAGS)
        pc = pc.info.catch
        frame.slots[pc.a] = tc.result
        return indirect(step_handler, pc.handler)(tc, frame, frame.slots, pc)

    @handler
    def throw(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        tc.status, tc.result, tc.trace_length = THROWING, slots[pc.a], 0
        return unwind(tc, frame, slots, pc)

    @inline
    def pay(tc: Thread, outermost: Frame, owed: Ptr[int]) -> None:
        """Do the counts and call hooks that compiled code had put off when it was left."""
        tc.owing = Site(0)
        while owed[0]:
            if owed[0] == OWES_ARRIVAL:
                arrive(tc, Step(owed[1]))
            if owed[0] == OWES_SITE:
                tc.site = Step(owed[1])
            if hooks.call and owed[0] == OWES_CALL:
                hooks.call(tc, outermost + owed[2], Code(owed[1]))
            if hooks.ret and owed[0] == OWES_RETURN:
                hooks.ret(tc, outermost + owed[2], Code(owed[1]))
            owed += 3

    @handler
    def resume(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        """Go on with a frame that native code has opened or rebuilt."""
        if hooks.counts or hooks.call or hooks.ret:
            if tc.owing:
                pay(tc, frame - tc.owing.inlined, tc.owing.owed)
        if tc.broken:
            invalidate(tc, frame)
        show(tc, frame, pc)
        if tc.status == RESUME:
            if hooks.watches_steps and tc.hooked:
                tc.hooked = False
                if pc.info.observations:
                    feedback.observe_watched(tc, frame, pc)
                return indirect(step_handler, pc.info.real_handler)(tc, frame, slots, pc)
            return indirect(step_handler, pc.handler)(tc, frame, slots, pc)
        if tc.status == RETURNED:
            slots[pc.dst] = tc.result
            return indirect(step_handler, arrive(tc, pc + 1))(tc, frame, slots, pc + 1)
        return unwind(tc, frame, slots, pc)

    @native(collects=True)
    def interpret(tc: Thread, frame: Frame) -> Value:
        return resume(tc, frame, frame.slots, Step(frame.pc))

    @handler
    def watch(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        """Stands in for the handler of a step that is being observed, or that has hooks."""
        info = pc.info
        publish(frame, pc)
        if hooks.check and info.hooks & CHECK_HOOK:
            stop_at(tc, frame, pc)
            if tc.heap.wants_collection and collect_or_halt(tc, False) == FAIL:
                return failed(tc, frame, slots, pc)
            for position in range(pc.inputs):
                hooks.check(tc, slots[pc.a if position == 0 else pc.b if position == 1 else pc.c])
        if info.observations:
            feedback.observe_watched(tc, frame, pc)
        elif not info.hooks:
            pc.handler = info.real_handler
        if hooks.block and info.hooks & BLOCK_HOOK:
            hooks.block(tc, frame, pc)
        if hooks.line and info.hooks & LINE_HOOK:
            hooks.line(tc, frame, pc)
        if hooks.op and info.hooks & OP_HOOK:
            hooks.op(tc, frame, pc)
            if tc.interrupt:
                halt(tc, tc.interrupt)
                return failed(tc, frame, slots, pc)
        return indirect(step_handler, info.real_handler)(tc, frame, slots, pc)

    @handler
    def nop(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        return indirect(step_handler, (pc + 1).handler)(tc, frame, slots, pc + 1)

    @handler
    def move(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        slots[pc.dst] = slots[pc.a]
        return indirect(step_handler, (pc + 1).handler)(tc, frame, slots, pc + 1)

    @handler
    def move_constant(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        slots[pc.dst] = pc.operand
        return indirect(step_handler, (pc + 1).handler)(tc, frame, slots, pc + 1)

    @handler
    def jump(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        return indirect(step_handler, arrive(tc, pc.target))(tc, frame, slots, pc.target)

    @handler
    def branch_true(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        if is_falsy(slots[pc.a]):
            return indirect(step_handler, arrive(tc, pc + 1))(tc, frame, slots, pc + 1)
        return indirect(step_handler, arrive(tc, pc.target))(tc, frame, slots, pc.target)

    @handler
    def branch_false(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        if is_falsy(slots[pc.a]):
            return indirect(step_handler, arrive(tc, pc.target))(tc, frame, slots, pc.target)
        return indirect(step_handler, arrive(tc, pc + 1))(tc, frame, slots, pc + 1)

    @handler
    def loop(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        if must_poll(tc, frame - 1):
            return polled(tc, frame, slots, pc)
        return indirect(step_handler, arrive(tc, pc.target))(tc, frame, slots, pc.target)

    @handler
    def loop_counting(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        if must_poll(tc, frame - 1):
            return polled(tc, frame, slots, pc)
        pc.key -= 1
        if unlikely(pc.key == 0 or pc.cache != 0):
            return loop_ticking(tc, frame, slots, pc)
        return indirect(step_handler, arrive(tc, pc.target))(tc, frame, slots, pc.target)

    @handler
    def loop_ticking(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        if pc.key == 0:
            tick(tc, frame, pc)
        following = arrive(tc, pc.target)
        if pc.cache and can_enter(tc, frame, Unit(pc.cache)):
            return run_compiled(tc, frame, slots, pc)
        return indirect(step_handler, following)(tc, frame, slots, pc.target)

    @inline
    def begin(tc: Thread, frame: Frame, pc: Step) -> int:
        """The frame will be interpreted. Gives the handler of the step after `enter`."""
        if hooks.call:
            hooks.call(tc, frame, Code(pc.operand))
        return arrive(tc, pc + 1)

    @handler
    def enter(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        show(tc, frame, pc)
        pc.key -= 1
        if unlikely(pc.key == 0 or pc.cache | pc.logs != 0):
            return enter_slowly(tc, frame, slots, pc)
        return indirect(step_handler, begin(tc, frame, pc))(tc, frame, slots, pc + 1)

    @handler
    def enter_slowly(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        ticks = pc.key == 0 and tc.warm_after != 0
        if unlikely(ticks):
            tick(tc, frame, pc)
        if unlikely(tc.frame_limit == 0):  # compiled code's prologue leaves this to us
            stop_at(tc, frame, pc)
            if poll(tc) == FAIL:
                return unwind(tc, frame, slots, pc)
        if pc.cache and can_enter(tc, frame, Unit(pc.cache)):
            return run_compiled(tc, frame, slots, pc)
        if pc.logs or ticks or pc.cache:
            feedback.observe_entry(tc, frame, Code(pc.operand))
        return indirect(step_handler, begin(tc, frame, pc))(tc, frame, slots, pc + 1)

    @handler
    def run_compiled(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        unit, outer = Unit(pc.cache), tc.trampoline
        if unit.once:
            pc.cache, pc.key = 0, 2
        if hooks.publishes:
            frame.pc = unit.site | COMPILED
        tc.trampoline = frame
        unit.entered += 1
        result = run_unit(tc, frame, unit)
        tc.trampoline = outer
        if result != FAIL:
            tc.result = result
            return give_result(tc, frame, slots, pc)
        return resume(tc, tc.frame, tc.frame.slots, Step(tc.frame.pc))

    @handler
    def ret(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        result = slots[pc.a]
        if hooks.ret:
            hooks.ret(tc, frame, Code(pc.cache))
        caller = frame - 1
        if unlikely(caller.pc & PC_FLAGS != 0):
            tc.result = result
            return give_result(tc, frame, slots, pc)
        pc, slots = Step(caller.pc), caller.slots
        slots[pc.dst] = result
        if hooks.publishes:
            tc.frame = caller
        return indirect(step_handler, arrive(tc, pc + 1))(tc, caller, slots, pc + 1)

    @handler
    def ret_constant(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        slots[0] = pc.operand
        return ret(tc, frame, slots, pc)

    @handler
    def give_result(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        """The frame has ended with `tc.result`."""
        caller = frame - 1
        if caller.pc & COMPILED:
            if hooks.publishes:
                tc.frame = caller
            if caller.pc & DOOMED:
                tc.status = RETURNED
                return FAIL
            return tc.result
        pc, slots = Step(caller.pc & ~PC_FLAGS), caller.slots
        slots[pc.dst] = tc.result
        show(tc, caller, pc)
        return indirect(step_handler, arrive(tc, pc + 1))(tc, caller, slots, pc + 1)

    @inline
    def push(tc: Thread, frame: Frame, pc: Step, first: Slots, code: Code, closure: Value) -> Step:
        """Open the callee's frame, and give the step to go on with."""
        frame.pc, start = address(pc), code.start
        open_frame(frame + 1, first, code, closure)
        if hooks.needs_enter and not tc.warm_after:  # all that `enter` would do is this
            show(tc, frame + 1, start + 1)
            if hooks.call:
                tc.site = pc
                hooks.call(tc, frame + 1, code)
            arrive(tc, start + 1)
            return start + 1
        if hooks.call:
            tc.site = pc
        return start

    @handler
    def call(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        if must_poll(tc, frame):
            return polled(tc, frame, slots, pc)
        row = slots + pc.a
        callee = row[0]
        if likely(is_closure(callee) and address(code_of(callee)) == pc.cache):
            code = Code(pc.cache)
            to = push(tc, frame, pc, row + 1, code, callee)
            return indirect(step_handler, to.handler)(tc, frame + 1, row + 1, to)
        if callee == pc.cache and callee != 0:
            return call_builtin(tc, frame, slots, pc)
        if is_class(callee) and address(layout_of(callee)) == pc.operand:
            return construct(tc, frame, slots, pc)
        return call_slowly(tc, frame, slots, pc)

    @handler
    def construct(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        publish(frame, pc)
        row, before = slots + pc.a, before_allocating(tc)
        instance, init = new_instance(tc, row[0]), method_at(row[0], pc.c)
        after_allocating(tc, pc, before)
        if unlikely(instance == FAIL):
            return failed(tc, frame, slots, pc)
        tc.retrying, row[0] = Step(0), instance
        to = push(tc, frame, pc, row, code_of(init), init)
        return indirect(step_handler, to.handler)(tc, frame + 1, row, to)

    @handler
    def call_builtin(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        if not is_kind(slots[pc.a], BUILTIN):  # a double with the bits of a cached sub's address
            return call_slowly(tc, frame, slots, pc)
        publish(frame, pc)
        before = before_allocating(tc)
        doing(tc, RUNNING_BUILTIN)
        result = call_simple(tc, Builtin(pc.cache & PAYLOAD), slots + pc.a, pc.b - 1)
        doing(tc, RUNNING_GUEST)
        after_allocating(tc, pc, before)
        if unlikely(result == FAIL):
            return failed(tc, frame, slots, pc)
        tc.retrying, slots[pc.dst] = Step(0), result
        return indirect(step_handler, arrive(tc, pc + 1))(tc, frame, slots, pc + 1)

    @handler
    def invoke(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        if must_poll(tc, frame):
            return polled(tc, frame, slots, pc)
        row = slots + pc.a
        if unlikely(not has_cached_shape(pc, row[0])):
            return invoke_uncached(tc, frame, slots, pc)
        code = Code(pc.cache)
        closure = method_at(class_of(row[0]), pc.c) if code.captures else row[0]
        to = push(tc, frame, pc, row, code, closure)
        return indirect(step_handler, to.handler)(tc, frame + 1, row, to)

    @handler
    def invoke_uncached(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        publish(frame, pc)
        if is_instance(slots[pc.a]):
            member = member_of(tc, object_at(slots[pc.a]).extent, pc.operand)
            code = member.code
            if code and code.arity == pc.b and code.size <= NARROW_FRAME and member.index < 1 << 16:
                pc.key, pc.c, pc.cache = member.key, member.index, address(code)
                feedback.notice(tc, frame, pc)
                return invoke(tc, frame, slots, pc)
        return call_slowly(tc, frame, slots, pc)

    @handler
    def call_slowly(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        if must_poll(tc, frame):
            return polled(tc, frame, slots, pc)
        feedback.notice(tc, frame, pc)
        stop_at(tc, frame, pc)
        named, before = slots[pc.a], before_allocating(tc)
        doing(tc, RUNNING_BUILTIN if is_kind(named, BUILTIN) else RUNNING_GUEST)
        callee = resolve(tc, pc, slots + pc.a)
        after_allocating(tc, pc, before)
        if callee != FAIL and pc.info.kind == CALL_STEP:
            cache_callee(tc, pc, named)
        if callee != FAIL and tc.arguments:
            tc.retrying, tc.site = Step(0), pc
            if is_closure(callee):
                tc.result = callee
                return call_resolved(tc, frame, slots, pc)
            callee = call_reentrant(tc, frame, pc, callee, pc.b - 1)
            tc.retrying = pc  # it may have had effects
        doing(tc, RUNNING_GUEST)
        if callee == FAIL:
            return failed(tc, frame, slots, pc)
        tc.retrying, slots[pc.dst] = Step(0), callee
        return indirect(step_handler, arrive(tc, pc + 1))(tc, frame, slots, pc + 1)

    @handler
    def call_resolved(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
        first, code = tc.arguments, code_of(tc.result)
        if pc.info.kind != TAIL_CALL_STEP:
            to = push(tc, frame, pc, first, code, tc.result)
            return indirect(step_handler, to.handler)(tc, frame + 1, first, to)
        if hooks.ret:
            hooks.ret(tc, frame, pc.info.code)
        for index in range(code.arity):
            slots[index] = first[index]
        open_frame(frame, slots, code, tc.result)
        return indirect(step_handler, code.start.handler)(tc, frame, slots, code.start)

    return SimpleNamespace(**locals())
