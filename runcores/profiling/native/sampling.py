"""Samples the VM stack from a signal handler, at the moment when a timer fires.

Each VM has a timer aimed at the thread that runs it, and the signal carries the address of that
VM's sampler, so the handler has no state of its own. It reads frame headers and never slots.

A sample's time goes to every call on the stack, however deep, so totals miss nothing. The stack is
then filed in a tree, with its recursion folded, whose size doesn't grow with the running time.
"""

from interp.lowering import U32, Inline, Ptr, Struct, address, below, inline, libc, native, size_of
from interp.lowering.intrinsics import signal_fence, unsigned_shift
from interp.native.heap.state import COMPILED, LAZY_DEOPT, PC_FLAGS, SCANNED, Activity, Frame
from interp.native.state.code import Step
from interp.native.state.thread import Thread
from interp.native.state.units import DeoptPoint
from runcores.profiling.native import posix
from runcores.profiling.native.calls import LEVEL_BITS, Cost, Site, edge_row, levels
from runcores.profiling.native.posix import SignalAction, SignalEvent, SignalInfo
from runcores.profiling.native.table import Table, TableRow, find, row
from runcores.profiling.native.timeline import Strip, add_sample

LEFT_OUT = -1  # in place of a step: the middle of a stack
TORN = -1  # in place of a depth or a node
DEEPEST = 400  # nodes for a stack, before it is cut
NODES = 30_000  # in the tree, before new stacks are folded further; at twice that, they are cut
NESTED, REPEATED = 1, ((1 << LEVEL_BITS) - 1) << 1  # masks of `levels`, for the edge and the sub
PAUSE_PER_FRAME = 200  # nanoseconds. A deep stack is slow to walk, so it is sampled less often.
STEP_SIZE = size_of(Step)
NEAR = 1 << 24  # bytes between two steps of a sub, as a rule. The host makes sure of a step.
ACTIVITY_BITS = 3


class Leaf(TableRow):
    """The samples with node `a` under a top frame whose pc is `b`, which is 0 for native code.

    `c` is what `progress` gave, that frame's level, and `tc.activity`. A node is a TableRow of
    parent, step, and whether frames between the two were folded away.
    """

    samples: int
    nanoseconds: int


class Seen(TableRow):
    """An edge, or a sub, as the latest sample to meet it found it."""

    sample: int
    activations: int  # of a sub
    callee: "Seen"  # of an edge


class Walked(Struct):
    step: Step
    levels: int


class HostFrame(Struct):
    """Python code that is running above the guest's `frame`. With no `step`, it calls the guest."""

    frame: Frame
    step: Step
    holds: bool  # the signal, which would make its system calls fail


class SamplerState(Struct):
    tc: Thread
    nodes: Table
    leaves: Table
    calls: Table
    seen: Table
    strip: Strip
    period: int
    random: int
    running: bool
    last: int  # when the latest sample was due...
    due: int  # ...and when the next will be. While paused, both count from the pause.
    samples: int
    lost: int
    top: int  # the pc of the top frame...
    walked: Walked  # ...and the stack, from that frame's outermost logical one down to `root`
    root: Step
    host: HostFrame  # the latest in a row, which starts with a null one
    event: SignalEvent
    signals: Ptr[int]  # a set of just ours
    timer: Ptr[int]
    scratch: Inline[int]


@inline
def walk(state: SamplerState) -> int:
    """Fill in `top` and the steps of `walked`, and give their number, without the root."""
    frame, first, host = state.tc.frame, state.tc.stack.first_frame, state.host
    state.top, depth = 0, 0
    while frame >= first or host.frame:
        if host.frame and host.frame >= frame:
            (state.walked + depth).step = host.step
            depth, host = depth + int(address(host.step) != 0), host - 1
            continue
        pc, is_top = frame.pc & ~(LAZY_DEOPT | SCANNED), frame == state.tc.frame and not depth
        site = DeoptPoint(pc & ~PC_FLAGS)
        if not site:
            return TORN
        inlined = site.inlined if pc & COMPILED else 0
        if frame - inlined < first:
            return TORN
        if not pc & COMPILED or site.unit:  # or else a built-in, whose time is the frame's below
            state.top = pc if is_top else state.top
            for level in range(0 if is_top else inlined, -1, -1):
                step = site.steps[level] if pc & COMPILED else Step(pc)
                if not is_top and not (step.info.scratch and Site(step.info.scratch).line):
                    return TORN  # only a call can have a frame above it
                (state.walked + depth).step = step
                depth += 1
        frame -= inlined + 1
    (state.walked + depth).step = state.root
    return depth


@inline
def time_calls(state: SamplerState, depth: int, elapsed: int) -> None:
    """Work out each frame's levels, and give the time to the call that began it."""
    sample, level = state.samples + 1, 0
    for index in range(depth - 1, -1, -1):
        walked = state.walked + index
        site, code = (walked + 1).step, walked.step.info.code
        edge = Seen(edge_row(state.seen, site, code))
        if not edge.callee:
            edge.callee = Seen(address(row(state.seen, 0, address(code), 1)))
        sub = edge.callee
        sub.activations = sub.activations + 1 if sub.sample == sample else 0
        walked.levels, level = (
            levels(level, sub.activations, edge.sample == sample),
            sub.activations,
        )
        edge.sample, sub.sample = sample, sample
        Cost(
            address(row(state.calls, address(site), address(code), walked.levels))
        ).ticks += elapsed
    state.samples = sample


@native
def node_for(state: SamplerState, depth: int, dull: int, most: int, add: bool) -> int:
    """The node of the frames under the top, or 0 for the root.

    A frame whose levels have a bit of `dull` is folded away, unless it is the last, or calls one
    that has none.
    """
    node, last, follows_gap = 0, int(state.top != 0), False
    for index in range(depth - 1, last - 1, -1):
        walked = state.walked + index
        is_kept = index == last or not walked.levels & dull or not (walked - 1).levels & dull
        if is_kept and (most >= 0 or index == last):
            step = address(walked.step) if most != 0 or index == last else LEFT_OUT
            node, most = address(find(state.nodes, node, step, int(follows_gap), add)), most - 1
            if not node:
                return TORN
        follows_gap = not is_kept or most < 0
    return node


@inline
def progress(top: int, context: Ptr[int]) -> int:
    """Where the top frame has got to since it published `top`: a machine pc, or perhaps a step."""
    if top & COMPILED or not top:
        return context[posix.PC_IN_CONTEXT]
    step = context[posix.STEP_IN_CONTEXT]
    return step if (step - top) % STEP_SIZE == 0 and below(step - top + NEAR, 2 * NEAR) else top


@inline
def record(state: SamplerState, depth: int, context: Ptr[int], elapsed: int) -> None:
    time_calls(state, depth, elapsed)
    node = node_for(state, depth, NESTED, DEEPEST, state.nodes.count < NODES)
    if node == TORN:
        node = node_for(state, depth, REPEATED, DEEPEST, state.nodes.count < 2 * NODES)
    if node == TORN:
        node = node_for(state, depth, REPEATED, 1, True)
    level = (state.walked.levels & REPEATED) >> 1 if depth else 0
    where = progress(state.top, context) << LEVEL_BITS | level
    where = where << ACTIVITY_BITS | state.tc.activity
    leaf = Leaf(address(row(state.leaves, node, state.top, where)))
    leaf.samples += 1
    leaf.nanoseconds += elapsed
    add_sample(state.strip, state.last + elapsed, elapsed, state.period, address(leaf), 0)


@inline
def next_delay(state: SamplerState) -> int:
    """From half a period to one and a half, so that no loop can keep in step with the timer."""
    state.random = state.random * 6364136223846793005 + 1442695040888963407
    return state.period // 2 + unsigned_shift(state.random, 24) % state.period


@native
def on_signal(number: U32, info: SignalInfo, context: Ptr[int]) -> None:
    """A late signal also stands for those that would have come since, and keeps to their beat.

    Otherwise short stretches of the guest between long waits of the host would never be sampled.
    """
    state = SamplerState(info.value)
    if info.code != posix.SI_TIMER or not state.running:
        return
    now = posix.nanoseconds(state.scratch)
    if now < state.due:  # from before a pause
        return
    due = max(state.due, now - 8 * state.period)
    at = due
    while due <= now:
        at, due = due, due + next_delay(state)
    is_waiting = state.tc.activity == Activity.WAITING  # that time is kept apart
    depth = 0 if is_waiting else walk(state)
    if depth == TORN:
        state.lost += 1
    elif not is_waiting:
        record(state, depth, context, at - state.last)
    state.last, state.due = at, due + max(depth - DEEPEST, 0) * PAUSE_PER_FRAME
    posix.fire_once(state.timer[0], state.due - now, state.scratch)


@inline
def hold(state: SamplerState, how: int) -> None:
    if state.host.holds:
        posix.pthread_sigmask(how, state.signals, 0)


@native
def enter_host(state: SamplerState, step: Step, holds: bool) -> None:
    """A signal that was held comes as soon as it is let through, before the stack changes."""
    hold(state, posix.SIG_UNBLOCK)
    host = state.host + 1
    host.frame, host.step, host.holds = state.tc.frame, step, holds
    signal_fence()
    state.host = host
    hold(state, posix.SIG_BLOCK)


@native
def leave_host(state: SamplerState) -> None:
    hold(state, posix.SIG_UNBLOCK)
    state.host -= 1
    hold(state, posix.SIG_BLOCK)


@native
def resume(state: SamplerState) -> bool:
    """The clock carries on from the pause, so that many short calls are sampled like a long one."""
    if posix.timer_create(posix.CLOCK_MONOTONIC, state.event, state.timer) == libc.FAILED:
        return False
    now, delay = posix.nanoseconds(state.scratch), max(state.due, 1)
    state.last, state.due, state.running = state.last + now, delay + now, True
    signal_fence()
    posix.fire_once(state.timer[0], delay, state.scratch)
    return True


@native
def pause(state: SamplerState) -> None:
    if state.running:
        state.running = False
        signal_fence()
        now = posix.nanoseconds(state.scratch)
        state.last, state.due = state.last - now, state.due - now
        posix.timer_delete(state.timer[0])


@native
def claim(number: int, action: SignalAction) -> bool:
    """Handle this signal from now on, unless something else does."""
    if posix.sigaction(number, SignalAction(0), action) == libc.FAILED:
        return False
    if action.handler and action.handler != address(on_signal):
        return False
    action.handler, action.rest[16] = address(on_signal), posix.SA_SIGINFO | posix.SA_RESTART
    return posix.sigaction(number, action, SignalAction(0)) != libc.FAILED
