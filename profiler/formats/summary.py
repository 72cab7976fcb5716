"""What a runcore prints when the program ends, and the heading that it shares with reports.

Its cost counts in every profiled run, so it needs neither the model nor tabulate: importing those
takes longer than sampling a program of a second does.
"""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from profiler.support.invocation import command_for
from profiler.support.wording import (
    clip,
    duration,
    percent,
    place,
    plural,
    printable,
    terminal_width,
    wrap,
    writing_to,
)
from profiler.terms import TIER_NAMES

FEW_SAMPLES = 100
HOTTEST = 5
STDERR = 2


class Totals(NamedTuple):
    runcore: str
    program: str
    ending: str
    wall_seconds: float
    counts: tuple[int, int] | None  # ops and calls
    method: str
    seconds: list[float]  # by Tier
    compiles: list[float]  # the seconds of each
    deopts: int
    error: str = ""


class SubTotals(NamedTuple):
    """A sub's own cost, without its callees'."""

    name: str
    file: str
    line: int
    seconds: list[float]  # by Tier
    ops: int
    calls: int


def summary(
    totals: Totals, subs: Sequence[SubTotals], saved_to: str | None, threads: str = ""
) -> str:
    """Its last line is the command to type next."""
    path = _argument("run.profile" if saved_to is None else saved_to)
    if saved_to is None:
        advice = "For lines, callers and a flame graph, run again with --output run.profile, then:"
    else:
        advice = f"Saved {path}. For more, add --by line, --annotate, --calls or --format html to:"
    with writing_to(STDERR):
        parts = [heading(totals), threads, _hottest(totals, subs), wrap(advice)]
    return "\n\n".join(filter(None, parts)) + f"\n  {command_for('profiler')} {path}\n"


def heading(totals: Totals) -> str:
    facts = [f"{totals.ending} after {duration(totals.wall_seconds)}"]
    if totals.counts:
        facts += map(plural, totals.counts, ("op", "call"))
    lines = [f"{totals.runcore} profile of {totals.program}: {', '.join(facts)}", totals.method]
    lines[1:1] = filter(None, [totals.error])
    if whole := sum(totals.seconds):
        tiers = zip([*TIER_NAMES[:-1], "built-in or host"], totals.seconds, strict=True)
        shares = ", ".join(f"{percent(part, whole)} {name}" for name, part in tiers if part)
        lines.append(f"Time: {duration(whole)} ({shares})")
    if totals.compiles or totals.deopts:
        compiles, spent = plural(len(totals.compiles), "compile"), duration(sum(totals.compiles))
        lines.append(f"JIT: {compiles} ({spent}), {plural(totals.deopts, 'deopt')}")
    return "\n".join(wrap(printable(line)) for line in lines)


def how_timed(exact: bool, rate: float, samples: int, lost: int) -> str:
    """How far the times can be trusted."""
    if exact:
        return "Times are exact, and include the cost of reading the clock."
    taken = f"{plural(samples, 'sample')} at {rate:,.0f} Hz"
    caution = " That is too few to rely on." if samples < FEW_SAMPLES else ""
    return f"Times are sampled: {taken}, {lost:,} lost.{caution}"


def main_tier(costs: Sequence[float]) -> str:
    return TIER_NAMES[costs.index(max(costs))] if any(costs) else ""


def _hottest(totals: Totals, subs: Sequence[SubTotals]) -> str:
    ran = [sub for sub in subs if sub.calls or sub.ops or any(sub.seconds)]
    ran.sort(key=lambda sub: (-sum(sub.seconds), -sub.ops))
    rows = [["time", "%", *(["ops", "calls"] if totals.counts else []), "tier", "sub"]]
    for sub in ran[:HOTTEST]:
        time = duration(sum(sub.seconds)), percent(sum(sub.seconds), sum(totals.seconds))
        counts = [f"{sub.ops:,}", f"{sub.calls:,}"] if totals.counts else []
        name = f"{printable(sub.name).strip() or '(anonymous)'}  {place(sub.file, sub.line)}"
        rows.append([*time, *counts, main_tier(sub.seconds), name])
    *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([*map(str.rjust, row, widths), row[-1]]) for row in rows]
    lines += [f"... and {len(ran) - HOTTEST:,} more"] * (len(ran) > HOTTEST)
    return "\n".join(clip(line, terminal_width()) for line in lines) if ran else ""


def _argument(path: str) -> str:
    return printable(shlex.quote(f"./{path}" if path.startswith("-") else path))
