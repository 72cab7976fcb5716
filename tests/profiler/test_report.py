"""The figures that reports work out from a profile."""

from collections import Counter

import pytest

from profiler.formats import folded, text
from profiler.model import MAX_DEPTH, Call, Op, Profile, StackNode, Sub
from profiler.report import Report, at_assembly_positions
from profiler.stacks import frames
from profiler.support.wording import duration
from profiler.terms import CUT, NO_OP, ROOT
from tests.support import profiles


def graph(size, edges):
    """Subs named by number, each with 1,000 ops and ticks, and calls of the given cost."""
    subs = [
        Sub(str(i), "f", i, [Op("call", "f", i, 0, 1000, [1000, 0, 0, 0])]) for i in range(size)
    ]
    calls = [Call(a, 0, NO_OP if a == ROOT else 0, b, 0, 1, cost, cost) for a, b, cost in edges]
    return Profile(runcore="subprof", program="f", counted=True, subs=subs, calls=calls)


def test_subs_count_recursion_once():
    figures = [(row.ops, row.total_ops, row.hits) for row in Report(profiles.recursive()).subs]
    assert figures == [(3, 96, 1), (74, 74, 25), (10, 19, 5), (9, 17, 5), (0, 0, 0)]


def test_a_line_ran_as_often_as_its_busiest_op():
    rows = Report(profiles.recursive()).rows("line", "position")
    figures = {row.line: (row.ops, row.hits) for row in rows}
    assert figures == {2: (38, 25), 3: (36, 12), 5: (10, 5), 6: (9, 5), 9: (1, 1), 10: (2, 1)}


def test_sampled_stacks_give_the_times_that_counted_calls_do():
    def times(profile):
        report = Report(profile)
        edges = {(e.caller, e.callee): (e.ticks, e.callee_level) for e in report.edges()}
        return [row.total_ticks for row in report.subs], edges

    assert times(profiles.sampled(profiles.recursive())) == times(profiles.recursive())


def test_levels_are_folded_unless_asked_for():
    report = Report(profiles.recursive())

    def into_fib(levels):
        edges = [edge for edge in report.edges(levels) if edge.callee == 1]
        return [(report.name(e.caller, e.caller_level), e.calls, e.ops) for e in edges]

    assert into_fib(False) == [("script", 1, 74), ("fib", 24, 0)]
    assert into_fib(True)[:3] == [("script", 1, 74), ("fib", 2, 70), ("fib'1", 4, 62)]


def test_a_cut_stack_keeps_its_root_and_its_top():
    profile = profiles.sampled(graph(2, []))
    profile.stacks = [
        StackNode(ROOT, 0, 0),
        StackNode(0, CUT, NO_OP),
        StackNode(1, 1, 0, [7, 0, 0, 0]),
    ]
    report = Report(profile)
    assert folded.render(report, "time") == "0;(frames left out);1 7\n"
    assert [row.total_ticks for row in report.subs] == [7, 7]
    assert "from (frames left out)" in text.calls(report, report.subs, 0, levels=False)


def test_estimated_stacks_share_a_sub_by_what_each_caller_spent():
    profile = graph(4, [(ROOT, 0, 4000), (0, 1, 1250), (0, 2, 1750), (1, 3, 250), (2, 3, 750)])
    stacks = folded.render(Report(profile), "time").splitlines()
    assert stacks == ["0 1000", "0;1 1000", "0;1;3 250", "0;2 1000", "0;2;3 750"]


@pytest.mark.parametrize(
    ("size", "edges"),
    [
        (3, [(0, 1, 0), (1, 1, 5), (1, 2, 1000)]),
        (3, [(0, 1, 9), (0, 2, 9), (1, 2, 3), (2, 1, 3)]),
        (3, [(1, 2, 3), (2, 1, 3)]),
        (40, [(a, b, 7) for b in range(40) for a in range(b)]),
        (3000, [(a, a + 1, 7) for a in range(2999)]),
    ],
    ids=["tail calls", "cycle", "unreachable", "2**38 paths", "deep"],
)
def test_estimated_stacks_are_bounded_and_keep_each_subs_cost(size, edges):
    tree = frames(graph(size, [(ROOT, 0, 1), *edges]), "ops")
    costs, depths = Counter(), {ROOT: 0}
    for index, frame in enumerate(tree):
        costs[frame.sub] += sum(frame.cost)
        depths[index] = depths[frame.parent] + 1
    assert +costs == dict.fromkeys(range(size), 1000)
    assert len(tree) <= 33 * size and max(depths.values()) <= MAX_DEPTH


def test_assembly_positions():
    profile = profiles.recursive()
    profile.program = "demo.txt"
    for index, op in enumerate(profile.subs[1].ops):
        op.asm_line = 100 + index
    profile.compiles[0].loop_line = 3
    report = Report(at_assembly_positions(profile))
    lines = {(row.file, row.line): row.hits for row in report.lines}
    assert (lines["demo.txt", 100], lines["demo.txt", 101], lines["demo.lox", 9]) == (25, 13, 1)
    assert report.position(1, NO_OP) == ("demo.txt", 100)
    assert report.profile.compiles[0].loop_line == 102


def test_the_heading_says_how_the_times_were_taken():
    profile = profiles.recursive()
    assert "96 samples at 1,000 Hz, 2 lost" in text.heading(Report(profile))
    assert "Times are exact" in text.heading(Report(profiles.exact(profile)))


def test_durations():
    shown = [duration(seconds) for seconds in (0, 4e-8, 0.00099999, 0.0123, -0.5, 4321.0)]
    assert shown == ["0", "40 ns", "1 ms", "12.3 ms", "-500 ms", "4,321 s"]
