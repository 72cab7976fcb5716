"""Moves code between the tiers: counts heat, and installs, enters and invalidates compiled code."""

from interp.lowering import Ptr, Value, address, indirect, inline, native, prototype
from interp.lowering.intrinsics import stack_pointer
from interp.native.heap import events
from interp.native.heap.state import COMPILED, DOOMED, PC_FLAGS, Frame
from interp.native.heap.values import FAIL, INT_TAG, as_float, from_float, from_small, has_tag
from interp.native.ops.numbers import as_int, box_int, is_int
from interp.native.state.thread import LOOP_STEP, OUT_OF_MEMORY, RETURNED, Site, Step, Thread, Unit
from interp.native.tiering import feedback
from interp.native.types import is_whole, type_of

# How compiled code holds a value in a word
BOXED, RAW_WHOLE, RAW_INT = range(3)
REGISTER_PARAMETERS = 3


@prototype(handler=True)
def body(tc: Thread, frame: Frame, slots: Ptr[Value], a: int, b: int, c: int) -> int:
    """The type of compiled code. The other parameters, and the closure, are in the slots."""


@prototype(collects=True)
def interpret(tc: Thread, frame: Frame) -> Value:
    """The type of `Thread.interpret`, which runs a frame until it is a native caller's turn."""


@inline
def representation(unit: Unit, position: int) -> int:
    """Position 0 is the result, and the parameters follow."""
    return unit.representations >> 8 * position & 255


@inline
def fits(value: Value, form: int) -> bool:
    if form == RAW_WHOLE:
        return is_whole(value)
    return form == BOXED or has_tag(value, INT_TAG) or (is_int(value) and as_int(value) != FAIL)


@inline
def unbox(value: Value, form: int) -> int:
    return value if form == BOXED else int(as_float(value)) if form == RAW_WHOLE else as_int(value)


@inline
def box(tc: Thread, word: int, form: int) -> Value:
    if form == BOXED:
        return Value(word)
    return from_float(float(word)) if form == RAW_WHOLE else box_regardless(tc, word)


@native
def box_regardless(tc: Thread, integer: int) -> Value:
    """For when there is no trying again. If even this fails, the program stops at its next poll."""
    tc.heap.overdraft = True
    boxed = box_int(tc, integer)
    tc.heap.overdraft = False
    if boxed == FAIL:
        tc.interrupt, tc.frame_limit = OUT_OF_MEMORY, 0
    return from_small(0) if boxed == FAIL else boxed


@inline
def deliver(tc: Thread, unit: Unit, result: Value) -> int:
    """A result in the form that the unit's callers expect, or else FAIL."""
    if result == FAIL or fits(result, representation(unit, 0)):
        return FAIL if result == FAIL else unbox(result, representation(unit, 0))
    tc.status, tc.result = RETURNED, result
    return FAIL


@inline
def can_enter(tc: Thread, frame: Frame, unit: Unit) -> bool:
    if frame + unit.depth >= tc.last_frame or stack_pointer() < tc.native_limit + 1024:
        return False
    if unit.representations >> 8:
        for index in range(REGISTER_PARAMETERS):
            if not fits(frame.slots[index], representation(unit, index + 1)):
                return note_failure(tc, frame, unit, index, frame.slots[index])
    return True


@native(collects=True)
def run_unit(tc: Thread, frame: Frame, unit: Unit) -> Value:
    slots = frame.slots
    if unit.representations == 0:
        return Value(indirect(body, unit.body)(tc, frame, slots, slots[0], slots[1], slots[2]))
    a, b = unbox(slots[0], representation(unit, 1)), unbox(slots[1], representation(unit, 2))
    c = unbox(slots[2], representation(unit, 3))
    word = indirect(body, unit.body)(tc, frame, slots, a, b, c)
    return FAIL if word == FAIL else box(tc, word, representation(unit, 0))


@native(cold=True)
def note_failure(tc: Thread, frame: Frame, unit: Unit, number: int, value: Value) -> bool:
    """A guard has failed. The first ones stand for the parameters that come in registers."""
    guard = unit.guards + number
    guard.failures += 1
    guard.came = type_of(value) if value != FAIL else -1
    if guard.failures == 1:
        feedback.append(tc, frame, feedback.DEOPT, unit.entry, 0, 0, address(guard))
    events.log_deopt(tc, unit.entry.info.code.name, unit.entry.info.index, value)
    unit.failures += 1
    if unit.failures < tc.deopts_allowed and guard.step.logs:
        feedback.watch_step(tc, guard.step, 1)  # the interpreter is about to meet the cause
    if unit.failures >= tc.deopts_allowed and unit.entry.cache == address(unit):
        request(tc, Frame(0), unit.entry)
        install(tc, unit.entry)
    return False


@native
def tick(tc: Thread, frame: Frame, step: Step) -> None:
    """An `enter` or `loop` step's countdown has run out."""
    info = step.info
    step.key = tc.tick
    if not info.code.signatures:
        feedback.warm_up(tc, info.code)
        if tc.hot_after or info.kind == LOOP_STEP:
            return
    if info.kind == LOOP_STEP and not info.heat:
        feedback.observe_loop(tc, frame, step)
    if info.kind != LOOP_STEP and feedback.has_seen_enough_calls(tc, info.code):
        step.logs = 0  # from now on, it looks only at the calls that tick
    info.heat += tc.tick
    # Even an eager JIT watches one turn of a loop first.
    hot = max(max(tc.hot_after, info.patience), 2 * int(info.kind == LOOP_STEP))
    if info.heat >= hot and not step.cache:
        request(tc, frame, step)
    install(tc, step)


@native
def request(tc: Thread, frame: Frame, step: Step) -> None:
    if not step.info.requested:
        looping = step.info.kind == LOOP_STEP
        if looping and frame:
            feedback.observe_loop(tc, frame, step)
        kind = feedback.OSR if looping else feedback.HOT
        step.info.requested = int(feedback.append(tc, frame, kind, step, 0, 0, step.info.heat))
        feedback.wake_worker(tc, True)


@native
def still_holds(unit: Unit) -> bool:
    at = unit.assumptions
    while at[0] and not at[0].broken:
        at[0].watched = 1
        at += 1
    return not at[0]


@native
def install(tc: Thread, step: Step) -> None:
    """The worker saw the assumptions hold at some time. Only this thread can be sure of now."""
    unit, old = step.info.pending, Unit(step.cache)
    if not unit:
        return
    step.info.pending, step.info.requested = Unit(0), 0
    holds = still_holds(unit)
    kind = feedback.INSTALL if holds else feedback.DISCARD
    feedback.append(tc, Frame(0), kind, step, 0, 0, address(unit))
    if holds:
        step.cache, unit.next, tc.units = address(unit), tc.units, unit
        events.log_install(tc, step.info.code.name, step.info.index)
        if old and old.link:
            old.link.body = tc.bridge
        if unit.link:
            unit.link.body = unit.body


@native
def invalidate(tc: Thread, top: Frame) -> None:
    """Drop the code whose assumptions broke, and doom its frames below `top`."""
    tc.broken = False
    unit = tc.units
    while unit:
        if not unit.dead and not still_holds(unit):
            unit.dead = 1
            events.log_invalidate(tc, unit.entry.info.code.name, unit.entry.info.index)
            if unit.entry.cache == address(unit):
                unit.entry.cache = 0
                if unit.link:
                    unit.link.body = tc.bridge
            feedback.append(tc, Frame(0), feedback.INVALIDATE, unit.entry, 0, 0, address(unit))
        unit = unit.next
    # Compiled code doesn't look for the mark when it returns, so the frames above must go too.
    frame, deepest = top - 1, top
    while frame >= tc.first_frame:
        if frame.pc & COMPILED:
            site = Site(frame.pc & ~PC_FLAGS)
            deepest = frame if site.unit and site.unit.dead else deepest
            frame -= site.inlined
        frame -= 1
    while deepest < top:
        if deepest.pc & COMPILED and Site(deepest.pc & ~PC_FLAGS).unit:
            deepest.pc |= DOOMED
        deepest += 1
