"""Numbers and untrusted names as text, and tables that fit a terminal."""

import shutil
import unicodedata
from collections.abc import Sequence

from tabulate import tabulate

_ROOM_FOR_TEXT = 32


def printable(text: str) -> str:
    """Escape whatever could end a line, or drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def place(file: str, line: int) -> str:
    """A position without its folders, which would crowd out everything else."""
    return f"{printable(file.rpartition('/')[2])}:{line}"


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


def table(rows: Sequence[dict[str, str]], spare: Sequence[str] = ()) -> str:
    """Columns of figures, then one of text, clipped to the terminal.

    The `spare` columns are given up, in order, for as long as the text is short of room.
    """
    if not rows:
        return "(none)"
    width = shutil.get_terminal_size((100, 24)).columns
    *figures, text = rows[0]
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) + 2 for name in figures}
    longest = max(len(text), *(len(row[text]) for row in rows))
    for name in spare:
        if sum(widths.values()) + min(longest, _ROOM_FOR_TEXT) > width:
            widths.pop(name, None)
    room = max(width - sum(widths.values()), 12)
    # The heading goes in as two rows, because tabulate would pad a real one with room we need.
    rule = ["-" * (used - 2) for used in widths.values()] + ["-" * min(longest, room)]
    body = [[*(row[name] for name in widths), _clip(row[text], room)] for row in rows]
    align = ["right"] * len(widths) + ["left"]
    heading = [*widths, text]
    return tabulate([heading, rule, *body], tablefmt="plain", colalign=align, disable_numparse=True)


def _clip(text: str, width: int) -> str:
    used = kept = 0
    for character in text:
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        kept += used <= width - 3
        if used > width:
            return text[:kept] + "..."
    return text
