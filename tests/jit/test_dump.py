"""`--jit-dump` shows each stage of a compile beside its source."""

import io
import os
import subprocess
import sys

import pytest

from interp import VM, JitOptions
from tests import ROOT

SOURCE = """fun scale(x) {
  return x * 1.5; // \x1b[2J
}
fun other(x) { return x; }
for (var i = 0; i < 3000; i = i + 1) scale(i + 0.5);
for (var i = 0; i < 3000; i = i + 1) other(i);
"""


def dumped(capsys, **options):
    with VM(jit=JitOptions(**options), stdout=io.BytesIO()) as vm:
        vm.run(SOURCE, file="p.lox")
    return capsys.readouterr().err


@pytest.mark.parametrize("stage", ["ir", "llvm", "asm"])
def test_the_multiplication_is_under_its_line(capsys, stage):
    text = dumped(capsys, dump=stage, sub="scale", osr=False)
    assert text.startswith("== scale (p.lox:1): hot after 1,024 calls") and text.count("==") == 1
    (part,) = (each for each in text.split(";; ") if "mul" in each)
    assert part.startswith("p.lox:2  return x * 1.5;") and "\x1b" not in text


def test_a_sub_is_also_shown_where_it_is_inlined(capsys):
    titles = [
        line.split(": ")[0]
        for line in dumped(capsys, dump="ir", sub="scale").split("\n")
        if line.startswith("==")
    ]
    assert titles == ["== scale (p.lox:1)", "== script (p.lox:1), the loop at line 5"]
    assert "the loop at line 6" in dumped(capsys, dump="ir")


def test_an_unknown_stage_is_refused():
    with pytest.raises(ValueError, match="'ir', 'llvm' or 'asm'"):
        VM(jit=JitOptions(dump="ssa"))


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("--jit-dump ir --sub scale", 0, "== scale"),
        ("--jit-dump ir --sub scael", 0, "nothing was compiled for a sub named 'scael'"),
        ("--jit-dump asm --jit-limit 0", 0, "nothing was compiled"),
        ("--runcore trace --jit-eager --jit-dump ir", 0, "this runcore has no JIT"),
        ("--sub scale", 2, "--sub goes with --jit-dump"),
        ("--jit-dump ir --no-jit", 2, "--no-jit can't go with"),
        ("--jit-dump ssa", 2, "invalid choice"),
    ],
)
def test_the_command_line(tmp_path, options, code, message):
    (tmp_path / "p.lox").write_text(SOURCE)
    command = [sys.executable, "-m", "interp", *options.split(), tmp_path / "p.lox"]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(ROOT)}
    )
    assert (done.returncode, done.stdout) == (code, "") and message in done.stderr
