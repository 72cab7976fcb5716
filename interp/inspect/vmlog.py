"""The host's side of the VM log: choosing operations, and decoding their records."""

import ctypes
import string
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from interp.inspect import describe as reader
from interp.lowering.library import prototype_of
from interp.machine.machine import Machine
from interp.native.heap.events import OPERATIONS, RECORD_SIZE, record_at, tracer
from interp.native.heap.state import EventLog, EventRecord
from profiler.support.wording import duration, size

CAPACITY = 4096


def choose(selection: str) -> int:
    """A bit for each operation that a list such as `gc,tlab.refill` or `all,-roots.slot` leaves."""
    enabled = 0
    for item in selection.split(","):
        name = item.strip().removeprefix("-")
        mask = sum(
            1 << number
            for number, each in enumerate(OPERATIONS)
            if name in ("all", each.logger, f"{each.logger}.{each.name}")
        )
        if not mask:
            raise ValueError(f"unknown logger or operation {name!r}: choose from {_choices()}")
        enabled = enabled & ~mask if item.strip().startswith("-") else enabled | mask
    if not enabled:
        raise ValueError(f"{selection!r} leaves nothing to log: start with `all` or a logger")
    return enabled


def _choices() -> str:
    loggers: dict[str, list[str]] = {}
    for each in OPERATIONS:
        loggers.setdefault(each.logger, []).append(f"{each.logger}.{each.name}")
    return ", ".join(["all", *(f"{name} ({', '.join(full)})" for name, full in loggers.items())])


class VMLog(string.Formatter):
    """Turns the log on. `trace`, if given, gets each line as its record is written."""

    def __init__(
        self,
        machine: Machine,
        selection: str,
        trace: Callable[[str], None] | None = None,
        capacity: int = CAPACITY,
    ) -> None:
        self._started = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
        self._formats: dict[str, Callable[[Any], str]] = {
            "size": size,
            "time": lambda nanoseconds: duration(nanoseconds / 1e9),
            "name": reader.text_of,
            "value": reader.describe,
            "word": reader.describe_word,
            "kind": lambda kind: reader.KINDS.get(kind, "not a pointer,"),
            "frame": partial(reader.describe_frame, machine),
        }
        self._log = log = machine.new(EventLog)
        log.enabled, log.capacity = choose(selection), 1 << (capacity - 1).bit_length()
        log.records = machine.allocate(log.capacity * RECORD_SIZE)
        if trace:
            self._tracer = prototype_of(tracer)(lambda at: trace(self.decode(EventRecord(at))))
            log.tracer = ctypes.cast(self._tracer, ctypes.c_void_p).value or 0
        machine.thread.events = log

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec in self._formats:
            return self._formats[format_spec](value)
        return format(value, format_spec)

    def decode(self, record: EventRecord) -> str:
        operation, words = OPERATIONS[record.operation], record.arguments
        arguments = {name: words[index] for index, name in enumerate(operation.parameters)}
        text = self.format(operation.text, **arguments)
        seconds = (record.time - self._started) / 1e9
        return f"[{seconds:10.6f}] {operation.logger}.{operation.name} {text}"

    def dump(self) -> list[str]:
        """The records that the ring still holds, oldest first."""
        log = self._log
        lost = max(log.written - log.capacity, 0)
        lines = [self.decode(record_at(log, number)) for number in range(lost, log.written)]
        return [f"({lost:,} earlier records were overwritten)", *lines] if lost else lines
