"""Moves code between the tiers: counts heat, and installs, enters and invalidates compiled code."""

from interp.lowering import Ptr, Value, address, indirect, inline, native, prototype
from interp.lowering.intrinsics import acquire_fence, code_fence, stack_pointer
from interp.native.gc.roots import safepoint_of
from interp.native.heap import events
from interp.native.heap.state import COMPILED, LAZY_DEOPT, PC_FLAGS, Frame
from interp.native.heap.timing import now
from interp.native.heap.values import FAIL, Tag, as_float, from_float, from_small, has_tag
from interp.native.ops.numbers import as_int, box_int, is_int
from interp.native.state.code import LOOKED_AT, Step, StepKind
from interp.native.state.log import Event
from interp.native.state.thread import Halt, Status, Thread
from interp.native.state.units import REGISTER_PARAMETERS, DeoptPoint, Form, Link, Unit
from interp.native.tiering import feedback, tallies
from interp.native.types import is_whole, type_of

LONGEST_WAIT = 512  # calls or turns that are added between ticks, while a unit is being compiled
HOPELESS = 4  # times the failures that a unit is allowed


@prototype(handler=True)
def body(tc: Thread, frame: Frame, slots: Ptr[Value], a: int, b: int, c: int) -> int:
    """The type of compiled code. The other parameters, and the closure, are in the slots."""


@prototype(collects=True)
def interpret(tc: Thread, frame: Frame) -> Value:
    """The type of `VMState.interpret`, which runs a frame until it is a native caller's turn."""


@inline
def form_of(link: Link, position: int) -> Form:
    """Position 0 is the result, and the parameters follow."""
    return Form(link.forms >> 8 * position & 255)


@inline
def fits(value: Value, form: Form) -> bool:
    if form == Form.WHOLE:
        return is_whole(value)
    return (
        form == Form.BOXED or has_tag(value, Tag.INT) or (is_int(value) and as_int(value) != FAIL)
    )


@inline
def unbox(value: Value, form: Form) -> int:
    return (
        value
        if form == Form.BOXED
        else int(as_float(value))
        if form == Form.WHOLE
        else as_int(value)
    )


@inline
def box(tc: Thread, word: int, form: Form) -> Value:
    if form == Form.BOXED:
        return Value(word)
    return from_float(float(word)) if form == Form.WHOLE else box_regardless(tc, word)


@native
def box_regardless(tc: Thread, integer: int) -> Value:
    """For when there is no trying again. If even this fails, the program stops at its next poll."""
    tc.ignore_limit = True
    boxed = box_int(tc, integer)
    tc.ignore_limit = False
    if boxed == FAIL:
        tc.interrupt, tc.frame_limit = Halt.OUT_OF_MEMORY, 0
    return from_small(0) if boxed == FAIL else boxed


@inline
def deliver(tc: Thread, unit: Link, result: Value) -> int:
    """A result in the form that the unit's callers expect, or else FAIL."""
    if result == FAIL or fits(result, form_of(unit, 0)):
        return FAIL if result == FAIL else unbox(result, form_of(unit, 0))
    tc.failure.status, tc.result = Status.RETURNED, result
    return FAIL


@inline
def can_enter(tc: Thread, frame: Frame, unit: Unit) -> bool:
    if frame + unit.depth >= tc.stack.last_frame or stack_pointer() < tc.native.limit + 1024:
        return False
    if unit.forms >> 8:
        for index in range(REGISTER_PARAMETERS):
            if not fits(frame.slots[index], form_of(unit, index + 1)):
                return note_failure(tc, frame, unit, index, frame.slots[index])
    return True


@native(collects=True)
def run_unit(tc: Thread, frame: Frame, unit: Unit) -> Value:
    slots = frame.slots
    if unit.forms == 0:
        return Value(indirect(body, unit.body)(tc, frame, slots, slots[0], slots[1], slots[2]))
    a, b = unbox(slots[0], form_of(unit, 1)), unbox(slots[1], form_of(unit, 2))
    c = unbox(slots[2], form_of(unit, 3))
    word = indirect(body, unit.body)(tc, frame, slots, a, b, c)
    return FAIL if word == FAIL else box(tc, word, form_of(unit, 0))


@native(cold=True)
def note_failure(tc: Thread, frame: Frame, unit: Unit, number: int, value: Value) -> bool:
    """A guard has failed. The first ones stand for the parameters that come in registers."""
    guard = unit.guards + number
    guard.failures += 1
    guard.actual = type_of(value) if value != FAIL else -1
    if tc.log.tallies:
        guard.last = now(tc)
        tallies.add(tc, address(guard), tallies.identify(tc, value) if value != FAIL else -1, 1)
        tallies.count_exactly(tc, guard.step.info.code)
    if guard.failures == 1:
        feedback.append(tc, frame, Event.FIRST_DEOPT, unit.entry, 0, 0, address(guard))
    events.log_deopt(tc, unit.entry.info.code.name, unit.entry.info.index, value, address(guard))
    unit.failures += 1
    if unit.failures < unit.allowed and guard.step.logs:
        feedback.watch_step(tc, guard.step, 1)  # the interpreter is about to meet the cause
    if unit.failures >= unit.allowed and is_installed(unit):
        request(tc, Frame(0), unit.entry)
        install(tc, unit.entry)
    if unit.failures == HOPELESS * unit.allowed and not unit.dead:
        retire(tc, unit)  # it fails too often to wait for its replacement, or has been replaced
        mark_for_lazy_deopt(tc, frame)
    return False


@native
def tick(tc: Thread, frame: Frame, step: Step) -> int:
    """An entry's countdown has run out. Gives the next one."""
    info, is_inside = step.info, step.info.kind != StepKind.ENTER
    if not info.code.signatures:
        feedback.warm_up(tc, info.code)
        if tc.log.tallies:
            tallies.count_exactly(tc, info.code)
        if tc.vm.tiering.hot_after or is_inside:
            return tc.vm.tiering.tick
    if is_inside and not info.heat:
        feedback.observe_loop(tc, frame, step)
    if not is_inside and feedback.has_seen_enough_calls(tc, info.code):
        step.logs &= ~LOOKED_AT  # from now on, it looks only at the calls that tick
    info.heat += tc.vm.tiering.tick
    # Even an eager JIT watches one turn of a loop first.
    hot = max(max(tc.vm.tiering.hot_after, info.patience), 2 * int(is_inside))
    if info.heat >= hot and not info.unit:
        request(tc, frame, step)
    install(tc, step)
    is_waiting = info.requested != 0 and tc.vm.tiering.hot_after != 0
    longer = min(info.heat // 16, LONGEST_WAIT) if is_waiting else 0  # so it looks ever less often
    info.heat += longer
    if tc.log.tallies and not info.unit and (not is_inside or info.kind == StepKind.LOOP):
        tallies.on_tick(tc, info.code, tc.vm.tiering.tick + longer)
    return tc.vm.tiering.tick + longer


@native
def request(tc: Thread, frame: Frame, step: Step) -> None:
    if not step.info.requested:
        is_inside = step.info.kind != StepKind.ENTER
        if is_inside and frame:
            feedback.observe_loop(tc, frame, step)
        kind = Event.OSR if is_inside else Event.HOT
        step.info.requested = int(feedback.append(tc, frame, kind, step, 0, 0, step.info.heat))
        feedback.wake_worker(tc)


@native
def still_holds(tc: Thread, unit: Unit) -> bool:
    at = unit.assumptions
    while at[0] and not at[0].broken:
        at[0].watched = True
        at += 1
    return not at[0] and unit.generation == tc.vm.generation


@inline
def is_installed(unit: Unit) -> bool:
    return unit.entry.info.unit == address(unit)


@inline
def set_unit(step: Step, unit: Unit) -> None:
    step.info.unit = address(unit)
    if step.info.kind == StepKind.ENTER or step.info.kind == StepKind.LOOP:
        step.unit = address(unit)


@native
def install(tc: Thread, step: Step) -> None:
    """The worker saw the assumptions hold at some time. Only this thread can be sure of now."""
    unit, old = Unit(step.info.pending), Unit(step.info.unit)
    if not unit:
        return
    acquire_fence()
    code_fence()
    step.info.pending, step.info.requested = 0, 0
    holds = still_holds(tc, unit)
    unit.dead = not holds
    kind = Event.INSTALL if holds else Event.DISCARD
    feedback.append(tc, Frame(0), kind, step, 0, 0, address(unit))
    if holds:
        set_unit(step, unit)
        unit.next, tc.vm.units = tc.vm.units, unit
        events.log_install(tc, step.info.code.name, step.info.index, address(unit))
        if old and old.link:
            old.link.body = tc.vm.interpreter_stub
        if unit.link:
            unit.link.body = unit.body


@native
def retire(tc: Thread, unit: Unit) -> None:
    """Nothing will enter it again. Mark its frames too, or they could go on calling it."""
    unit.dead = True
    events.log_invalidate(tc, unit.entry.info.code.name, unit.entry.info.index, address(unit))
    if is_installed(unit):
        set_unit(unit.entry, Unit(0))
        if unit.link:
            unit.link.body = tc.vm.interpreter_stub


@native
def invalidate(tc: Thread, top: Frame) -> None:
    """Drop the code whose assumptions broke, and mark its frames below `top`."""
    tc.broken = False
    unit = tc.vm.units
    while unit:
        if not unit.dead and not still_holds(tc, unit):
            retire(tc, unit)
            feedback.append(tc, Frame(0), Event.INVALIDATE, unit.entry, 0, 0, address(unit))
        unit = unit.next
    mark_for_lazy_deopt(tc, top)


@native
def mark_for_lazy_deopt(tc: Thread, top: Frame) -> None:
    """A return to a marked frame fails, and the frame then deoptimises.

    Only the interpreter looks for the mark, so every compiled frame above a dead one must go too.
    The headers of inlined frames hold nothing, so the stack can only be walked downwards.
    """
    frame, deepest = top - 1, top
    while frame >= tc.stack.first_frame:
        if unit_of(frame) and unit_of(frame).dead:
            deepest = frame
        frame -= safepoint_of(frame).inlined + 1
    frame = top - 1
    while frame >= deepest:
        if unit_of(frame):
            frame.pc |= LAZY_DEOPT
        frame -= safepoint_of(frame).inlined + 1


@inline
def unit_of(frame: Frame) -> Unit:
    return DeoptPoint(frame.pc & ~PC_FLAGS).unit if frame.pc & COMPILED else Unit(0)
