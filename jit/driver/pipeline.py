"""From log to code: read the entries, choose, plan, compile, and offer it for installing."""

import os
import sys
import time

from interp.machine.machine import Machine
from interp.native.state.log import Event
from interp.native.state.units import Unit
from jit.driver.compiler import Cancelled, Compiler, TooBig
from jit.driver.linker import Linker
from jit.feedback.statistics import LoggedEvent, Statistics
from jit.options import JitOptions
from jit.plan.planner import Planner
from jit.plan.scheduler import Scheduler, heat_of
from jit.records import Compilation, Place

GLANCE = 0.001  # seconds for which to watch the heat rise


class Pipeline:
    def __init__(self, machine: Machine, options: JitOptions, done: list[Compilation]) -> None:
        self.machine, self.options, self.compilations = machine, options, done
        self.statistics = Statistics(machine)
        self.planner = Planner(self.statistics, options.eager)
        self.scheduler = Scheduler(self.statistics, options.osr)
        self.records: list[LoggedEvent] = []  # if the JIT explains itself
        self.latest: dict[Place, Compilation] = {}
        self.compiler, self.linker = Compiler(machine, options, self.planner), Linker(machine)

    def read_log(self) -> None:
        for record in self.statistics.read_log():
            if record.kind in (Event.HOT, Event.OSR):
                self.scheduler.request(record.place)
            if self.options.explains:
                self.records.append(record)

    def compile_requested(self) -> None:
        """Compile in the order asked, so that decisions repeat from run to run."""
        self.read_log()
        waiting, self.scheduler.waiting = self.scheduler.waiting, {}
        for entry in waiting:
            self.compile(entry)

    def hottest(self) -> Place | None:
        """What to compile next, if any entry that is waiting still runs."""
        before = self.scheduler.look()
        time.sleep(GLANCE)
        entry = self.scheduler.take(before)
        self.read_log()
        return entry

    def cause(self, entry: Place) -> str:
        """Why the entry is to be compiled. If that is for failed guards, learn from them."""
        earlier = self.latest.get(entry)
        if earlier is None or Unit(earlier.unit).once:
            if self.options.eager:
                return "compiling eagerly"
            return f"hot after {heat_of(entry):,} {'iterations' if entry.step else 'calls'}"
        unit = Unit(earlier.unit)
        for number, guard in enumerate(earlier.guards):
            if (unit.guards + number).failures:
                self.planner.learn(guard.blame or guard.place, guard.reason, guard.basis)
        if unit.failures >= unit.allowed:
            self.planner.recompiles[entry] += 1
            return f"its guards failed {unit.failures:,} times"
        self.planner.invalidations[entry] += 1
        return "a global or a class that it relied on has changed"

    def compile(self, entry: Place) -> None:
        limit = self.options.limit
        if not self.options.compiles or (limit is not None and len(self.compilations) >= limit):
            return
        started = time.perf_counter()
        record = Compilation(entry, "certain", "")
        try:
            plan = self.planner.plan(entry, self.cause(entry))
            record.kind, record.reason, record.parameters = plan.kind, plan.reason, plan.parameters
            self.linker.link(self.compiler.compile(plan, record))
        except Cancelled:
            return
        except Exception as error:  # the program is better off interpreted than stopped
            if self.options.strict and not isinstance(error, TooBig):
                sys.excepthook(type(error), error, error.__traceback__)
                os._exit(70)
            record.error = str(error) if isinstance(error, TooBig) else repr(error)
            self.scheduler.refused.add(entry)
        else:
            self.latest[entry] = record
            if self.options.perf_map:
                self.name_for_perf(record)
        record.seconds = time.perf_counter() - started
        self.compilations.append(record)  # first, since it says what the code's counters mean
        if record.unit:
            entry.native.info.pending = record.unit

    def name_for_perf(self, record: Compilation) -> None:
        name = " ".join(record.entry.sub.sub.name.split())
        name += f" (loop at line {record.entry.line})" * record.is_loop
        with open(f"/tmp/perf-{os.getpid()}.map", "a", encoding="utf-8") as file:
            print(f"{record.start:x} {record.size:x} {name}", file=file)

    def close(self) -> None:
        self.linker.engine.close()
