"""What the page's script is given to draw."""

from typing import Any

from attrs import asdict

from profiler.compare import Change, Comparison
from profiler.formats import export
from profiler.formats.text import call_caveats, failure, graph_caveat, method
from profiler.formats.tracks import KINDS, Track, tracks
from profiler.report import Report
from profiler.stacks import frames, is_estimated, weights
from profiler.terms import CUT, HOST_FILE, ROOT
from profiler.timeline import Event

Data = dict[str, Any]


def page_data(report: Report, weight: str, levels: bool, comparison: Comparison | None) -> Data:
    return {
        "whole": _profile(report, levels),
        "threads": [(thread.name, _thread(own, levels)) for thread, own in report.threads],
        "tracks": [_track(track) for track in tracks(report)],
        "comparison": comparison and _comparison(comparison),
        "markers": {marker: report.name(marker) for marker in (ROOT, CUT)},
        "host_file": HOST_FILE,
        "kinds": KINDS,
        "weight": weight,
    }


def _profile(report: Report, levels: bool) -> Data:
    caveats = [failure(report), *(graph_caveat(report, each) for each in weights(report.profile))]
    return export.data(report, levels) | {
        "method": method(report.profile),
        "sources": list(report.sources.items()),
        "flames": {weight: _flame(report, weight) for weight in weights(report.profile)},
        "caveats": list(dict.fromkeys(filter(None, caveats))),
        "call_caveats": list(call_caveats(report, levels)),
    }


def _thread(report: Report, levels: bool) -> Data:
    """Each thread has all the program's lines, so only those of the subs that it ran are kept."""
    data, ran = _profile(report, levels), {row.sub for row in report.rows("sub")}
    return data | {"lines": [line for line in data["lines"] if line["sub"] in ran]}


def _flame(report: Report, weight: str) -> Data:
    return {
        "estimated": is_estimated(report.profile, weight),
        "frames": [[f.parent, f.sub, f.cost] for f in frames(report.profile, weight)],
    }


def _track(track: Track) -> Data:
    """It names subs by their labels, since each thread numbers them in its own way."""

    def label(sub: int) -> str:
        return "" if sub == ROOT else track.report.name(sub)

    def event(event: Event) -> Data:
        file, line = track.report.position(event.sub, event.op)
        where = {"thread": track.name, "label": label(event.sub), "file": file, "line": line}
        return asdict(event) | where | {"start": track.offset + event.start}

    return {
        "name": track.name,
        "offset": track.offset,
        "length": track.timeline.length,
        "slices": [{"tiers": each.tiers, "sub": label(each.sub)} for each in track.timeline.slices],
        "events": [event(each) for each in track.timeline.events],
        "omissions": track.omissions(),
    }


def _comparison(comparison: Comparison) -> Data:
    new = comparison.new
    subs = {(new.name(row.sub), row.file, row.line, "") for row in new.subs}
    lines = {
        (new.name(r.sub), r.file, r.line, new.source(r.file, r.line).strip()) for r in new.lines
    }

    def change(change: Change, present: set[Any]) -> Data:
        ops, seconds = (change.old_ops, change.new_ops), (change.old_seconds, change.new_seconds)
        before, after = ops if comparison.counted else seconds
        gone = (change.name, change.file, change.line, change.source) not in present
        return change._asdict() | {"before": before, "after": after, "gone": gone}

    return {
        "counted": comparison.counted,
        "old_program": comparison.old.profile.program,
        "old_ending": comparison.old.profile.ending,
        "total": comparison.data()["total"],
        "subs": [change(each, subs) for each in comparison.changes("sub")],
        "lines": [change(each, lines) for each in comparison.changes("line")],
    }
