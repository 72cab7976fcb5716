"""Gives the counting hooks their memory."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from interp.bytecode import ops
from interp.lowering import Ptr, address, size_of
from interp.lowering.library import Library
from interp.machine import build
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.heap.state import MAX_DEPTH
from interp.native.state.code import Step
from runcores.profiling.native import timing
from runcores.profiling.native.calls import Cost
from runcores.profiling.native.counting import RECENT, Context, Edge, Link, Tally, Visit, settle
from runcores.profiling.native.timing import Clock, Stretch
from runcores.profiling.record.sites import host_step
from runcores.profiling.record.tables import new_table

WHOLE = 60_000  # contexts
FRAMES = 2 * MAX_DEPTH  # with the host's


@cache
def _library() -> Library:
    clock = timing.cycles_now, timing.settle_clock
    frames = timing.enter_host_frame, timing.leave_host_frame, settle
    return build.extension("the counters", *clock, *frames)


class Tallies:
    def __init__(self, machine: Machine, exact: bool) -> None:
        self.machine, self.exact, self._tc = machine, exact, machine.thread
        self.library = _library()  # now, or building it would count as the program's time
        self.clock = clock = machine.new(Clock)
        machine.thread.runcore = address(clock)
        clock.links = new_table(machine, Link)
        clock.recent = Ptr[Link](
            machine.store(array("q", [address(machine.new(Link))]).tobytes() * RECENT)
        )
        clock.whole, clock.folded = new_table(machine, Context), new_table(machine, Context)
        clock.most_whole = WHOLE
        clock.edges, clock.calls = new_table(machine, Edge), new_table(machine, Cost)
        clock.visit = clock.first_visit = Visit(machine.reserve(FRAMES * size_of(Visit)))
        root, clock.context = machine.new(Context), machine.new(Context)
        clock.context.folded = clock.root = root.folded = root.base = root
        self.roots = address(root), address(clock.context)
        clock.unread = machine.new(Cost)
        self.root = host_step(machine)  # what the host calls from
        if exact:
            clock.top = Stretch(machine.reserve(FRAMES * size_of(Stretch)))
            clock.top.tally = machine.new(Tally)
        self.rows: dict[LoadedSub, Tally] = {}  # the tally of each one's first step

    def add(self, sub: LoadedSub) -> None:
        row = self.rows[sub] = Tally(self.machine.allocate(len(sub.steps) * size_of(Tally)))
        for number, step in enumerate(sub.steps):
            sub.step(number).info.scratch = address(row + number)
            if self.exact and step.op.is_call and step.op is not ops.TAIL_CALL:
                (row + number).may_run_builtin = True

    def start(self) -> None:
        self._tc.site = self.root

    def enter_host(self, step: Step, calls: int) -> Step:
        return self.library[timing.enter_host_frame](self._tc, step, calls, self.exact)

    def leave_host(self, site: Step) -> None:
        self.library[timing.leave_host_frame](self._tc, site, self.exact)

    @contextmanager
    def settled(self) -> Iterator[None]:
        """Meanwhile the tables can be read, and calls that are open have their costs so far."""
        ops, ticks = self._tc.ops, self.exact and self.library[timing.settle_clock](self._tc)
        self.library[settle](self.clock, ops, ticks)
        try:
            yield
        finally:
            self.library[settle](self.clock, -ops, -ticks)
