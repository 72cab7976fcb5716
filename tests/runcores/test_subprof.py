"""The sub-profiler's counts, against figures worked out by hand and by a tracer."""

import io
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import pytest

import runcores
from interp import VM, JitOptions, RunError
from profiler import dump
from profiler.formats import text
from profiler.report import Report
from profiler.terms import Tier
from tests import ROOT
from tests.support.runs import TIERS, every_tier, profiled, report_of, sub_row

CORPUS = sorted(path for path in ROOT.glob("tests/corpus/*") if path.suffix in (".lox", ".txt"))
EXACT = {"ticks": "exact"}


def asm(code):
    """Commas part instructions, so that a test's program fits on a screen."""
    return code.replace(",", "\n")


FIB = asm("""
.sub fib n
    load n, push 2, lt, jump_if_false recurse
    load n, ret
recurse:
    load_global fib, load n, push 1, sub, call 1
    load_global fib, load n, push 2, sub, call 1
    add, ret
.end
load_global fib, push 20, call 1, print
""")


def counts(report, name):
    return [op.count for op in report.profile.subs[sub_row(report, name).sub].ops]


def edges(report):
    """Calls and inclusive ops, by the names of the caller and the callee.

    An edge that only a sample saw, such as a conversion, is left out: it comes by chance.
    """
    found = {}
    for call in (each for each in report.calls if each.calls or each.ops):
        caller = report.name(call.caller, call.caller_level)
        key = caller, report.name(call.callee, call.callee_level)
        calls, ops = found.get(key, (0, 0))
        found[key] = calls + call.calls, ops + call.ops
    return found


@every_tier
@pytest.mark.parametrize("ticks", ["sampled", "exact"])
def test_recursion_is_counted_once_and_levels_are_kept_apart(jit, ticks):
    report = profiled(FIB, jit, lang="asm", options={"ticks": ticks})
    fib = sub_row(report, "fib")
    assert (fib.ops, fib.total_ops, fib.hits) == (240_796, 240_796, 21_891)
    assert counts(report, "fib") == [21_891] * 4 + [10_946] * 2 + [10_945] * 12
    found = edges(report)  # a call that recurses runs 16 ops of its own
    assert found["fib", "fib'1"] == (2, 240_796 - 16)
    assert found["fib'4", "fib'5"] == (32, 240_796 - 31 * 16)
    assert (found["fib'18", "fib'19"], len(found)) == ((2, 2 * 6), 21)


@every_tier
def test_mutual_recursion(jit):
    sub = """
    .sub {0} n
        load n, push 0, eq, jump_if_true done
        load_global {1}, load n, push 1, sub, call 1, ret
    done:
        push nil, ret
    .end"""
    main = "\nload_global even, push 100, call 1, pop"
    source = asm(sub.format("even", "odd") + sub.format("odd", "even") + main)
    report = profiled(source, jit, lang="asm")
    even, odd = sub_row(report, "even"), sub_row(report, "odd")
    assert (even.hits, even.ops, even.total_ops) == (51, 506, 1006)
    assert (odd.hits, odd.ops, odd.total_ops) == (50, 500, 996)


@every_tier
def test_lines_count_how_often_they_ran_however_they_are_wrapped(jit):
    source = """var total = 0;
    for (var i = 0; i < 300; i = i + 1) {
      if (i % 3 == 0)
        total = total +
          i * abs(
            i);
      else total = total - 1;
    }"""
    hits = {row.line: row.hits for row in profiled(source, jit).lines}
    assert [hits[line] for line in range(1, 8)] == [1, 301, 300, 100, 100, 100, 200]


@every_tier
@pytest.mark.parametrize("failure", ["load n, throw", "load n, push nil, lt, jump_if_true fine"])
def test_ops_that_a_throw_skips_are_not_counted(jit, failure):
    source = f"""
    .sub risky n
        load n, push 4, mod, push 0, ne, jump_if_true fine
        {failure}
    fine:
        load n, ret
    .end
    .sub middle n
        load_global risky, load n, call 1, push 1, add, ret
    .end
        push 0, store i
    again:
        try caught, load_global middle, load i, call 1, pop, end_try, jump next
    caught:
        pop
    next:
        load i, push 1, add, store i, load i, push 400, lt, jump_if_true again
    """
    report = profiled(asm(source), jit, lang="asm")
    failing = [100, 100] if "throw" in failure else [100, 100, 100, 0]
    assert counts(report, "risky") == [400] * 6 + failing + [300] * 2
    assert counts(report, "middle") == [400] * 3 + [300] * 3
    assert counts(report, "script") == [1] * 2 + [400] * 4 + [300] * 3 + [100] + [400] * 8
    assert edges(report)["middle", "risky"] == (400, 3000 + sum(failing))
    assert edges(report)["script", "middle"] == (400, 5100 + sum(failing))


@every_tier
def test_a_tail_call_closes_its_caller(jit):
    source = """
    .sub start n
        load_global down, load n, tail_call 1
    .end
    .sub down n
        load n, push 0, eq, jump_if_true done
        load_global down, load n, push 1, sub, tail_call 1
    done:
        load_global abs, load n, tail_call 1
    .end
    load_global start, push 500, call 1, pop
    """
    assert edges(profiled(asm(source), jit, lang="asm")) == {
        ("(root)", "script"): (1, 4 + 3 + 500 * 9 + 7),
        ("script", "start"): (1, 3),
        ("start", "down"): (1, 9),
        ("down", "down"): (500, 499 * 9 + 7),
    }


@every_tier
def test_a_tail_call_of_a_built_in_leaves_the_frame_under_its_callbacks(jit):
    source = """
    .sub less a b, push true, ret, .end
    .sub f, load_global sort, push 1, push 2, list 2, load_global less, tail_call 2, .end
    load_global f, call 0, pop
    """
    found = edges(profiled(asm(source), jit, lang="asm"))
    assert (found["script", "f"], found["f", "less"]) == ((1, 8), (1, 2))


@every_tier
def test_one_site_tells_its_callees_apart_even_if_they_share_a_name(jit):
    source = """class A { size() { return 1; } }
    class B { size() { return 1 + 1; } }
    var things = [A(), B(), B()];
    for (var i = 0; i < 300; i = i + 1) things[i % 3].size();"""
    report = profiled(source, jit)
    found = [(call.calls, call.ops) for call in report.calls if call.caller == 0]
    assert found == [(100, 100 * 2), (200, 200 * 4)]


@every_tier
def test_callbacks_hang_from_their_host_function_or_the_line_that_called_a_built_in(jit):
    with VM(runcore="subprof", jit=jit) as vm:
        vm.register("twice", lambda function: function(2, 1) or function(1, 2))
        vm.run("fun less(a, b) { return a < b; }\nsort([2, 1], less);\ntwice(less);")
        for _ in range(3):
            vm.call("less", 1, 2)
        report = report_of(vm)
    into = [call for call in report.calls if report.name(call.callee) == "less"]
    found = [(report.position(call.caller, call.site)[1], call.calls, call.ops) for call in into]
    assert found == [(0, 3, 12), (2, 1, 4), (0, 2, 8)]
    assert (edges(report)["script", "twice"], edges(report)["twice", "less"]) == ((1, 8), (2, 8))


@every_tier
@pytest.mark.parametrize(
    "ending", ["exit(3);", "nil();", "while (true) {}", "fun f() { f(); } f();"]
)
def test_frames_are_closed_once_however_the_run_ends(jit, ending):
    source = f"fun last() {{ {ending} }} fun down(n) {{ if (n > 0) down(n - 1); last(); }} down(9);"
    report = profiled(source, jit, fails=True, max_ops=2_000_000)
    script, down, last = (sub_row(report, name) for name in ("script", "down", "last"))
    assert (down.hits, last.hits) == (10, 1)
    assert script.total_ops == report.total_ops == script.ops + down.total_ops
    assert down.total_ops == down.ops + last.total_ops


def test_levels_start_afresh_after_a_failed_run():
    with VM(runcore="subprof", jit=False) as vm:
        vm.run("fun f(n) { if (n > 0) f(n - 1); else throw 1; }")
        for _ in range(2):
            with pytest.raises(RunError):
                vm.call("f", 1)
        found = edges(report_of(vm))
    assert (found["(root)", "f"][0], found["f", "f'1"][0], len(found)) == (2, 2, 3)


@every_tier
def test_bytes_go_to_the_line_that_allocated_them(jit):
    source = """var kept; class Empty {}
    for (var i = 0; i < 200; i = i + 1) {
      kept = List(1000, i);
      kept = i + 1;
      kept = Empty();
    }"""
    allocated = {row.line: row.allocated for row in profiled(source, jit).lines}
    assert 200 * 8000 < allocated[3] < 200 * 8100
    assert allocated[2] == allocated[4] == 0
    assert 200 * 16 <= allocated[5] < 200 * 200


@every_tier
def test_a_built_in_that_calls_back_is_charged_only_its_own_bytes(jit):
    source = """var kept; fun make() { kept = List(1000, 0); }
    for (var i = 0; i < 50; i = i + 1) {
      kept = host(make);
    }"""
    with VM(runcore="subprof", jit=jit) as vm:
        vm.register("host", lambda callback: callback() or "x" * 500)
        vm.run(source)
        allocated = {row.line: row.allocated for row in report_of(vm).lines}
    assert 50 * 8000 < allocated[1] < 50 * 8100
    assert 50 * 500 < allocated[3] < 50 * 600


@pytest.mark.parametrize("name", ["sample", "subprof"])
@pytest.mark.parametrize(
    ("work", "late", "line", "found"),
    [
        ("v + v", 'box.v = "a";', 3, "string"),
        ("v == box.w", 'box.v = "a"; box.w = nil;', 3, "string"),
        ("box.w = v", 'box.v = "a";', 3, "string"),
        ("v + v", "box = Other(2);", 2, "another value"),
    ],
)
def test_a_deopt_has_its_line_and_what_came(name, work, late, line, found):
    source = f"""class Box {{ init(v) {{ this.v = this.w = v; }} }} class Other < Box {{}}
    fun use(box) {{ var v = box.v;
      {work}; }}
    var box = Box(1.5);
    for (var i = 0; i < 3000; i = i + 1) use(box);
    {late}
    for (var i = 0; i < 7; i = i + 1) use(box);"""
    report = profiled(source, JitOptions(blocking=True, osr=False), name=name)
    (deopt,) = report.profile.deopts
    assert (report.position(deopt.sub, deopt.op)[1], deopt.found, deopt.count) == (line, found, 7)


@every_tier
def test_exact_ticks_add_up(jit):
    source = """fun less(a, b) { return a < b; }
    fun work() { sort([3, 1, 2], less); return List(5000, 0); }
    for (var i = 0; i < 200; i = i + 1) work();"""
    report = profiled(source, jit, options=EXACT)
    script, work, less = (sub_row(report, name) for name in ("script", "work", "less"))
    assert (report.profile.tick_method, report.profile.samples) == ("exact", 0)
    assert script.total_ticks == report.total_ticks
    assert work.total_ticks == work.time + less.total_ticks
    assert less.total_ticks == less.time > 0
    assert work.ticks[Tier.BUILTIN] and report.tiers[Tier.COLLECTOR]
    assert less.ticks[Tier.BUILTIN] == 0
    assert bool(less.ticks[Tier.COMPILED]) == bool(report.profile.compiles) == bool(jit)


def test_sampled_time_follows_calls_and_tail_calls():
    source = """
    .sub spin n
    again:
        load n, push 1, sub, store n, load n, push 0, gt, jump_if_true again
    .end
    .sub start n
        load_global spin, load n, tail_call 1
    .end
    load_global start, push 5000000, call 1, pop
    """
    report = profiled(asm(source), lang="asm", options={"rate": 10_000})
    spin, start = sub_row(report, "spin"), sub_row(report, "start")
    (tail_call,) = (call for call in report.calls if call.caller == start.sub)
    assert tail_call.ticks == spin.total_ticks == spin.time > 0
    assert sub_row(report, "script").total_ticks == report.total_ticks


def test_a_tail_call_shares_sampled_time_with_the_call_that_began_its_frame():
    source = """
    .sub down n
        load n, push 0, eq, jump_if_true done
        load_global down, load n, push 1, sub, tail_call 1
    done:
    .end
    load_global down, push 2000000, call 1, pop
    """
    report = profiled(asm(source), lang="asm", options={"rate": 10_000})
    down = sub_row(report, "down")
    first, again = (call for call in report.calls if call.callee == down.sub)
    assert (first.calls, again.calls) == (1, 2_000_000)
    assert first.ticks + again.ticks == down.time > 1000 * first.ticks


@every_tier
@pytest.mark.parametrize("ticks", ["sampled", "exact"])
def test_a_resumed_frame_has_its_cost_but_is_not_called_again(jit, ticks):
    source = """fun give(i) { yield(i); }
    fun count() { for (var i = 0; i < 50; i = i + 1) give(i); }
    var counter = Coroutine(count);
    for (var i = 0; i < 51; i = i + 1) resume(counter, nil);"""
    report = profiled(source, jit, options={"ticks": ticks})
    count, give = sub_row(report, "count"), sub_row(report, "give")
    assert (count.hits, give.hits) == (1, 50)
    assert (count.total_ops, give.total_ops) == (count.ops + give.ops, give.ops)


class Census(runcores.Stepper):
    """Counts the slow and obvious way, and shares no code with the profiler."""

    def __init__(self):
        self.ops, self.calls = Counter(), Counter()

    def on_op(self, frame):
        self.ops[frame.name, frame.index] += 1

    def on_call(self, frame):
        self.calls[frame.name] += 1

    def on_resume(self, frame):
        """That is no call."""


@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.name)
def test_the_corpus_adds_up_and_the_tiers_agree(path):
    def figures(report):
        ops = [[op.count for op in sub.ops] for sub in report.profile.subs]
        return ops, edges(report)

    plain, *others = (profiled(path, jit, fails=None, max_ops=200_000) for jit in TIERS.values())
    for other in others:
        assert figures(other) == figures(plain)
    if not any(op.text.startswith("tail_call") for op in plain.profile.subs[0].ops):
        main = plain.threads[0][1] if plain.threads else plain
        assert plain.subs[0].total_ops == main.total_ops
    for row in plain.subs:
        assert sum(line.ops for line in plain.lines if line.sub == row.sub) == row.ops
        assert row.ops <= row.total_ops <= plain.total_ops


@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.name)
def test_the_corpus_counts_what_a_tracer_sees(path):
    census, report = Census(), profiled(path, fails=None, max_ops=5000)
    with VM(runcore=census, max_ops=5000, stdout=io.BytesIO(), stderr=io.BytesIO()) as vm:
        with suppress(RunError):
            vm.run(path)
    ops, calls = Counter(), Counter()
    for row, sub in zip(report.subs, report.profile.subs, strict=True):
        ops.update({(sub.name, index): op.count for index, op in enumerate(sub.ops)})
        calls[sub.name] += row.hits
    assert (+ops, +calls) == (census.ops, census.calls)


@pytest.mark.parametrize(
    ("last", "code", "ending"),
    [
        ("", 0, "finished"),
        ("nil();", 70, "runtime error"),
        ("while (true) {}", 128 + signal.SIGINT, "interrupted"),
        ("while (true) {}", 128 + signal.SIGTERM, "terminated"),
    ],
)
def test_the_command_line_saves_a_dump_however_the_run_ends(tmp_path, last, code, ending):
    program, output = tmp_path / "a.lox", tmp_path / "run.profile"
    program.write_text(f'fun f() {{ print_error("ready"); }}\nf();\n{last}')
    command = [sys.executable, "-m", "interp", "--runcore", "subprof", "--output", output, program]
    with subprocess.Popen(
        command,
        cwd=ROOT,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline() == "ready\n"
        if code > 128:
            process.send_signal(code - 128)
        assert process.stderr.read().endswith(f"python -m profiler {output}\n")
    report = Report(dump.load(output))
    assert (process.returncode, report.profile.ending) == (code, ending)
    failed = last == "nil();"
    assert (report.profile.error.line, bool(report.profile.error.message)) == (3 * failed, failed)
    assert ("Error at a.lox:3: " in text.heading(report)) == failed
    assert (sub_row(report, "f").hits, report.source(str(program), 2)) == (1, "f();")
