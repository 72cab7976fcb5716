"""The runcore behind `subprof` and `sample`: it picks the instruments, and runs them."""

import sys
import threading
import time
from importlib import import_module
from typing import TYPE_CHECKING

from interp.errors import UsageError
from interp.machine import build
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.machine.threads import start_thread
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Request
from jit.driver.worker import Jit
from runcores.interface import Runcore
from runcores.profiling.native import counting, posix, timing
from runcores.profiling.record import sampler
from runcores.profiling.record.sampler import Sampler
from runcores.profiling.record.tallies import Tallies
from runcores.profiling.record.timeline import Strips

if TYPE_CHECKING:
    from profiler.model import Profile
    from runcores.profiling.decode.recording import Recording

# In small steps, so that a compile doesn't share the GIL with one for long.
SUMMARISING = ["runcores.profiling.decode.recording"]
SAVING = ["inspect", "attrs", "runcores.profiling.decode.profile", "profiler.dump"]
LULL = 0.02  # seconds without a compile, after which the JIT is taken to be idle
PATIENCE = 0.25  # seconds to wait for that. Delaying a compile costs less than delaying the exit.
MIN_RATE, MAX_RATE = 1, 20_000  # much faster, and the program would do little but take signals

SAMPLING = Hooks("sample", sampled=True)
COUNTING = Hooks(
    "subprof",
    counts=True,
    sampled=True,
    call=counting.count_call,
    ret=counting.count_return,
    allocation=counting.count_allocation,
    inlined_call=counting.count_inlined_call,
)
TIMING = COUNTING._replace(
    line=timing.time_line, call=timing.time_call, ret=timing.time_return, inlined_call=None
)


class Profiler(Runcore):
    name: str
    saves_output = True

    def __init__(self, *, ticks: str = "sampled", rate: float = 1000) -> None:
        if ticks not in ("sampled", "exact"):
            raise ValueError(f"ticks must be 'sampled' or 'exact', not {ticks!r}")
        if not MIN_RATE <= rate <= MAX_RATE:
            raise ValueError(f"the rate must be from {MIN_RATE} to {MAX_RATE:,} samples a second")
        self.rate = rate
        self.exact = ticks == "exact" or not sampler.SUPPORTED
        if self.exact:
            self.hooks = TIMING
        self._sampler: Sampler | None = None
        self._tallies: Tallies | None = None
        self._seconds = 0.0
        self._started: float | None = None
        self._closed = threading.Event()
        self._importer: threading.Thread | None = None

    def set_up(self, machine: Machine, jit: Jit | None) -> None:
        super().set_up(machine, jit)
        self._strips = Strips(machine)
        if self.hooks.counts:
            self._tallies = Tallies(machine, self.exact)
            self._tallies.clock.strip = self._strips.samples
        if self.exact:
            self._cycles = build.extension("the clock", timing.cycles_now)[timing.cycles_now]
            self._origin = time.perf_counter(), self._cycles()
        else:
            self._sampler = Sampler(machine, self.rate)
            self._sampler.state.strip = self._strips.samples
            if jit and jit.in_background:  # starting its worker would outweigh a short program
                self._sampler.leave_out(Request.WAKE_JIT)

    def _import(self, modules: list[str]) -> None:
        """What the report will need is imported on the core that the guest leaves."""
        latest = time.monotonic() + PATIENCE
        self._closed.wait(LULL / 4)
        for name in modules:
            while self.jit and time.monotonic() < min(self.jit.busy_until + LULL, latest):
                if self._closed.wait(LULL / 4):
                    return
            if not self._closed.is_set():
                import_module(name)

    def loaded(self, subs: list[LoadedSub]) -> None:
        if self._tallies:
            for sub in subs:
                self._tallies.add(sub)

    def start(self) -> None:
        modules = SUMMARISING + SAVING * self.will_save
        if not self._importer and modules[-1] not in sys.modules:
            self._importer = start_thread("imports", lambda: self._import(modules))
        self._strips.note_running()
        if self._tallies:
            self._tallies.start()
        if self._sampler:
            self._sampler.start()
        self._started = time.perf_counter()

    def stop(self) -> None:
        if self._started is not None:
            self._seconds += time.perf_counter() - self._started
            self._started = None
        if self._sampler:
            self._sampler.stop()
        self._strips.note_running()

    def tear_down(self) -> None:
        self._closed.set()
        if self._importer:
            self._importer.join()

    def report(self, ending: str, output: str | None) -> str:
        recording = self._recording()
        if output is not None:
            from profiler import dump
            from runcores.profiling.decode.profile import read_profile

            profile = read_profile(recording)
            profile.ending = ending
            dump.save(profile, output)
        return recording.summary(ending, output and str(output))

    def profile(self) -> "Profile":
        """Everything that the VM has run so far."""
        from runcores.profiling.decode.profile import read_profile

        return read_profile(self._recording())

    def _recording(self) -> "Recording":
        from runcores.profiling.decode.recording import Recording, read_instruments

        if self._closed.is_set() or self._started is not None:
            raise UsageError("a profile can be taken only between calls, while the VM is open")
        tick = 1 / posix.SECOND
        if self.exact:
            seconds, cycles = self._origin
            tick = (time.perf_counter() - seconds) / (self._cycles() - cycles)
        found = read_instruments(self.machine, self.jit, self._tallies, self._sampler)
        subs = self.machine.subs
        return Recording(
            self.name, self.program_file, subs, self._seconds, tick, self._strips, *found
        )


class Sample(Profiler):
    """Samples whole stacks, at nearly full speed. With exact ticks, it is `subprof`."""

    name = "sample"
    hooks = SAMPLING


class SubProf(Profiler):
    """Counts ops and calls exactly, and measures time."""

    name = "subprof"
    hooks = COUNTING
