"""Reports for a terminal."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from profiler.formats import summary
from profiler.model import Call, Profile, Thread
from profiler.report import Report, Row
from profiler.stacks import cut_share, is_estimated
from profiler.support.tables import table
from profiler.support.wording import duration, percent, place, printable, size, wrap, writing_to
from profiler.terms import HOST_FILE, NO_OP

_CONTEXT = 2  # lines of source shown around those that ran


def heading(report: Report) -> str:
    return summary.heading(_totals(report))


def closing_summary(report: Report, saved_to: str | None) -> str:
    """What a runcore prints when the program ends."""
    subs = [
        summary.SubTotals(
            *(sub.qualified_name, sub.file, sub.line),
            *([report.seconds(ticks) for ticks in row.ticks], row.ops, row.hits),
        )
        for sub, row in zip(report.profile.subs, report.subs, strict=True)
    ]
    with writing_to(summary.STDERR):
        listing = threads(report, summary.HOTTEST) if report.threads else ""
    return summary.summary(_totals(report)._replace(error=""), subs, saved_to, listing)


def _totals(report: Report) -> summary.Totals:
    profile = report.profile
    counts = report.total_ops, sum(call.calls for call in report.calls)
    return summary.Totals(
        profile.runcore,
        profile.program,
        profile.ending,
        profile.wall_seconds,
        counts if profile.counted else None,
        method(profile),
        [report.seconds(ticks) for ticks in report.tiers],
        [event.seconds for event in profile.compiles],
        sum(event.count for event in profile.deopts),
        failure(report),
    )


def failure(report: Report) -> str:
    """The error that ended the run, if one did."""
    error = report.profile.error
    if not (error.message and error.file):
        return error.message and f"Error: {error.message}"
    code = report.source(error.file, error.line).strip()
    return f"Error at {place(error.file, error.line)}: {error.message}" + f"  | {code}" * bool(code)


def method(profile: Profile) -> str:
    exact = profile.tick_method == "exact"
    return summary.how_timed(exact, profile.rate, profile.samples, profile.lost_samples)


def graph_caveat(report: Report, weight: str) -> str:
    """What is estimated or cut in a flame graph, if anything is."""
    found = []
    if is_estimated(report.profile, weight):
        found.append("This dump has no such stacks, so they are estimated from its calls.")
        if any(call.callee_level for call in report.calls):
            found.append("Under recursion, a frame may be much narrower than its sub's total.")
    if share := cut_share(report.profile, weight):
        part = f"{share:.1%}" if share >= 0.001 else "Under 0.1%"
        found.append(f"{part} of the {weight} is in stacks that have frames left out.")
    return " ".join(found)


def threads(report: Report, top: int) -> str:
    def cells(thread: Thread, own: Report) -> dict[str, str]:
        seconds = own.seconds(own.total_ticks)
        share = percent(seconds, report.seconds(report.total_ticks))
        found = {"time": duration(seconds), "%": share, "waiting": duration(thread.waiting_seconds)}
        if report.profile.counted:
            found["ops"] = f"{own.total_ops:,}"
        hottest = "".join(f", most in {own.name(row.sub)}" for row in own.rows("sub")[:1])
        return found | {"thread": printable(thread.name) + hottest}

    busiest = sorted(report.threads, key=lambda each: -each[1].seconds(each[1].total_ticks))
    return _first([cells(*each) for each in busiest[: top or None]], len(busiest), ["ops"])


def costs(report: Report, by: str, rows: Sequence[Row], top: int, keep: str = "") -> str:
    """A table of subs, lines or ops. The column sorted by, `keep`, survives a narrow terminal."""

    def cells(row: Row) -> dict[str, str]:
        found = _time(report, row.time, "time")
        if by == "sub":
            found["total time"] = duration(report.seconds(row.total_ticks))
        if report.profile.counted:
            found["ops"] = f"{row.ops:,}"
            if by == "sub":
                found |= {"total ops": f"{row.total_ops:,}", "calls": f"{row.hits:,}"}
            elif by == "line":
                found["hits"] = f"{row.hits:,}"
        if allocates:
            found["allocated"] = size(row.allocated)
        found["tier"] = summary.main_tier(row.ticks)
        name, where = report.name(row.sub), place(row.file, row.line)
        if by == "sub":
            return found | {by: name if where in name else f"{name}  {where}"}
        if by == "line":
            code = report.source(row.file, row.line).strip()
            return found | {by: f"{where} {name}  {printable(code)}"}
        code = report.profile.subs[row.sub].ops[row.op].text
        return found | {by: f"{name}+{row.op} {printable(code)}  {report.place(row.sub, row.op)}"}

    allocates = any(row.allocated for row in rows)
    spare = ["tier", "allocated", "total ops", "total time", "hits"]
    spare = [name for name in spare if name != keep.replace("-", " ")]
    return _first([cells(row) for row in rows[: top or None]], len(rows), spare)


def annotated(report: Report, subs: Collection[int]) -> str:
    """The source around the lines of `subs` that ran, with each line's cost and deopts."""
    files = defaultdict[str, dict[int, Row]](dict)
    for index in (index for index in subs if report.profile.subs[index].file != HOST_FILE):
        for op in report.profile.subs[index].ops:
            files[op.file].setdefault(op.line, Row(index, op.file, op.line)).add(op)
    deopts = Counter[tuple[str, int]]()
    for event in report.profile.deopts:
        deopts[report.position(event.sub, event.op)] += event.count

    parts = []
    for file, rows in files.items():
        ran = {line for line, row in rows.items() if row.ops or row.time}
        near = {line + step for line in ran for step in range(-_CONTEXT, _CONTEXT + 1)}
        length = len(report.sources.get(file, []))
        shown = sorted(ran | {line for line in near if 0 < line <= length})
        listing: list[dict[str, str]] = []
        for line in shown:
            row = rows.get(line) or Row(0, file, line)
            cells = _time(report, row.time, "time")
            if report.profile.counted:
                cells |= {"ops": f"{row.ops:,}", "hits": f"{row.hits:,}"}
            cells["tier"] = summary.main_tier(row.ticks)
            if deopts:
                cells["deopts"] = f"{deopts[file, line]:,}" if deopts[file, line] else ""
            if line not in rows:
                cells = dict.fromkeys(cells, "")
            if listing and listing[-1]["line"] != str(line - 1):
                listing.append(dict.fromkeys(listing[-1], "") | {"line": "..."})
            code = printable(report.source(file, line).expandtabs(4))
            listing.append(cells | {"line": str(line), "source": f"| {code}"})
        if listing:
            title = printable(file) + ("" if length else " (its source is not in the dump)")
            parts.append(f"{title}\n{table(listing, ['tier', 'time', 'ops'])}")
    return "\n\n".join(parts) or "No line was seen to run."


def calls(report: Report, rows: Sequence[Row], top: int, levels: bool) -> str:
    """The callers and callees of each sub in `rows`."""
    callers, callees = defaultdict[int, list[Call]](list), defaultdict[int, list[Call]](list)
    for edge in report.edges(levels):
        callers[edge.callee].append(edge)
        callees[edge.caller].append(edge)

    def cells(edge: Call, inward: bool) -> dict[str, str]:
        found = _time(report, edge.ticks, "total time")
        if report.profile.counted:
            found["total ops"] = f"{edge.ops:,}"
        recursive = edge.callee_level and not levels and not report.profile.folded
        if recursive:
            found = dict.fromkeys(found, "") | {"total time": "recursive"}
        if report.profile.counted:
            found["calls"] = f"{edge.calls:,}"
        caller = report.name(edge.caller, edge.caller_level)
        callee = report.name(edge.callee, edge.callee_level * levels)
        text = f"from {caller}" if inward else f"to {callee}"
        if levels:
            text = f"{caller} -> {callee}"
        if edge.site != NO_OP:
            text += f" at {place(*report.position(edge.caller, edge.site))}"
        return found | {"call": text}

    parts = []
    for row in rows[: top or None]:
        edges = [cells(edge, True) for edge in callers[row.sub][: top or None]]
        count = len(callers[row.sub])
        # With levels, a call from a sub to itself reads the same in both lists.
        outward = [edge for edge in callees[row.sub] if not levels or edge.callee != row.sub]
        edges += [cells(edge, False) for edge in outward[: top or None]]
        listing = _first(edges, count + len(outward), ["%", "total ops"])
        parts.append(f"Calls to and from {report.name(row.sub)}\n{listing}")
    if not parts:
        return "No sub was seen to run."
    return "\n\n".join([*parts, *map(wrap, call_caveats(report, levels))])


def call_caveats(report: Report, levels: bool) -> Iterator[str]:
    profile, last = report.profile, report.profile.last_level
    past = [call for call in report.calls if call.callee_level == last]
    if levels and past and (profile.folded or profile.counted):
        yield f"Level {last} also has the calls of deeper ones, whose cost is in its own total."
    if not levels and any(call.callee_level for call in report.calls):
        if profile.folded:
            yield "Under recursion, calls lie within each other, so their totals don't add up."
        else:
            yield "This dump doesn't have the cost of a call whose callee was already running."
    if profile.counted and profile.samples and any(map(profile.is_tail_call, report.calls)):
        yield "The time of a sub that is tail-called is shared among its callers by their ops."


def jit(report: Report, subs: Collection[int]) -> str:
    """The compiles and deopts of `subs`."""
    compiles = [
        {
            "took": duration(event.seconds),
            "code": size(event.code_size),
            "compiled": report.name(event.sub)
            + (f", loop at line {event.loop_line}" if event.loop_line else "")
            + (f", inlining {', '.join(map(report.name, event.inlined))}" if event.inlined else ""),
        }
        for event in report.profile.compiles
        if event.sub in subs
    ]
    deopts = [
        {
            "count": f"{event.count:,}",
            "deopt": f"{report.place(event.sub, event.op)} {report.name(event.sub)}: "
            + printable(f"expected {event.expected}, found {event.found}"),
        }
        for event in sorted(report.profile.deopts, key=lambda event: -event.count)
        if event.sub in subs
    ]
    return f"Compiles\n{table(compiles)}\n\nDeopts\n{table(deopts)}"


def _time(report: Report, ticks: int, title: str) -> dict[str, str]:
    return {title: duration(report.seconds(ticks)), "%": percent(ticks, report.total_ticks)}


def _first(rows: Sequence[dict[str, str]], count: int, spare: Sequence[str]) -> str:
    more = f"\n... and {count - len(rows):,} more" if count > len(rows) else ""
    return table(rows, spare) + more
