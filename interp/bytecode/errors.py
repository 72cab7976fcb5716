"""The base of every error that the package raises, and the errors found before a program runs."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

EXCERPT_WIDTH = 100
MAX_CHOICES = 1000  # comparing words is slow, and a huge program must still be refused quickly


class Error(Exception):
    """Something is wrong with a guest program, or with how the VM is being used."""


class Diagnostic(NamedTuple):
    """One fault in a program. Lines and columns count from 1, and 0 means unknown."""

    file: str
    line: int
    column: int
    message: str
    heading: str = ""  # a language's own way to start the line, in place of `file:line`

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        place += f":{self.column}" if self.line and self.column else ""
        return f"{self.heading or place}: {self.message}"


class CompileError(Error):
    """A program was refused. `str` gives one line for each diagnostic."""

    def __init__(
        self, diagnostics: Iterable[Diagnostic], sources: Mapping[str, str] | None = None
    ) -> None:
        self.diagnostics = list(diagnostics)
        self.sources = dict(sources or {})
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

    def pretty(self) -> str:
        """The text for a terminal: each message with its file, its source line and a caret."""
        files = {file: text.split("\n") for file, text in self.sources.items()}
        out = []
        for diagnostic in self.diagnostics:
            file, line, column, _, heading = diagnostic
            out.append(str(diagnostic))
            if heading:
                out.append(f"  in {file}:{line}" + (f":{column}" if column else ""))
            lines = files.get(file, [])
            if 0 < line <= len(lines):
                out += _excerpt(lines[line - 1].rstrip(), line, column)
        return "\n".join(out)


def _excerpt(text: str, line: int, column: int) -> list[str]:
    caret = column - 1 if column else len(text) - len(text.lstrip())
    start = 0 if caret < EXCERPT_WIDTH else caret - EXCERPT_WIDTH // 2
    # One space for each tab or control character keeps the caret in line and the terminal sane.
    shown = "".join(c if c.isprintable() else " " for c in text[start : start + EXCERPT_WIDTH])
    margin = f"  {line} "
    return [f"{margin}| {shown}", f"{' ' * len(margin)}| {' ' * (caret - start)}^"]


def suggest(word: str, choices: Iterable[str], likeness: float = 0.5) -> str:
    """The end of a message about a misspelt word: the nearest choice, if any is near."""
    from difflib import get_close_matches  # slow to import, and only errors need it

    nearest = get_close_matches(word[:80], list(islice(choices, MAX_CHOICES)), 1, likeness)
    return f"; did you mean '{nearest[0]}'?" if nearest else ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def wrong_operands(op: str, wanted: Iterable[str], given: int) -> str:
    takes = " and ".join(f"a {word}" for word in wanted) or "no operand"
    return f"'{op}' takes {takes}, but was given {plural(given, 'operand') if given else 'none'}"
