"""The summary that ends a profiled run. It is made without the model, and must agree with it."""

import io
import subprocess
import sys

import pytest

import runcores
from interp import VM, Builder
from profiler.formats import text
from profiler.support.wording import duration
from tests import ROOT
from tests.support.runs import every_tier, report_of

PROGRAM = """fun less(a, b) { return a < b; }
fun tiny(x) { return x + 1; }
fun down(n) { if (n > 0) return down(n - 1) + tiny(n); return len(List(500, 0)); }
for (var i = 0; i < 3000; i = i + 1) { down(30); sort([3, 1, 2], less); }"""


@every_tier
@pytest.mark.parametrize(
    ("name", "options"),
    [("sample", {"rate": 20_000}), ("subprof", {"rate": 20_000}), ("subprof", {"ticks": "exact"})],
)
def test_it_gives_the_figures_of_the_full_report(jit, name, options, monkeypatch):
    with VM(runcore=runcores.find(name)(**options), jit=jit) as vm:
        vm.run(PROGRAM)
        recording = vm.runcore._recording()  # each reading calibrates exact ticks anew
        monkeypatch.setattr(vm.runcore, "_recording", lambda: recording)
        heading, table, _ = vm.runcore.report("finished", None).split("\n\n")
        report = report_of(vm)
    assert heading == text.heading(report)
    rows = [row for row in report.rows("sub") if row.time or row.ops]
    for row, line in zip(rows, table.splitlines()[1:], strict=True):
        words = line.split()
        assert line.lstrip().startswith(duration(report.seconds(row.time)))
        assert words[-2:] == [report.name(row.sub), f"<string>:{row.line}"]
        assert name == "sample" or f"{row.ops:,} {row.hits:,}" in " ".join(words)


def test_it_ends_with_the_next_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with VM(runcore="subprof") as vm:
        assert "--output" in vm.runcore.report("finished", None)
        vm.run("1;")
        saved = vm.runcore.report("finished", "-my run")
    assert saved.endswith("python -m profiler './-my run'\n") and (tmp_path / "-my run").exists()


def test_names_stay_text_and_fit_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    builder = Builder("a\x1b[2J.src")
    builder.main.emit("closure", builder.sub("line\nbreak " + "長" * 80, []))
    builder.main.emit("call", 0)
    with VM(runcore="subprof", stdout=io.BytesIO()) as vm:
        vm.run(builder)
        summary = vm.runcore.report("finished", None)
    assert "line\\nbreak" in summary and "\x1b" not in summary
    assert max(len(line) + line.count("長") for line in summary.splitlines()) <= 60


@pytest.mark.parametrize("name", ["sample", "subprof"])
def test_a_run_that_saves_nothing_imports_neither_attrs_nor_tabulate(name):
    command = [sys.executable, "-X", "importtime", "-m", "interp", "--runcore", name]
    run = subprocess.run([*command, "programs/fib.txt"], cwd=ROOT, capture_output=True, text=True)
    imported = {line.split()[-1] for line in run.stderr.splitlines() if line.startswith("import ")}
    assert "profiler.formats.summary" in imported and not imported & {"attrs", "tabulate"}
