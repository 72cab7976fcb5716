"""The hooks for exact ticks, which read the cycle counter at each op, call and return.

The time between two readings is a *stretch*, and goes to the step that began it. No hook marks a
collection or a built-in, so a stretch is put whole in the tier that must have taken most of it.
"""

from interp.lowering import Ptr, Struct, address, inline, native, unlikely
from interp.lowering.intrinsics import cycles
from interp.lowering.types import offset_of
from interp.native.heap.state import COMPILED, Frame
from interp.native.heap.timing import now as nanoseconds
from interp.native.state.code import Code, Step
from interp.native.state.thread import Thread
from profiler.terms import Tier
from runcores.profiling.native.counting import Counters, Tally, close_call, open_call
from runcores.profiling.native.timeline import Strip, add_sample

TICKS_OFFSET = offset_of(Tally, "interpreted")
MILLISECOND = 1_000_000
COLLECTOR, BUILTIN = int(Tier.COLLECTOR), int(Tier.BUILTIN)


class Stretch(Struct):
    """Where one frame's time is going."""

    tally: Tally
    step: Step
    tier: int
    nesting: int  # when it began. If that has grown, a built-in is calling back.
    calling: bool  # it is a call, and so of a built-in unless a frame begins


class Clock(Counters):
    top: Stretch  # in a row, with one for each frame and one for the host
    last: int  # the latest reading
    collections: int  # there had been by then
    strip: Strip  # the timeline's samples
    sampled: int  # the reading at the latest of them...
    sampled_at: int  # ...and the time
    due: int


@native(cold=True)
def sample_stretch(tc: Thread, clock: Clock, tier: int) -> None:
    """About once a millisecond, the stretch that has just ended stands for them all."""
    at, wait = nanoseconds(tc), 1000
    if clock.sampled_at:
        elapsed = at - clock.sampled_at
        add_sample(clock.strip, at, elapsed, MILLISECOND, address(clock.top.step), tier)
        wait = (clock.last - clock.sampled) // (elapsed // 1000 + 1) * 1000
    clock.sampled, clock.sampled_at, clock.due = clock.last, at, clock.last + wait


@inline
def read_clock(tc: Thread, in_builtin: bool) -> Clock:
    clock, collections = Clock(tc.runcore), tc.heap.minor_collections + tc.heap.major_collections
    tier = BUILTIN if in_builtin else clock.top.tier
    if collections != clock.collections:
        tier, clock.collections = COLLECTOR, collections
    now = max(cycles(), clock.last)  # the thread may have moved to a core whose counter is behind
    Ptr[int](address(clock.top.tally) + TICKS_OFFSET)[tier] += now - clock.last
    clock.last = now
    if unlikely(now >= clock.due):
        sample_stretch(tc, clock, tier)
    return clock


@inline
def begin(tc: Thread, stretch: Stretch, step: Step) -> None:
    stretch.tally, stretch.nesting = Tally(step.info.scratch), tc.native.nesting
    stretch.step = step
    stretch.tier, stretch.calling = tc.frame.pc & COMPILED, stretch.tally.may_run_builtin != 0


# Reading the counter costs more than a call does, so compiled code gets only the calls.
@native
def next_op(tc: Thread, step: Step) -> None:
    begin(tc, read_clock(tc, Clock(tc.runcore).top.calling).top, step)


@native
def enter_frame(tc: Thread, code: Code, calls: int) -> None:
    caller = Clock(tc.runcore).top
    caller.calling = tc.native.nesting > caller.nesting or caller.tier == BUILTIN
    clock = read_clock(tc, caller.calling)
    visit = open_call(clock, tc.site, code, calls, tc.ops)
    visit.link.ticks -= clock.last
    visit.cost.ticks -= clock.last
    clock.top += 1
    begin(tc, clock.top, code.steps)


@native
def leave_frame(tc: Thread) -> None:
    clock = read_clock(tc, False)
    visit = close_call(clock, tc.ops)
    visit.link.ticks += clock.last
    visit.cost.ticks += clock.last
    clock.top -= 1


@inline
def time_op(tc: Thread, frame: Frame, step: Step) -> None:
    next_op(tc, step)


@inline
def time_call(tc: Thread, frame: Frame, code: Code) -> None:
    enter_frame(tc, code, 1)


@inline
def time_resume(tc: Thread, frame: Frame, code: Code) -> None:
    enter_frame(tc, code, 0)


@inline
def time_return(tc: Thread, frame: Frame, code: Code) -> None:
    leave_frame(tc)


@native
def enter_host_frame(tc: Thread, step: Step, calls: int, exact: bool) -> Step:
    """Open a frame of Python, which calls back from `step`. Gives what `leave_host_frame` needs."""
    clock, site = Clock(tc.runcore), tc.site
    if exact:
        enter_frame(tc, step.info.code, calls)
        clock.top.tier = BUILTIN
    else:
        open_call(clock, site, step.info.code, calls, tc.ops)
    tc.site = step
    return site


@native
def leave_host_frame(tc: Thread, site: Step, exact: bool) -> None:
    if exact:
        leave_frame(tc)
    else:
        close_call(Clock(tc.runcore), tc.ops)
    tc.site = site


@native
def settle_clock(tc: Thread) -> int:
    return read_clock(tc, False).last


@native
def cycles_now() -> int:
    return cycles()
