"""Reads what the counting hooks and the VM have counted."""

import ctypes
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from interp.lowering import address
from interp.lowering.types import read_rows
from interp.machine.subs import LoadedSub
from interp.native.state.units import Deferred, DeferredWork
from jit.records import Compilation, Place
from profiler.terms import NO_OP
from runcores.profiling.decode.calls import Calls, calls_from
from runcores.profiling.decode.places import Places, op_of
from runcores.profiling.native import calls
from runcores.profiling.native.counting import Context, Link
from runcores.profiling.record.tables import records
from runcores.profiling.record.tallies import Tallies

COSTS = "allocated interpreted compiled collector builtin"  # of a Tally


class Cost(NamedTuple):
    sub: int
    op: int
    allocated: int
    ticks: Sequence[int]  # by Tier, if they are exact


class Inlined(NamedTuple):
    """One of a group of finished inlined calls."""

    parent: int  # the index of the one that it was made in, or -1
    site: Place | None
    callee: int
    ops: int  # inclusive


class Counts:
    def __init__(self, tallies: Tallies, compilations: list[Compilation], places: Places) -> None:
        self.places, self.group, clock = places, cache(self._group), tallies.clock
        self.costs: list[Cost] = []
        compiled = defaultdict[LoadedSub, Counter[int]](Counter)  # arrivals, by step
        for each in compilations:
            for counter, arrivals in each.arrivals.items():
                count = ctypes.c_int64.from_address(counter).value
                for sub, step in arrivals:
                    compiled[sub][step] += count
        self.ops = {sub: list(op_counts(sub, compiled[sub])) for sub in tallies.rows}
        for sub, row in tallies.rows.items():
            for number, costs in enumerate(read_rows(row, len(sub.steps), COSTS)):
                if any(costs):
                    self._add_cost(Place(sub, number), *costs)
        self.root = address(clock.root)
        self.contexts = records(clock.contexts, Context, "a b")
        fields = "a b c calls ops ticks quick target"
        self.links = [link for _, link in records(clock.links, Link, fields)]
        self.calls = list(self._calls(tallies))

    def _calls(self, tallies: Tallies) -> Iterator[Calls]:
        rows = records(tallies.clock.calls, calls.Cost, "a b c calls ops ticks")
        totals = {(site, code, levels): costs for _, (site, code, levels, *costs) in rows}
        for _, site, code, count, ops, ticks, quick, _ in self.links:
            if quick:
                before = totals.get((site, code, 0), (0, 0, 0))
                totals[site, code, 0] = [before[0] + count, before[1] + ops, before[2] + ticks]
        for (site, code, word), (count, *costs) in totals.items():
            levels = calls.read_levels(word)
            if code:
                callee = self.places.numbers[code]
                yield calls_from(self.places.at(site), callee, levels, count, *costs)
            for call in () if code else self.group(site):
                own = levels if call.parent < 0 else (0, 0, False)
                yield calls_from(call.site, call.callee, own, count, count * call.ops, 0)

    def _group(self, start: int) -> list[Inlined]:
        found: list[Inlined] = []
        work, site, top, ops = DeferredWork(start), None, -1, 0
        while (kind := work.kind) != Deferred.END:
            place = self.places.at(address(work.step))
            assert place
            if kind == Deferred.ARRIVAL:
                ops += place.sub.steps[place.step].charge
            elif kind == Deferred.SITE:
                site = place
            elif kind == Deferred.CALL:
                found.append(Inlined(top, site, place.sub.number, ops))
                top = len(found) - 1
            else:
                found[top] = found[top]._replace(ops=ops - found[top].ops)
                top = found[top].parent
            work += 1
        return found

    def _add_cost(self, place: Place, allocated: int, *ticks: int) -> None:
        if op_of(place) != NO_OP:
            self.costs.append(Cost(place.sub.number, op_of(place), allocated, ticks))


def op_counts(sub: LoadedSub, compiled: Counter[int]) -> Iterator[int]:
    """The VM counts only arrivals and failures. Whatever arrives runs on until it is sent away."""
    arrivals, failures = [0] * (len(sub.sub.code) + 1), [0] * (len(sub.sub.code) + 1)
    interpreted = read_rows(sub.step(0), len(sub.steps), "count")
    failed = read_rows(sub.step(0).info, len(sub.steps), "failures")
    for number, (step, (count,), (failure,)) in enumerate(
        zip(sub.steps, interpreted, failed, strict=True)
    ):
        if step.first >= 0:
            arrivals[step.first] += count + compiled.get(number, 0)
        if step.refund:
            failures[step.index] += failure
    running = 0
    for instruction, arrived, left in zip(sub.sub.code, arrivals, failures, strict=False):
        running += arrived
        yield running
        running = 0 if instruction.op.transfers else running - left
