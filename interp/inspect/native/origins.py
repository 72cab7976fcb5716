"""Remembers which step allocated each object, and follows the objects as they move or die.

There are no TLABs, so the VM log tells of each allocation. The allocation hook then tells how many
of the latest bytes were a step's. Each thread keeps its own notes, so none needs a lock.
"""

from interp.lowering import Embedded, Ptr, Struct, address, inline, native, size_of
from interp.native.gc.major import block_of, is_marked, is_old, new_address
from interp.native.heap.allocation import in_nursery
from interp.native.heap.events import OPERATIONS
from interp.native.heap.memory import has_room
from interp.native.heap.objects import Object
from interp.native.heap.state import Buffer, Listener, Mutator
from interp.native.state.code import Step
from interp.native.state.thread import Thread

_NUMBERS = {each.title: number for number, each in enumerate(OPERATIONS)}
YOUNG, TENURED = _NUMBERS["tlab.outside"], _NUMBERS["gc.tenured"]
MINOR, PLAN = _NUMBERS["gc.minor"], _NUMBERS["gc.plan"]
HEARD = 1 << YOUNG | 1 << TENURED | 1 << MINOR | 1 << PLAN


class Note(Struct):
    at: int  # the object's address
    word: int  # its step or, until a step claims it, its size


class Notes(Struct):
    row: Embedded[Buffer]
    old: int  # so many of the first are known to be outside the nursery


class Origins(Listener):
    claimed: Embedded[Notes]
    unclaimed: Embedded[Notes]  # the latest is last. Dead ones stay, with 0 for an address.


NOTE_SIZE = size_of(Note)


@inline
def origins_of(tc: Mutator) -> Origins:
    return Origins(address(tc.listener))


@inline
def add(notes: Notes, at: int, word: int) -> None:
    if has_room(notes.row, NOTE_SIZE):  # or else the object will show as having no line
        note = Note(notes.row.data + notes.row.used)
        note.at, note.word, notes.row.used = at, word, notes.row.used + NOTE_SIZE


@native
def claim(tc: Thread, step: Step, size: int) -> None:
    origins = origins_of(tc)
    waiting = origins.unclaimed
    while size > 0 and waiting.row.used:
        note = Note(waiting.row.data + waiting.row.used - NOTE_SIZE)
        if note.at:
            add(origins.claimed, note.at, address(step))
        taken = size if not note.at and size < note.word else note.word
        size, note.word = size - taken, note.word - taken
        waiting.row.used -= 0 if note.word else NOTE_SIZE
    waiting.old = min(waiting.old, waiting.row.used // NOTE_SIZE)


@inline
def note_allocation(tc: Thread, step: Step, size: int) -> None:
    claim(tc, step, size)


@inline
def moved(tc: Mutator, at: int, is_major: bool) -> int:
    """Where an object is after this collection, or 0 if it is dead."""
    heap = tc.heap
    if not is_major:
        if not in_nursery(tc, at):
            return at
        return 0 if Ptr[int](at)[0] & 1 else Ptr[int](at)[0]
    if is_old(heap, at):
        return new_address(heap, at) if is_marked(heap, at - heap.old >> 3) else 0
    return at if at and block_of(Object(at)).marked else 0


@native
def follow(tc: Mutator, notes: Notes, is_major: bool, keeps_dead: bool) -> None:
    row = Note(notes.row.data)
    kept = 0 if is_major else notes.old
    for index in range(kept, notes.row.used // NOTE_SIZE):
        at, word = moved(tc, (row + index).at, is_major), (row + index).word
        if not at and keeps_dead and kept and not (row + (kept - 1)).at:
            (row + (kept - 1)).word += word
        elif at or keeps_dead:
            (row + kept).at, (row + kept).word, kept = at, word, kept + 1
    notes.old, notes.row.used = kept, kept * NOTE_SIZE


@native
def on_operation(tc: Mutator, operation: int, a: int, b: int, c: int, d: int, e: int) -> None:
    if operation == YOUNG or operation == TENURED:
        add(origins_of(tc).unclaimed, b, a)
        return
    each = tc.heap.mutators
    while each:
        follow(tc, origins_of(each).claimed, operation == PLAN, False)
        follow(tc, origins_of(each).unclaimed, operation == PLAN, True)
        each = each.next


@native
def listen(tc: Mutator, origins: Origins) -> None:
    origins.enabled, origins.function, tc.listener = HEARD, address(on_operation), origins
