"""Leaves compiled code, by rebuilding the top frame as the interpreter would have it."""

from interp.lowering import Ptr, Value, address, handler, indirect, inline, native, size_of
from interp.lowering.intrinsics import signal_fence
from interp.native.errors import begin_throw, halt
from interp.native.heap.allocation import allocate, store
from interp.native.heap.objects import Object, kind_of, object_at, tag_for, words_of
from interp.native.heap.state import LAZY_DEOPT, PC_FLAGS, Frame
from interp.native.heap.values import FAIL, NIL, tagged
from interp.native.state.thread import Halt, Status, Thread
from interp.native.state.units import (
    NO_GUARD,
    SCRATCH_OFFSET,
    DeoptPoint,
    Source,
    Sources,
    Where,
    first_source,
    next_sources,
)
from interp.native.tiering.tiers import box, deliver, interpret, note_failure


@inline
def fetch(tc: Thread, source: Source, slots: Ptr[Value], objects: Ptr[Value]) -> Value:
    if source.where == Where.OBJECT:
        return objects[source.word]
    return box(tc, slots[source.word] if source.where == Where.SLOT else source.word, source.form)


@native
def rebuild_objects(tc: Thread, point: DeoptPoint, slots: Ptr[Value], made: Ptr[Value]) -> Sources:
    """Objects may refer to each other, so all are allocated before any is filled."""
    each = point.metadata
    for number in range(point.objects):
        tc.ignore_limit = True
        thing = allocate(tc, size_of(Object) + 8 * each.count, each.header, 0)
        tc.ignore_limit = False
        made[number] = tagged(address(thing), tag_for(kind_of(thing))) if thing else NIL
        if not thing:
            halt(tc, Halt.OUT_OF_MEMORY)
        each = next_sources(each)
    each = point.metadata
    for number in range(point.objects):
        for index in range(each.count if made[number] != NIL else 0):
            source = first_source(each) + index
            store(tc, words_of(object_at(made[number])) + source.to, fetch(tc, source, slots, made))
        each = next_sources(each)
    return each


@inline
def rebuild_frames(tc: Thread, frame: Frame, slots: Ptr[Value], point: DeoptPoint) -> None:
    objects = slots + SCRATCH_OFFSET
    frames = rebuild_objects(tc, point, slots, objects) if point.objects else point.metadata
    # Both layouts use the same slots, so read everything before writing anything.
    each, values = frames, objects + point.objects
    for _ in range(point.inlined + 1):
        for index in range(each.count):
            values[index] = fetch(tc, first_source(each) + index, slots, objects)
        each, values = next_sources(each), values + each.count
    each, values = frames, objects + point.objects
    for level in range(point.inlined + 1):
        logical = frame + level
        logical.slots, logical.pc = slots + each.offset, address(point.steps[level])
        for index in range(each.count):
            logical.slots[(first_source(each) + index).to] = values[index]
        each, values = next_sources(each), values + each.count
    signal_fence()
    tc.frame = frame + point.inlined


@handler
def deoptimise(
    tc: Thread, frame: Frame, slots: Ptr[Value], point: DeoptPoint, exit_id: int, actual: Value
) -> int:
    """Compiled code can't go on from a guard or an exit. Gives what it should return.

    `exit_id` is twice the guard's number, plus 1 if `actual` is the value that failed it.
    """
    tc.failure.status, tc.failure.deopt_point = Status.RESUME, point
    return finish_deopt(tc, frame, slots, point, exit_id >> 1, actual if exit_id & 1 else FAIL)


@handler
def deoptimise_call(tc: Thread, frame: Frame, slots: Ptr[Value], inlined: int) -> int:
    """A call or a poll has given FAIL, and the thread's status says why."""
    pc = (frame + inlined).pc
    point = DeoptPoint(pc & ~PC_FLAGS)
    status, guard = tc.failure.status, NO_GUARD
    if status == Status.THROWING and not tc.vm.hooks_returns and not has_handler(point):
        return throw_past(tc, frame, point)
    if not pc & LAZY_DEOPT and (status == Status.RETURNED or status == Status.THROWING):
        guard = point.guard if status == Status.RETURNED else point.catch_guard
    return finish_deopt(tc, frame, slots, point, guard, tc.result)


@native(collects=True)
def finish_deopt(
    tc: Thread, frame: Frame, slots: Ptr[Value], point: DeoptPoint, guard: int, actual: Value
) -> int:
    rebuild_frames(tc, frame, slots, point)
    if guard != NO_GUARD and not tc.signals:  # a loop leaves by a guard to run their handlers
        note_failure(tc, frame, point.unit, guard, actual)
    if tc.native.entry_frame == frame:
        return FAIL  # to the interpreter that called, rather than nesting another
    return deliver(tc, point.unit, indirect(interpret, tc.vm.interpret)(tc, tc.frame))


@inline
def has_handler(point: DeoptPoint) -> bool:
    for level in range(point.inlined + 1):
        if point.steps[level].info.catch:
            return True
    return False


@inline
def throw_past(tc: Thread, frame: Frame, point: DeoptPoint) -> int:
    """A throw ends all the point's frames, so only the traceback needs anything of them."""
    failure = tc.failure
    for level in range(point.inlined, -1, -1):
        failure.trace[failure.trace_length] = point.steps[level]
        failure.trace_length += 1
    if tc.native.entry_frame == frame:  # the interpreter unwinds an `enter` without a trace
        frame.pc, tc.frame = address(point.steps[0].info.code.steps), frame
    else:
        tc.frame = frame - 1
    return FAIL


@handler
def throw(tc: Thread, frame: Frame, slots: Ptr[Value], point: DeoptPoint, value: Value) -> int:
    """For a `throw` that no frame of the unit catches. The unit has run its `ret` hooks."""
    begin_throw(tc, value)
    return throw_past(tc, frame, point)
