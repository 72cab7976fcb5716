"""Puts a whole profile together from a recording."""

from collections import Counter
from operator import add

from interp.bytecode.disassembler import describe
from interp.machine.subs import LoadedSub
from profiler.model import Call, Compile, Deopt, Op, Profile, Sub
from profiler.terms import HOST_FILE
from runcores.profiling.decode.call_times import time_calls
from runcores.profiling.decode.calls import Calls
from runcores.profiling.decode.counts import Counts
from runcores.profiling.decode.places import op_of
from runcores.profiling.decode.recording import Recording
from runcores.profiling.decode.stacks import add_paths, add_stacks
from runcores.profiling.decode.timeline import read_timeline
from runcores.profiling.native.calls import LAST_LEVEL


def read_profile(recording: Recording) -> Profile:
    counts, samples = recording.counts, recording.samples
    profile = Profile(
        runcore=recording.runcore,
        program=recording.program,
        counted=counts is not None,
        wall_seconds=recording.wall_seconds,
        tick_method="sampled" if samples else "exact",
        seconds_per_tick=recording.seconds_per_tick,
        folded=True,
        last_level=LAST_LEVEL,
        subs=[_describe(each) for each in recording.subs],
    )
    for program in {id(each.program): each.program for each in recording.subs}.values():
        profile.sources |= program.sources
    if counts:
        _add_counts(profile, counts)
    if samples:
        profile.rate, profile.samples = float(samples.rate), samples.count
        profile.lost_samples = samples.lost
        timed = _merged(add_stacks(profile, samples))
        if counts:
            time_calls(profile, timed)
        else:
            profile.calls = timed
    _add_jit_events(profile, recording)
    profile.timeline = read_timeline(recording)
    return profile


def _describe(loaded: LoadedSub) -> Sub:
    sub = loaded.sub
    ops = [
        Op(describe(sub, at), op.file, op.line, op.asm_line, column=op.column)
        for at, op in enumerate(sub.code)
    ]
    if sub.file == HOST_FILE:
        ops[0].text = "Python"
    return Sub(sub.name, sub.file, sub.line, ops, sub.qualified_name)


def _add_counts(profile: Profile, counts: Counts) -> None:
    for sub, executed in counts.ops.items():
        for op, count in zip(profile.subs[sub.number].ops, executed, strict=True):
            op.count = count
    for cost in counts.costs:
        op = profile.subs[cost.sub].ops[cost.op]
        op.allocated += cost.allocated
        op.ticks = [so_far + more for so_far, more in zip(op.ticks, cost.ticks, strict=True)]
    profile.calls = _merged(counts.calls)
    add_paths(profile, counts)


def _merged(parts: list[Calls]) -> list[Call]:
    """Hold each caller to the levels at which it was called, and add up the calls that coincide.

    It seems to be higher while a built-in that it tail-called calls back.
    """
    highest = Counter[int]()
    for part in parts:
        highest[part.callee] = max(highest[part.callee], part.callee_level)
    merged: dict[tuple[int, ...], list[int]] = {}
    for caller, level, site, callee, callee_level, *costs in parts:
        key = caller, min(level, highest[caller]), site, callee, callee_level
        merged[key] = [*map(add, merged[key], costs)] if key in merged else costs
    return [Call(*key, *costs) for key, costs in sorted(merged.items()) if any(costs)]


def _add_jit_events(profile: Profile, recording: Recording) -> None:
    for each in recording.compilations:
        inlined = {call.sub.number for call in each.inlinings if call.sub and not call.refusal}
        line = each.entry.line if each.is_loop else 0
        facts = each.seconds, each.size, sorted(inlined)
        profile.compiles.append(Compile(each.entry.sub.number, line, *facts))
    for place, expected, came, count in recording.deopts:
        profile.deopts.append(Deopt(place.sub.number, op_of(place), expected, came, count))
