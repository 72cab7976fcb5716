"""From log to code: read the entries, choose, plan, compile, and offer it for installing."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, cast

from interp.lowering import perf_map
from interp.machine.machine import Machine
from interp.machine.natives import natives
from interp.machine.signals import is_from_signal
from interp.machine.subs import LoadedSub
from interp.native.state.log import Event
from interp.native.state.units import Unit
from jit.driver.linker import Linker
from jit.driver.shelf import Shelf
from jit.driver.store import Store
from jit.feedback.statistics import LoggedEvent, Statistics
from jit.options import JitOptions
from jit.plan.planner import Planner
from jit.plan.scheduler import LAST, URGENT, Scheduler, heat_of, postpone
from jit.records import Compilation, Place, TooBig

if TYPE_CHECKING:
    from jit.driver.compiler import Compiler

PAYBACK = 16384  # the heat that an entry needs, once many are hot


class Cancelled(Exception):
    """The program is over, so the compile in progress is given up."""


class Pipeline:
    def __init__(
        self, machine: Machine, options: JitOptions, done: list[Compilation], shelf: Shelf
    ) -> None:
        self.machine, self.options, self.compilations = machine, options, done
        self.statistics = Statistics(machine)
        self.planner = Planner(self.statistics, options.eager)
        self.scheduler = Scheduler(self.statistics)
        self.records: list[LoggedEvent] = []  # if the JIT explains itself
        self.latest: dict[Place, Compilation] = {}
        self.lenders: set[Place] = set()  # the subs that were asked for because a block was hot
        self.cpu_seconds = 0.0  # of loading the compiler, and of all its work
        self.given_up: Place | None = None  # its compile was under way when the program ended
        self.linker, self.cancelled = Linker(machine), False
        self._shelf, self._store, self._generation = shelf, cast(Store | None, None), 0
        self._deletions = 0  # of globals, as this compile began

    @property
    def store(self) -> Store | None:
        """None unless a later run or another thread may use a unit."""
        options, machine = self.options, self.machine
        is_studied = options.explains or options.dump or options.limit is not None
        if not (self._store or is_studied) and options.compiles:
            if options.cache or machine.shared.may_spawn:
                self._store = Store(machine, options, self.statistics.shapes, self._shelf)
        return self._store

    def forget_names(self, of_subs: bool) -> None:
        """Shapes and tables are about to be freed, and perhaps subs too."""
        self.statistics.shapes.forget()
        self.linker.resolve.cache_clear()
        self._store = None
        if of_subs:
            self._shelf.files.clear()

    def drop_users_of(self, name: str) -> None:
        """The global is being deleted. The program's thread drops these before it next runs one."""
        for unit, linked in list(self.linker.units.items()):
            if name in linked.globals:
                Unit(unit).generation = -1

    def note_generation(self) -> None:
        """Units from before a worker's globals were unset are gone, through no fault of theirs."""
        if self._generation != (generation := self.machine.thread.vm.generation):
            natives.fence()
            self._generation = generation
            self.latest.clear()
            if self.store:
                self.store.tried.clear()

    @cached_property
    def compiler(self) -> "Compiler":
        """A run that finds all its units in the cache imports neither this nor LLVM."""
        from jit.driver.compiler import Compiler

        return Compiler(self.machine, self.options, self.planner, self._check_wanted)

    def _check_wanted(self) -> None:
        if self.cancelled:
            raise Cancelled

    def read_log(self) -> None:
        for record in self.statistics.read_log():
            if record.kind == Event.HOT or (record.kind == Event.OSR and self.options.osr):
                self.request(record.place)
            if self.options.explains:
                self.records.append(record)

    def request(self, entry: Place) -> None:
        """An earlier run may have compiled the code around a hot loop, rather than the loop."""
        for outer in self.scheduler.around(entry) if self.store else ():
            self.reuse(outer)
        self.planner.hot.add(entry)
        if not entry.step and (entry in self.latest or heat_of(entry) >= PAYBACK):
            self.request_lender(entry.sub)
        if self.reuse(entry):
            return
        if entry in self.latest:
            unit = Unit(self.latest[entry].unit)
            self.scheduler.request(entry, URGENT if unit.dead or not unit.outgrown else 0)
        elif self.planner.is_crowded and heat_of(entry) < PAYBACK and not self.options.eager:
            postpone(entry, PAYBACK)
        else:
            self.scheduler.request(entry)

    def request_lender(self, block: LoadedSub) -> None:
        """Only in its unit can a hot block be inlined in the loop that calls it."""
        lender = self.scheduler.lender_of(block)
        if lender and lender not in self.latest and lender not in self.scheduler.waiting:
            self.lenders.add(lender)
            self.scheduler.request(lender, LAST)

    def compile_requested(self) -> None:
        """Compile in the order asked, so that decisions repeat from run to run."""
        self.read_log()
        waiting, self.scheduler.waiting = self.scheduler.waiting, {}
        for entry in waiting:
            self.compile(entry)

    def cause(self, entry: Place) -> str:
        """Why the entry is to be compiled. If that is for failed guards, learn from them."""
        earlier = self.latest.get(entry)
        if earlier is None or Unit(earlier.unit).once:
            if self.options.eager:
                return "compiling eagerly"
            if entry in self.lenders:
                return "a closure that it passes to a call is hot"
            return f"hot after {heat_of(entry):,} {entry.counts}"
        unit = Unit(earlier.unit)
        for number, guard in enumerate(earlier.guards):
            if (unit.guards + number).failures:
                self.planner.learn(guard.blame or guard.place, guard.reason, guard.basis)
        if unit.failures >= unit.allowed:
            self.planner.recompiles[entry] += 1
            self.planner.thorough.discard(entry)  # it may fail again, so must earn that anew
            return f"its guards failed {unit.failures:,} times"
        if unit.outgrown and not unit.dead:
            self.planner.thorough.add(entry)
            return "it stayed hot once it was compiled"
        self.planner.invalidations[entry] += 1
        return "a global or a class that it relied on has changed"

    def wants_unit(self, entry: Place) -> bool:
        """It may have got a good one since it asked, as the code around some hot loop."""
        limit = self.options.limit
        if not self.options.compiles or (limit is not None and len(self.compilations) >= limit):
            return False
        unit = Unit(self.latest[entry].unit if entry in self.latest else 0)
        return not unit or any((unit.once, unit.dead, unit.outgrown, unit.failures >= unit.allowed))

    def reuse(self, entry: Place) -> bool:
        """Offer a unit from an earlier run, if there is one that suits."""
        self.note_generation()
        self._deletions = self.machine.shared.deletions
        with self.surviving():
            if self.store and self.wants_unit(entry) and (artifact := self.store.find(entry)):
                self.cause(entry)
                artifact.record.cached, artifact.record.seconds = True, 0.0
                artifact.record.started = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
                self.linker.link(artifact)
                self.offer(artifact.record)
                return True
        return False

    def compile(self, entry: Place) -> None:
        with self._shelf.compiling:
            if not self.reuse(entry) and self.wants_unit(entry):
                self._compile(entry)

    def _compile(self, entry: Place) -> None:
        before_loading = cpu = time.thread_time()
        record = Compilation(entry, "certain", "")
        record.started = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
        with self.surviving(record):  # even loading LLVM may fail, for want of addresses
            compiler, cpu = self.compiler, time.thread_time()
            record.started = time.clock_gettime_ns(time.CLOCK_MONOTONIC)
            plan = self.planner.plan(entry, self.cause(entry))
            record.kind, record.reason, record.parameters = plan.kind, plan.reason, plan.parameters
            artifact = compiler.compile(plan, record)
            self.linker.link(artifact)
        record.seconds = (time.clock_gettime_ns(time.CLOCK_MONOTONIC) - record.started) / 1e9
        record.cpu_seconds = time.thread_time() - cpu
        self.cpu_seconds += cpu - before_loading + record.cpu_seconds
        if record.error:
            self.scheduler.refused.add(entry)
        if record.unit or record.error:
            self.offer(record)
        if self.store and record.unit:
            with self.surviving():
                self.store.keep(artifact)

    @contextmanager
    def surviving(self, record: Compilation | None = None) -> Iterator[None]:
        """Whatever goes wrong, the program is better off interpreted than stopped."""
        try:
            yield
        except Cancelled:
            self.given_up = record.entry if record else None
        except Exception as error:
            if is_from_signal(error):  # the program's own thread was compiling
                raise
            if self.options.strict and not isinstance(error, TooBig):
                sys.excepthook(type(error), error, error.__traceback__)
                os._exit(70)
            if record:
                record.error = str(error) if isinstance(error, TooBig) else repr(error)

    def offer(self, record: Compilation) -> None:
        self.compilations.append(record)  # first, since it says what the code's counters mean
        if record.unit:
            self.latest[record.entry], Unit(record.unit).generation = record, self._generation
            if self._deletions != self.machine.shared.deletions:  # one may have been its own
                Unit(record.unit).generation = -1
            if self.options.perf_map:
                self.name_for_perf(record)
            natives.fence()
            record.entry.native.info.pending = record.unit

    def name_for_perf(self, record: Compilation) -> None:
        name = " ".join(str(record.entry.sub).split())
        name += f" (loop at line {record.entry.line})" * record.is_loop
        perf_map.add_names([(record.start, record.size, name)])

    def close(self) -> None:
        self.linker.engine.close()
