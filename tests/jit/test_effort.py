"""Compiling costs what it can pay back: little when much is hot, and more for what stays hot."""

from jit.driver.pipeline import PAYBACK
from jit.explain.format import Allocation, Compile, Inline
from jit.plan import planner
from jit.plan.planner import FEW
from jit.specialise.walk import Specialiser
from tests.jit.logs import inlined, installed, loop, run

CROWD = "".join(
    f"fun hot{n}() {{}} for (var i = 0; i < 1100; i = i + 1) hot{n}();\n" for n in range(FEW)
)
LAYERS = """
fun leaf(x) { return x + 1; }
fun branch(x) { return leaf(x) + leaf(x) * leaf(x) - leaf(x) / leaf(x) + leaf(x) * leaf(x); }
"""
BODY = "total = total + leaf(i) + branch(i);"


def test_with_little_else_hot_the_first_compile_is_thorough():
    (plan,) = installed(run(loop(BODY, LAYERS)), sub="work")
    assert plan.reason == "hot after 1,024 iterations; it has seen one set of types"


def test_in_a_crowd_an_entry_must_be_hotter():
    assert not installed(run(loop(BODY, CROWD + LAYERS, PAYBACK - 100)), sub="work")


def test_in_a_crowd_only_small_subs_are_inlined():
    log = run(loop(BODY, CROWD + LAYERS, 3 * PAYBACK))
    (plan,) = installed(log, sub="work")
    assert "frugally" in plan.reason and inlined(log, "work") == {"leaf"}
    assert [it.refusal for it in log.all(Inline, unit=plan.unit, callee="branch")] == [
        "this is a frugal compile"
    ]


def test_a_frugal_loop_that_stays_hot_moves_to_a_thorough_unit(monkeypatch):
    monkeypatch.setattr(planner, "FRUGAL_FOR", 5000)
    log = run(loop(BODY, CROWD + LAYERS, 10 * PAYBACK))
    first, second = installed(log, sub="work")
    assert "stayed hot" in second.reason and "frugally" not in second.reason
    assert inlined(log, "work") == {"leaf", "branch"}
    assert [log.all(Compile, unit=it.unit)[0].entered for it in (first, second)] == [1, 1]
    assert len(installed(log, sub="leaf")) == 1  # no compile could do better for it


def passes(monkeypatch, source):
    """Of the specialiser, for the one unit."""
    built, build = [], Specialiser.build
    monkeypatch.setattr(Specialiser, "build", lambda self: (built.append(self), build(self)))
    log = run(source, limit=1)
    assert installed(log, sub="work")
    return len(built), len(log.all(Allocation))


def test_a_loop_that_calls_and_allocates_takes_one_pass(monkeypatch):
    before = "var kept; fun deep(n) { if (n > 0) deep(n - 1); return n; }"
    body = "kept = [i, [total]]; if (i % 9 == 0) total = deep(1) or total;"
    assert passes(monkeypatch, loop(body, before)) == (1, 0)


def test_only_a_needless_allocation_costs_another_pass(monkeypatch):
    count, removed = passes(monkeypatch, loop("total = total + [i, 1][0];"))
    assert count > 1 and removed == 1


def test_a_hot_block_is_inlined_where_it_is_made_though_that_is_seldom_called(monkeypatch):
    monkeypatch.setattr(planner, "FRUGAL_FOR", 5000)
    log = run(f"""{CROWD}{LAYERS}
    fun times(n, block) {{ for (var i = 0; i < n; i = i + 1) block(i); }}
    fun work() {{ var total = 0; times(1000, fun (i) {{ total += branch(i); }}); return total; }}
    for (var i = 0; i < 6; i = i + 1) times(9, [leaf, branch, str, abs, floor, type][i]);
    for (var i = 0; i < 100; i = i + 1) print work();""")
    first, second = installed(log, sub="work")
    assert first.reason.startswith("a closure that it passes to a call is hot")
    assert "stayed hot" in second.reason  # by the turns of the loop that it inlined
    assert {"times", "branch"} < inlined(log, "work")


def test_a_frugal_loop_with_no_call_waits_longer_for_a_thorough_unit(monkeypatch):
    monkeypatch.setattr(planner, "FRUGAL_FOR", 1000)
    for turns, units in (PAYBACK + 20_000, 1), (PAYBACK + 40_000, 2):
        assert len(installed(run(loop("total = total + i;", CROWD, turns)), sub="work")) == units
