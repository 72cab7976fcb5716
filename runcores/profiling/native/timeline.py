"""Records when things happen, in memory that doesn't grow with the running time.

Each kind of event has a *strip* of marks. When a strip is full its marks are merged in pairs, and
from then on each stands for twice as many events. So it always covers the whole run, evenly.
"""

from interp.lowering import Inline, Struct, address, inline, libc, native, size_of
from interp.native.heap.events import OPERATIONS
from interp.native.heap.state import Listener, Mutator
from interp.native.heap.timing import now

OPERATION_NUMBERS = {each.name: number for number, each in enumerate(OPERATIONS)}
MINOR, MAJOR = OPERATION_NUMBERS["minor"], OPERATION_NUMBERS["major"]


class Mark(Struct):
    """Some events in a row. The first four fields are the longest's, or in a tie the last's."""

    end: int  # on the monotonic clock
    length: int
    a: int
    b: int
    count: int
    total: int  # nanoseconds


MARK_SIZE = size_of(Mark)


class Strip(Struct):
    marks: Mark
    capacity: int  # even
    used: int
    stride: int  # events for each mark
    incoming: Mark
    paused: bool


class EventStrips(Listener):
    by_operation: Inline[Strip]


@inline
def absorb(mark: Mark, later: Mark) -> None:
    if later.length >= mark.length:
        mark.end, mark.length, mark.a, mark.b = later.end, later.length, later.a, later.b
    mark.count += later.count
    mark.total += later.total


@inline
def copy(to: Mark, mark: Mark) -> None:
    libc.memmove(address(to), address(mark), MARK_SIZE)


@native
def add_mark(strip: Strip, end: int, length: int, a: int, b: int, total: int) -> None:
    """Safe in a signal handler, if nothing else adds to the same strip."""
    if strip.paused:
        return
    new, marks = strip.incoming, strip.marks
    new.end, new.length, new.a, new.b, new.count, new.total = end, length, a, b, 1, total
    if strip.used and (marks + (strip.used - 1)).count < strip.stride:
        absorb(marks + (strip.used - 1), new)
        return
    if strip.used == strip.capacity:
        strip.used, strip.stride = strip.used // 2, strip.stride * 2
        for pair in range(strip.used):
            copy(marks + pair, marks + 2 * pair)
            absorb(marks + pair, marks + (2 * pair + 1))
    copy(marks + strip.used, new)
    strip.used += 1


@inline
def add_sample(strip: Strip, end: int, elapsed: int, period: int, what: int, tier: int) -> None:
    """Usual samples tie, so that a merge favours none. One that came very late outweighs them."""
    add_mark(strip, end, elapsed // (4 * period), what, tier, elapsed)


@native
def on_operation(tc: Mutator, operation: int, a: int, b: int, c: int, d: int, e: int) -> None:
    """A collection's mark has the bytes used and kept, and any other has its Unit or Guard."""
    strip = EventStrips(address(tc.listener)).by_operation[operation]
    if operation == MINOR or operation == MAJOR:
        add_mark(strip, now(tc), d, b, c, d)
    else:
        add_mark(strip, now(tc), 0, c, d, 0)


@native
def listen(tc: Mutator, strips: EventStrips) -> None:
    strips.function, tc.listener = address(on_operation), strips
