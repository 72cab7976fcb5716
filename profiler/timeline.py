"""When things happened in a run: the part of a profile that is ordered by time.

Times are nanoseconds since `Timeline.origin`. That is a reading of the system's monotonic clock, so
the timelines of a run's threads can be laid side by side.
"""

from typing import Literal

from attrs import Factory, define

from profiler.terms import NO_OP, ROOT, Ticks, no_ticks

Kind = Literal["compile", "install", "invalidate", "deopt", "minor", "major"]


@define
class Slice:
    """One of the equal parts of a timeline. In what is left of it, the guest was not running."""

    tiers: Ticks = Factory(no_ticks)  # sampled nanoseconds
    sub: int = ROOT  # the one that took the most time itself, if any did


@define
class Event:
    """A compile, a change to compiled code, a failed guard, or a collection.

    When a kind has too many to keep, one stands for `count` of them in a row: the longest, or the
    last if they have no length. So the counts of a kind, and its totals, still add up exactly.
    """

    kind: Kind
    start: int
    length: int = 0
    count: int = 1
    total: int = 0  # the length of all `count`
    sub: int = ROOT  # with `op`, the unit's entry or the guard's place; ROOT for a collection
    op: int = NO_OP
    reason: str = ""  # for a compile or a deopt
    used: int = 0  # bytes, before a collection...
    kept: int = 0  # ...and after it


@define
class Timeline:
    origin: int = 0
    length: int = 0  # 0 if the profile has no timeline
    slices: list[Slice] = Factory(list)
    events: list[Event] = Factory(list)  # in order of `start`
