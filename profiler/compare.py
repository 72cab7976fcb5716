"""What changed between two profiles."""

from collections import Counter
from fractions import Fraction
from typing import Any, NamedTuple

from profiler.report import Report, Row
from profiler.support.tables import table
from profiler.support.wording import duration, place, printable


class Change(NamedTuple):
    name: str
    file: str
    line: int  # in the new profile, unless it is only in the old one
    source: str
    old_ops: int
    new_ops: int
    old_seconds: float
    new_seconds: float


class Comparison:
    def __init__(self, old: Report, new: Report) -> None:
        self.old, self.new = old, new
        self.counted = old.profile.counted and new.profile.counted

    def exceeds(self, threshold: float) -> bool:
        """Whether total ops grew by more than `threshold` percent, with no rounding."""
        growth = self.new.total_ops - self.old.total_ops
        return growth * 100 > Fraction(str(threshold)) * self.old.total_ops

    def changes(self, by: str) -> list[Change]:
        """The subs or lines that differ, in ops if both runs counted them; the most first."""
        # An older dump of the same program may have only its subs' plain names.
        qualify = all(
            any(sub.qualified_name != sub.name for sub in report.profile.subs)
            for report in (self.old, self.new)
        )
        old, new = _keyed(self.old, by, qualify), _keyed(self.new, by, qualify)
        absent = Row(0, "", 0)
        found = []
        for key, row in (old | new).items():
            report = self.new if key in new else self.old
            before, after = old.get(key, absent), new.get(key, absent)
            code = report.source(row.file, row.line).strip() if by == "line" else ""
            where = report.name(row.sub), row.file, row.line, code
            seconds = self.old.seconds(before.time), self.new.seconds(after.time)
            found.append(Change(*where, before.ops, after.ops, *seconds))
        return sorted(filter(self._amount, found), key=self._amount, reverse=True)

    def data(self) -> dict[str, Any]:
        return {
            "format": "interp-profile-comparison",
            "version": 1,
            "counted": self.counted,
            "total": self._total()._asdict(),
            "subs": [change._asdict() for change in self.changes("sub")],
            "lines": [change._asdict() for change in self.changes("line")],
        }

    def text(self, views: list[str], top: int) -> str:
        total = self._total()
        totals = [self._cells(total, "total", "time", in_ops=False)]
        if self.counted:
            totals.insert(0, self._cells(total, "total", "ops", in_ops=True))
        parts = [table(totals)]
        for by in views:
            changes = self.changes(by)
            title, rows = f"{'ops' if self.counted else 'time'} by {by}", []
            for change in changes[: top or None]:
                label = f"{change.name}  {place(change.file, change.line)}  {change.source}"
                rows.append(self._cells(change, title, printable(label), self.counted))
            more = f"\n... and {len(changes) - len(rows):,} more" if changes[len(rows) :] else ""
            parts.append(table(rows) + more if rows else f"No {by} changed.")
        return "\n\n".join(parts)

    def _total(self) -> Change:
        old, new = self.old, self.new
        seconds = old.seconds(old.total_ticks), new.seconds(new.total_ticks)
        return Change("total", new.profile.program, 0, "", old.total_ops, new.total_ops, *seconds)

    def _amount(self, change: Change) -> float:
        if self.counted:
            return abs(change.new_ops - change.old_ops)
        return abs(change.new_seconds - change.old_seconds)

    def _cells(self, change: Change, title: str, label: str, in_ops: bool) -> dict[str, str]:
        old, new = change.old_seconds, change.new_seconds
        cells = {"old": duration(old), "new": duration(new), "change": duration(new - old)}
        cells["change"] = "+" * (new > old) + cells["change"]
        if in_ops:
            old, new = change.old_ops, change.new_ops
            cells = {"old": f"{old:,}", "new": f"{new:,}", "change": f"{new - old:+,}"}
        growth = f"{(new - old) / old:+.1%}" if old else "new" if new else "-"
        return cells | {"%": growth, title: label}


def _keyed(report: Report, by: str, qualify: bool) -> dict[object, Row]:
    """Rows under keys that survive an edit, a move or a renaming of the program.

    A sub is known by its name and a line by its sub and its text, each with a number that tells it
    from earlier ones of the same kind. A line with no source falls back on its place in the sub.
    """
    seen = Counter[object]()

    def numbered(key: object) -> object:
        seen[key] += 1
        return key, seen[key]

    subs = report.profile.subs
    keys = [numbered(sub.qualified_name if qualify else sub.name) for sub in subs]
    if by == "sub":
        return dict(zip(keys, report.subs, strict=True))
    rows = {}
    for row in report.lines:
        text = report.source(row.file, row.line).strip()
        rows[numbered((keys[row.sub], text or row.line - subs[row.sub].line))] = row
    return rows
