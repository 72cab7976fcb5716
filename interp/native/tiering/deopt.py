"""Leaves compiled code, by rebuilding the top frame as the interpreter would have it.

A site's recipe is a list of words:

    the count of objects that were never allocated; for each, its tag, header, size and sources
    for each logical frame: its offset in slots, a count, and that many (slot, source) pairs

A source is two words: a form, and a constant, a slot of the compiled frame or an object's number.
"""

from interp.lowering import Ptr, Value, address, handler, indirect, inline, native
from interp.lowering.intrinsics import signal_fence
from interp.native.errors import halt
from interp.native.heap.allocation import allocate, store
from interp.native.heap.state import DOOMED, PC_FLAGS, Frame
from interp.native.heap.values import FAIL, NIL, PAYLOAD, tagged
from interp.native.state.thread import OUT_OF_MEMORY, RESUME, RETURNED, Site, Thread
from interp.native.tiering.tiers import BOXED, RAW_INT, box, deliver, interpret, note_failure

LITERAL, LITERAL_INT, REBUILT = (
    8,
    9,
    10,
)  # forms of source, besides the representations of runtime.tiers
NO_GUARD = -1  # in place of a guard's number: leaving here is no failure
SCRATCH_OFFSET = 1 << 17  # slots above the frame, where nothing can be in use


@inline
def fetch(tc: Thread, source: Ptr[int], slots: Ptr[Value], objects: Ptr[Value]) -> Value:
    form = source[0]
    if form < LITERAL:
        return box(tc, slots[source[1]], form)
    if form == REBUILT:
        return objects[source[1]]
    return box(tc, source[1], BOXED if form == LITERAL else RAW_INT)


@native
def rebuild_objects(tc: Thread, recipe: Ptr[int], slots: Ptr[Value], made: Ptr[Value]) -> Ptr[int]:
    """Objects may refer to each other, so all are allocated before any is filled."""
    at = recipe + 1
    for number in range(recipe[0]):
        tc.heap.overdraft = True
        thing = allocate(tc, 8 + 8 * at[2], at[1] & 0xFFFF_FFFF, at[1] >> 32)
        tc.heap.overdraft = False
        made[number] = tagged(address(thing), at[0]) if thing else NIL
        if not thing:
            halt(tc, OUT_OF_MEMORY)
        at += 3 + 2 * at[2]
    at = recipe + 1
    for number in range(recipe[0]):
        for word in range(at[2] if made[number] != NIL else 0):
            field = Ptr[Value](made[number] & PAYLOAD) + 1 + word
            store(tc, field, fetch(tc, at + 3 + 2 * word, slots, made))
        at += 3 + 2 * at[2]
    return at


@inline
def rebuild_frames(tc: Thread, frame: Frame, slots: Ptr[Value], site: Site) -> None:
    objects = slots + SCRATCH_OFFSET
    frames = rebuild_objects(tc, site.recipe, slots, objects) if site.recipe[0] else site.recipe + 1
    # Both layouts use the same slots, so read everything before writing anything.
    at, values = frames, objects + site.recipe[0]
    for _ in range(site.inlined + 1):
        for index in range(at[1]):
            values[index] = fetch(tc, at + 3 + 3 * index, slots, objects)
        values += at[1]
        at += 2 + 3 * at[1]
    at, values = frames, objects + site.recipe[0]
    for level in range(site.inlined + 1):
        logical = frame + level
        logical.slots, logical.pc = slots + at[0], address(site.steps[level])
        for index in range(at[1]):
            logical.slots[at[2 + 3 * index]] = values[index]
        values += at[1]
        at += 2 + 3 * at[1]
    signal_fence()
    tc.frame = frame + site.inlined


@handler
def leave(tc: Thread, frame: Frame, slots: Ptr[Value], site: Site, way: int, came: Value) -> int:
    """Compiled code can't go on from a guard or a planned exit. Gives what it should return.

    `way` is twice the guard's number, plus 1 if `came` is the value that failed it and not junk.
    """
    tc.status, tc.hooked = RESUME, site.hooks_ran != 0
    tc.owing = site if site.owed else Site(0)
    return hand_over(tc, frame, slots, site, way >> 1, came if way & 1 else FAIL)


@handler
def leave_call(tc: Thread, frame: Frame, slots: Ptr[Value], inlined: int) -> int:
    """A call or a poll has given FAIL, and the thread's status says why."""
    site = Site((frame + inlined).pc & ~PC_FLAGS)
    return hand_over(
        tc, frame, slots, site, site.guard if tc.status == RETURNED else NO_GUARD, tc.result
    )


@native(collects=True)
def hand_over(
    tc: Thread, frame: Frame, slots: Ptr[Value], site: Site, guard: int, came: Value
) -> int:
    doomed = guard == site.guard and (frame + site.inlined).pc & DOOMED != 0
    rebuild_frames(tc, frame, slots, site)
    if guard != NO_GUARD and not doomed:
        note_failure(tc, frame, site.unit, guard, came)
    if tc.trampoline == frame:
        return FAIL  # to the interpreter that called, rather than nesting another
    return deliver(tc, site.unit, indirect(interpret, tc.interpret)(tc, tc.frame))
