"""Has the JIT explain itself, and saves or sums up what it says."""

import time

from interp.errors import UsageError
from interp.machine.machine import Machine
from jit.driver.worker import Jit
from jit.explain import format, text
from jit.explain.format import Log
from jit.options import as_flags
from profiler.support.files import write_atomically
from profiler.support.wording import writing_to
from runcores.interface import Runcore
from runcores.speshlog.recording import Detail, Recording


class SpeshLog(Runcore):
    """Logs what the JIT sees and decides."""

    explains_jit = True
    saves_output = True
    _running = False

    def set_up(self, machine: Machine, jit: Jit | None) -> None:
        super().set_up(machine, jit)
        self._origin = self._stopped = time.monotonic_ns()

    def for_thread(self) -> Runcore:
        return SpeshLog()

    def start(self) -> None:
        self._running = True

    def stop(self) -> None:
        self._running, self._stopped = False, time.monotonic_ns()

    def tear_down(self) -> None:
        self.jit = None

    def log(self, ending: str = "finished", *, machine_code: bool = False) -> Log:
        """All that has happened so far. `machine_code` takes half as long as the compiles did."""
        return self._log(ending, Detail.MACHINE_CODE if machine_code else Detail.WHOLE)

    def report(self, ending: str, output: str | None) -> str:
        log = self._log(ending, Detail.SUMMARY if output is None else Detail.MACHINE_CODE)
        if output is not None:
            write_atomically(output, "".join(line + "\n" for line in format.lines(log)).encode())
        with writing_to(2):
            return text.summary(log, output)

    def _log(self, ending: str, detail: Detail) -> Log:
        if self.jit is None or self._running:
            raise UsageError("the log can be taken only between calls, while the VM is open")
        log = self._own_log(self, None, ending, detail)
        for each in self.followers:
            assert isinstance(each, SpeshLog)
            log.threads.append(each._own_log(self, log, ending, detail))
        return log

    def _own_log(self, first: "SpeshLog", main: Log | None, ending: str, detail: Detail) -> Log:
        """Between calls, every other thread has ended or is blocked."""
        assert self.jit
        self.jit.finish()
        self.jit.pipeline.read_log()
        recording = Recording(self.jit, first._origin, detail)
        header = format.Header(
            "thread" if main else "log",
            format.FORMAT,
            format.VERSION,
            first.program_file,
            ending,
            as_flags(self.jit.options),
            self.machine.thread.log.dropped,
            seconds=recording.time(first._stopped if self._running else self._stopped),
            cpu_seconds=self.jit.pipeline.cpu_seconds,
            thread=self.machine.thread_name if main else "",
        )
        return Log(header, list(recording.records(main)))
