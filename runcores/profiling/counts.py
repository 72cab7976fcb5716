"""Reads what the counting hooks and the VM have counted into a profile."""

import ctypes
from collections import Counter
from collections.abc import Iterator

from interp.bytecode.steps import TRANSFERS
from interp.native import address
from interp.native.types import read_rows
from interp.runtime.loader import LoadedSub
from interp.runtime.state import Code, Step
from jit.records import BriefCall, Compilation, Place
from profiler.model import NO_OP, ROOT, Call, Profile
from runcores.profiling.counting import LAST_LEVEL, SIDE, Edge, Tally
from runcores.profiling.places import Places, name_of, op_of
from runcores.profiling.table import records
from runcores.profiling.tallies import Tallies

COSTS = "allocated interpreted compiled collector builtin"  # of a Tally


def read_counts(
    tallies: Tallies, compilations: list[Compilation], profile: Profile, places: Places
) -> None:
    compiled, calls = Counter[Place](), list[Call]()
    for each in compilations:
        for counter, arrivals in each.arrivals.items():
            for place in arrivals:
                compiled[place] += ctypes.c_int64.from_address(counter).value
        for square, call in each.brief_calls.items():
            calls += _brief_calls(call, square)
    for sub, row in tallies.rows.items():
        for op, count in zip(profile.subs[sub.number].ops, op_counts(sub, compiled), strict=True):
            op.count = count
        for number, costs in enumerate(read_rows(row, len(sub.steps), COSTS)):
            if any(costs):
                _add_costs(profile, Place(sub, number), *costs)
    for tally in records(tallies.clock.tallies, Tally):
        site, callee = places.at(tally.a), Code(tally.b).number
        if site:
            _add_costs(profile, site, *next(read_rows(tally, 1, COSTS)))
        edges = enumerate(read_rows(Edge(address(tally + 1)), SIDE * SIDE, "calls ops ticks"))
        calls += (
            _call(site, callee, *divmod(cell, SIDE), *edge) for cell, edge in edges if edge[0]
        )
    profile.calls = _merged(calls)


def op_counts(sub: LoadedSub, compiled: Counter[Place]) -> Iterator[int]:
    """The VM counts only arrivals and failures. Whatever arrives runs on until it is sent away."""
    arrivals, failures = Counter[int](), Counter[int]()
    interpreted = read_rows(Step(sub.first), len(sub.steps), "count")
    for number, (step, (count,)) in enumerate(zip(sub.steps, interpreted, strict=True)):
        if step.first >= 0:
            arrivals[step.first] += count + compiled.get(Place(sub, number), 0)
        if step.refund:
            failures[step.index] += sub.step(number).info.failures
    running = 0
    for index, instruction in enumerate(sub.sub.code):
        running += arrivals.get(index, 0)
        yield running
        running = 0 if instruction.op in TRANSFERS else running - failures.get(index, 0)


def _add_costs(profile: Profile, place: Place, allocated: int, *ticks: int) -> None:
    if op_of(place) != NO_OP:
        op = profile.subs[place.sub.number].ops[op_of(place)]
        op.allocated += allocated
        op.ticks = [so_far + more for so_far, more in zip(op.ticks, ticks, strict=True)]


def _brief_calls(call: BriefCall, square: int) -> Iterator[Call]:
    """The hook's levels leave out the brief calls around this one."""
    for cell, count in enumerate((ctypes.c_int64 * SIDE**2).from_address(square)):
        if count:
            running = min(cell // SIDE + call.within.count(call.site.sub), SIDE - 1)
            level = cell % SIDE + call.within.count(call.callee)
            yield _call(call.site, call.callee.number, running, level, count, count * call.ops, 0)


def _call(
    site: Place | None, callee: int, running: int, level: int, calls: int, *costs: int
) -> Call:
    """`running` counts the activations of the caller's sub, and `level` those of the callee's."""
    caller = ROOT, 0, NO_OP
    if site:  # the caller is among those running, unless it has left by a tail call
        caller = site.sub.number, running - (name_of(site) != "tail_call"), op_of(site)
    ops, ticks = costs if level <= LAST_LEVEL else (0, 0)
    return Call(*caller, callee, min(level, LAST_LEVEL), calls, ops, ticks)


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
