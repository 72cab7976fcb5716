"""What a profiling runcore records. A dump is this model as JSON, field for field.

A runcore fills in a `Profile`, and saves it with `profiler.dump.save`. Nothing is stored that
reports can work out: the costs of lines and subs are sums over ops, and a line ran as often as the
most executed of a sub's ops on it.

A sub is referred to by its index in `Profile.subs`, since names repeat, and an op by its index in
`Sub.ops`. Numbers are plain Python ints and floats, never negative except for the markers in
`profiler.terms`. `profiler.dump.check` tests a profile against these rules.
"""

from typing import Literal

from attrs import Factory, define

from profiler.terms import CUT as CUT
from profiler.terms import NO_OP as NO_OP
from profiler.terms import ROOT as ROOT
from profiler.terms import Ticks, no_ticks
from profiler.terms import Tier as Tier
from profiler.timeline import Timeline

MAX_DEPTH = 1024  # the most nodes on a path through `Profile.stacks`


@define
class Op:
    """An instruction and its own cost, wherever it ran: interpreted, compiled or inlined.

    Built-ins and collections are not callees. Their time is on the op that ran them, in their
    tier. Time at the implicit return after a sub's last op goes on that op.
    """

    text: str  # as disassembled: "load n"
    file: str
    line: int
    asm_line: int = 0  # in `Profile.program`; 0 if the program was not assembled from text
    count: int = 0  # times executed; 0 unless `Profile.counted`
    ticks: Ticks = Factory(no_ticks)
    allocated: int = 0  # bytes
    column: int = 0  # if it is known


@define
class Sub:
    name: str
    file: str
    line: int
    ops: list[Op] = Factory(list)  # all of them, whether or not they ran
    qualified_name: str = Factory(lambda sub: sub.name, takes_self=True)  # what reports call it


@define
class Call:
    """All the calls from one site to one callee, at one pair of recursion levels.

    A frame's level is the number of activations of its sub already on the stack, up to a cap of
    the runcore's choosing (at least 1). A call past the cap is counted at the cap, but adds nothing
    to `ops` and `ticks`: a frame below it holds that cost already.

    A tail call closes the caller's frame, then opens an edge from the tail-calling site. So nothing
    is counted twice in a sub's inclusive cost, which is the sum of the edges into its level 0.

    The `outer` costs leave out the calls made while another from the same line to the same callee
    was open. So their sum over all levels counts recursion once, and they go on past the cap.

    Each entry to the top level is `Call(ROOT, 0, NO_OP, sub, 0, ...)`.
    """

    caller: int
    caller_level: int
    site: int  # the calling op, in the caller
    callee: int
    callee_level: int
    calls: int = 0
    ops: int = 0  # inclusive
    ticks: int = 0  # inclusive, all tiers together
    outer_ops: int = 0  # like the next, known only if `Profile.folded`
    outer_ticks: int = 0

    @property
    def key(self) -> tuple[int, int, int, int, int]:
        return self.caller, self.caller_level, self.site, self.callee, self.callee_level


@define
class StackNode:
    """A frame in a tree of stacks. A parent comes before its children in the list.

    A sample adds its ticks to the node of its top frame and to that frame's `Op.ticks`, so the
    tree and the ops have the same total. A stack that is too deep, or that would make the tree too
    big, keeps its root and its top with `StackNode(parent, CUT, NO_OP)` between them.

    If `Profile.folded`, a stack has only each sub's outermost frame, that frame's caller, and the
    top frame, with neighbours of one sub made one. So every sub that was running is in it.
    """

    parent: int  # an index in the same list, or ROOT
    sub: int
    op: int  # what the frame was running: a call, unless it was on top
    ticks: Ticks = Factory(no_ticks)  # with this frame on top
    ops: int = 0  # likewise, in `Profile.paths`


@define
class Compile:
    sub: int
    loop_line: int = 0  # the source line of the loop compiled; 0 for the whole function
    seconds: float = 0.0
    code_size: int = 0  # bytes
    inlined: list[int] = Factory(list)  # subs


@define
class Deopt:
    """All the failures of one guard for one reason. `sub` owns the op, even if it was inlined."""

    sub: int
    op: int
    expected: str
    found: str
    count: int = 1


@define
class Error:
    message: str = ""
    file: str = ""
    line: int = 0


@define
class Thread:
    """One guest thread's part of a run. `profiler.merge.of_threads` puts them together."""

    name: str
    profile: "Profile"  # it has no threads, and may leave its sources to the whole
    waiting_seconds: float = 0.0


@define(kw_only=True)
class Profile:
    runcore: str
    program: str  # the file that was run
    ending: str = "finished"  # or a short phrase: "runtime error", "op limit", "interrupted"
    error: Error = Factory(Error)  # the one that ended the run, if one did
    counted: bool  # ops and calls were counted: true for `subprof`, false for `sample`
    wall_seconds: float = 0.0
    tick_method: Literal["sampled", "exact"] = "sampled"
    seconds_per_tick: float = 1e-9
    rate: float = 0.0  # samples asked for each second; like the next two, 0 with exact ticks
    samples: int = 0
    lost_samples: int = 0
    folded: bool = False  # see `Call` and `StackNode`. It is false only of older dumps.
    last_level: int = 3  # the cap on a call's levels
    sources: dict[str, str] = Factory(dict)  # each file's text, where it is known
    subs: list[Sub] = Factory(list)
    calls: list[Call] = Factory(list)  # empty unless `counted` or `folded`
    stacks: list[StackNode] = Factory(list)  # sampled, so empty with exact ticks
    paths: list[StackNode] = Factory(list)  # counted, by sub alone, with any exact ticks
    compiles: list[Compile] = Factory(list)
    deopts: list[Deopt] = Factory(list)
    timeline: Timeline = Factory(Timeline)
    threads: list[Thread] = Factory(list)  # if there were several. All of the above is their sum.

    def is_tail_call(self, call: Call) -> bool:
        site = call.site != NO_OP and self.subs[call.caller].ops[call.site]
        return bool(site and site.text.startswith("tail_"))
