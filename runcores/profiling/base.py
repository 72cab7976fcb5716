"""The runcore behind `subprof` and `sample`: it picks the instruments, and reads them."""

import time
from pathlib import Path

from interp.bytecode.disassembler import describe
from interp.native.library import fingerprint
from interp.runtime import build
from interp.runtime.hooks import Hooks
from interp.runtime.loader import LoadedSub
from interp.runtime.machine import Machine
from jit.worker import Jit
from profiler import dump, text
from profiler.model import NO_OP, Compile, Deopt, Op, Profile, Sub
from runcores.interface import Runcore
from runcores.profiling import counting, posix, timing
from runcores.profiling.places import Places, op_of
from runcores.profiling.sampler import Sampler
from runcores.profiling.samples import SampleReader, time_calls
from runcores.profiling.tallies import Tallies

MIN_RATE, MAX_RATE = 1, 20_000  # much faster, and the program would do little but take signals

# The cache knows only the hooks' own files, so the name stands for the others that they call into.
_VERSION = fingerprint(Path(__file__).with_name(name) for name in ("table.py", "counting.py"))
SAMPLING = Hooks("sample", publishes=True)
COUNTING = Hooks(
    f"subprof-{_VERSION}",
    counts=True,
    publishes=True,
    call=counting.count_call,
    ret=counting.count_return,
    allocation=counting.count_allocation,
)
TIMING = COUNTING._replace(line=timing.time_line, call=timing.time_call, ret=timing.time_return)


class Profiler(Runcore):
    name: str
    saves_output = True

    def __init__(self, *, ticks: str = "sampled", rate: float = 1000) -> None:
        if ticks not in ("sampled", "exact"):
            raise ValueError(f"ticks must be 'sampled' or 'exact', not {ticks!r}")
        if not MIN_RATE <= rate <= MAX_RATE:
            raise ValueError(f"the rate must be from {MIN_RATE} to {MAX_RATE:,} samples a second")
        self.rate = rate
        self.exact = ticks == "exact" or not posix.SUPPORTED
        if self.exact:
            self.hooks = TIMING
        self._sampler: Sampler | None = None
        self._tallies: Tallies | None = None
        self._seconds = 0.0
        self._started: float | None = None
        self._closed = False

    def set_up(self, machine: Machine, jit: Jit | None) -> None:
        super().set_up(machine, jit)
        if self.hooks.counts:
            self._tallies = Tallies(machine, self.exact)
        if self.exact:
            self._cycles = build.extension("the clock", timing.cycles_now)[timing.cycles_now]
            self._origin = time.perf_counter(), self._cycles()
        else:
            self._sampler = Sampler(machine, self.rate)

    def loaded(self, subs: list[LoadedSub]) -> None:
        if self._tallies:
            for sub in subs:
                self._tallies.add(sub)

    def start(self) -> None:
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

    def tear_down(self) -> None:
        self._closed = True
        for instrument in (self._sampler, self._tallies):
            if instrument:
                instrument.close()

    def report(self, ending: str, output: str | None) -> str:
        profile = self.profile()
        profile.ending = ending
        if output is not None:
            dump.save(profile, output)
        return text.summary(profile, output)

    def profile(self) -> Profile:
        """Everything that the VM has run so far."""
        if self._closed or self._started is not None:
            raise RuntimeError("a profile can be taken only between calls, while the VM is open")
        subs = self.machine.subs
        profile = Profile(
            runcore=self.name,
            program=subs[0].program.file if subs else "",
            counted=self.hooks.counts,
            wall_seconds=self._seconds,
            subs=[_describe(each) for each in subs],
        )
        for program in {id(each.program): each.program for each in subs}.values():
            profile.sources |= program.sources
        places = Places(subs)
        if self._tallies and subs:
            self._tallies.read(profile, places)
        if self._sampler:
            profile.rate = float(self.rate)
            SampleReader(profile, places, self.jit).read(self._sampler.state)
            if self._tallies:
                time_calls(profile)
        else:
            seconds, cycles = self._origin
            profile.tick_method = "exact"
            profile.seconds_per_tick = (time.perf_counter() - seconds) / (self._cycles() - cycles)
        if self.jit:
            _add_jit_events(profile, self.jit)
        return profile


def _describe(loaded: LoadedSub) -> Sub:
    sub = loaded.sub
    ops = [Op(describe(sub, at), op.file, op.line, op.asm_line) for at, op in enumerate(sub.code)]
    return Sub(sub.name, sub.file, sub.line, ops)


def _add_jit_events(profile: Profile, jit: Jit) -> None:
    for each in list(jit.compilations):  # the worker may be adding to it
        if not each.error:
            inlined = {call.sub.number for call in each.inlinings if call.sub and not call.refusal}
            line = each.entry.line if each.is_loop else 0
            facts = each.seconds, each.size, sorted(inlined)
            profile.compiles.append(Compile(each.entry.sub.number, line, *facts))
    for place, expected, came, count in jit.deopts():
        if op_of(place) != NO_OP:
            profile.deopts.append(Deopt(place.sub.number, op_of(place), expected, came, count))
