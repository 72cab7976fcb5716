"""The timelines of a run's threads on one clock: what the page and the Chrome trace both show."""

from collections import Counter
from typing import NamedTuple

from profiler.report import Report
from profiler.timeline import Timeline

KINDS = {
    "compile": "compile",
    "install": "install",
    "invalidate": "invalidation",
    "deopt": "deopt",
    "minor": "minor collection",
    "major": "major collection",
}


class Track(NamedTuple):
    name: str
    report: Report  # the thread's own, which numbers the subs of its timeline
    offset: int  # nanoseconds from the start of the earliest track

    @property
    def timeline(self) -> Timeline:
        return self.report.profile.timeline

    def omissions(self) -> list[str]:
        """What was dropped to bound the timeline, a sentence for each kind of event."""
        kept, happened, stride = Counter[str](), Counter[str](), Counter[str]()
        for event in self.timeline.events:
            kept[event.kind] += 1
            happened[event.kind] += event.count
            stride[event.kind] = max(stride[event.kind], event.count)
        return [
            f"Kept {kept[kind]:,} of {happened[kind]:,} {noun}s: the "
            f"{'longest' if 'collection' in noun else 'last'} of each {stride[kind]:,} in a row."
            for kind, noun in KINDS.items()
            if kept[kind] < happened[kind]
        ]


def tracks(report: Report) -> list[Track]:
    """One for each thread that has a timeline. A merge of several runs has none."""
    threads = [(thread.name, own) for thread, own in report.threads] or [("main", report)]
    timed = [(name, own) for name, own in threads if own.profile.timeline.length]
    origin = min((own.profile.timeline.origin for _, own in timed), default=0)
    return [Track(name, own, own.profile.timeline.origin - origin) for name, own in timed]
