"""The Lox prompt."""

import io
import os
import pty
import subprocess
import sys

import pytest

from interp import VM
from interp.cli.repl import repl


@pytest.fixture
def session(monkeypatch, capsys):
    def type_in(text):
        monkeypatch.setattr(sys, "stdin", io.StringIO(text))
        with VM(stdout=(out := io.StringIO()), max_ops=10_000) as vm:
            repl(vm)
        return out.getvalue(), capsys.readouterr().err

    return type_in


def test_entries_share_globals_and_show_values(session):
    assert session("var a = 2\na * 3 // six\nnil;\n\nprint a;\n")[0] == "6\n2\n"


def test_an_unfinished_entry_goes_on(session):
    assert session('fun f() {\n\n  return "a\nb";\n}\nf(\n)\n')[0] == "a\nb\n"


def test_errors_end_only_the_entry(session):
    out, err = session("1 +* 2\nnothing\nwhile (true) {}\n(\n\n\n7\n")
    assert out == "7\n"
    for message in ("Error at '*'", "Undefined variable 'nothing'.", "Op limit", "Error at end"):
        assert message in err


def test_a_terminal_gets_the_prompt():
    ours, theirs = pty.openpty()
    os.write(ours, b"6 * 7\nexit(5)\n")
    command = [sys.executable, "-m", "interp", "--lang", "lox"]
    result = subprocess.run(command, stdin=theirs, capture_output=True, timeout=120)
    os.close(ours)
    os.close(theirs)
    assert result.returncode == 5 and b"42\n" in result.stdout
