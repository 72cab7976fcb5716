"""The runcore behind `subprof` and `sample`: it picks the instruments, and runs them."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from interp.errors import UsageError
from interp.lowering.forks import no_fork
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.machine.threads import start_thread
from interp.native.state.code import Step
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Request
from jit.driver.worker import Jit
from runcores.interface import Runcore
from runcores.profiling.native import counting, posix, timing
from runcores.profiling.native.counting import Tally
from runcores.profiling.record import sampler
from runcores.profiling.record.sampler import Sampler
from runcores.profiling.record.sites import HostSub, mark_lines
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
    resume=counting.count_resume,
    allocation=counting.count_allocation,
    inlined_calls=counting.count_inlined_calls,
)
TIMING = COUNTING._replace(
    op=timing.time_op,
    call=timing.time_call,
    ret=timing.time_return,
    resume=timing.time_resume,
    inlined_calls=None,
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
        self._hosts: dict[str, HostSub] = {}
        self._host_depth, self._thread, self._is_still = 0, 0, False
        self._left_out: Profile | None = None  # what ran before a reset, or in a pause
        self._paused: Profile | None = None  # the profile, while it is paused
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
        if self._tallies and self.exact:
            self._cycles = self._tallies.library[timing.cycles_now]
            self._origin = time.perf_counter(), self._cycles()
        else:
            self._sampler = Sampler(machine, self.rate)
            self._sampler.state.strip = self._strips.samples
            if jit and jit.in_background:  # starting its worker would outweigh a short program
                self._sampler.leave_out(Request.WAKE_JIT)

    def for_thread(self) -> "Profiler":
        return type(self)(ticks="exact" if self.exact else "sampled", rate=self.rate)

    @property
    def _threads(self) -> list["Profiler"]:
        return [self, *(each for each in self.followers if isinstance(each, Profiler))]

    def _import(self, modules: list[str]) -> None:
        """What the report will need is imported on the core that the guest leaves."""
        latest = time.monotonic() + PATIENCE
        self._closed.wait(LULL / 4)
        for name in modules:
            while self.jit and time.monotonic() < min(self.jit.busy_until + LULL, latest):
                if self._closed.wait(LULL / 4):
                    return
            if not self._closed.is_set():
                with no_fork:
                    import_module(name)

    def loaded(self, subs: list[LoadedSub]) -> None:
        for sub in subs:
            if self._tallies:
                self._tallies.add(sub)
            mark_lines(self.machine, sub)

    def start(self) -> None:
        modules = SUMMARISING + SAVING * (self.output is not None)
        if not self._importer and modules[-1] not in sys.modules:
            self._importer = start_thread("imports", lambda: self._import(modules))
        self._strips.note_running()
        if self._tallies:
            self._tallies.start()
        if self._sampler:
            self._sampler.start()
        self._started, self._thread = time.perf_counter(), threading.get_ident()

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

    def around_host(
        self, name: str, function: Callable[..., Any], is_conversion: bool = False
    ) -> Callable[..., Any]:
        calls = int(not is_conversion)

        def framed(*arguments: Any) -> Any:
            if self._started is None:  # the host is converting a value between calls
                self.start()
                try:
                    return framed(*arguments)
                finally:
                    self.stop()
            sampler, step, site = self._sampler, self._host_step(name), None
            if self._tallies and (calls or self.exact):
                site = self._tallies.enter_host(step, calls)
            if sampler:
                sampler.enter_host(step, not is_conversion)
            self._host_depth += 1
            try:
                return function(*arguments)
            finally:
                self._host_depth -= 1
                if sampler:
                    sampler.leave_host()
                if self._tallies and site is not None:
                    self._tallies.leave_host(site)

        return framed

    def around_guest(self, enter: Callable[..., Any]) -> Callable[..., Any]:
        def called_back(*arguments: Any) -> None:
            depth, sampler = self._host_depth, self._sampler
            if depth and sampler:
                sampler.enter_host(Step(0), False)
            self._host_depth = 0
            try:
                enter(*arguments)
            finally:
                self._host_depth = depth
                if depth and sampler:
                    sampler.leave_host()

        return called_back

    def _host_step(self, name: str) -> Step:
        if name not in self._hosts:
            host = self._hosts[name] = HostSub(self.machine, name)
            if self._tallies:
                self._tallies.rows[host] = Tally(host.step(0).info.scratch)
        return Step(self._hosts[name].first)

    def report(self, ending: str, output: str | None) -> str:
        with self._still():
            return self._report(ending, output)

    def _report(self, ending: str, output: str | None) -> str:
        saved_to, is_whole = output and str(output), not (self._left_out or self._paused)
        recording = self._recording() if is_whole and not self.followers else None
        if recording and output is None:
            return recording.summary(ending, None)
        from profiler import dump
        from runcores.profiling.decode.profile import read_profile

        profile = read_profile(recording) if recording else self.profile()
        profile.ending = ending
        profile.error.message, profile.error.file, profile.error.line = self.error
        if output is not None:
            dump.save(profile, output)
        if recording:
            return recording.summary(ending, saved_to)
        from profiler.formats.text import closing_summary
        from profiler.report import Report

        return closing_summary(Report(profile), saved_to)

    def profile(self) -> "Profile":
        """What the VM has run since it began or was reset, apart from pauses."""
        from copy import deepcopy

        from profiler.merge import without

        with self._still():
            if self._paused:
                return deepcopy(self._paused)
            everything = self._everything()
            return without(everything, self._left_out) if self._left_out else everything

    def pause(self) -> None:
        """Leave out what runs from now until `resume`."""
        with self._still():
            self._paused = self.profile()
            for each in self._threads:
                each._strips.set_paused(True)
            if self._sampler:
                self._sampler.is_wanted = False

    def resume(self) -> None:
        from profiler.merge import without

        with self._still():
            if self._paused:
                self._left_out, self._paused = without(self._everything(), self._paused), None
            for each in self._threads:
                each._strips.set_paused(False)
            if self._started is not None:
                self._strips.note_running()
            if self._sampler:
                self._sampler.is_wanted = True

    def reset(self) -> None:
        """Forget what has run so far. A paused profile stays paused."""
        from profiler.merge import without

        with self._still():
            for each in self._threads:
                each._strips.clear()
            self._left_out = everything = self._everything()
            self._paused = self._paused and without(everything, everything)

    @contextmanager
    def _still(self) -> Iterator[None]:
        """Meanwhile the instruments can be read."""
        in_host = self._host_depth and self._thread == threading.get_ident()
        if self._closed.is_set() or (self._started is not None and not in_host):
            raise UsageError(
                "a profile can be used only between calls or in a host function, "
                "while the VM is open"
            )
        if in_host and self.followers:
            raise UsageError("once the guest has threads, a profile can be used only between calls")
        with ExitStack() as stack:
            if not self._is_still:
                self._is_still = True
                stack.callback(setattr, self, "_is_still", False)
                if in_host:
                    self._strips.note_running()
                if in_host and self._sampler:
                    stack.enter_context(self._sampler.stilled())
                for each in self._threads:  # the others have ended, or are blocked
                    if each._tallies:
                        stack.enter_context(each._tallies.settled())
            yield

    def _everything(self) -> "Profile":
        from profiler.merge import of_threads
        from profiler.model import Thread
        from runcores.profiling.decode.profile import read_profile

        if not self.followers:
            return read_profile(self._recording())
        threads, tick = [], self._tick()  # one for all, so that adding them up rounds nothing
        for each in self._threads:
            each.program_file, machine = self.program_file, each.machine
            waited = machine.thread.task.waited / posix.SECOND
            threads.append(Thread(machine.thread_name, read_profile(each._recording(tick)), waited))
        return of_threads(threads)

    def _tick(self) -> float:
        """In seconds."""
        if not self.exact:
            return 1 / posix.SECOND
        seconds, cycles = self._origin
        return (time.perf_counter() - seconds) / (self._cycles() - cycles)

    def _recording(self, tick: float = 0) -> "Recording":
        from runcores.profiling.decode.recording import Recording, read_instruments

        now, tick = time.perf_counter(), tick or self._tick()
        subs = [*self.machine.subs, *self._hosts.values()]
        for number, host in enumerate(self._hosts.values(), len(self.machine.subs)):
            host.number = number
        found = read_instruments(subs, self.jit, self._tallies, self._sampler)
        seconds = self._seconds + now - (self._started or now)
        return Recording(self.name, self.program_file, subs, seconds, tick, self._strips, *found)


class Sample(Profiler):
    """Samples whole stacks, at nearly full speed. With exact ticks, it is `subprof`."""

    name = "sample"
    hooks = SAMPLING


class SubProf(Profiler):
    """Counts ops and calls exactly, and measures time."""

    name = "subprof"
    hooks = COUNTING
