"""The tutorial's language works, and the manual's examples say what really happens."""

import doctest
import re
import subprocess
import sys

import pytest

from interp import VM, CompileError, GuestError
from interp.cli.options import _parser
from tests import ROOT

FOLDER = ROOT / "programs/tutorial"
TINY = "programs.tutorial.tiny:Tiny"


def page(name):
    return (ROOT / name).read_text(encoding="utf-8")


def run(text):
    with VM() as vm:
        vm.run(text, lang=TINY, file="t.tiny")


def test_the_example_is_profiled_by_its_own_lines(tmp_path, capsys):
    from profiler.cli import main

    dump = str(tmp_path / "collatz.json")
    command = [sys.executable, "-m", "interp", "--lang", TINY, FOLDER / "collatz.tiny"]
    command += ["--runcore", "subprof", "--output", dump]
    assert subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout == "261\n"
    assert main([dump, "--by", "line"]) == 0
    report = capsys.readouterr().out
    rows = re.findall(r"([\d,]+) +([\d,]+) .*(collatz\.tiny:\d+) ", page("docs/tutorial.md"))
    assert len(rows) >= 3
    for ops, hits, place in rows:
        assert re.search(f"{ops} +{hits} .*{place} ", report)


def test_tail_calls_integers_and_branches(capsys):
    run("(define (down n) (if (= n 0) -7 (down (- n 1)))) (/ (down 1000000) (if (< 1 2) 2 0))")
    assert capsys.readouterr().out == "-4\n"


def test_a_runtime_error_has_the_source_line():
    with pytest.raises(GuestError) as caught:
        run("(define (square n)\n  (* n\n     n))\n(square 4000000000)")
    assert str(caught.value) in page("docs/tutorial.md")


@pytest.mark.parametrize("text", ["(", ")", "()", "(if 1)", "(define (f 1) 2)", "9" * 20])
def test_a_bad_program_is_refused(text):
    with pytest.raises(CompileError, match="^t.tiny:1:1: "):
        run(text)


def test_the_tutorial_quotes_the_real_code():
    blocks = re.findall(r"```python\n(.*?)```", page("docs/tutorial.md"), re.DOTALL)
    source = " ".join(page("programs/tutorial/tiny.py").split())
    assert page("programs/tutorial/tiny.py").count("\n") < 150
    assert blocks and all(" ".join(block.split()) in source for block in blocks)


@pytest.mark.parametrize("name", ["docs/embedding.md", "docs/limits.md", "docs/memory.md"])
def test_the_manuals_sessions(name):
    text = "\n".join(re.findall(r"```pycon\n(.*?)```", page(name), re.DOTALL))
    test = doctest.DocTestParser().get_doctest(text, {}, name, name, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted and not failed


def test_every_option_is_in_the_manual():
    flags = set(re.findall(r"--[a-z-]+", _parser().format_help()))
    assert flags <= set(re.findall(r"--[a-z-]+", page("docs/command-line.md")))
