"""A profile summed by op, line, sub and call site: the figures behind every format."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from attrs import Factory, define, evolve

from profiler.model import Call, Op, Profile, Sub, Thread
from profiler.stacks import calls_of
from profiler.support.wording import place, printable
from profiler.terms import CUT, NO_OP, ROOT, TIER_NAMES, Ticks, no_ticks


@define
class Row:
    """The cost of an op, of a sub's ops on one line, or of a whole sub."""

    sub: int
    file: str
    line: int
    op: int = NO_OP
    ops: int = 0
    hits: int = 0  # how often it ran; for a sub, its calls
    ticks: Ticks = Factory(no_ticks)
    allocated: int = 0
    total_ops: int = 0  # with callees; like the next, kept only for subs
    total_ticks: int = 0

    @property
    def time(self) -> int:
        return sum(self.ticks)

    def add(self, op: Op) -> None:
        self.ops += op.count
        self.hits = max(self.hits, op.count)
        if any(op.ticks):
            self.ticks = [mine + its for mine, its in zip(self.ticks, op.ticks, strict=True)]
        self.allocated += op.allocated


ORDERS: dict[str, Callable[[Row], Any]] = {
    "time": lambda row: (-row.time, -row.ops),
    "ops": lambda row: -row.ops,
    "total-time": lambda row: (-row.total_ticks, -row.total_ops, -row.time),
    "total-ops": lambda row: (-row.total_ops, -row.ops),
    "hits": lambda row: -row.hits,
    "calls": lambda row: -row.hits,
    "allocated": lambda row: -row.allocated,
    "position": lambda row: (row.file, row.line),
}


class Report:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.names = _distinct_names(profile.subs)
        # Only "\n" ends a line: `splitlines` would also break at a form feed inside a string.
        self.sources = {
            file: text.replace("\r\n", "\n").removesuffix("\n").split("\n")
            for file, text in profile.sources.items()
        }
        self.calls = calls_of(profile)
        self.subs = [Row(index, sub.file, sub.line) for index, sub in enumerate(profile.subs)]
        for row, sub in zip(self.subs, profile.subs, strict=True):
            for op in sub.ops:
                row.add(op)
            row.hits = 0
        for call in self.calls:
            if call.callee != CUT:
                row = self.subs[call.callee]
                row.hits += call.calls
                if call.callee_level == 0:
                    row.total_ops += call.ops
                    row.total_ticks += call.ticks
        self.total_ops = sum(row.ops for row in self.subs)
        self.tiers = [sum(row.ticks[tier] for row in self.subs) for tier in range(len(TIER_NAMES))]
        self.total_ticks = sum(self.tiers)

    @cached_property
    def lines(self) -> list[Row]:
        rows: dict[tuple[int, str, int], Row] = {}
        for index, sub in enumerate(self.profile.subs):
            for op in sub.ops:
                key = index, op.file, op.line
                if key not in rows:
                    rows[key] = Row(*key)
                rows[key].add(op)
        return list(rows.values())

    @cached_property
    def ops(self) -> list[Row]:
        return [
            Row(index, op.file, op.line, at, op.count, op.count, op.ticks, op.allocated)
            for index, sub in enumerate(self.profile.subs)
            for at, op in enumerate(sub.ops)
        ]

    @cached_property
    def threads(self) -> list[tuple[Thread, "Report"]]:
        return [(thread, Report(thread.profile)) for thread in self.profile.threads]

    def rows(self, by: str, order: str = "time") -> list[Row]:
        """The subs, lines or ops that were seen to run."""
        rows = self.subs if by == "sub" else self.lines if by == "line" else self.ops
        seen = (row for row in rows if row.hits or row.ops or row.time or row.total_ticks)
        return sorted(seen, key=ORDERS[order])

    def edges(self, levels: bool = False) -> list[Call]:
        """The calls from each line to each callee, costliest first.

        When levels are folded, an edge has the cost of its outermost calls, which in older dumps is
        known only of calls to level 0. An edge whose callee was always running is left at level 1.
        """
        edges: dict[object, Call] = {}
        for call in self.calls:
            if not levels:
                call = evolve(call, caller_level=0, callee_level=min(call.callee_level, 1))
                if self.profile.folded:
                    call.ops, call.ticks = call.outer_ops, call.outer_ticks
                elif call.callee_level:
                    call.ops = call.ticks = 0
            line = self.position(call.caller, call.site)
            key = call.caller, call.caller_level, line, call.callee, call.callee_level * levels
            edge = edges.setdefault(key, Call(*call.key))
            edge.callee_level = min(edge.callee_level, call.callee_level)
            edge.calls += call.calls
            edge.ops += call.ops
            edge.ticks += call.ticks
        return sorted(edges.values(), key=lambda edge: (-edge.ticks, -edge.ops, -edge.calls))

    def name(self, sub: int, level: int = 0) -> str:
        return self.names[sub] + (f"'{level}" if level else "")

    def frame_name(self, sub: int, op: int, by: str) -> str:
        """In a graph whose frames are subs, lines or ops."""
        if by == "sub" or op == NO_OP:
            return self.name(sub)
        if by == "line":
            return f"{self.name(sub)} ({place(*self.position(sub, op))})"
        return f"{self.name(sub)}+{op} ({self.place(sub, op)})"

    def position(self, sub: int, op: int) -> tuple[str, int]:
        """Where an op is, or failing that its sub."""
        if sub < 0:
            return self.profile.program, 0
        owner = self.profile.subs[sub]
        found = owner if op == NO_OP else owner.ops[op]
        return found.file, found.line

    def column(self, sub: int, op: int) -> int:
        return 0 if sub < 0 or op == NO_OP else self.profile.subs[sub].ops[op].column

    def place(self, sub: int, op: int) -> str:
        return place(*self.position(sub, op), self.column(sub, op))

    def source(self, file: str, line: int) -> str:
        lines = self.sources.get(file, [])
        return lines[line - 1] if 0 < line <= len(lines) else ""

    def seconds(self, ticks: int) -> float:
        return ticks * self.profile.seconds_per_tick


def _distinct_names(subs: Iterable[Sub]) -> dict[int, str]:
    """One-line names that tell subs apart, since other tools merge functions of the same name."""
    known = dict(enumerate(subs))
    names = {
        index: printable(sub.qualified_name).strip() or "(anonymous)"
        for index, sub in known.items()
    }
    names |= {ROOT: "(root)", CUT: "(frames left out)"}
    places = {index: f" ({place(sub.file, sub.line)})" for index, sub in known.items()}
    for suffixes in places, {index: f" #{index}" for index in known}:
        uses = Counter(names.values())
        names |= {i: names[i] + suffixes[i] for i in known if uses[names[i]] > 1}
    return names


def at_assembly_positions(profile: Profile) -> Profile:
    """The profile with each op at its line of assembly, where it has one."""

    def moved(sub: Sub) -> Sub:
        file = profile.program
        ops = [
            evolve(op, file=file, line=op.asm_line, column=0) if op.asm_line else op
            for op in sub.ops
        ]
        if sub.file == file or not ops or not ops[0].asm_line:
            return evolve(sub, ops=ops)
        return evolve(sub, file=file, line=ops[0].line, ops=ops)

    lines = {
        (index, op.line): op.asm_line
        for index, sub in enumerate(profile.subs)
        for op in reversed(sub.ops)
        if op.line and op.asm_line
    }
    compiles = [
        evolve(event, loop_line=lines.get((event.sub, event.loop_line), event.loop_line))
        for event in profile.compiles
    ]
    return evolve(profile, subs=[moved(sub) for sub in profile.subs], compiles=compiles)
