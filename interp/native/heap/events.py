"""The VM log's operations, and the ring buffer that they write to without allocating.

An operation is declared once, as a function with no body. That gives its native writer, the map of
its `Value` arguments, which are roots for as long as the record lasts, and the text that
`runtime.vmlog` decodes it to. While objects are moving, log their words as plain integers.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

from interp.lowering import Ptr, Value, address, indirect, inline, native, prototype
from interp.lowering.functions import F, named
from interp.lowering.types import size_of
from interp.native.heap.state import Log, Mutator, Record
from interp.native.heap.timing import now

MAX_ARGUMENTS = 8
RECORD_SIZE = size_of(Record) + 8 * MAX_ARGUMENTS


class Operation(NamedTuple):
    logger: str
    name: str
    text: str  # for `str.format`, with the extra formats of runtime.vmlog
    parameters: dict[str, Any]


OPERATIONS: list[Operation] = []


@prototype()
def tracer(record: Record) -> None:
    """The type of `Log.tracer`."""


@inline
def record_at(log: Log, number: int) -> Record:
    return Record(log.records + (number & log.capacity - 1) * RECORD_SIZE)


def _writer(number: int, types: list[Any]) -> Any:
    count = len(types)
    references = sum(1 << index for index, each in enumerate(types) if each is Value)

    def write(tc: Mutator, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any) -> None:
        log = tc.heap.log
        if not log or not log.enabled >> number & 1:
            return
        record = record_at(log, log.written)
        record.time, record.operation, record.references = now(tc.heap), number, references
        words = Ptr[int](address(record.arguments))
        # The lowering decides these tests, and never sees the parameters that aren't declared.
        words[0], words[1] = int(a) if count > 0 else 0, int(b) if count > 1 else 0
        words[2], words[3] = int(c) if count > 2 else 0, int(d) if count > 3 else 0
        words[4], words[5] = int(e) if count > 4 else 0, int(f) if count > 5 else 0
        words[6], words[7] = int(g) if count > 6 else 0, int(h) if count > 7 else 0
        log.written += 1
        if log.tracer:
            indirect(tracer, log.tracer)(record)

    declared = dict(zip("abcdefgh"[:count], types, strict=True))
    write.__annotations__ = {"tc": Mutator, **declared, "return": None}
    return write


def operation(logger: str, text: str) -> Callable[[F], F]:
    """Replaces the declaration `log_NAME(tc, ...)` with its writer."""

    def declare(function: F) -> F:
        parameters = dict(list(function.__annotations__.items())[1:-1])
        writer = _writer(len(OPERATIONS), list(parameters.values()))
        name = function.__name__
        OPERATIONS.append(Operation(logger, name.removeprefix("log_"), text, parameters))
        return cast(F, native(named(name, writer)))

    return declare


@operation("gc", "#{number} {kept:size} of {used:size} survived, in {time:time}")
def log_minor(tc: Mutator, number: int, used: int, kept: int, time: int) -> None: ...


@operation("gc", "#{number} {kept:size} of {used:size} survived, in {time:time}; next at {at:size}")
def log_major(tc: Mutator, number: int, used: int, kept: int, time: int, at: int) -> None: ...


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


@operation("roots", "{pc:frame}, from stack slot {base}")
def log_frame(tc: Mutator, pc: int, base: int) -> None: ...


@operation("roots", "  {slot}: {kind:kind} {word:word}")
def log_slot(tc: Mutator, slot: int, kind: int, word: int) -> None: ...


@operation("jit", "{sub_name:name} at op {op_index}")
def log_install(tc: Mutator, sub_name: Value, op_index: int) -> None: ...


@operation("jit", "{sub_name:name} at op {op_index}")
def log_invalidate(tc: Mutator, sub_name: Value, op_index: int) -> None: ...


@operation("jit", "{sub_name:name} at op {op_index}, on {came:value}")
def log_deopt(tc: Mutator, sub_name: Value, op_index: int, came: Value) -> None: ...
