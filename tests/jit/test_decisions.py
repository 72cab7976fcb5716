"""The JIT really does what it is for, as its own log shows. Right answers alone can't tell."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

from interp import VM
from interp.native.state.log import LOG_SIZE
from interp.native.types import Type
from jit.driver.compiler import Compiler
from jit.driver.worker import HOT_AFTER
from jit.explain.findings import findings
from jit.explain.format import Allocation, Compile, Deopt, Entry, Guard, Inline, Plan
from jit.options import JitOptions
from jit.plan.scheduler import heat_of
from jit.records import Place
from jit.specialise.walk import Specialiser
from tests import ROOT
from tests.jit.logs import inlined, installed, line_of, loop, run

FIB = "fun fib(n) { if (n < 2) return n; return fib(n - 1) + fib(n - 2); } print fib(18);"
POINT = "class Point { init(x, y) { this.x = x; this.y = y; } sum() { return this.x + this.y; } }"
POINTS = loop("total = total + Point(i, 1).sum();", POINT)
ADDER = "fun adder(k) { fun add(x) { return x + k; } return add; }"


def test_a_hot_sub_is_compiled_for_the_types_it_has_seen():
    log = run(FIB)
    (plan,) = installed(log, sub="fib")
    assert (plan.loop, plan.specialisation, plan.types) == (False, "observed", {"n": "whole"})
    assert "hot after" in plan.reason
    (compiled,) = log.all(Compile, unit=plan.unit)
    assert compiled.size > 0 and not compiled.error
    assert not log.all(Deopt)


def test_cold_code_is_not_compiled():
    log = run(loop("total = total + i;", turns=50))
    assert log.all(Entry, sub="work") and not log.all(Plan)


@pytest.mark.parametrize(
    ("arguments", "kind", "types"),
    [("i, mixed[i % 2]", "derived", {"a": "whole"}), ("mixed[i % 2], mixed[i % 2]", "certain", {})],
)
def test_a_plan_fixes_only_the_types_that_never_vary(arguments, kind, types):
    before = 'var mixed = [1, "one"]; fun same(a, b) { return a == b; }'
    log = run(loop(f"if (same({arguments})) total = total + 1;", before), osr=False)
    (plan,) = installed(log, sub="same")
    assert (plan.specialisation, plan.types) == (kind, types)


@pytest.mark.parametrize(
    ("before", "call", "callee"),
    [
        ("fun double(x) { return x * 2; }", "double(i)", "double"),
        (POINT + "var p = Point(1, 2);", "p.sum()", "Point.sum"),
        (POINT, "Point(i, 2).x", "Point.init"),
        (POINT + "var bound = Point(1, 2).sum;", "bound()", "Point.sum"),
        (ADDER + "var plus = adder(3);", "plus(i)", "add"),
        ("", "sqrt(i)", "sqrt"),
    ],
    ids=["sub", "method", "constructor", "bound method", "closure", "built-in"],
)
def test_calls_are_inlined(before, call, callee):
    log = run(loop(f"total = total + {call};", before))
    assert callee in inlined(log, "work")
    assert {each.line for each in log.all(Inline, callee=callee)} == {5}


def test_both_methods_of_a_polymorphic_site_are_inlined():
    before = "class A { f() { return 1; } } class B { f() { return 2; } } var both = [A(), B()];"
    log = run(loop("total = total + both[i % 2].f();", before))
    (plan,) = installed(log, sub="work")
    assert {each.callee for each in log.all(Inline, unit=plan.unit, refusal="")} == {"A.f", "B.f"}


def test_a_refusal_to_inline_says_why():
    before = "fun big(x) {" + "x = x * 1 + 1;" * 150 + "return x; }"
    log = run(loop("total = total + big(i);", before))
    (refused,) = log.all(Inline, callee="big")
    assert "too big" in refused.refusal
    assert any("big is not inlined: it is too big" in each.text for each in findings(log))


def test_a_repeated_guard_is_removed():
    source = loop("total = total + ps[0].sum();", POINT + "var ps = [Point(1, 2)];")
    log = run(source)
    (plan,) = installed(log, sub="work")
    shapes = log.all(Guard, unit=plan.unit, expected="shape of Point")
    assert sorted(guard.removed for guard in shapes) == [False, True, True]


def test_a_running_loop_is_entered():
    log = run(loop("total = total + i;"))
    (plan,) = installed(log, sub="work", loop=True)
    assert (plan.line, plan.types["total"]) == (4, "whole")
    assert log.all(Entry, kind="osr", sub="work", line=4)
    assert [each.entered for each in log.all(Compile, unit=plan.unit)] == [1]


def test_a_top_level_loop_over_globals_is_entered_and_left_by_a_guard():
    """Only compiled code can deoptimise, so the deopt shows that it was running."""
    source = """var i = 0; var total = 0;
while (i < 3000) {
  total = total + i;
  if (i == 2900)
    print "late";
  i = i + 1;
}
print total;"""
    log = run(source)
    (plan,) = installed(log, sub="script", loop=True)
    (deopt,) = log.all(Deopt, unit=plan.unit)
    assert deopt.line in (4, 5)


LATE_TYPE = """class Box { init(v) { this.v = v; } }
fun twice(box) {
  var unused = 0;
  return box.v + box.v;
}
var box = Box(1);
for (var i = 0; i < 3000; i = i + 1) twice(box);
box.v = "a";
for (var i = 0; i < 7; i = i + 1) print twice(box);
"""


def test_a_deopt_has_its_line_its_cause_and_its_count():
    (deopt,) = run(LATE_TYPE, osr=False).all(Deopt)
    assert (deopt.sub, deopt.line, deopt.came, deopt.count) == ("twice", 4, "string", 7)
    assert "double" in deopt.expected or "whole" in deopt.expected


def test_a_rope_fails_the_guard_of_an_indexed_string():
    source = """fun second(s) { return s[1]; }
    var flat = join(List(300, "ab"), "");
    for (var i = 0; i < 3000; i = i + 1) second(flat);
    print second(flat + flat);"""
    (deopt,) = run(source, osr=False).all(Deopt)
    assert (deopt.sub, deopt.expected, deopt.came) == ("second", "a string in one piece", "a rope")


def test_a_deopt_in_inlined_code_has_the_line_of_the_callee():
    before = """var items = [];
for (var i = 0; i < 3000; i = i + 1) push(items, i);
items[2990] = "a";
fun twice(i) {
  return items[i] + items[i];
}"""
    source = loop("twice(i);", before)
    log = run(source)
    assert "twice" in inlined(log, "work")
    unit = installed(log, sub="work")[0].unit
    deopts = [(each.sub, each.line, each.came) for each in log.all(Deopt, unit=unit)]
    assert deopts == [("twice", line_of(source, "return items"), "string")]


def test_code_is_invalidated_while_it_is_on_the_stack():
    before = "var step = 1; fun change(i) { if (i == 2000) step = 5; }"
    log = run(loop("change(i); total = total + step;", before), inlining=False)
    first = installed(log, sub="work")[0]
    (dropped,) = log.all(Entry, kind="invalidate", unit=first.unit)
    assert dropped.value == "global step"
    assert any("change to global step" in each.text for each in findings(log))


def test_an_object_that_does_not_escape_is_not_allocated():
    assert [(each.sub, each.line) for each in run(POINTS).all(Allocation)] == [("work", 5)]


def test_an_object_that_escapes_is_allocated():
    log = run(loop("kept = Point(i, 1); total = total + kept.x;", POINT + "var kept;"))
    assert "Point.init" in inlined(log, "work") and not log.all(Allocation)


def test_a_removed_object_is_rebuilt_by_a_deopt():
    log = run(loop("var p = Point(i, 1); if (i == 2900) print p.x; total = total + p.y;", POINT))
    (removed,) = log.all(Allocation)
    assert log.all(Deopt, unit=removed.unit)


LATE_PATH = """fun pick(i) {
  if (i > 2900)
    return "a" + "b";
  return i + 1;
}
var last;
for (var i = 0; i < 3100; i = i + 1) last = pick(i);
print last;
"""


@pytest.mark.parametrize("compiles", [True, False])
def test_what_comes_late_is_logged(compiles):
    assert run(LATE_TYPE, compiles=compiles).all(Entry, kind="type", line=4, value="string")
    assert run(LATE_PATH, compiles=compiles).all(Entry, kind="return", line=3, value="string")


def feedback_on(source, lines):
    """A step stops being watched after a few executions, unless nothing is to be compiled."""
    with VM(jit=JitOptions(blocking=True, limit=0), stdout=io.BytesIO()) as vm:
        vm.run(source)
        vm.jit.pipeline.read_log()
        places = (Place(sub, n) for sub in vm.machine.subs for n in range(len(sub.steps)))
        return [vm.jit.pipeline.statistics.at(it) for it in places if it.line in lines]


@pytest.mark.parametrize("source", [LATE_TYPE, LATE_PATH], ids=["type", "path"])
def test_what_comes_late_is_seen_by_a_plain_run_too(source):
    assert any(types >> Type.STRING & 1 for it in feedback_on(source, (3, 4)) for types in it.types)


@pytest.mark.parametrize("use", ["it.x", "it.x = 1", "it.m()", "it.f()", "f()"])
def test_a_site_that_is_always_changing_still_sees_a_late_case(use):
    """The thread's cache knows the late shape already, so no lookup gives it away."""
    kind = "fun f{0}() {{}} class C{0} {{ init() {{ this.x = 1; this.f = f{0}; }} m() {{}} }}"
    source = f"""fun use(it, f) {{ {use}; }}
    {" ".join(map(kind.format, range(3)))}
    var all = [C0(), C1(), C2()];
    for (var i = 0; i < 2000; i = i + 1) use(all[i % 2], all[i % 2].f);
    {{ var it = all[2]; var f = f2; {use}; }}
    for (var i = 0; i < 300; i = i + 1) use(all[i % 3], all[i % 3].f);"""
    seen = feedback_on(source, [1])
    assert max(len(it.callees if use.endswith("f()") else it.shapes) for it in seen) == 3


def test_a_late_path_costs_one_recompile():
    log = run(LATE_PATH, osr=False)
    first, second = installed(log, sub="pick")
    assert log.all(Deopt, unit=first.unit) and not log.all(Deopt, unit=second.unit)
    assert "guards failed" in second.reason


@pytest.mark.parametrize("compiles", [True, False])
def test_the_log_does_not_grow_with_running_time(compiles):
    sources = (loop("total = total + Point(i, 1).sum();", POINT, turns) for turns in (5000, 500000))
    short, long = (len(run(source, compiles=compiles).records) for source in sources)
    assert short == long > 0


def test_a_failed_compile_leaves_the_sub_interpreted_and_says_why(monkeypatch):
    def fail(*_):
        raise ZeroDivisionError("a bug in the compiler")

    monkeypatch.setattr(Compiler, "compile", fail)
    monkeypatch.delenv("INTERP_JIT_STRICT")
    log = run(FIB, strict=False)
    (failed,) = log.all(Compile)
    assert failed.sub == "fib" and "a bug in the compiler" in failed.error
    assert not installed(log)
    assert "stays interpreted" in findings(log)[0].text


def test_the_worker_compiles_while_the_program_runs():
    with VM(runcore="speshlog", jit=JitOptions(strict=True), timeout=60) as vm:
        vm.register("compiled", lambda: bool(vm.jit.compilations))
        vm.run(
            "fun spin() { for (var i = 0; i < 100000; i = i + 1) {} } while (!compiled()) spin();"
        )
        assert vm.runcore.log().all(Compile, error="")


def test_no_jit_plans_but_compiles_nothing():
    log = run(FIB, compiles=False)
    (plan,) = log.all(Plan)
    assert (plan.sub, plan.types, plan.skipped) == ("fib", {"n": "whole"}, "the JIT is off")
    assert not log.all(Compile)


def test_eager_compiles_cold_code():
    assert installed(run("fun once(x) { return x; } print once(1);", eager=True), sub="once")


def test_blocking_repeats_its_decisions():
    def decisions():
        records = (vars(each) for each in run(POINTS).records if not isinstance(each, Compile))
        return [{name: it for name, it in each.items() if "time" not in name} for each in records]

    assert decisions() == decisions()


@pytest.mark.parametrize("limit", [0, 1, 2])
def test_a_limit_keeps_the_first_compiles(limit):
    log = run(POINTS, limit=limit)
    assert [each.sub for each in log.all(Compile)] == ["Point.init", "Point.sum", "work"][:limit]
    assert log.all(Plan, sub="work", skipped="the limit on compiles was reached")


@pytest.mark.parametrize("stress", [False, True])
def test_stress_deopt_leaves_code_whose_guards_all_hold(stress):
    """A forced exit isn't a failed guard. It shows in the turns that the interpreter sees."""
    options = JitOptions(blocking=True, strict=True, stress_deopt=stress)
    with VM(runcore="speshlog", jit=options, stdout=io.BytesIO()) as vm:
        vm.run(loop("total = total + i;", turns=20000))
        log, (unit,) = vm.runcore.log(), vm.jit.compilations
        assert installed(log, sub="work") and not log.all(Deopt)
        assert (heat_of(unit.entry) > HOT_AFTER + 100) == stress


def test_inlining_can_be_turned_off():
    log = run(POINTS, inlining=False)
    assert installed(log, sub="work")
    assert {each.refusal for each in log.all(Inline)} == {"inlining is off"}


def test_osr_can_be_turned_off():
    log = run(POINTS, osr=False)
    assert {plan.sub for plan in installed(log)} == {"Point.init", "Point.sum"}
    assert log.all(Plan, sub="work", loop=True, skipped="OSR is off")


def test_escape_analysis_can_be_turned_off():
    log = run(POINTS, escape_analysis=False)
    assert "Point.init" in inlined(log, "work") and not log.all(Allocation)


def test_the_perf_map_names_compiled_code():
    path = Path(f"/tmp/perf-{os.getpid()}.map")
    with VM(jit=JitOptions(blocking=True, perf_map=True), stdout=io.BytesIO()) as vm:
        vm.run(FIB)
        (compiled,) = vm.jit.compilations
    rows = path.read_text().splitlines()
    path.unlink()
    assert f"{compiled.start:x} {compiled.size:x} fib" in rows


def test_the_perf_map_names_the_runtime_even_with_no_jit():
    script = """from interp import VM, JitOptions
import os
with VM(jit=JitOptions(compiles=False, perf_map=True), runcore="sample") as vm:
    vm.run("print 1 + 2;")
    print(os.getpid(), vm.machine.subs[0].step(1).handler)
    print(max(vm.runcore._sampler.library.addresses.values()))
"""
    output = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True).stdout
    _, pid, *addresses = map(int, output.split())
    path = Path(f"/tmp/perf-{pid}.map")
    starts = {int(row.split()[0], 16) for row in path.read_text().splitlines()}
    path.unlink()
    assert len(addresses) == 2 and set(addresses) <= starts


def test_logging_pauses_when_the_quota_is_spent_and_then_catches_up():
    with VM(runcore="speshlog", jit=False) as vm:
        vm.run("fun twice(a) { return a + a; }")
        tc = vm.machine.thread
        tc.log.read = tc.log.written - LOG_SIZE  # as if none were read
        written = tc.log.written
        assert [vm.call("twice", "a") for _ in range(5)] == ["aa"] * 5
        assert tc.log.written == written and tc.log.dropped > 0
        tc.log.read = written
        vm.call("twice", "a")
        assert vm.runcore.log().all(Entry, kind="type", sub="twice", value="string")


def test_the_host_gets_a_result_that_the_compiled_code_did_not_expect():
    with VM(jit=JitOptions(blocking=True, strict=True)) as vm:
        vm.run("fun half(x) { return x / 2; }")
        assert {vm.call("half", 4.0) for _ in range(2 * HOT_AFTER)} == {2}
        assert vm.jit.compilations
        assert vm.call("half", 3.0) == 1.5


def test_wide_frames_overflow_at_one_depth_in_both_tiers():
    unused = " ".join(f"var v{number};" for number in range(5000))
    log = run(f"""var depth = 0;
fun down() {{ if (depth < 0) {{ {unused} }} depth = depth + 1; down(); }}
try {{ down(); }} catch (error) {{ print depth; }}""")
    assert installed(log, sub="down")


def test_a_cancelled_compile_leaves_no_record_and_the_program_runs_on(monkeypatch):
    output = io.BytesIO()
    with VM(jit=JitOptions(blocking=True, strict=True), stdout=output) as vm:
        build_step = Specialiser.build_step
        monkeypatch.setattr(Specialiser, "build_step", lambda *a: (vm.jit.cancel(), build_step(*a)))
        vm.run("var n = 0; for (var i = 0; i < 5000; i = i + 1) n = n + 2; print n;")
        assert vm.jit.pipeline.cancelled and not vm.jit.compilations
    assert output.getvalue() == b"10000\n"


def compiled_quietly(source):
    """Without `explains`, which adds its counters to the code."""
    with VM(jit=JitOptions(blocking=True, strict=True, osr=False)) as vm:
        vm.run(source)
        return [each for each in vm.jit.compilations if each.entry.sub.sub.name == "size"]


def test_a_quiet_site_learns_of_a_rare_shape_from_the_guard_that_it_fails():
    classes = "".join(f"class {name} {{ init() {{ this.n = 1; }} }}" for name in "ABC")
    first, second = compiled_quietly(f"""{classes}
    fun size(thing) {{ return thing.n; }}
    var things = [A(), B()];
    for (var i = 0; i < 3000; i = i + 1) size(things[i % 2]);
    for (var i = 0; i < 9000; i = i + 1) size(i % 90 == 0 and C() or things[i % 2]);""")
    assert "shape of B or A" in {guard.expected for guard in first.guards}
    assert "shape of B or A or C" in {guard.expected for guard in second.guards}


def test_arguments_that_change_before_the_compile_are_still_seen():
    (only,) = compiled_quietly("""fun size(x) { return x == nil; }
    for (var i = 0; i < 3000; i = i + 1) size(i < 500 and i or "late");""")
    assert only.kind == "certain" and not only.deopts()


def test_a_store_of_numbers_has_no_barrier():
    before = "class Box {} var box = Box(); var items = [0.5, 1.5];"
    (code,) = run(loop("box.v = items[i % 2]; items[0] = items[1];", before)).all(Compile)
    stores = [line for line in code.specialised.splitlines() if line.split()[0].startswith("store")]
    assert len(stores) == 2 and "barrier" not in code.specialised


def test_a_counter_that_starts_from_an_item_is_an_integer():
    source = "fun work(from) { var at = from[0]; while (at > 0) at = at - 1; return at; }"
    code = run(source + "for (var i = 0; i < 2000; i = i + 1) work([2]); print 1;", osr=False)
    assert "fsub" not in code.all(Compile, sub="work")[-1].specialised


def test_a_leaf_is_inlined_even_if_it_is_compiled_already():
    before = f"""fun leaf(x) {{ {"x = x * 0.5 + abs(x);" * 4} return x; }}
    for (var i = 0; i < 2000; i = i + 1) leaf(0.5);"""
    log = run(loop("total = leaf(0.5);", before))
    assert installed(log, sub="leaf") and "leaf" in inlined(log, "work")


@pytest.mark.parametrize("turns", range(600, 604))
def test_a_class_that_fills_a_quiet_sites_cache_unseen_is_still_inlined(turns):
    classes = "".join(f"class {name} {{ one() {{ return 1; }} }}" for name in "ABC")
    *_, last = compiled_quietly(f"""{classes}
    fun size(thing) {{ return thing.one(); }}
    var things = [A(), B()];
    for (var i = 0; i < {turns}; i = i + 1) size(things[i % 2]);
    for (var i = 0; i < 3000; i = i + 1) size(C());""")
    assert len({call.sub for call in last.inlinings if not call.refusal}) == 3 and not last.deopts()


@pytest.mark.parametrize(("statements", "quick"), [(20, False), (90, True)])
def test_a_thorough_unit_gets_all_of_llvms_passes_unless_it_is_large(statements, quick):
    body = "".join(f"a[{n}] = a[{n + 1}] * a[i % 9];" for n in range(statements))
    (unit,) = compiled_quietly(f"""
    fun size(a) {{ for (var i = 0; i < 2; i = i + 1) {{ {body} }} }}
    for (var i = 0; i < 1100; i = i + 1) size(List(99, 0.5));""")
    assert unit.quick == quick


@pytest.mark.parametrize(("length", "removed"), [(0, 1), (3, 1), (33, 0)])
def test_a_short_list_of_a_known_length_needs_no_allocation(length, removed):
    log = run(loop(f"total = total + len(List({length}, i));"))
    assert len(log.all(Allocation)) == removed
