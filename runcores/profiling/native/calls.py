"""How calls are filed by recursion level, for the counting hooks and the sampler alike.

A frame's *level* is the number of activations of its sub below it. An *edge* is all the calls from
one line to one callee, and a call is *nested* if another of its edge is open below it. Leaving out
the nested calls gives an edge its cost once, as leaving out the higher levels does for a sub.
"""

from interp.lowering import Struct, address, inline
from interp.native.state.code import Code, Step
from runcores.profiling.native.table import Table, TableRow, row

LAST_LEVEL = 31
LEVEL_BITS = 6  # room for one more, which stands for all that are past the last


class Site(Struct):
    """What `StepInfo.scratch` points to, at least at each step that calls."""

    line: int  # the sub's first call on the same line, or 0 if the step is not a call


class Cost(TableRow):
    """In a table of calls: those from step `a` to the Code `b`, whose `levels` are `c`."""

    calls: int
    ops: int  # inclusive
    ticks: int


@inline
def levels(caller: int, callee: int, nested: bool) -> int:
    both = min(caller, LAST_LEVEL) << LEVEL_BITS | min(callee, LAST_LEVEL + 1)
    return both << 1 | int(nested)


def read_levels(word: int) -> tuple[int, int, bool]:
    return word >> LEVEL_BITS + 1, word >> 1 & (1 << LEVEL_BITS) - 1, bool(word & 1)


@inline
def edge_row(edges: Table, site: Step, code: Code) -> int:
    return address(row(edges, Site(site.info.scratch).line, address(code), 0))
