"""Finds what some machine code stands for."""

from bisect import bisect_right
from functools import cache

from jit.backend.line_table import line_table
from jit.records import Compilation, Position


class CodeMap:
    def __init__(self, compilations: list[Compilation]) -> None:
        self._sorted = sorted(compilations, key=lambda each: each.start)
        self._starts = [each.start for each in self._sorted]
        self._rows = cache(line_table)

    def at(self, machine_pc: int) -> tuple[Compilation, Position] | None:
        """None if it isn't in any of these compilations."""
        after = bisect_right(self._starts, machine_pc)
        found = self._sorted[after - 1] if after else None
        if not found or machine_pc >= found.start + found.size:
            return None
        rows = self._rows(found.object_code)
        return found, interrupted_at(machine_pc - found.start, rows, found.positions)


def interrupted_at(offset: int, rows: list[tuple[int, int]], positions: list[Position]) -> Position:
    """What was running when an interrupt stopped the code here.

    A slow instruction finishes first, so that is the one before, unless a jump may have come.
    """
    here, earlier = (
        positions[rows[max(bisect_right(rows, (at, len(positions))) - 1, 0)][1]]
        for at in (offset, offset - 1)
    )
    return earlier if earlier.block == here.block else here
