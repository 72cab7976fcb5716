"""Reads what a program's comments say that it does.

=> TEXT            the next line of output
error: TEXT        what it throws and doesn't catch, `(op limit)` or `(exit N)`
trace: f:3 g:7*2   the subs and lines of the traceback, with a count for repeats
stderr: TEXT       the next line of standard error
input: TEXT        its input, with the escapes of an assembly string
max ops: N         its op limit
"""

import re
from functools import cache
from typing import NamedTuple

from interp.bytecode.literals import read_string
from interp.bytecode.program import Program
from tests import ROOT
from tests.fuzz import reference
from tests.support import engines

NOTE = re.compile(r"(?://|#) (=>|error:|trace:|stderr:|input:|max ops:) ?(.*)")


class Sample(NamedTuple):
    program: Program
    max_ops: int | None
    input: bytes
    expected: reference.Outcome  # with no op count


def programs_in(folder):
    return sorted(path for path in (ROOT / folder).iterdir() if path.suffix in (".lox", ".txt"))


@cache
def read(path):
    text = path.read_text(encoding="utf-8")

    def notes(key):
        return [note for found, note in NOTE.findall(text) if found == key]

    def lines(key):
        return "".join(f"{note}\n" for note in notes(key)).encode()

    error, trace = "".join(notes("error:")), []
    for name, line, count in re.findall(r"(\w+):(\d+)\*?(\d*)", " ".join(notes("trace:"))):
        trace += [(name, int(line))] * int(count or 1)
    error = error if error.startswith("(") else error.encode() or None
    return Sample(
        engines.compile_text(text, path.name),
        next(map(int, notes("max ops:")), None),
        read_string('"' + "".join(notes("input:")) + '"'),
        reference.Outcome(lines("=>"), error, trace, None, lines("stderr:")),
    )
