"""Gives the counting hooks their memory, and reads what they and the VM have counted."""

from collections import Counter
from collections.abc import Iterator

from interp.bytecode.steps import TRANSFERS
from interp.heap.state import MAX_DEPTH
from interp.native import address
from interp.native.types import size_of
from interp.runtime.loader import CALLS, LoadedSub
from interp.runtime.machine import Machine
from interp.runtime.state import Code, Step, StepInfo
from jit.records import Place
from profiler.model import NO_OP, ROOT, Call, Profile
from runcores.profiling.counting import LAST_LEVEL, SIDE, TALLY_WITH_EDGES, Edge, Tally
from runcores.profiling.places import Places, name_of, op_of
from runcores.profiling.table import free_table, new_table, records
from runcores.profiling.timing import Clock, Stretch

CAPACITY = 1 << 21  # pairs of call site and callee


class Tallies:
    def __init__(self, machine: Machine, exact: bool) -> None:
        self.machine = machine
        self.clock = clock = machine.new(Clock)
        machine.thread.runcore = address(clock)
        clock.tallies = new_table(machine, TALLY_WITH_EDGES, CAPACITY)
        clock.spare = Tally(machine.allocate(TALLY_WITH_EDGES))
        if exact:
            clock.top = Stretch(machine.own((MAX_DEPTH + 8) * size_of(Stretch)))
            clock.top.tally = clock.spare
        # The host has no step to call from, so it is given one.
        self.root = machine.new(Step)
        self.root.info = machine.new(StepInfo)
        self.root.info.code, self.root.info.scratch = machine.new(Code), address(clock.spare)
        self.rows: dict[LoadedSub, Tally] = {}  # each step's first tally, which has no edges

    def add(self, sub: LoadedSub) -> None:
        row = self.rows[sub] = Tally(self.machine.allocate(len(sub.steps) * size_of(Tally)))
        ends_in_call = False
        for number in reversed(range(len(sub.steps))):
            info, name = sub.step(number).info, sub.steps[number].name
            info.scratch = address(row + number)
            ends_in_call = ends_in_call or (name in CALLS and name != "tail_call")
            if info.hooks:
                (row + number).ends_in_call, ends_in_call = ends_in_call, False

    def start(self) -> None:
        self.machine.thread.site = self.root

    def close(self) -> None:
        free_table(self.machine, self.clock.tallies)

    def read(self, profile: Profile, places: Places) -> None:
        for sub, row in self.rows.items():
            for op, count in zip(profile.subs[sub.number].ops, op_counts(sub), strict=True):
                op.count = count
            for number in range(len(sub.steps)):
                _add_costs(profile, Place(sub, number), row + number)
        calls: list[Call] = []
        for tally in records(self.clock.tallies, Tally):
            site = places.at(tally.a)
            if site:
                _add_costs(profile, site, tally)
            calls += _calls(site, tally)
        profile.calls = _merged(calls)


def op_counts(sub: LoadedSub) -> Iterator[int]:
    """The VM counts only arrivals and failures. Whatever arrives runs on until it is sent away."""
    arrivals, failures = Counter[int](), Counter[int]()
    for number, step in enumerate(sub.steps):
        if step.first >= 0:
            arrivals[step.first] += sub.step(number).count
        if step.refund:
            failures[step.index] += sub.step(number).info.failures
    running = 0
    for index, instruction in enumerate(sub.sub.code):
        running += arrivals[index]
        yield running
        running = 0 if instruction.op in TRANSFERS else running - failures[index]


def _add_costs(profile: Profile, place: Place, tally: Tally) -> None:
    ticks = tally.interpreted, tally.compiled, tally.collector, tally.builtin
    if (tally.allocated or any(ticks)) and op_of(place) != NO_OP:
        op = profile.subs[place.sub.number].ops[op_of(place)]
        op.allocated += tally.allocated
        op.ticks = [so_far + more for so_far, more in zip(op.ticks, ticks, strict=True)]


def _calls(site: Place | None, tally: Tally) -> Iterator[Call]:
    """One for each of a tally's edges that was taken."""
    for cell in range(SIDE * SIDE):
        edge = Edge(address(tally + 1)) + cell
        if edge.calls:
            running, level = divmod(cell, SIDE)
            caller = ROOT, 0, NO_OP
            if site:  # the caller is among those running, unless it has left by a tail call
                caller = site.sub.number, running - (name_of(site) != "tail_call"), op_of(site)
            ops, ticks = (edge.ops, edge.ticks) if level <= LAST_LEVEL else (0, 0)
            callee = Code(tally.b).number, min(level, LAST_LEVEL)
            yield Call(*caller, *callee, edge.calls, ops, ticks)


def _merged(calls: list[Call]) -> list[Call]:
    """Hold each caller to the levels at which it was called, and add up the calls that coincide.

    It seems to be higher past the last level, and while a built-in that it tail-called calls back.
    """
    highest = Counter[int]()
    for call in calls:
        highest[call.callee] = max(highest[call.callee], call.callee_level)
    merged: dict[tuple[int, ...], Call] = {}
    for call in calls:
        level = min(call.caller_level, highest[call.caller])
        key = call.caller, level, call.site, call.callee, call.callee_level
        total = merged.setdefault(key, Call(*key))
        total.calls += call.calls
        total.ops += call.ops
        total.ticks += call.ticks
    return [merged[key] for key in sorted(merged)]
