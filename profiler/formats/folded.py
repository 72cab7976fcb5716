"""Folded stacks, for speedscope and flamegraph.pl: `outer;inner cost`, one stack a line."""

from collections import Counter

from profiler.report import Report
from profiler.stacks import frames
from profiler.support.wording import place
from profiler.terms import NO_OP, ROOT


def render(report: Report, weight: str, by: str = "sub") -> str:
    paths = {ROOT: ""}
    costs = Counter[str]()
    for index, frame in enumerate(frames(report.profile, weight)):
        name = report.name(frame.sub)
        if by != "sub" and frame.op != NO_OP:
            column = report.column(frame.sub, frame.op) if by == "op" else 0
            name += f"+{frame.op}" if by == "op" else ""
            name += f" ({place(*report.position(frame.sub, frame.op), column)})"
        # The format has no quoting, so a semicolon would start another frame.
        paths[index] = paths[frame.parent] + ";" + name.replace(";", r"\x3b")
        costs[paths[index][1:]] += sum(frame.cost)
    return "".join(f"{path} {cost}\n" for path, cost in sorted(costs.items()) if cost)
