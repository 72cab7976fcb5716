"""Coroutines, and the frames that they keep in the heap while they are suspended.

A coroutine runs on its resumer's stack. A yield *freezes* its frames: it copies the slots that
their stack maps hold live into an array, which the collector treats like any other. A frozen frame
is always an interpreter's, so it holds no address of the stack and relies on no compiled code.
"""

from interp.bytecode import ops
from interp.lowering import Ptr, Value, address, below, inline, native, pointer_to, size_of
from interp.native.errors import error, no_memory
from interp.native.heap.allocation import allocate, store
from interp.native.heap.objects import (
    Coroutine,
    Object,
    Variety,
    is_variety,
    items_of,
)
from interp.native.heap.state import Frame
from interp.native.heap.values import FAIL, NIL, PAYLOAD, Tag, tagged
from interp.native.ops.lists import new_array
from interp.native.ops.strings import length_of
from interp.native.registry import ALLOCATES, PURE, op
from interp.native.state.code import Step
from interp.native.state.thread import Thread
from interp.native.types import FUNCTIONS, type_of

NOT_A_COROUTINE = "Operand must be a coroutine."


@inline
def is_coroutine(value: Value) -> bool:
    return is_variety(value, Variety.COROUTINE)


@inline
def coroutine_at(value: Value) -> Coroutine:
    return Coroutine(value & PAYLOAD)


@inline
def running_coroutine(tc: Thread) -> Coroutine:
    return coroutine_at(tc.running.base.slots[0])


@inline
def new_opaque(tc: Thread, variety: Variety, size: int) -> Value:
    """Its words start as zeros."""
    made = allocate(tc, size, variety, (size - size_of(Object)) // 8)
    if not made:
        return no_memory(tc)
    for word in range(1, size // 8):
        Ptr[int](address(made))[word] = 0
    return tagged(address(made), Tag.OBJECT)


@op(ops.COROUTINE, ALLOCATES)
def new_coroutine(tc: Thread, function: Value) -> Value:
    if not FUNCTIONS >> type_of(function) & 1:
        return error(tc, "A coroutine needs a function.", function)
    made = new_opaque(tc, Variety.COROUTINE, size_of(Coroutine))
    if made != FAIL:
        store(tc, pointer_to(coroutine_at(made).frames), function)
    return made


@op(ops.STATUS, PURE)
def status(tc: Thread, coroutine: Value) -> Value:
    if not is_coroutine(coroutine):
        return error(tc, NOT_A_COROUTINE, coroutine)
    return tc.vm.progress_names[coroutine_at(coroutine).progress]


@inline
def frozen_words(step: Step) -> int:
    """Of a frame that waits at this call."""
    return step.info.kept + 1


@inline
def has_room_for(coroutine: Coroutine, words: int) -> bool:
    """But not far too much, so that an old deep stack isn't kept."""
    needed = coroutine.used + words
    return coroutine.frames != NIL and below(length_of(coroutine.frames) - needed, 3 * needed + 32)


@native
def make_room_for(tc: Thread, coroutine: Coroutine, words: int) -> bool:
    if not has_room_for(coroutine, words):
        capacity = 2 * coroutine.used + words
        array = new_array(tc, capacity, items_of(coroutine.frames), coroutine.used)
        if array == FAIL:
            return False
        store(tc, pointer_to(coroutine.frames), array)
    return True


@native
def freeze(tc: Thread, frame: Frame, step: Step) -> None:
    """A yield has made room for its frames, and is leaving this one."""
    info, coroutine = step.info, running_coroutine(tc)
    tc.running.unsaved -= frozen_words(step)
    to = items_of(coroutine.frames) + tc.running.unsaved
    for slot in range(info.kept):
        if info.live[slot >> 6] >> (slot & 63) & 1:
            store(tc, to + slot, frame.slots[slot])
    to[info.kept] = Value(address(step))
    coroutine.depth, coroutine.size = coroutine.depth + 1, coroutine.size + info.code.size


@inline
def thaw(coroutine: Coroutine, frame: Frame, slots: Ptr[Value], end: int) -> Step:
    """Move the frame that ends at this word onto the stack, and leave nils in its place."""
    step = Step(items_of(coroutine.frames)[end - 1])
    frozen = items_of(coroutine.frames) + (end - frozen_words(step))
    for slot in range(step.info.kept):
        slots[slot], frozen[slot] = frozen[slot], NIL
    frame.slots, frame.pc, frozen[step.info.kept] = slots, address(step), NIL
    coroutine.depth, coroutine.size = coroutine.depth - 1, coroutine.size - step.info.code.size
    return step
