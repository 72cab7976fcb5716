"""What the command line can ask to see of a run: the VM log, statistics and a heap snapshot."""

import sys

from interp.inspect.gcstats import measure
from interp.inspect.snapshot import take_snapshot
from interp.inspect.vmlog import VMLog
from interp.machine.machine import Machine
from interp.native.heap.values import NIL
from interp.native.state.thread import Request


class Inspection:
    """Make this before loading a program, and call `report` before closing the machine."""

    def __init__(
        self,
        machine: Machine,
        *,
        vm_log: str | None = None,
        dumps: bool = False,  # the log's last records at the end, and not each one at once
        gc_stats: bool = False,
        snapshot: str | None = None,
    ) -> None:
        self._machine, self._gc_stats, self._snapshot = machine, gc_stats, snapshot
        self._snapshot_report = ""
        self._log, self._dumps = None, dumps
        if vm_log is not None:
            self._log = VMLog(machine, vm_log, None if self._dumps else self._trace)
        machine.before_fatal = self._print_dump
        machine.requests[Request.HEAP_FULL] = self._on_heap_full

    def report(self) -> str:
        """Write the snapshot, unless the heap limit already has, and give the text for stderr."""
        self._write_snapshot("at exit")
        parts = self._dump()
        if self._gc_stats:
            parts.append(str(measure(self._machine)))
        return "".join(f"{part}\n" for part in (*parts, self._snapshot_report) if part)

    def _trace(self, line: str) -> None:
        try:
            print(line, file=sys.stderr, flush=True)
        except OSError as error:
            self._machine.escape(error)

    def _dump(self) -> list[str]:
        return self._log.dump() if self._log and self._dumps else []

    def _print_dump(self) -> None:
        for line in self._dump():
            self._trace(line)

    def _on_heap_full(self, _a: int, _b: int) -> int:
        self._write_snapshot("at the heap limit")
        return NIL

    def _write_snapshot(self, when: str) -> None:
        if self._snapshot is None or self._snapshot_report:
            return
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
