"""The host's side of the VM log: choosing operations, and merging the threads' rings."""

import ctypes
import time
from _thread import allocate_lock
from typing import IO

from interp.inspect.records import Record, decode
from interp.lowering import Ptr, Value, address
from interp.lowering.library import prototype_of
from interp.lowering.types import offset_of
from interp.machine.machine import Machine
from interp.machine.natives import address_of
from interp.native.heap.events import OPERATIONS, RECORD_SIZE, record_at, tracer
from interp.native.heap.locks import LOCK_SIZE
from interp.native.heap.state import EventRecord, EventRing
from interp.native.state.thread import Thread

DEFAULT_SIZE, LARGEST_SIZE = 4096, 1 << 24  # records, for each thread
_making = allocate_lock()


def choose(selection: str, enabled: int = 0) -> int:
    """The bits of the operations that are on after a list such as `gc,tlab,-tlab.retire`."""
    if not isinstance(selection, str):
        raise TypeError("the loggers must be a string")
    for item in map(str.strip, selection.split(",")):
        name = "all" if item == "none" else item.removeprefix("-")
        mask = sum(
            1 << number
            for number, each in enumerate(OPERATIONS)
            if name in ("all", each.logger, each.title)
        )
        if not mask:
            raise ValueError(f"unknown logger or operation {name!r}: choose from {_choices()}")
        enabled = enabled | mask if item == name else enabled & ~mask
    return enabled


def _choices() -> str:
    loggers: dict[str, list[str]] = {}
    for each in OPERATIONS:
        loggers.setdefault(each.logger, []).append(each.title)
    listed = (f"{name} ({', '.join(full)})" for name, full in loggers.items())
    return ", ".join(["all", *listed, "none"])


def log_of(machine: Machine) -> "VMLog":
    """A VM has one, from the first time that anything asks."""
    with _making:
        log: VMLog = machine.shared.vm_log or VMLog(machine)
        machine.shared.vm_log = log
        return log


class VMLog:
    """Any thread may `switch` it at any time. The other methods need the VM claimed."""

    def __init__(self, machine: Machine) -> None:
        self._machine, self._state = machine, machine.thread.heap.log
        self._started = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
        self._size, self._lock = DEFAULT_SIZE, allocate_lock()
        self._read: dict[Machine, int] = {}  # how far, for each that has a ring
        self._unread: list[Record] = []  # from rings that have been replaced
        self._out: IO[str] | None = None
        self._tracer = prototype_of(tracer)(self._trace)
        self._state.lock = machine.allocate(LOCK_SIZE)
        machine.shared.on_new_machine.append(self._give_ring)
        for each in machine.shared.machines[:]:
            self._give_ring(each)

    def _give_ring(self, machine: Machine) -> None:
        with self._lock:
            if machine not in self._read:
                self._replace_ring(machine)

    def _replace_ring(self, machine: Machine) -> None:
        ring, tc = machine.new(EventRing), machine.thread
        ring.capacity, ring.records = self._size, machine.reserve(self._size * RECORD_SIZE)
        ring.thread = Ptr[int](address(tc) + offset_of(Thread, "task.number"))
        ring.thread_name = Ptr[Value](address(tc) + offset_of(Thread, "task.name"))
        tc.events, self._read[machine] = ring, 0

    def switch(self, selection: str) -> str:
        """Gives a selection that would put things back."""
        with self._lock:
            before = self._state.enabled
            self._state.enabled = choose(selection, before)
        titles = (each.title for number, each in enumerate(OPERATIONS) if before >> number & 1)
        return ",".join(["none", *titles])

    def resize(self, size: int) -> None:
        """Only while no thread runs."""
        if not isinstance(size, int) or not 1 <= size <= LARGEST_SIZE:
            raise ValueError(f"the log's size must be from 1 to {LARGEST_SIZE:,} records")
        if size != self._size:
            self._unread, self._size = self.read(), size
            for each in self._machine.shared.machines:
                self._replace_ring(each)

    def skip_scans(self, count: int) -> None:
        if not isinstance(count, int) or not 0 <= count < 2**63:
            raise ValueError("the count of scans to skip must be a whole number")
        self._state.skipped_scans = min(self._machine.thread.heap.stack_scans + count, 2**63 - 1)

    def trace_to(self, out: IO[str] | None) -> None:
        if out is not None and not hasattr(out, "write"):
            raise TypeError(f"the trace needs a text stream, not {out!r}")
        self._out, self._state.tracer = out, 0 if out is None else address_of(self._tracer)

    def _trace(self, at: int) -> None:
        try:
            if (out := self._out) is not None:
                out.write(self.line(decode(self._machine, EventRecord(at), self._started)) + "\n")
                out.flush()
        except BaseException as error:
            self._machine.escape(error)

    def line(self, record: Record) -> str:
        return record.line(self._machine.shared.may_spawn)

    def read(self) -> list[Record]:
        """Those that haven't been read yet, in order."""
        found = [it for each in self._machine.shared.machines[:] for it in self._read_ring(each)]
        found.sort(key=lambda numbered: numbered[0])
        earlier, self._unread = self._unread, []
        return earlier + [record for _, record in found]

    def _read_ring(self, machine: Machine) -> list[tuple[int, Record]]:
        """Its thread may be writing. So each record is copied, and only then known to be whole."""
        if machine not in self._read:
            return []
        ring, copy = machine.thread.events, ctypes.create_string_buffer(RECORD_SIZE)
        start, end, record = self._read[machine], ring.written, EventRecord(ctypes.addressof(copy))
        found = []
        for index in reversed(range(start, end)):
            ctypes.memmove(copy, address(record_at(ring, index)), RECORD_SIZE)
            if ring.begun > index + ring.capacity:
                break
            found.append((record.number, decode(self._machine, record, self._started)))
        if not found:  # if it was lapped, the next read says so
            return []
        if lost := end - start - len(found):
            found.append((found[-1][0], found[-1][1].after_losing(lost)))
        self._read[machine] = end
        return found[::-1]

    def dump(self) -> list[str]:
        return [self.line(record) for record in self.read()]
