"""Tables that fit a terminal."""

from collections.abc import Sequence

from tabulate import tabulate

from profiler.support.wording import clip, terminal_width

_ROOM_FOR_TEXT = 40  # for a qualified name and its place


def table(rows: Sequence[dict[str, str]], spare: Sequence[str] = ()) -> str:
    """Columns of figures, then one of text, clipped to the terminal.

    The `spare` columns are given up, in order, for as long as the text is short of room.
    """
    if not rows:
        return "(none)"
    width = terminal_width()
    *figures, text = rows[0]
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) + 2 for name in figures}
    longest = max(len(text), *(len(row[text]) for row in rows))
    for name in spare:
        if sum(widths.values()) + min(longest, _ROOM_FOR_TEXT) > width:
            widths.pop(name, None)
    room = max(width - sum(widths.values()), 12)
    # The heading goes in as two rows, because tabulate would pad a real one with room we need.
    rule = ["-" * (used - 2) for used in widths.values()] + ["-" * min(longest, room)]
    body = [[*(row[name] for name in widths), clip(row[text], room)] for row in rows]
    align = ["right"] * len(widths) + ["left"]
    heading = [*widths, text]
    return tabulate([heading, rule, *body], tablefmt="plain", colalign=align, disable_numparse=True)
