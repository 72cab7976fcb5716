"""Installed languages, on the command line."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from interp import VM, UsageError
from interp.cli import main, options
from tests import ROOT

NEED = 'load_global need\npush "late"\ncall 1\ncall 0\n'
NEED += "push LOUD\nload_global args\ncall 0\nlist 3\nprint"
PLUG_INS = """
from tests.support.lazy import Lazy
class Greedy(Lazy): suffixes, options = [".txt", ".lox", ".both"], {"disasm": {}}
class Rival(Lazy): suffixes = [".both"]
class Careless(Lazy): suffixes = ".careless"
"""
ENTRY_POINTS = """
[interp.languages]
lazy = tests.support.lazy:Lazy
greedy = plug_ins:Greedy
rival = plug_ins:Rival
careless = plug_ins:Careless
lox = plug_ins:Rival
broken = nowhere:Broken
"""


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch, in_a_folder_of_its_own):
    info = tmp_path / "site" / "plug_ins-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: plug-ins\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (info.parent / "plug_ins.py").write_text(PLUG_INS)
    monkeypatch.syspath_prepend(info.parent)
    Path("lib.d").mkdir()
    Path("lib.d/late.lazy").write_text("push 7\nret")
    Path("p.lazy").write_text(NEED)
    yield
    sys.modules.pop("plug_ins", None)


def run(line, *python):
    environment = os.environ | {"PYTHONPATH": f"{ROOT}:site"}
    command = [sys.executable, *python, "-m", "interp", *line.split()]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout, done.stderr


def test_a_file_needs_no_lang_and_a_second_run_compiles_nothing():
    for _ in range(2):
        code, out, err = run("--load-path none:lib.d --loud p.lazy -- a --loud", "-X", "importtime")
        assert (code, out) == (0, "[7, true, [a, --loud]]\n")
    assert "interp.vm" in err and "bytecode.assembler" not in err and "lox.parser" not in err


@pytest.mark.parametrize(
    "line",
    [
        "--lang lazy --load-path a:b.lox p.txt",
        "--load-path a:b.lox p.lazy",
        "p.lazy --load-path=a:b.lox --max-ops 5",
        "--output o.lazy p.lazy --load-path a:b.lox",
        "--load-path a:b.lox --lang tests.support.lazy:Lazy -",
    ],
)
def test_a_languages_options_go_anywhere(line):
    parsed = options.parse(line.split())
    assert parsed.program in ("p.txt", "p.lazy", "-")
    assert vars(main.make_language(parsed)) == {"load_path": ["a", "b.lox"], "loud": False}


def test_another_languages_option_is_refused(capsys):
    with pytest.raises(SystemExit, match="2"):
        options.parse("--load-path a.lazy p.lox".split())
    assert "unrecognized arguments: --load-path" in capsys.readouterr().err


def test_the_help_has_each_language_and_its_options(capsys):
    with pytest.raises(SystemExit, match="0"):
        options.parse(["--help", "--lang", "programs.tutorial.tiny:Tiny"])
    text = " ".join(capsys.readouterr().out.split())
    assert "--lang lazy (.lazy): Assembly that loads on demand. --load-path LOAD_PATH where" in text
    assert "tiny:Tiny (.tiny): A Lisp" in text and "--lang broken: can't load" in text


def test_disassembly_needs_no_set_up(capfd):
    assert main.run(options.parse("p.lazy --disasm --loud --load-path none".split())) == 0
    assert "push true" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--lang broken p.lazy", r"language 'broken' \(nowhere:Broken\): ModuleNotFoundError"),
        ("p.broken", r"can't load the language 'broken'"),
        ("p.broken --its-own 1", r"can't load the language 'broken'"),
        ("p.careless", "suffixes of 'plug_ins:Careless' must be a list"),
        ("p.both", "greedy and rival each claim p.both"),
        ("--lang none p", "choose from asm, lox, som, broken, careless, greedy, lazy, rival,"),
        ("--lang greedy p --loud", "failed in options: .*conflicting option string: --disasm"),
    ],
)
def test_a_language_that_cannot_be_used(line, message):
    with pytest.raises(UsageError, match=message):
        main.run(options.parse(line.split()))


def test_an_unclaimed_suffix_is_assembly_even_beside_a_broken_plug_in():
    Path("p.asm").write_text("push 1\nret")
    with VM() as vm, pytest.warns(RuntimeWarning, match="taking p.asm as assembly, but "):
        assert vm.run(Path("p.asm")) == 1


@pytest.mark.parametrize(("file", "text"), [("p.lox", "print 1;"), ("p.txt", "push 1\nprint")])
def test_a_bundled_suffix_looks_at_no_plug_in(file, text):
    Path(file).write_text(text)
    code, out, err = run(file, "-X", "importtime")
    assert (code, out) == (0, "1\n")
    assert "importlib.metadata" not in err and "argparse" not in err and "plug_ins" not in err


def test_a_refusal_to_start():
    assert run("p.lazy --load-path x") == (2, "", "interp: no folder of the load path exists\n")


def test_a_late_compile_error_ends_the_command_as_one_and_the_dump_is_saved():
    Path("late.lazy").write_text("\n  ?")
    code, out, err = run("p.lazy --runcore subprof --output o")
    assert (code, out) == (65, "") and err.startswith("./late.lazy:2:3: what?\n")
    profile = json.loads(Path("o").read_text())["profile"]
    assert (profile["program"], profile["ending"]) == ("p.lazy", "compile error")
