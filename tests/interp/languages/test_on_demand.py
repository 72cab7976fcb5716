"""Code that a host function loads while the guest runs."""

import io
from pathlib import Path

import pytest

import runcores
from interp import VM, CompileError, GuestError, JitOptions, LimitError
from jit.explain import format
from tests.support.lazy import Lazy
from tests.support.runs import TIERS, every_tier, report_of, sub_row

ROUNDS, LATE = 600, 3
LOOP = f"""
    var total = 0;
    var f = nil;
    for (var i = 0; i < {ROUNDS * LATE}; i = i + 1) {{
      var kept = [i];
      if (i % {ROUNDS} == 0) f = need("f" + str(i / {ROUNDS}))();
      total = total + f(1) + kept[0] - i;
    }}
"""
TOTAL = ROUNDS * sum(1 + number for number in range(LATE))


@pytest.fixture(autouse=True)
def late_files(in_a_folder_of_its_own):
    for n in range(LATE):
        sub = f".sub f{n} x\nload x\npush {n}\nadd\nret\n.end\n"
        Path(f"f{n}.lazy").write_text(f"{sub}load_global f{n}\nret")


def run(vm, source=LOOP):
    vm.run("", lang=Lazy(), file="main.lazy")
    vm.run(source, file="main.lox")
    return vm["total"]


@pytest.mark.parametrize(
    ("tier", "ticks"), [("no-jit", "sampled"), ("eager", "sampled"), ("stress", "exact")]
)
def test_counts_are_exact(tier, ticks):
    with VM(runcore=runcores.find("subprof")(ticks=ticks), jit=TIERS[tier]) as vm:
        assert run(vm) == TOTAL
        report = report_of(vm)
        assert report.total_ops == vm.ops and report.profile.program == "main.lazy"
    for n in range(LATE):
        row = sub_row(report, f"f{n}")
        assert (row.hits, row.ops, report.source(row.file, 2)) == (ROUNDS, 4 * ROUNDS, "load x")


def test_samples_find_the_late_code():
    spin = ".sub spin\nagain:\njump again\n.end\nload_global spin\ncall 0"
    Path("spin.lazy").write_text(spin)
    with VM(runcore="sample", max_ops=30_000_000, jit=False) as vm:
        with pytest.raises(LimitError):
            run(vm, 'need("spin")();')
        assert sub_row(report_of(vm), "spin").time > 0


def test_the_log_has_the_late_code():
    with VM(runcore="speshlog", jit=TIERS["eager"]) as vm:
        assert run(vm) == TOTAL
        log = vm.runcore.log()
    assert log.header.program == "main.lazy" and "./f2.lazy" in log.sources()
    assert log.all(format.Compile, sub="f2", error="")


def test_the_trace_has_the_late_code(capsys):
    with VM(runcore="trace") as vm:
        assert run(vm, 'var total = 4 + need("f2")()(1);') == 7
    assert "f2: add" in capsys.readouterr().err


@pytest.mark.parametrize(
    "options",
    [
        {"runcore": "gcdebug", "jit": False},
        {"runcore": "gcdebug", "jit": TIERS["eager"]},
        {"runcore": "sample", "jit": TIERS["stress"]},
        {"jit": JitOptions(blocking=True), "max_heap": 64 << 10, "timeout": 60, "max_ops": 10**6},
        {"jit": True, "code_cache": True},
    ],
    ids=["gcdebug", "gcdebug-eager", "sample", "limits", "background"],
)
def test_the_result_is_the_same(options):
    with VM(**options) as vm:
        vm.machine.thread.vm.tiering.hot_after = min(vm.machine.thread.vm.tiering.hot_after, 128)
        assert run(vm) == TOTAL


@every_tier
def test_compiled_code_sees_a_global_that_late_code_replaces(jit):
    Path("g.lazy").write_text(".sub g\npush 100\nret\n.end")
    loop = 'for (var i = 0; i < 300; i = i + 1) { if (i == 200) need("g"); total = total + g(); }'
    with VM(jit=jit) as vm:
        assert run(vm, "fun g() { return 1; } var total = 0;" + loop) == 200 + 100 * 100


@pytest.mark.parametrize(
    ("limit", "most"), [("max_ops", 9999), ("timeout", 0.05), ("max_heap", 1 << 16)]
)
def test_a_limit_stops_late_code_past_every_try(limit, most):
    Path("grow.lazy").write_text("push nil\nagain:\nlist 1\njump again")
    with VM(**{limit: most}) as vm, pytest.raises(LimitError) as caught:
        run(vm, 'try { need("grow")(); } catch (e) {}')
    assert caught.value.limit == limit
    assert [frame.file for frame in caught.value.traceback] == ["./grow.lazy", "main.lox"]


def test_loading_for_ever_meets_the_time_limit():
    with VM(timeout=0.05) as vm, pytest.raises(LimitError, match="Time limit"):
        run(vm, 'while (true) try { need("f0"); } catch (e) {}')


def test_a_late_compile_error_can_be_caught_or_else_is_the_cause():
    Path("bad.lazy").write_text("pop\n ?")
    with VM(stdout=(out := io.StringIO())) as vm, pytest.raises(GuestError) as caught:
        run(vm, 'try { need("bad"); } catch (e) { print e; throw e; }')
    assert out.getvalue() == "CompileError: ./bad.lazy:2:2: what?\n"
    assert isinstance(caught.value.__cause__, CompileError)
