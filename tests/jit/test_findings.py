"""What the specialization log says came, how often and when, and what it makes of that."""

import io
import json
import re

import pytest

from interp import VM, JitOptions
from jit.__main__ import main
from jit.explain import costs, format, text
from jit.explain.findings import Findings, findings
from jit.explain.format import Compile, Deopt, Entry, Inline, Plan, Step, Sub
from jit.explain.words import share
from tests.jit.logs import loop, run

CLASSES = """class P { init(x) { this.x = x; } get() { return this.x; } }
class Q { init(x) { this.y = 0; this.x = x; } }
"""
LATE_CLASS = f"""{CLASSES}fun read(it) {{ return it.x; }}
var all = [P(1), Q(2), "text"];
for (var i = 0; i < 2000; i = i + 1) read(all[0]);
for (var i = 0; i < 15; i = i + 1) read(all[1]);
for (var i = 0; i < 5; i = i + 1) try {{ read(all[2]); }} catch (error) {{}}
print 1;"""
MIXED = """fun rarely(a) {{ return a + a; }}
fun evenly(a) {{ return a + a; }}
for (var i = 0; i <= {}; i = i + 1) {{
  if (i % 100 == 1) rarely("s"); else rarely(i);
  if (i % 2 == 1) evenly("s"); else evenly(i);
}}
print 1;"""


def counts(log, sub, name):
    (enter,) = log.all(Step, sub=sub, op="enter")
    return enter.counts[name]


@pytest.fixture
def explain(capsys, tmp_path):
    def explain(log, *options):
        (tmp_path / "log").write_text("\n".join(format.lines(log)))
        code, (out, err) = main([str(tmp_path / "log"), *options]), capsys.readouterr()
        return out if code == 0 else (code, err)

    return explain


@pytest.fixture(scope="module")
def late_class():
    return run(LATE_CLASS, osr=False)


def test_without_the_jit_every_call_after_the_first_is_counted():
    log = run(MIXED.format(10_000), compiles=False)
    assert counts(log, "rarely", "a") == {"whole": 9900, "string": 100}
    assert counts(log, "evenly", "a") == {"whole": 5000, "string": 5000}
    report = text.report(log)
    assert "add [10,000]: input 1 (a) = whole 99% or string 1%" in report
    assert "parameter a has no one type: string 50% or whole 50%" in report


def test_sampled_counts_are_near_the_truth_and_are_marked():
    log = run(MIXED.format(400_000), limit=0)
    for sub, truth in ("rarely", 0.01), ("evenly", 0.5):
        seen = counts(log, sub, "a")
        assert sum(seen.values()) == pytest.approx(400_000, rel=0.05)
        assert seen["string"] / sum(seen.values()) == pytest.approx(
            truth, rel=0.5 if truth < 0.1 else 0.02
        )
    assert re.search(r"add \[~[\d,]+\]: input 1 \(a\) = whole ~9", text.report(log))


@pytest.mark.parametrize(
    ("count", "shown"),
    [(1, "<0.1%"), (50, "0.5%"), (5000, "50%"), (9950, "99.5%"), (9999, ">99.9%")],
)
def test_a_share_never_rounds_to_all_or_nothing(count, shown):
    assert share(count, 10_000) == shown


def test_things_have_their_classes_and_the_programs_names():
    source = f"""{CLASSES}var table = [P(1), Q(2)];
fun outer(kept) {{ return fun (n, f) {{ return table[n].x + kept.get() + f(n); }}; }}
var inner = outer(P(3));
for (var i = 0; i < 9; i = i + 1) inner(i % 2, i < 7 and sqrt or fun (n) {{ return n; }});
print 1;"""
    log = run(source, compiles=False)
    named = {
        name: step.counts[place]
        for step in log.all(Step, line=4)
        for place, name in step.variables.items()
    }
    assert named["table[]"] == {"P{x}": 4, "Q{y x}": 4} and named["kept"] == {"P{x}": 8}
    assert named["table[].x"] == named["kept.get()"] == {"whole": 8}
    assert [*named["f"].values()] == [6, 2] and "built-in sqrt" in named["f"]
    (first,) = log.all(Entry, kind="type", variable="table[]")
    assert (first.value, first.detail) == ("instance", "Q{y x}")
    assert "result = Q 50% or P 50%" in text.report(log)


def test_an_operand_that_two_paths_make_has_no_name():
    source = "fun f(a, b) { return -(a or b); } for (var i = 0; i < 5; i = i + 1) print f(i, 1);"
    (step,) = run(source, compiles=False).all(Step, op="neg")
    assert step.variables == {}


def test_a_deopt_says_what_came_how_often_and_when(late_class):
    (deopt,) = late_class.all(Deopt, sub="read")
    assert (deopt.variable, deopt.counts) == ("it", {"Q{y x}": 15, "string": 5})
    assert "expected it to be shape of P, got Q{y x} 75% or string 25%" in text.report(late_class)
    (plan,), (install,) = late_class.all(Plan, sub="read"), late_class.all(Entry, kind="install")
    (hot,) = late_class.all(Entry, kind="hot")
    assert 0 < hot.time < plan.time < install.time < deopt.time <= deopt.last_time
    assert deopt.last_time <= late_class.header.seconds
    times = [entry.time for entry in late_class.all(Entry)]
    assert times == sorted(times)


@pytest.mark.parametrize(
    ("body", "late", "said"),
    [
        ("a * a", "1000000000", "the result to be double below 2^53, got a number that isn't"),
        ("[1, 2][a]", "2", "got one out of range"),
        ("a(1)", "Q", "got class Q"),
    ],
)
def test_a_guard_on_more_than_a_type_says_why_it_failed(body, late, said):
    source = f"""{CLASSES}fun f(a) {{ return {body}; }}
for (var i = 0; i < 1500; i = i + 1) f({"P" if late == "Q" else 1});
try {{ f({late}); }} catch (error) {{}} print 1;"""
    assert said in text.report(run(source, osr=False))


def test_events_are_in_order_of_time(late_class, explain):
    events = explain(late_class, "--events", "--sub", "read").split("Events:\n")[1].split("\n\n")[0]
    rows = [row.split(" in read: ")[1].split(":")[0] for row in events.splitlines()]
    assert rows == [
        "asks to be compiled",
        "plan 1 starts to compile",
        "plan 1 is installed",
        "plan 1",
    ]


@pytest.fixture(scope="module")
def two_sites():
    """Alike, but the later one runs a hundred times as often, and mostly in compiled code."""
    classes = "".join(f"class C{n} {{ f() {{}} }} push(all, C{n}());" for n in range(12))
    mixed = "".join(f"fun m{n}(a) {{}}" for n in range(6))
    source = f"""var all = []; {classes} {mixed}
fun seldom(i) {{ all[i % 12].f(); }}
fun often(i) {{ all[i % 12].f(); }}
fun mix(a) {{ {"".join(f"m{n}(a);" for n in range(6))} }}
for (var i = 0; i < 1500; i = i + 1) {{ seldom(i); mix(i % 2 == 0 and i or "s"); }}
for (var i = 0; i < 150000; i = i + 1) often(i);
print 1;"""
    options = JitOptions(blocking=True, strict=True, osr=False, inlining=False)
    with VM(runcore="speshlog", jit=options, stdout=io.BytesIO()) as vm:
        vm.run(source)
        return vm.runcore.log(), vm.runcore.report("finished", None)


def test_findings_are_ordered_by_cost(two_sites):
    first, *others = findings(two_sites[0])
    (second,) = [each for each in others if "megamorphic" in each.text]
    assert (first.where.sub, second.where.sub) == ("often", "seldom")
    assert first.cost / second.cost == pytest.approx(100, rel=0.1)
    assert [each.cost for each in others] == sorted((each.cost for each in others), reverse=True)


def test_runs_are_estimated_through_inlined_loops_and_by_each_callees_share():
    log = run("""fun each(n, f) { for (var i = 0; i < n; i = i + 1) f(); }
fun often() {} fun once() {}
each(3, once);
fun work() { each(10, often); }
for (var i = 0; i < 20000; i = i + 1) work();
print 1;""")
    runs, (step,) = costs.Runs(log), log.all(Step, sub="each", op="call 0")
    assert runs.of(step.sub_id, step.step) == pytest.approx(200_000, rel=0.1)
    site = step.sub_id, step.step
    assert runs.share(site, "once") < 0.01 and runs.share(site, "often") > 0.99


def test_the_summary_is_how_the_whole_report_opens(two_sites):
    log, summary = two_sites
    assert summary.startswith(text.report(log).partition("\n==")[0]) and "8%" in summary


def test_top_and_all(two_sites, explain):
    log, total = two_sites[0], len(findings(two_sites[0]))
    for options, shown in ((), 5), (("--top", "2"), 2), (("--all",), total), (("--top=0",), total):
        out = explain(log, *options)
        assert len(re.findall(r"(?m)^\d+\. ", out)) == shown
        assert (f"...and {total - shown} more" in out) == (shown < total)
    with pytest.raises(SystemExit, match="2"):
        explain(log, "--top", "-1")


def test_hot_code_that_stayed_interpreted_is_listed_with_the_reason():
    subs = "".join(f"fun f{n}(a) {{ return a; }}\n" for n in range(12))
    calls = "".join(f"f{n}(i);" for n in range(12))
    log = run(f"{subs}for (var i = 0; i < 1100; i = i + 1) {{ {calls} }} print 1;", osr=False)
    assert {each.where.sub: each.text for each in Findings(log).interpreted()} == {
        "script": "the loop at line 13: OSR is off",
        **dict.fromkeys(
            ["f10", "f11"], "much else was hot, so it needed 16,384 calls, and had 1,088"
        ),
    }


def test_a_compile_that_did_not_pay_back_is_told_from_one_that_did():
    source = "fun brief(a) { return a; } for (var i = 0; i < 1100; i = i + 1) brief(i);"
    log = run(loop("total = total + i % 3;", source, 30_000_000))
    (brief,), (work,) = log.all(Compile, sub="brief"), log.all(Compile, sub="work")
    assert 0 < brief.runs < 100 and work.turns == pytest.approx(30_000_000, abs=1100)
    assert costs.has_lost(brief) and not costs.has_lost(work)
    assert 0 < sum(each.cpu_seconds for each in log.all(Compile)) <= log.header.cpu_seconds
    assert re.search(r"in brief: plan 1 took .*, and saved about .* at most", text.report(log))


@pytest.mark.parametrize("spelling", ["get", "P.get", "P>>get", "P.get()", "<string>:1"])
def test_a_sub_comes_with_the_plans_that_inlined_it(spelling, explain, inlined_method):
    out = explain(inlined_method, "--sub", spelling)
    assert "== P.get" in out and "== work" not in out and "inlined other" not in out
    assert re.search(r"inlined in plan \d of work", out) and "in P.get: guard" in out


@pytest.fixture(scope="module")
def inlined_method():
    before = f"{CLASSES} var p = P(1); fun other(n) {{ return n; }}"
    return run(loop("total = total + p.get() + other(i);", before))


def test_its_records_do_too(inlined_method, explain):
    out = explain(inlined_method, "--sub", "get", "--format", "jsonl")
    theirs = [each for each in map(json.loads, out.splitlines()) if each["sub"] == "work"]
    assert [each["kind"] for each in theirs] == ["plan", "compile", "inline"]
    (sub,), (call,) = (
        inlined_method.all(Sub, sub="P.get"),
        inlined_method.all(Inline, callee="P.get"),
    )
    assert call.callee_id == sub.sub_id


def test_the_log_changes_no_decision():
    def decisions(runcore):
        with VM(runcore=runcore, jit=JitOptions(blocking=True), stdout=io.BytesIO()) as vm:
            vm.run(MIXED.format(5000) + LATE_CLASS)
            return [
                (str(each.entry), each.reason, [guard.expected for guard in each.guards])
                for each in vm.jit.compilations
            ]

    assert decisions("speshlog") == decisions("plain")


def test_a_long_line_is_cut_only_for_a_terminal(explain, monkeypatch):
    log = run(MIXED.format(5).replace("a + a; }", f"a + a; }} // {'long ' * 50}end"))
    monkeypatch.delenv("COLUMNS", raising=False)
    assert "long end" in explain(log)
    monkeypatch.setenv("COLUMNS", "80")
    assert "long end" not in explain(log)


def test_where_a_coroutine_goes_on_is_not_called_a_loop():
    log = run("""fun count() { while (true)
  yield(1); }
var c = Coroutine(count); for (var i = 0; i < 1500; i = i + 1) resume(c); print 1;""")
    (plan,) = log.all(Plan, resumes=True)
    assert (plan.line, plan.loop) == (2, False) and "resumes" in plan.reason
    assert "where a coroutine goes on at line 2: " in text.report(log)


def test_each_thread_has_its_own_records(explain):
    source = """fun twice(a) { return a + a; }
fun work(a, gate) { receive(gate); for (var i = 0; i < 1500; i = i + 1) twice(a); }
var gate = Channel(); var all = [spawn(work, 1, gate), spawn(work, "s", gate)];
close(gate); for (var each in all) wait(each); print twice(1);"""
    log = run(source, osr=False)
    assert format.read(io.BytesIO("\n".join(format.lines(log)).encode())) == log
    found = {it.header.thread: [*counts(it, "twice", "a")] for it in log.threads}
    assert found == {"thread 1 (work)": ["whole"], "thread 2 (work)": ["string"]}
    assert not log.all(Compile) and all(each.all(Compile) for each in log.threads)
    for spelling in "thread 2 (work)", "thread 2", "2":
        out = explain(log, "--thread", spelling)
        assert "a = string" in out and "a = whole" not in out and "| fun twice" in out
    assert explain(log, "--thread", "work").count("== twice") == 2
    assert "== twice" not in explain(log, "--thread", "main")
    assert explain(log, "--sub", "work").count("== work") == 3
    alone = explain(log, "--thread", "2", "--format", "jsonl")
    assert format.read(io.BytesIO(alone.encode())) == log.by_thread()[2]
    code, message = explain(log, "--thread", "3")
    assert code == 2 and "try main, thread 1 (work), thread 2 (work)" in message
