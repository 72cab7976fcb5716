"""Turns a recording's strips of marks into a timeline."""

from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import cast

from interp.lowering import address
from interp.lowering.types import read_rows
from interp.native.state.units import Guard, Unit
from jit.records import Compilation
from profiler.terms import NO_OP, ROOT
from profiler.timeline import Event, Kind, Slice, Timeline
from runcores.profiling.decode.places import Places, op_of
from runcores.profiling.decode.recording import Recording
from runcores.profiling.native.timeline import Strip
from runcores.profiling.record.timeline import Strips

SLICES = 1000


def read_timeline(recording: Recording) -> Timeline:
    strips = recording.strips
    if not strips.began:
        return Timeline()
    compiles = map(_compile, recording.compilations)
    events = [event for event in compiles if not strips.was_paused(event.start + event.length)]
    events += _events(strips, recording.compilations)
    events = [event for event in events if event.start >= strips.cleared]
    origin = min([strips.began, *(event.start for event in events)])
    end = max([strips.ended, origin + 1, *(event.start + event.length for event in events)])
    for event in events:
        event.start -= origin
    events.sort(key=lambda event: event.start)
    slices = _slices(recording, strips.samples, origin, end - origin)
    return Timeline(origin, end - origin, slices, events)


def _marks(strip: Strip) -> Iterator[tuple[int, ...]]:
    return read_rows(strip.marks, strip.used, "end length a b count total")


def _compile(record: Compilation) -> Event:
    length, reason = round(record.seconds * 1e9), record.reason
    reason = "from the cache" if record.cached else reason
    sub, op = record.entry.sub.number, op_of(record.entry) if record.is_loop else NO_OP
    return Event("compile", record.started, length, 1, length, sub, op, reason)


def _events(strips: Strips, compilations: list[Compilation]) -> Iterator[Event]:
    units = {each.unit: _compile(each) for each in compilations}
    guards = {
        address(Unit(each.unit).guards + number): guard
        for each in compilations
        for number, guard in enumerate(each.guards)
    }
    for kind, strip in strips.events.items():
        for end, length, a, b, count, total in _marks(strip):
            event = Event(cast(Kind, kind), end - length, length, count, total)
            if kind in ("minor", "major"):
                event.used, event.kept = a, b
            elif kind == "deopt" and (guard := guards.get(b)):
                event.sub, event.op = guard.place.sub.number, op_of(guard.place)
                event.reason = f"expected {guard.expected}, found {guard.cause(Guard(b).actual)}"
            elif kind != "deopt" and a in units:
                event.sub, event.op = units[a].sub, units[a].op
            yield event


def _slices(recording: Recording, samples: Strip, origin: int, length: int) -> list[Slice]:
    """A sample stands for the time since the one before, so it is spread over that time."""
    places = Places(recording.subs)

    @cache
    def running(what: int, tier: int) -> tuple[int, int] | None:
        if recording.samples:
            return recording.samples.leaves.get(what)
        place = places.at(what)
        return (place.sub.number, tier) if place else None

    slices = [Slice() for _ in range(min(samples.used, SLICES))]
    subs = [Counter[int]() for _ in slices]
    for end, _, what, tier, _, total in _marks(samples):
        if found := running(what, tier):
            for index, part in _spread(end - origin - total, end - origin, length, len(slices)):
                subs[index][found[0]] += part
                slices[index].tiers[found[1]] += part
    for each, spent in zip(slices, subs, strict=True):
        each.sub = max(spent, key=spent.__getitem__, default=ROOT)
    return slices


def _spread(start: int, end: int, length: int, slices: int) -> Iterator[tuple[int, int]]:
    """The slices that an interval overlaps, and by how much."""
    for index in range(max(start, 0) * slices // length, min(end * slices // length + 1, slices)):
        left, right = length * index // slices, length * (index + 1) // slices
        if (part := min(end, right) - max(start, left)) > 0:
            yield index, part
