"""The timeline in Chrome's Trace Event Format, which Perfetto reads.

Each guest thread is a process there, since only a process can have counters and several lanes.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from profiler.formats.summary import main_tier
from profiler.formats.tracks import KINDS, Track
from profiler.terms import ROOT, TIER_NAMES
from profiler.timeline import Event

Record = dict[str, Any]
LANES = {
    "Tier (sampled)": [],
    "Busiest sub (sampled)": [],
    "Compiler": ["compile"],
    "Installs and invalidations": ["install", "invalidate"],
    "Deopts": ["deopt"],
    "Collector": ["minor", "major"],
}
TIER_LANE, SUB_LANE = 1, 2
LANE_OF = {kind: lane for lane, kinds in enumerate(LANES.values(), 1) for kind in kinds}


def render(tracks: Sequence[Track]) -> str:
    events = []
    for number, track in enumerate(tracks, 1):
        for record in (*_names(track), *_samples(track), *_events(track)):
            # Viewers take a thread's id to be unique across processes, as a system's is.
            events.append(record | {"pid": 10 * number, "tid": 10 * number + record.get("tid", 0)})
    lines = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
    return f'{{"displayTimeUnit":"ms","traceEvents":[\n{lines}\n]}}\n'


def _names(track: Track) -> Iterator[Record]:
    yield {"ph": "M", "name": "process_name", "args": {"name": track.name}}
    for lane, name in enumerate(LANES, 1):
        yield {"ph": "M", "name": "thread_name", "tid": lane, "args": {"name": name}}
        yield {"ph": "M", "name": "thread_sort_index", "tid": lane, "args": {"sort_index": lane}}
    for sentence in track.omissions():
        yield {"ph": "i", "s": "p", "name": sentence, "cat": "omitted", **_when(track, 0)}


def _samples(track: Track) -> Iterator[Record]:
    slices, length = track.timeline.slices, track.timeline.length
    # Whole microseconds add up exactly in a reader's doubles, so that neighbours never overlap.
    exact = (length * index // max(len(slices), 1) for index in range(len(slices) + 1))
    edges = [edge - (track.offset + edge) % 1000 for edge in exact]
    tiers = [main_tier(each.tiers) for each in slices]
    subs = ["" if each.sub == ROOT else track.report.name(each.sub) for each in slices]
    for lane, names in (TIER_LANE, tiers), (SUB_LANE, subs):
        first = 0
        for name, run in groupby(names):
            last = first + len(list(run))
            if name and edges[last] > edges[first]:
                when = _when(track, edges[first], edges[last] - edges[first])
                yield {"ph": "X", "name": name, "cat": "sampled", "tid": lane, **when}
            first = last
    for index, start in enumerate(edges if slices else ()):
        width = max(length / len(slices), 1)
        spent = slices[index].tiers if index < len(slices) else [0] * len(TIER_NAMES)
        shares = {n: round(100 * t / width, 1) for n, t in zip(TIER_NAMES, spent, strict=True)}
        yield {"ph": "C", "name": "% of time", "args": shares, **_when(track, start)}


def _events(track: Track) -> Iterator[Record]:
    for event in track.timeline.events:
        name = KINDS[event.kind]
        if event.sub != ROOT:
            name += f" {track.report.name(event.sub)}"
        shape = {"ph": "X"} if event.length else {"ph": "i", "s": "t"}
        where = {"name": name, "cat": event.kind, "tid": LANE_OF[event.kind]}
        yield shape | where | _when(track, event.start, event.length) | _details(track, event)
        if event.kind == "major":
            when = _when(track, event.start + event.length)
            yield {"ph": "C", "name": "Live heap", "args": {"bytes": event.kept}, **when}


def _details(track: Track, event: Event) -> Record:
    found: Record = {"reason": event.reason} if event.reason else {}
    if event.sub != ROOT:
        found["at"] = track.report.place(event.sub, event.op)
    if event.used:
        found |= {"bytes_before": event.used, "bytes_after": event.kept}
    if event.count > 1:
        found |= {"stands_for": event.count, "their_total_ns": event.total}
    return {"args": found}


def _when(track: Track, start: int, length: int = 0) -> Record:
    """In microseconds."""
    return {"ts": (track.offset + start) / 1000} | ({"dur": length / 1000} if length else {})
