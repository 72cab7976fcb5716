"""The VM log's operations, and each thread's ring, which they write to without allocating.

An operation is declared once, as a function with no body. That gives its native writer, the map of
its `Value` arguments, which are roots for as long as the record lasts, and the text that
`inspect.records` decodes it to. While objects are moving, log their words as plain integers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from interp.lowering import (
    Ptr,
    Value,
    address,
    indirect,
    inline,
    native,
    pointer_to,
    prototype,
    size_of,
)
from interp.lowering.functions import F, named
from interp.lowering.intrinsics import compare_and_swap, release_fence
from interp.native.heap.locks import acquire, release
from interp.native.heap.state import EventRecord, EventRing, Mutator
from interp.native.heap.timing import now

MAX_ARGUMENTS = 5
RECORD_SIZE = size_of(EventRecord) + 8 * MAX_ARGUMENTS


class Operation(NamedTuple):
    logger: str
    name: str
    text: str  # for `str.format`, with the extra formats of inspect.records
    parameters: dict[str, Any]

    @property
    def title(self) -> str:
        return f"{self.logger}.{self.name}"


OPERATIONS: list[Operation] = []


@prototype()
def tracer(record: EventRecord) -> None:
    """The type of `EventLog.tracer`."""


@prototype()
def listener(tc: Mutator, operation: int, a: int, b: int, c: int, d: int, e: int) -> None:
    """The type of `Listener.function`."""


@inline
def tell(
    tc: Mutator, operation: int, a: int = 0, b: int = 0, c: int = 0, d: int = 0, e: int = 0
) -> None:
    indirect(listener, tc.listener.function)(tc, operation, a, b, c, d, e)


@inline
def record_at(ring: EventRing, index: int) -> EventRecord:
    return EventRecord(ring.records + index % ring.capacity * RECORD_SIZE)


@inline
def stamp(tc: Mutator, record: EventRecord) -> None:
    """The clock is read while the number is on offer, so times are in the numbers' order."""
    count = pointer_to(tc.heap.log.count)
    while True:
        record.number = count[0]
        record.time = now(tc)
        if compare_and_swap(count, record.number, record.number + 1):
            break
    record.thread, record.thread_name = tc.events.thread[0], tc.events.thread_name[0]


@native
def write(
    tc: Mutator,
    operation: int,
    references: int,
    a: int = 0,
    b: int = 0,
    c: int = 0,
    d: int = 0,
    e: int = 0,
) -> None:
    log, ring = tc.heap.log, tc.events
    record, function = record_at(ring, ring.written), log.tracer
    if function:
        acquire(log.lock)
    ring.begun += 1
    release_fence()
    stamp(tc, record)
    record.operation, record.references = operation, references
    words = Ptr[int](address(record.arguments))
    words[0], words[1], words[2], words[3], words[4] = a, b, c, d, e
    release_fence()
    ring.written += 1
    if function:
        indirect(tracer, function)(record)
        release(log.lock)


def operation(logger: str, text: str) -> Callable[[F], F]:
    """Replaces the declaration `log_NAME(tc, ...)` with its writer."""

    def declare(function: F) -> F:
        parameters = dict(list(function.__annotations__.items())[1:-1])
        name, number = function.__name__, len(OPERATIONS)
        references = sum(1 << at for at, each in enumerate(parameters.values()) if each is Value)

        def writer(tc: Mutator, *arguments: int) -> None:
            if tc.events and tc.heap.log.enabled >> number & 1:
                write(tc, number, references, *arguments)
            if tc.listener and tc.listener.enabled >> number & 1:
                tell(tc, number, *arguments)

        writer.__annotations__ = function.__annotations__
        OPERATIONS.append(Operation(logger, name.removeprefix("log_"), text, parameters))
        return cast(F, native(named(name, writer)))

    return declare


@operation("gc", "#{number} {kept:size} of {used:size} survived, in {time:time}")
def log_minor(tc: Mutator, number: int, used: int, kept: int, time: int) -> None: ...


@operation("gc", "#{number} {kept:size} of {used:size} survived, in {time:time}; next at {at:size}")
def log_major(tc: Mutator, number: int, used: int, kept: int, time: int, at: int) -> None: ...


@operation("gc", "the survivors will end at {end:#x}")
def log_plan(tc: Mutator, end: int) -> None:
    """Their new addresses are known, and none has moved yet."""


@operation("gc", "the nursery goes from {before:size} to {after:size}")
def log_resize(tc: Mutator, before: int, after: int) -> None: ...


@operation("gc", "{size:size} at {start:#x}, outside the nursery")
def log_tenured(tc: Mutator, size: int, start: int) -> None: ...


@operation("tlab", "{size:size} at {start:#x}")
def log_refill(tc: Mutator, start: int, size: int) -> None: ...


@operation("tlab", "{left:size} of padding at {start:#x}")
def log_retire(tc: Mutator, left: int, start: int) -> None: ...


@operation("tlab", "{size:size} at {start:#x}, keeping a TLAB with {left:size} left")
def log_outside(tc: Mutator, size: int, start: int, left: int) -> None: ...


@operation(
    "roots", "#{number} for a {collection:major} collection: slots {first} to {end}, at {start:#x}"
)
def log_scan(
    tc: Mutator, number: int, collection: int, first: int, end: int, start: int
) -> None: ...


@operation("roots", "from stack slot {first}: {bits:bits}")
def log_map(tc: Mutator, first: int, bits: int, count: int) -> None: ...


@operation("roots", "{place:frame}, from stack slot {base}")
def log_frame(tc: Mutator, place: int, base: int) -> None: ...


@operation("roots", "  {slot}: {kind:kind} {word:word}  # {name:slot}")
def log_slot(tc: Mutator, slot: int, kind: int, word: int, name: int) -> None:
    """The frame's `pc` stands for the name."""


@operation("jit", "{sub_name:name} at op {op_index}")
def log_install(tc: Mutator, sub_name: Value, op_index: int, unit: int) -> None: ...


@operation("jit", "{sub_name:name} at op {op_index}")
def log_invalidate(tc: Mutator, sub_name: Value, op_index: int, unit: int) -> None: ...


@operation("jit", "{sub_name:name} at op {op_index}, on {actual:value}")
def log_deopt(tc: Mutator, sub_name: Value, op_index: int, actual: Value, guard: int) -> None: ...


@operation("threads", "thread {thread} ({name:name})")
def log_spawn(tc: Mutator, thread: int, name: Value) -> None: ...


@operation("threads", "")
def log_start(tc: Mutator) -> None: ...


@operation("threads", "in {reason:waits}")
def log_block(tc: Mutator, reason: int) -> None: ...


@operation("threads", "after {time:time}")
def log_wake(tc: Mutator, time: int) -> None: ...


@operation("threads", "{outcome:outcome}")
def log_end(tc: Mutator, outcome: int) -> None: ...


@operation("safepoint", "{running} running")
def log_request(tc: Mutator, running: int) -> None: ...


@operation("safepoint", "after {time:time}")
def log_reach(tc: Mutator, time: int) -> None: ...


@operation("safepoint", "all, after {time:time}")
def log_stopped(tc: Mutator, time: int) -> None: ...


@operation("safepoint", "all, after {time:time}")
def log_resume(tc: Mutator, time: int) -> None: ...
