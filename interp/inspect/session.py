"""What the command line can ask to see of a run: the VM log and statistics."""

import io
import sys

from interp.inspect.gcstats import measure
from interp.inspect.vmlog import choose, log_of
from interp.machine.machine import Machine


class _LogFile(io.TextIOWrapper):
    """Its errors have its name."""

    def write(self, text: str) -> int:
        try:
            count = super().write(text)
            self.flush()
        except OSError as error:
            raise OSError(error.errno, error.strerror, self.name) from None
        return count


class Inspection:
    """Make this before loading a program, and call `report` before closing the machine."""

    def __init__(
        self,
        machine: Machine,
        *,
        vm_log: str | None = None,
        dumps: bool = False,  # the log's last records at the end, and not each one at once
        log_size: int | None = None,
        log_file: str | None = None,  # in place of stderr
        skip_scans: int = 0,
        gc_stats: bool = False,
    ) -> None:
        self._machine, self._gc_stats = machine, gc_stats
        self._dumps, self._log_file = dumps, None
        if vm_log is not None:
            if not choose(vm_log) and vm_log != "none":
                raise ValueError(f"{vm_log!r} leaves nothing to log: start with `all` or a logger")
            log = log_of(machine)
            if log_file is not None:
                self._log_file = _LogFile(open(log_file, "wb"), "utf-8", "backslashreplace")
            log.trace_to(None if dumps else self._log_file or sys.stderr)
            log.skip_scans(skip_scans)
            if log_size:
                log.resize(log_size)
            log.switch(vm_log)
        machine.thread.group.keeps_tasks_apart |= gc_stats
        machine.before_fatal = self._print_dump

    def report(self) -> str:
        """The text for stderr."""
        if self._log_file:
            self._print_dump()
        parts = self._dump()
        if self._gc_stats:
            parts.append(str(measure(self._machine)))
        return "".join(f"{part}\n" for part in parts)

    def _dump(self) -> list[str]:
        return log_of(self._machine).dump() if self._dumps else []

    def _print_dump(self) -> None:
        out = self._log_file or sys.stderr
        if lines := self._dump():
            out.write("".join(f"{line}\n" for line in lines))
            out.flush()
