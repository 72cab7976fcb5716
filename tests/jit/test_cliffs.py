"""Nothing that a program does should leave it much slower than it was. The log shows how."""

import io

import pytest

from interp import VM
from interp.bytecode.assembler import assemble
from jit.explain.findings import findings
from jit.explain.format import Compile, Deopt, Entry, Inline
from jit.options import JitOptions
from jit.plan.planner import DEOPTS_ALLOWED, MAX_INVALIDATIONS
from jit.specialise import walk
from tests.jit.logs import inlined, installed, loop, run

TURNS = 30_000


def deopts(log):
    return sum(each.count for each in log.all(Deopt))


def stays_compiled(log):
    """Code that left in every turn would be entered again in every turn."""
    return installed(log) and sum(each.entered for each in log.all(Compile)) < TURNS / 10


def test_a_live_frame_stops_calling_code_that_has_been_replaced():
    log = run(f"""
class A {{ f() {{ return 1; }} }}
class B {{ f() {{ return 2; }} }}
var xs = [A(), B()];
fun run(o, n) {{
  var t = o.f();
  for (var i = 0; i < n; i = i + 1) t = t + run(xs[min(1, floor(i / 5000))], 0);
  return t;
}}
for (var i = 0; i < 5000; i = i + 1) run(xs[0], 1);
print run(xs[0], {TURNS});""")
    assert deopts(log) <= 10 * DEOPTS_ALLOWED


def test_failing_code_is_dropped_even_if_nothing_replaces_it():
    source = "fun half(x) { return x / 2; } fun same(x) { return x + x; }"
    source += loop('same(i < 3000 and i or "a");', turns=TURNS)
    log = run(source, limit=1, osr=False)
    assert installed(log, sub="same") and DEOPTS_ALLOWED < deopts(log) <= 4 * DEOPTS_ALLOWED


def test_each_new_path_is_compiled_however_many_have_been():
    """Each phase takes a path that no compile has seen, so compiles are spaced further apart."""
    phases = 24
    paths = "".join(f"if (phase == {n}) return {n};\n" for n in range(phases))
    body = "total = total + choose(floor(i / 1500));"
    log = run(loop(body, f"fun choose(phase) {{\n{paths}}}", 1500 * phases), osr=False)
    plans = installed(log, sub="choose")
    assert 4 <= len(plans) <= 8
    assert {plan.specialisation for plan in plans} == {"observed"}
    assert "keeps deoptimising" in findings(log)[0].text


def test_reassigned_globals_do_not_end_speculation():
    names = [f"g{n}" for n in range(12)]
    before = "".join(f"var {name} = 1;" for name in names)
    before += "class Box { init() { this.x = 1; } get() { return this.x; } }"
    before += f"fun sum(box) {{ return box.get() + {' + '.join(names)}; }}"
    rounds = "".join(f"work(2000); {name} = 2;" for name in names)
    log = run(loop("total = total + sum(Box());", before, 1) + rounds, osr=False)
    last = installed(log, sub="sum")[-1]
    assert len(log.all(Entry, kind="invalidate", sub="sum")) == MAX_INVALIDATIONS
    assert (last.specialisation, inlined(log, "sum"), deopts(log)) == ("observed", {"Box.get"}, 0)


DEEP = "fun deep(n) { if (n == 0) throw 1; return deep(n - 1) + 1; }"


@pytest.mark.parametrize(
    ("before", "failing"),
    [
        ("", "throw i;"),
        ("fun check(x) { if (x % 2 == 0) throw x; }", "check(i);"),
        (DEEP, "deep(5);"),
        ("", "total = total + nil;"),
        ("var xs = [1, 2];", "total = total + xs[i % 4];"),
        ("class Empty {} var it = Empty();", "it.missing;"),
        ("class Empty {} var it = Empty();", "it.missing();"),
        ("", "undefined_name;"),
        ("fun one(x) {}", "one();"),
        ("", 'floor("a");'),
        ("fun bad(x) { return -x; }", 'bad("a");'),
    ],
)
def test_catching_stays_in_compiled_code(before, failing):
    body = f"try {{ {failing} }} catch (error) {{ total = total + 1; }}"
    assert stays_compiled(run(loop(body, before, TURNS)))


def test_a_handler_that_starts_to_run_late_is_compiled_then():
    body = "try { if (i > 5000) deep(2); } catch (error) { total = total + error; }"
    assert stays_compiled(run(loop(body, DEEP, TURNS)))


def countdown(name, callee):
    """A sub that ends by calling `callee`, with all its arguments."""
    return f"""
.sub {name} n next
    load n
    push 0
    eq
    jump_if_true done
    {callee}
    load n
    push 1
    sub
    load next
    tail_call 2
done:
    push "{name}"
    ret
.end
"""


@pytest.mark.parametrize("callee", ["load_global pong", "load next"])
def test_tail_calls_stay_in_compiled_code(callee):
    text = countdown("ping", callee) + countdown("pong", "load_global ping")
    text += f"load_global ping\npush {TURNS + 1}\nload_global pong\ncall 2\nprint\n"
    options, output = JitOptions(blocking=True, strict=True), io.BytesIO()
    with VM(runcore="speshlog", jit=options, stdout=output) as vm:
        vm.run(assemble(text, "calls.txt"))
        assert output.getvalue() == b"pong\n" and stays_compiled(vm.runcore.log())


def many_callees(count, kind, index):
    text = "".join(
        f"fun f{n}(x) {{ return x + {n}; }} class C{n} {{ init() {{ this.held = f{n}; }}"
        f" method(x) {{ return x + {n}; }} }} push(all, {kind[0].format(n)});"
        for n in range(count)
    )
    return loop(f"total = all[{index}]{kind[1]}(total);", f"var all = []; {text}", 20 * TURNS)


each_kind_of_call = pytest.mark.parametrize(
    "kind", [("C{}()", ".method"), ("C{}()", ".held"), ("C{}().method", ""), ("f{}", "")]
)


@each_kind_of_call
def test_a_megamorphic_call_goes_straight_from_compiled_code_to_compiled_code(kind):
    log = run(many_callees(30, kind, "i % 30"))
    assert len(installed(log, loop=False)) == 30 and stays_compiled(log)


@each_kind_of_call
def test_a_dozen_callees_are_inlined_and_another_is_no_failure(kind):
    log = run(many_callees(13, kind, "i % (12 + min(1, floor(i / 9000)))"))
    assert len([it for it in log.all(Inline, refusal="") if not it.builtin]) >= 12
    assert not deopts(log)


def test_a_sub_past_the_size_budget_is_compiled_as_far_as_that_goes(monkeypatch):
    monkeypatch.setattr(walk, "MAX_STEPS", 100)
    tail = "for (var i = 0; i < n; i = i + 1) x = x + 1;"
    log = run(
        f"fun big(x, n) {{ {'x = x + 1; ' * 200} {tail} return x; }}"
        "for (var i = 0; i < 2000; i = i + 1) big(i, 0); print big(0, 5000);"
    )
    assert installed(log, sub="big", loop=False) and installed(log, sub="big", loop=True)
    assert not any(each.error for each in log.all(Compile)) and not deopts(log)
