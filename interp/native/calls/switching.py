"""Switches to and from coroutines. A resume is a call, and a yield unwinds like a throw.

A resume thaws only the top frame, and the others as they are returned to. So a switch costs the
frames that have run since the last, however deep the coroutine is.
"""

from interp.lowering import (
    Ptr,
    Value,
    address,
    indirect,
    inline,
    likely,
    native,
    pointer_to,
    size_of,
)
from interp.lowering.functions import inline_collecting
from interp.lowering.intrinsics import compare_and_swap, stack_pointer
from interp.native.calls.calling import call_back, open_boundary, own_bytes
from interp.native.calls.polling import collect_or_halt
from interp.native.errors import STACK_OVERFLOW, error, halt
from interp.native.gc.roots import safepoint_of
from interp.native.heap.allocation import store
from interp.native.heap.objects import Bound, Builtin, Coroutine, List, Progress, items_of
from interp.native.heap.ranges import has_slots
from interp.native.heap.state import COMPILED, NARROW_FRAME, PC_FLAGS, STACK_SLOTS, Frame
from interp.native.heap.values import FAIL, FALSE, NIL, PAYLOAD, TRUE
from interp.native.ops.coroutines import (
    NOT_A_COROUTINE,
    coroutine_at,
    frozen_words,
    has_room_for,
    is_coroutine,
    make_room_for,
    running_coroutine,
    thaw,
)
from interp.native.ops.lists import is_list, list_items
from interp.native.ops.strings import length_of
from interp.native.ops.variables import code_of
from interp.native.state.code import Step
from interp.native.state.thread import Halt, Status, Thread
from interp.native.state.units import DeoptPoint, Unit
from interp.native.tiering.tiers import body, can_enter, interpret
from interp.native.types import Type, type_of

MAX_RUNNING = 10_000  # coroutines, each of which takes some of the native stack
OWN_SLOTS = 3  # of a resume's frame: the coroutine, and the row that starts it
LATEST = 1  # the slot for a result, on its way from one of its frames to the next


@inline_collecting
def resume(tc: Thread, base: Frame, slots: Ptr[Value], value: Value) -> Value:
    """Run the coroutine in `slots[0]`, from a frame of native code, until it yields or ends."""
    running, last_frame = tc.running, tc.stack.last_frame
    if not likely(is_coroutine(slots[0]) and coroutine_at(slots[0]).progress < Progress.RUNNING):
        return refuse(tc, slots[0])
    if not likely(has_stack_for(tc, base, slots, coroutine_at(slots[0]))):
        return error(tc, STACK_OVERFLOW)
    if not likely(
        has_slots(tc, base + coroutine_at(slots[0]).depth, slots + coroutine_at(slots[0]).size)
    ):
        return halt(tc, Halt.OUT_OF_MEMORY)
    outer, progress = running.base, coroutine_at(slots[0]).progress
    running.base, running.count = base, running.count + 1
    coroutine_at(slots[0]).progress = Progress.RUNNING
    open_boundary(tc, base, slots, 1)
    slots[LATEST] = value
    if progress == Progress.NEW:
        slots[LATEST] = start(tc, slots, value)
    while coroutine_at(slots[0]).depth and not has_yielded(tc, slots[LATEST]):
        slots[LATEST] = go_on(tc, base, slots, last_frame, slots[LATEST])
    running.base, running.count, tc.stack.last_frame = outer, running.count - 1, last_frame
    coroutine = coroutine_at(slots[0])
    if has_yielded(tc, slots[LATEST]):
        coroutine.progress = Progress.SUSPENDED
        return tc.result
    coroutine.progress, coroutine.frames = Progress.DONE, NIL
    return slots[LATEST]


@inline_collecting
def next_item(tc: Thread, frame: Frame, slots: Ptr[Value]) -> Value:
    """The slots have a list with room for one item, and a coroutine. Says if that yielded one."""
    if coroutine_at(slots[1]).progress == Progress.DONE:
        return FALSE
    open_boundary(tc, frame, slots, 1)
    value = resume(tc, frame + 1, slots + 1, NIL)
    if value == FAIL or coroutine_at(slots[1]).progress == Progress.DONE:
        return FAIL if value == FAIL else FALSE
    return refill(tc, slots[0], value)


@inline
def refill(tc: Thread, items: Value, value: Value) -> Value:
    if not is_list(items) or length_of(List(items & PAYLOAD).array) != 1:  # `(items)` made no such
        return FALSE
    store(tc, list_items(items), value)
    List(items & PAYLOAD).extent = 1
    return TRUE


@inline
def has_yielded(tc: Thread, result: Value) -> bool:
    return result == FAIL and tc.failure.status == Status.YIELDING


@native(cold=True)
def refuse(tc: Thread, value: Value) -> Value:
    if not is_coroutine(value):
        return error(tc, NOT_A_COROUTINE, value)
    name = tc.vm.progress_names[coroutine_at(value).progress]
    return error(tc, "Can't resume a coroutine that is %v.", name)


@inline
def has_stack_for(tc: Thread, base: Frame, slots: Ptr[Value], coroutine: Coroutine) -> bool:
    spare = address(tc.stack.last_frame) - address(base + coroutine.depth + 1)
    end = slots + coroutine.size + (spare // size_of(Frame) + 4) * NARROW_FRAME
    if spare <= 0 or end > tc.stack.first_slot + STACK_SLOTS:
        return False
    return tc.running.count < MAX_RUNNING and stack_pointer() >= tc.native.limit - tc.native.room


@native(collects=True)
def start(tc: Thread, slots: Ptr[Value], value: Value) -> Value:
    coroutine = coroutine_at(slots[0])
    slots[1], slots[2], coroutine.frames = coroutine.frames, value, NIL
    return call_back(tc, slots + 1, 2 if has_parameter(slots[1]) else 1)


@inline
def has_parameter(function: Value) -> bool:
    if type_of(function) == Type.BUILTIN:
        return Builtin(function & PAYLOAD).most > 0
    if type_of(function) == Type.BOUND:
        return code_of(Bound(function & PAYLOAD).method).arity > 1
    return code_of(function).arity > 0


@inline_collecting
def go_on(tc: Thread, base: Frame, slots: Ptr[Value], last_frame: Frame, value: Value) -> Value:
    """Give the top frozen frame its call's result or, if that is FAIL, the throw or the halt."""
    coroutine, frame = coroutine_at(slots[0]), base + 1
    if likely(not tc.vm.watches_frames):
        step = thaw(coroutine, frame, slots + OWN_SLOTS, coroutine.used)
        coroutine.used -= frozen_words(step)
        tc.stack.last_frame = last_frame - coroutine.depth
        limit = tc.frame_limit
        if limit > address(tc.stack.last_frame):  # another thread may trip it
            compare_and_swap(pointer_to(tc.frame_limit), limit, address(tc.stack.last_frame))
        unit = Unit(step.info.unit)
        if likely(value != FAIL and address(unit) != 0 and can_enter(tc, frame, unit)):
            frame.slots[step.dst] = value
            return Value(indirect(body, unit.body)(tc, frame, frame.slots, 0, 0, 0))
    else:
        frame = thaw_all(coroutine, frame, slots + OWN_SLOTS)
    return interpret_thawed(tc, frame, value)


@native
def thaw_all(coroutine: Coroutine, first: Frame, slots: Ptr[Value]) -> Frame:
    """Gives the top frame."""
    count, end, top = coroutine.depth, coroutine.used, coroutine.size
    for level in range(count - 1, -1, -1):
        top -= Step(items_of(coroutine.frames)[end - 1]).info.code.size
        end -= frozen_words(thaw(coroutine, first + level, slots + top, end))
    coroutine.used = 0
    return first + count - 1


@native(collects=True)
def interpret_thawed(tc: Thread, frame: Frame, value: Value) -> Value:
    if value != FAIL:
        tc.failure.status, tc.result = Status.THAWED, value
    before = own_bytes(tc)
    result = indirect(interpret, tc.vm.interpret)(tc, frame)
    tc.called_back += own_bytes(tc) - before
    return result


@native(collects=True)
def begin_yield(tc: Thread, slots: Ptr[Value]) -> Value:
    """Yield `slots[0]`, from a frame of native code. With room made, unwinding can't fail."""
    if not tc.running.base:
        return error(tc, "Can only yield inside a coroutine.")
    frame, words = tc.frame - 1, 0
    while frame > tc.running.base:
        point, inlined = DeoptPoint(frame.pc & ~PC_FLAGS), safepoint_of(frame).inlined
        if frame.pc & COMPILED and not point.unit:
            return error(tc, "Can't yield across a call from a built-in or from the host.")
        for level in range(inlined + 1):
            step = point.steps[level] if frame.pc & COMPILED else Step(address(point))
            words += frozen_words(step)
        frame -= inlined + 1
    if not make_room_for(tc, running_coroutine(tc), words):
        if collect_or_halt(tc, True) == FAIL or not make_room_for(tc, running_coroutine(tc), words):
            return FAIL
    running_coroutine(tc).used += words
    tc.running.unsaved = running_coroutine(tc).used
    tc.failure.status, tc.result = Status.YIELDING, slots[0]
    return FAIL


@native
def yield_compiled(
    tc: Thread, frame: Frame, depth: int, size: int, words: int, row: Ptr[Value]
) -> Value:
    """A unit has put its frames in the row, as they are when frozen, and then the value.

    It returns FAIL next. If this does, it leaves the yield to the interpreter instead.
    """
    if frame - 1 != tc.running.base or not has_room_for(running_coroutine(tc), words):
        return FAIL
    coroutine = running_coroutine(tc)
    to = items_of(coroutine.frames) + coroutine.used
    for word in range(words):
        store(tc, to + word, row[word])
    coroutine.used += words
    coroutine.depth, coroutine.size = coroutine.depth + depth, coroutine.size + size
    tc.failure.status, tc.result = Status.YIELDING, row[words]
    if tc.native.entry_frame == frame:  # the interpreter unwinds an `enter` without a trace
        frame.pc, tc.frame = address(Step(row[words - 1]).info.code.steps), frame
    return NIL
