"""The Callgrind format, for KCachegrind, callgrind_annotate and gprof2dot."""

from collections import defaultdict

from profiler.formats.text import method
from profiler.model import Call
from profiler.report import Report, Row
from profiler.support.wording import printable
from profiler.terms import NO_OP


def render(report: Report) -> str:
    profile = report.profile
    ids: dict[str, dict[str, int]] = {"file": {}, "sub": {}}

    def named(kind: str, name: str) -> str:
        """Always `(id) name`: a bare name that starts with a bracket would be read as an id."""
        if name in ids[kind]:
            return f"({ids[kind][name]})"
        ids[kind][name] = len(ids[kind]) + 1
        return f"({len(ids[kind])}) {name}"

    def file(name: str) -> str:
        return named("file", printable(name).strip() or "???")

    def cost(ops: int, ticks: int) -> str:
        # Readers rank by the first event, so a profile without counts has ticks alone.
        return f"{ops} {ticks}" if profile.counted else f"{ticks}"

    # Folded edges give recursive calls no cost, so no inclusive figure passes 100%.
    entries = defaultdict[int, list[Row | Call]](list)
    for row in report.rows("line", "position"):
        entries[row.sub].append(row)
    for edge in report.edges():
        entries[edge.caller].append(edge)

    totals = cost(report.total_ops, report.total_ticks)
    out = [
        "# callgrind format",
        "version: 1",
        "creator: interp",
        f"cmd: {printable(profile.program)}",
        f"desc: Ticks: {profile.seconds_per_tick:g} seconds each. {method(profile)}",
        "positions: line",
        "events: ops ticks" if profile.counted else "events: ticks",
        f"summary: {totals}",
    ]
    # A sub with no costs of its own must still be declared, or readers can't place calls to it.
    callees = {call.callee for call in report.calls}
    for sub in sorted(callees | entries.keys()):
        current = home = report.position(sub, NO_OP)[0]
        out += ["", f"fl={file(home)}", f"fn={named('sub', report.name(sub))}"]
        for entry in entries[sub]:
            if isinstance(entry, Row):
                here, line = entry.file, entry.line
            else:
                here, line = report.position(sub, entry.site)
            if here != current:
                out.append(f"{'fe' if here == home else 'fi'}={file(here)}")
                current = here
            if isinstance(entry, Row):
                out.append(f"{line} {cost(entry.ops, entry.time)}")
                continue
            there, start = report.position(entry.callee, NO_OP)
            if there != current or current != home:
                out.append(f"cfi={file(there)}")
            # Samples stand in for calls that weren't counted. After `calls=0`, readers would take
            # the next line for the caller's own cost.
            count = entry.calls or round(report.seconds(entry.ticks) * profile.rate)
            out.append(f"cfn={named('sub', report.name(entry.callee))}")
            out += [f"calls={max(count, 1)} {start}", f"{line} {cost(entry.ops, entry.ticks)}"]
    return "\n".join([*out, "", f"totals: {totals}", ""])
