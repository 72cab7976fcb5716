"""The test suite of Crafting Interpreters, through the command line, by the rules used for clox.

Set CRAFTING_INTERPRETERS to a checkout of github.com/munificent/craftinginterpreters.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests import ROOT

CHECKOUT = os.environ.get("CRAFTING_INTERPRETERS")
NOT_FOR_CLOX = ("benchmark", "scanning", "expressions")
LIFTED_LIMITS = ["loop_too_large", "no_reuse_constants"]
LIFTED_LIMITS += ["too_many_constants", "too_many_locals", "too_many_upvalues"]
NOTE = re.compile(
    r"// (?:expect: ?(?P<output>.*)|expect runtime error: (?P<thrown>.+)"
    r"|(?:\[(?:c )?line (?P<line>\d+)\] )?(?P<refused>Error.*))"
)

pytestmark = pytest.mark.skipif(not CHECKOUT, reason="CRAFTING_INTERPRETERS is not set")


def suite():
    paths = sorted(Path(CHECKOUT).resolve().glob("test/**/*.lox")) if CHECKOUT else []
    return [p for p in paths if p.parent.name not in NOT_FOR_CLOX and p.stem not in LIFTED_LIMITS]


def test_the_suite_is_all_there():
    assert len(suite()) == 241


@pytest.mark.parametrize("path", suite(), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_program(path):
    output, refusals, thrown = [], set(), None
    for number, line in enumerate(path.read_text(encoding="utf-8").split("\n"), 1):
        if not (note := NOTE.search(line)):
            continue
        if note["thrown"]:
            thrown = note["thrown"], f"[line {number}]"
        elif note["refused"]:
            refusals.add(f"[line {note['line'] or number}] {note['refused']}")
        else:
            output.append(note["output"])

    command = [sys.executable, "-m", "interp", str(path)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=ROOT)
    errors = done.stderr.splitlines()
    assert done.stdout.splitlines() == output
    assert done.returncode == (70 if thrown else 65 if refusals else 0), done.stderr
    if thrown:
        assert (errors[0], errors[1].partition(" in ")[0]) == thrown
    else:
        assert set(errors) == refusals
