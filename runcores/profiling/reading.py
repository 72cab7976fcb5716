"""Puts a profile together from the program, the instruments and the JIT's records."""

from interp.bytecode.disassembler import describe
from interp.runtime.loader import LoadedSub
from interp.runtime.machine import Machine
from jit.worker import Jit
from profiler.model import NO_OP, Compile, Deopt, Op, Profile, Sub
from runcores.profiling.counts import read_counts
from runcores.profiling.places import Places, op_of
from runcores.profiling.sampler import Sampler
from runcores.profiling.samples import SampleReader, time_calls
from runcores.profiling.tallies import Tallies


def read_profile(
    name: str, machine: Machine, jit: Jit | None, tallies: Tallies | None, sampler: Sampler | None
) -> Profile:
    subs = machine.subs
    profile = Profile(
        runcore=name,
        program=subs[0].program.file if subs else "",
        counted=tallies is not None,
        subs=[_describe(each) for each in subs],
    )
    for program in {id(each.program): each.program for each in subs}.values():
        profile.sources |= program.sources
    places = Places(subs)
    if tallies and subs:
        read_counts(tallies, list(jit.compilations) if jit else [], profile, places)
    if sampler:
        SampleReader(profile, places, jit).read(sampler.state)
        if tallies:
            time_calls(profile)
    if jit:
        _add_jit_events(profile, jit)
    return profile


def _describe(loaded: LoadedSub) -> Sub:
    sub = loaded.sub
    ops = [Op(describe(sub, at), op.file, op.line, op.asm_line) for at, op in enumerate(sub.code)]
    return Sub(sub.name, sub.file, sub.line, ops)


def _add_jit_events(profile: Profile, jit: Jit) -> None:
    for each in list(jit.compilations):  # the worker may be adding to it
        if not each.error:
            inlined = {call.sub.number for call in each.inlinings if call.sub and not call.refusal}
            line = each.entry.line if each.is_loop else 0
            facts = each.seconds, each.size, sorted(inlined)
            profile.compiles.append(Compile(each.entry.sub.number, line, *facts))
    for place, expected, came, count in jit.deopts():
        if op_of(place) != NO_OP:
            profile.deopts.append(Deopt(place.sub.number, op_of(place), expected, came, count))
