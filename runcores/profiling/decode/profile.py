"""Puts a whole profile together from a recording."""

from collections import Counter

from interp.bytecode.disassembler import describe
from interp.machine.subs import LoadedSub
from profiler.model import Call, Compile, Deopt, Op, Profile, Sub
from runcores.profiling.decode.counts import Counts
from runcores.profiling.decode.places import op_of
from runcores.profiling.decode.recording import Recording
from runcores.profiling.decode.stacks import add_stacks, time_calls
from runcores.profiling.decode.timeline import read_timeline


def read_profile(recording: Recording) -> Profile:
    counts, samples = recording.counts, recording.samples
    profile = Profile(
        runcore=recording.runcore,
        program=recording.program,
        counted=counts is not None,
        wall_seconds=recording.wall_seconds,
        tick_method="sampled" if samples else "exact",
        seconds_per_tick=recording.seconds_per_tick,
        subs=[_describe(each) for each in recording.subs],
    )
    for program in {id(each.program): each.program for each in recording.subs}.values():
        profile.sources |= program.sources
    if counts:
        _add_counts(profile, counts)
    if samples:
        profile.rate, profile.samples = float(samples.rate), samples.count
        profile.lost_samples = samples.lost
        add_stacks(profile, samples)
        if counts:
            time_calls(profile)
    _add_jit_events(profile, recording)
    profile.timeline = read_timeline(recording)
    return profile


def _describe(loaded: LoadedSub) -> Sub:
    sub = loaded.sub
    ops = [
        Op(describe(sub, at), op.file, op.line, op.asm_line, column=op.column)
        for at, op in enumerate(sub.code)
    ]
    return Sub(sub.name, sub.file, sub.line, ops, sub.qualified_name)


def _add_counts(profile: Profile, counts: Counts) -> None:
    for sub, executed in counts.ops.items():
        for op, count in zip(profile.subs[sub.number].ops, executed, strict=True):
            op.count = count
    for cost in counts.costs:
        op = profile.subs[cost.sub].ops[cost.op]
        op.allocated += cost.allocated
        op.ticks = [so_far + more for so_far, more in zip(op.ticks, cost.ticks, strict=True)]
    profile.calls = _merged([Call(*call) for call in counts.calls])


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


def _add_jit_events(profile: Profile, recording: Recording) -> None:
    for each in recording.compilations:
        inlined = {call.sub.number for call in each.inlinings if call.sub and not call.refusal}
        line = each.entry.line if each.is_loop else 0
        facts = each.seconds, each.size, sorted(inlined)
        profile.compiles.append(Compile(each.entry.sub.number, line, *facts))
    for place, expected, came, count in recording.deopts:
        profile.deopts.append(Deopt(place.sub.number, op_of(place), expected, came, count))
