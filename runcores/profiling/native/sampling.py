"""Samples the VM stack from a signal handler, at the moment when a timer fires.

Each VM has a timer aimed at the thread that runs it, and the signal carries the address of that
VM's sampler, so the handler has no state of its own. It reads frame headers and never slots, and
files each stack in a tree, whose size doesn't grow with the running time.
"""

from interp.lowering import U32, Inline, Ptr, Struct, address, below, inline, libc, native, size_of
from interp.lowering.intrinsics import signal_fence, unsigned_shift
from interp.native.heap.state import COMPILED, LAZY_DEOPT, PC_FLAGS, SCANNED
from interp.native.state.code import Step
from interp.native.state.thread import Thread
from interp.native.state.units import DeoptPoint
from runcores.profiling.native import posix
from runcores.profiling.native.posix import SignalAction, SignalEvent, SignalInfo
from runcores.profiling.native.table import Table, TableRow, find
from runcores.profiling.native.timeline import Strip, add_sample

LEFT_OUT = -1  # in place of a step: the middle of a stack
TORN = -1  # in place of a depth or a node
ENDS = 200  # frames kept at each end of a deep stack
NODES = 10_000  # in the tree, before new stacks are cut short; at twice that, shorter still
CAPACITY = 1 << 20
PAUSE_PER_FRAME = 50  # nanoseconds. A deep stack is slow to walk, so it is sampled less often.
STEP_SIZE = size_of(Step)
NEAR = 1 << 24  # bytes between two steps of a sub, as a rule. The host makes sure of a step.
ACTIVITY_BITS = 2


class Leaf(TableRow):
    """The samples with node `a` under a top frame whose pc is `b`, which is 0 for native code.

    `c` is what `progress` gave and then `tc.activity`. A node is a TableRow of parent and step.
    """

    samples: int
    nanoseconds: int


class SamplerState(Struct):
    tc: Thread
    nodes: Table
    leaves: Table
    strip: Strip
    period: int
    random: int
    running: bool
    last: int  # when the latest sample was taken...
    due: int  # ...and when the next will be. While paused, both count from the pause.
    lost: int
    top: int  # the pc of the top frame...
    steps: Ptr[int]  # ...and the steps of the frames under it, innermost first
    event: SignalEvent
    timer: Ptr[int]
    scratch: Inline[int]


@inline
def walk(state: SamplerState) -> int:
    """Fill in `top` and `steps`, and give the number of steps."""
    frame, first, depth = state.tc.frame, state.tc.stack.first_frame, 0
    state.top = 0
    while frame >= first:
        pc, is_top = frame.pc & ~(LAZY_DEOPT | SCANNED), frame == state.tc.frame
        site = DeoptPoint(pc & ~PC_FLAGS)
        if not site:
            return TORN
        inlined = site.inlined if pc & COMPILED else 0
        if frame - inlined < first:
            return TORN
        if pc & COMPILED and not site.unit:
            pass  # a built-in or the host, whose time belongs to the frame below
        elif is_top:
            state.top = pc
        else:
            for level in range(inlined, -1, -1):
                state.steps[depth] = address(site.steps[level]) if pc & COMPILED else pc
                depth += 1
        frame -= inlined + 1
    return depth


@native
def node_for(state: SamplerState, depth: int, root: int, top: int, add: bool) -> int:
    """The node of the stack just walked, keeping this many frames at each end. 0 is the root."""
    node, level = 0, depth - 1
    while level >= 0:
        step = state.steps[level]
        if level == depth - 1 - root and level >= top:
            step, level = LEFT_OUT, top
        node = address(find(state.nodes, node, step, 0, add))
        if not node:
            return TORN
        level -= 1
    return node


@inline
def progress(top: int, context: Ptr[int]) -> int:
    """Where the top frame has got to since it published `top`: a machine pc, or perhaps a step."""
    if top & COMPILED or not top:
        return context[posix.PC_IN_CONTEXT]
    step = context[posix.STEP_IN_CONTEXT]
    return step if (step - top) % STEP_SIZE == 0 and below(step - top + NEAR, 2 * NEAR) else top


@inline
def record(state: SamplerState, depth: int, context: Ptr[int], elapsed: int) -> bool:
    node = node_for(state, depth, ENDS, ENDS, state.nodes.count < NODES)
    if node == TORN:
        node = node_for(state, depth, 8, 4, state.nodes.count < 2 * NODES)
    if node == TORN:
        node = node_for(state, depth, 1, int(not state.top), True)
    where = progress(state.top, context) << ACTIVITY_BITS | state.tc.activity
    leaf = Leaf(0 if node == TORN else address(find(state.leaves, node, state.top, where, True)))
    if leaf:
        leaf.samples += 1
        leaf.nanoseconds += elapsed
        add_sample(state.strip, state.last + elapsed, elapsed, state.period, address(leaf), 0)
    return address(leaf) != 0


@inline
def next_delay(state: SamplerState) -> int:
    """From half a period to one and a half, so that no loop can keep in step with the timer."""
    state.random = state.random * 6364136223846793005 + 1442695040888963407
    return state.period // 2 + unsigned_shift(state.random, 24) % state.period


@native
def on_signal(number: U32, info: SignalInfo, context: Ptr[int]) -> None:
    state = SamplerState(info.value)
    if info.code != posix.SI_TIMER or not state.running:
        return
    now, depth = posix.nanoseconds(state.scratch), walk(state)
    if depth == TORN or not record(state, depth, context, now - state.last):
        state.lost += 1
    delay = next_delay(state) + max(depth - 2 * ENDS, 0) * PAUSE_PER_FRAME
    state.last, state.due = now, now + delay
    posix.fire_once(state.timer[0], delay, state.scratch)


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
