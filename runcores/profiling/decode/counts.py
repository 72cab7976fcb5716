"""Reads what the counting hooks and the VM have counted."""

import ctypes
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from interp.lowering.types import read_rows
from interp.machine.subs import LoadedSub
from jit.records import Compilation, Place
from profiler.terms import NO_OP
from runcores.profiling.decode.calls import calls_from
from runcores.profiling.decode.places import Places, op_of
from runcores.profiling.native import calls
from runcores.profiling.record.tables import records
from runcores.profiling.record.tallies import Tallies

COSTS = "allocated interpreted compiled collector builtin"  # of a Tally


class Cost(NamedTuple):
    sub: int
    op: int
    allocated: int
    ticks: Sequence[int]  # by Tier, if they are exact


class Counts:
    def __init__(self, tallies: Tallies, compilations: list[Compilation], places: Places) -> None:
        self.places = places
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
        self.tallies = tallies
        rows = records(tallies.clock.calls, calls.Cost, "a b c calls ops ticks")
        self.calls = [
            calls_from(places.at(site), places.numbers[code], calls.read_levels(levels), *costs)
            for _, (site, code, levels, *costs) in rows
        ]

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
