"""A report as plain data: the JSON format, and what the HTML page draws."""

from typing import Any

from attrs import asdict

from profiler.model import Call
from profiler.report import Report, Row
from profiler.terms import NO_OP, TIER_NAMES

VERSION = 1
_RUN_FACTS = (
    "runcore program ending counted wall_seconds tick_method seconds_per_tick rate samples "
    "lost_samples"
).split()


def data(report: Report, levels: bool = False) -> dict[str, Any]:
    """Every sub, so that `sub` is an index into them; every line; and the ops that ran."""
    profile = report.profile

    def counted(**figures: int) -> dict[str, int | None]:
        """Not measured is not the same as zero."""
        return {name: value if profile.counted else None for name, value in figures.items()}

    def position(sub: int, op: int) -> dict[str, Any]:
        file, line = report.position(sub, op)
        return {"file": file, "line": line}

    def cost(row: Row) -> dict[str, Any]:
        found = {"sub": row.sub, "file": row.file, "line": row.line, **counted(ops=row.ops)}
        return found | {"ticks": row.time, "tiers": row.ticks, "allocated": row.allocated}

    def sub(row: Row) -> dict[str, Any]:
        names = {"name": profile.subs[row.sub].name, "label": report.name(row.sub)}
        totals = counted(calls=row.hits, total_ops=row.total_ops)
        return names | cost(row) | totals | {"total_ticks": row.total_ticks}

    def column(sub: int, op: int) -> dict[str, int]:
        return {"column": known} if (known := report.column(sub, op)) else {}

    def call(edge: Call) -> dict[str, Any]:
        found = asdict(edge) | counted(calls=edge.calls, ops=edge.ops)
        found |= position(edge.caller, edge.site) | {"recursive": edge.callee_level > 0}
        del found["outer_ops"], found["outer_ticks"]
        del found["site"]  # an edge stands for all the sites on its line
        return found if levels else {k: v for k, v in found.items() if not k.endswith("_level")}

    threads = [
        {"name": thread.name, "ending": own.profile.ending, **counted(ops=own.total_ops)}
        | {"seconds": own.seconds(own.total_ticks), "waiting_seconds": thread.waiting_seconds}
        for thread, own in report.threads
    ]
    return {
        "format": "interp-profile-report",
        "version": VERSION,
        "run": {name: getattr(profile, name) for name in _RUN_FACTS}
        | ({"error": asdict(profile.error)} if profile.error.message else {}),
        "tier_names": TIER_NAMES,
        "total": counted(ops=report.total_ops)
        | {"ticks": report.total_ticks, "tiers": report.tiers},
        "subs": [sub(row) for row in report.subs],
        "lines": [cost(row) | counted(hits=row.hits) for row in report.lines],
        "ops": [
            cost(row)
            | {"op": row.op, "text": profile.subs[row.sub].ops[row.op].text}
            | column(row.sub, row.op)
            for row in report.rows("op")
        ],
        "calls": [call(edge) for edge in report.edges(levels)],
        "compiles": [asdict(event) | position(event.sub, NO_OP) for event in profile.compiles],
        "deopts": [
            asdict(event) | position(event.sub, event.op) | column(event.sub, event.op)
            for event in profile.deopts
        ],
    } | ({"threads": threads} if threads else {})
