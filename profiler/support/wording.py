"""Numbers and untrusted names as text that fits a terminal."""

import os
import sys
import textwrap
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_destination = ContextVar[int | None]("destination", default=1)


def printable(text: str) -> str:
    """Escape whatever could end a line, or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def place(file: str, line: int, column: int = 0) -> str:
    """A position without its folders, which would crowd out everything else."""
    return printable(file.rpartition("/")[2]) + "".join(f":{n}" for n in (line, column) if n)


def duration(seconds: float) -> str:
    if not seconds:
        return "0"
    for unit, scale in ("s", 1.0), ("ms", 1e-3), ("us", 1e-6):
        if abs(seconds) >= scale * 0.9995:
            value = seconds / scale
            return f"{value:.3g} {unit}" if abs(value) < 999 else f"{value:,.0f} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def size(count: int) -> str:
    for unit, scale in ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return f"{count} B"


def percent(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def terminal_width() -> int:
    """A file has no limit, and nor has a pipe, unless `COLUMNS` sets one."""
    descriptor, columns = _destination.get(), os.environ.get("COLUMNS", "")
    if descriptor is None:
        return sys.maxsize
    if columns.isdecimal() and int(columns):
        return int(columns)
    return (
        (os.get_terminal_size(descriptor).columns or 100) if os.isatty(descriptor) else sys.maxsize
    )


@contextmanager
def writing_to(descriptor: int | None) -> Iterator[None]:
    """Meanwhile, text is fitted to this in place of stdout. None stands for a file."""
    token = _destination.set(descriptor)
    try:
        yield
    finally:
        _destination.reset(token)


def wrap(text: str) -> str:
    width = max(terminal_width(), 20)
    return textwrap.fill(text, width, subsequent_indent="  ", break_on_hyphens=False)


def clip(text: str, width: int) -> str:
    used = kept = 0
    for character in text:
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        kept += used <= width - 3
        if used > width:
            return text[:kept] + "..."
    return text
