"""Reads what the counting hooks and the VM have counted."""

import ctypes
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from interp.bytecode import ops
from interp.lowering import address
from interp.lowering.types import read_rows
from interp.machine.subs import LoadedSub
from interp.native.state.code import Code
from jit.records import Compilation, InlinedCall, Place
from profiler.terms import NO_OP, ROOT
from runcores.profiling.decode.places import Places, op_of, step_op
from runcores.profiling.native.counting import LAST_LEVEL, SIDE, Edge, Tally
from runcores.profiling.record.tables import records
from runcores.profiling.record.tallies import Tallies

COSTS = "allocated interpreted compiled collector builtin"  # of a Tally


class Cost(NamedTuple):
    sub: int
    op: int
    allocated: int
    ticks: Sequence[int]  # by Tier, if they are exact


class Calls(NamedTuple):
    """A part of one `profiler.model.Call`, with the same fields."""

    caller: int
    caller_level: int
    site: int
    callee: int
    callee_level: int
    calls: int
    ops: int
    ticks: int


class Counts:
    def __init__(self, tallies: Tallies, compilations: list[Compilation], places: Places) -> None:
        self.costs: list[Cost] = []
        self.calls: list[Calls] = []
        compiled = defaultdict[LoadedSub, Counter[int]](Counter)  # arrivals, by step
        for each in compilations:
            for counter, arrivals in each.arrivals.items():
                count = ctypes.c_int64.from_address(counter).value
                for sub, step in arrivals:
                    compiled[sub][step] += count
            for square, call in each.inlined_calls.items():
                self.calls += _inlined_calls(call, square)
        self.ops = {sub: list(op_counts(sub, compiled[sub])) for sub in tallies.rows}
        for sub, row in tallies.rows.items():
            for number, costs in enumerate(read_rows(row, len(sub.steps), COSTS)):
                if any(costs):
                    self._add_cost(Place(sub, number), *costs)
        for tally in records(tallies.clock.tallies, Tally):
            site, callee = places.at(tally.a), Code(tally.b).number
            if site:
                self._add_cost(site, *next(read_rows(tally, 1, COSTS)))
            edges = enumerate(read_rows(Edge(address(tally + 1)), SIDE * SIDE, "calls ops ticks"))
            self.calls += (
                _calls(site, callee, *divmod(cell, SIDE), *edge) for cell, edge in edges if edge[0]
            )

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


def _inlined_calls(call: InlinedCall, square: int) -> Iterator[Calls]:
    """The hook's levels leave out the finished inlined calls around this one."""
    for cell, count in enumerate((ctypes.c_int64 * SIDE**2).from_address(square)):
        if count:
            running = min(cell // SIDE + call.within.count(call.site.sub), SIDE - 1)
            level = cell % SIDE + call.within.count(call.callee)
            yield _calls(call.site, call.callee.number, running, level, count, count * call.ops, 0)


def _calls(
    site: Place | None, callee: int, running: int, level: int, calls: int, *costs: int
) -> Calls:
    """`running` counts the activations of the caller's sub, and `level` those of the callee's."""
    caller = ROOT, 0, NO_OP
    if site:  # the caller is among those running, unless it has left by a tail call
        caller = site.sub.number, running - (step_op(site) is not ops.TAIL_CALL), op_of(site)
    spent = costs if level <= LAST_LEVEL else (0, 0)
    return Calls(*caller, callee, min(level, LAST_LEVEL), calls, *spent)
