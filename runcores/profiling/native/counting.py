"""The hooks that count calls, inclusive ops and allocated bytes.

They are copied into compiled code at every call, inlined ones included, so each does little:

- `Code.scratch` counts the sub's activations, which gives a frame's recursion level.
- `StepInfo.scratch` is the step's tally for the callee that it last called. After a tally comes a
  square of edges, one for each pair of levels, so that recursion needs no search and no branch.
- `Frame.scratch` is the edge that the frame came by. A call subtracts the running total of ops from
  it, and the return adds the total back.
- A finished inlined call's ops are known, so it only counts itself in a square of its own.

That is right only for an edge that is open once at a time. So all frames past the last level share
one more column, of which only the calls are read: a frame below them holds their cost already.
"""

from interp.lowering import Ptr, Struct, address, inline, native, size_of, unlikely
from interp.native.heap.state import Frame
from interp.native.state.code import Code, Step
from interp.native.state.thread import Thread
from runcores.profiling.native.table import Table, TableRow, find

LAST_LEVEL = 3
SIDE = LAST_LEVEL + 2  # of the square of edges


class Edge(Struct):
    calls: int
    ops: int
    ticks: int


class Tally(TableRow):
    """Costs of the step `a`, while its latest callee was the Code `b`. Reports add them up."""

    allocated: int
    # Exact ticks, in the order of profiler.model.Tier
    interpreted: int
    compiled: int
    collector: int
    builtin: int
    ends_in_call: int  # the steps from here to the next line hook do


TALLY_WITH_EDGES = size_of(Tally) + SIDE * SIDE * size_of(Edge)


class Counters(Struct):
    """What `tc.runcore` points to."""

    tallies: Table  # of the steps that have called something
    spare: Tally  # takes the calls that a full table has no room for


@inline
def count_call(tc: Thread, frame: Frame, code: Code) -> None:
    info = tc.site.info
    tally = Tally(info.scratch)
    if unlikely(tally.b != address(code)):
        tally = change_callee(tc, tc.site, code)
    row, activations = min(info.code.scratch, SIDE - 1), code.scratch
    edge = Edge(address(tally + 1)) + (row * SIDE + min(activations, SIDE - 1))
    code.scratch = activations + 1
    frame.scratch = address(edge)
    edge.calls += 1
    edge.ops -= tc.ops


@native
def change_callee(tc: Thread, site: Step, code: Code) -> Tally:
    counters = Counters(tc.runcore)
    tally = Tally(address(find(counters.tallies, address(site), address(code), 0, True)))
    if not tally:
        return counters.spare
    tally.ends_in_call = Tally(site.info.scratch).ends_in_call
    site.info.scratch = address(tally)
    return tally


@inline
def count_return(tc: Thread, frame: Frame, code: Code) -> None:
    code.scratch -= 1
    Edge(frame.scratch).ops += tc.ops


@inline
def count_inlined_call(tc: Thread, caller: Code, callee: Code, square: Ptr[int]) -> None:
    square[min(caller.scratch, SIDE - 1) * SIDE + min(callee.scratch, SIDE - 1)] += 1


@inline
def count_allocation(tc: Thread, step: Step, size: int) -> None:
    Tally(step.info.scratch).allocated += size
