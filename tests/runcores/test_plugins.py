"""The two example plug-ins."""

import ast
import io
import json
import subprocess
import sys

import pytest

import runcores
from interp import VM
from tests import ROOT
from tests.support.runs import every_tier

COVERAGE = "programs.runcores.coverage:Coverage"
DEBUGGER = "programs.runcores.debugger:Debugger"
PROGRAM = """\
fun classify(n) {
  var half = n / 2;
  if (n < 0)
    return "negative";
  if (n == 900)
    return "rare";
  return "usual";
}
for (var i = 0; i < 1000; i = i + 1)
  classify(i);
print "done";
"""


def run(tmp_path, *options, commands=""):
    (tmp_path / "a.lox").write_text(PROGRAM)
    command = [sys.executable, "-m", "interp", *options, tmp_path / "a.lox"]
    result = subprocess.run(command, cwd=ROOT, input=commands, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr
    return result.stderr.replace(f"{tmp_path}/", "")


@every_tier
def test_coverage_is_the_same_in_every_tier(jit):
    with VM(runcore=COVERAGE, jit=jit, stdout=io.BytesIO()) as vm:
        vm.run(PROGRAM, file="a.lox")
        lines = vm.runcore.lines()["a.lox"]
        assert bool(vm.jit and vm.jit.compilations) == bool(jit)
    assert lines == {line: line != 4 for line in (1, 2, 3, 4, 5, 6, 7, 9, 10, 11)}


def test_coverage_from_the_command_line(tmp_path):
    summary = run(tmp_path, "--runcore", COVERAGE, "--output", tmp_path / "lines.json")
    assert summary == "a.lox: 9 of 10 lines ran; missed 4\n"
    (lines,) = json.loads((tmp_path / "lines.json").read_text()).values()
    assert (lines["4"], lines["6"]) == (False, True)


def test_a_debugging_session(tmp_path):
    commands = "break 6, continue, print half, print i, where, step, next, step, locals, what"
    said = run(tmp_path, "--runcore", DEBUGGER, commands=commands.replace(", ", "\n"))
    assert said.replace("(debug) ", "").splitlines() == [
        "a.lox:1 in script",
        "a.lox:6 in classify",
        "half = 450.0",
        "no local i",
        "a.lox:6 in classify",
        "a.lox:10 in script",
        "a.lox:9 in script",
        "a.lox:9 in script",
        "a.lox:10 in script",
        "i = 901.0",
        "break LINE, step, next, continue, print NAME, locals, where",
    ]


@pytest.mark.parametrize("file", ["coverage.py", "debugger.py"])
def test_the_examples_use_only_the_public_interface(file):
    for node in ast.walk(ast.parse((ROOT / "programs/runcores" / file).read_text())):
        if isinstance(node, ast.Import):
            assert {each.name for each in node.names} <= sys.stdlib_module_names
        elif isinstance(node, ast.ImportFrom) and node.module not in sys.stdlib_module_names:
            assert node.module == "runcores"
            assert {each.name for each in node.names} <= set(runcores.__all__)
        elif isinstance(node, ast.Attribute):
            assert not node.attr.startswith("_")
