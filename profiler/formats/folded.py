"""Folded stacks, for speedscope and flamegraph.pl: `outer;inner cost`, one stack a line."""

from collections import Counter
from functools import cache

from profiler.report import Report
from profiler.stacks import whole_stacks


def render(report: Report, weight: str, by: str = "sub") -> str:
    @cache
    def name(frame: tuple[int, int]) -> str:
        """The format has no quoting, so a semicolon would start another frame."""
        return report.frame_name(*frame, by).replace(";", r"\x3b")

    costs = Counter[str]()
    for stack, cost in whole_stacks(report.profile, weight):
        costs[";".join(map(name, stack))] += cost
    return "".join(f"{path} {cost}\n" for path, cost in sorted(costs.items()))
