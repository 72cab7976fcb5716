"""Reads a table of calls."""

from typing import NamedTuple

from jit.records import Place
from profiler.terms import NO_OP, ROOT
from runcores.profiling.decode.places import op_of
from runcores.profiling.native.calls import LAST_LEVEL


class Calls(NamedTuple):
    """A part of one `profiler.model.Call`, with the same fields."""

    caller: int
    caller_level: int
    site: int
    callee: int
    callee_level: int
    calls: int
    ops: int
    ticks: int
    outer_ops: int
    outer_ticks: int


def calls_from(
    site: Place | None, callee: int, levels: tuple[int, int, bool], calls: int, *costs: int
) -> Calls:
    """Past the last level, a frame below holds the cost already."""
    caller_level, level, is_nested = levels
    caller = (site.sub.number, caller_level, op_of(site)) if site else (ROOT, 0, NO_OP)
    own, outer = (0, 0) if level > LAST_LEVEL else costs, (0, 0) if is_nested else costs
    return Calls(*caller, callee, min(level, LAST_LEVEL), calls, *own, *outer)
