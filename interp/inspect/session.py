"""The ways to look at a machine's memory: the VM log, statistics, snapshots and stack maps.

Each is imported when it is asked for, so that other runs start no slower.
"""

import os
import sys
from functools import cache
from typing import TYPE_CHECKING

from interp.bytecode import steps
from interp.bytecode.liveness import find_live_slots, slots_in
from interp.bytecode.program import Program, Sub
from interp.bytecode.verifier import verify
from interp.machine.loader import NEVER_STOP
from interp.machine.machine import Machine
from interp.native.heap.values import NIL
from interp.native.state.thread import HEAP_FULL

if TYPE_CHECKING:
    from interp.bytecode.disassembler import Notes
    from interp.inspect.gcstats import HeapStatistics


class Inspection:
    """Make this before loading a program, and call `report` before closing the machine."""

    def __init__(
        self,
        machine: Machine,
        vm_log: str | None = None,
        vm_log_mode: str = "trace",
        gc_stats: bool = False,
        snapshot: str | None = None,
    ) -> None:
        if vm_log_mode not in ("trace", "dump"):
            raise ValueError(f"unknown log mode {vm_log_mode!r}: choose from trace, dump")
        if snapshot is not None and not _is_writable(snapshot):
            raise ValueError(f"can't write a heap snapshot to {snapshot!r}")
        self._machine, self._gc_stats, self._snapshot = machine, gc_stats, snapshot
        self._snapshot_report = ""
        self._log, self._dumps = None, vm_log_mode == "dump"
        if vm_log is not None:
            from interp.inspect.vmlog import VMLog

            self._log = VMLog(machine, vm_log, None if self._dumps else self._trace)
        self._die = machine.on_fatal
        machine.on_fatal = self._on_fatal  # type: ignore[method-assign]
        machine.requests[HEAP_FULL] = self._on_heap_full

    def report(self) -> str:
        """Write the snapshot, unless the heap limit already has, and give the text for stderr."""
        self._write_snapshot("at exit")
        parts = self._dump()
        if self._gc_stats:
            parts.append(str(heap_statistics(self._machine)))
        return "".join(f"{part}\n" for part in (*parts, self._snapshot_report) if part)

    def _trace(self, line: str) -> None:
        try:
            print(line, file=sys.stderr, flush=True)
        except OSError as error:
            self._machine.escape(error)

    def _dump(self) -> list[str]:
        return self._log.dump() if self._log and self._dumps else []

    def _on_fatal(self, message: bytes) -> None:
        try:
            for line in self._dump():
                self._trace(line)
        finally:  # a damaged heap may not decode
            self._die(message)

    def _on_heap_full(self, _a: int, _b: int) -> int:
        self._write_snapshot("at the heap limit")
        return NIL

    def _write_snapshot(self, when: str) -> None:
        if self._snapshot is None or self._snapshot_report:
            return
        from interp.inspect.snapshot import take_snapshot

        try:
            snapshot = take_snapshot(self._machine)
            with open(self._snapshot, "w", encoding="ascii") as out:
                snapshot.write(out)
        except (OSError, MemoryError, KeyboardInterrupt) as error:
            reason = getattr(error, "strerror", None) or type(error).__name__
            self._snapshot_report = f"Couldn't write the heap snapshot {self._snapshot}: {reason}"
        else:
            self._snapshot_report = (
                f"Live heap {when}: {snapshot.summary()}\n"
                f"Load {self._snapshot} in the Memory panel of Chrome's DevTools."
            )


def heap_statistics(machine: Machine) -> "HeapStatistics":
    from interp.inspect.gcstats import measure

    return measure(machine)


def stack_map_notes(program: Program) -> "Notes":
    """For `disassemble`: at each op that is a safepoint, the slots that its map holds live."""
    from interp.inspect.describe import slot_name

    flows = dict(zip(program.subs, verify(program), strict=True))

    @cache
    def maps(sub: Sub) -> dict[int, int]:
        translated = steps.translate(sub, flows[sub])
        find_live_slots(translated)
        stops = [step for step in translated if step.name not in (*NEVER_STOP, "enter")]
        return {step.index: step.live for step in reversed(stops)}

    def notes(sub: Sub, index: int) -> str:
        if index not in maps(sub):
            return ""
        names = [slot_name(sub, slot) for slot in slots_in(maps(sub)[index])]
        return "live: " + (", ".join(names) or "none")

    return notes


def _is_writable(path: str) -> bool:
    if os.path.exists(path):
        return not os.path.isdir(path) and os.access(path, os.W_OK)
    folder = os.path.dirname(path) or "."
    return bool(path) and os.path.isdir(folder) and os.access(folder, os.W_OK)
