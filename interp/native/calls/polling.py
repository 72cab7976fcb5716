"""What happens at a safepoint, and when an op has failed: collecting, halting and throwing."""

from interp.bytecode.ops import OPS
from interp.lowering import Value, address, inline, native
from interp.lowering.intrinsics import memory_fence
from interp.native.errors import ask_host, halt, must_stop
from interp.native.gc.collector import collect
from interp.native.gc.parking import park, stop_for_collector, unpark
from interp.native.heap.locks import acquire, release
from interp.native.heap.ranges import has_slots
from interp.native.heap.state import COMPILED
from interp.native.heap.values import FAIL, NIL
from interp.native.ops.messages import error_message
from interp.native.state.code import Step, StepKind
from interp.native.state.thread import NO_LIMIT, Halt, Request, Status, Thread

_CALLS = {op.name.upper() for op in OPS.values() if op.is_call}
CALLS = sum(1 << kind for kind in StepKind if kind.name in _CALLS)


@native(collects=True)
def collect_or_halt(tc: Thread, major: bool) -> Value:
    if not collect(tc, major):
        return halt_here(tc, Halt.OUT_OF_MEMORY)
    if tc.group.is_inspected and tc.group.majors_inspected != tc.heap.major_collections:
        ask_host(tc, Request.INSPECT, Halt.NONE)
    return NIL


@native(cold=True)
def halt_here(tc: Thread, reason: Halt) -> Value:
    """At a safepoint, so the host can see the frames before they are gone.

    Objects may move meanwhile, which matters to nothing that has been halted.
    """
    if tc.group.is_inspected:
        ask_host(tc, Request.INSPECT, reason)
    return halt(tc, reason)


@inline
def show_halt(tc: Thread, step: Step) -> None:
    """A call may have spoilt its arguments, so an empty frame goes over them."""
    top = tc.frame
    if step and not top.pc & COMPILED and CALLS >> step.info.kind & 1:
        (top + 1).slots = top.slots + step.info.kept
        (top + 1).pc, tc.frame = address(tc.vm.boundaries) | COMPILED, top + 1
    ask_host(tc, Request.INSPECT, tc.failure.halt)
    tc.frame = top


@native(collects=True, cold=True)
def poll(tc: Thread) -> Value:
    """Do whatever the poll was tripped for. Every frame up to `tc.frame` is at a safepoint."""
    if not has_slots(tc, tc.frame, tc.stack.first_slot):
        return halt(tc, Halt.OUT_OF_MEMORY)
    tc.frame_limit = min(address(tc.stack.last_frame), tc.stack.ready_frame)
    memory_fence()  # another thread sets the reason, and then trips the poll
    if must_stop(tc):
        tc.frame_limit = 0
        return halt_here(tc, tc.interrupt)
    if tc.heap.stopper:
        stop_for_collector(tc)
    if tc.output.used >= tc.flush_at:
        flush_parked(tc)
    return collect_or_halt(tc, False) if tc.heap.wants_collection else NIL


@native(collects=True)
def flush_parked(tc: Thread) -> None:
    """A write may block for long. If it fails, the host has interrupted this thread."""
    park(tc)
    ask_host(tc, Request.FLUSH)
    unpark(tc)


@native
def has_more_ops(tc: Thread) -> bool:
    """Threads take the op limit a slice at a time, and this one has used its own."""
    acquire(tc.group.lock)
    share_ops(tc, slice_of_ops(tc))
    release(tc.group.lock)
    if tc.ops >= tc.max_ops and tc.can_pause and not tc.interrupt:
        ask_host(tc, Request.OUT_OF_OPS)
    return tc.ops < tc.max_ops or (tc.can_pause and tc.interrupt != Halt.NONE)


@inline
def slice_of_ops(tc: Thread) -> int:
    return min((tc.group.spare_ops + tc.max_ops - tc.ops) // 128 + 64, 1 << 20)


@inline
def share_ops(tc: Thread, kept: int) -> None:
    """Under the group's lock, leave this thread at most so many ops, and the rest to the others."""
    if tc.max_ops != NO_LIMIT:
        left = tc.group.spare_ops + tc.max_ops - tc.ops
        tc.max_ops, tc.group.spare_ops = tc.ops + min(kept, left), left - min(kept, left)


@native(cold=True)
def start_throwing(tc: Thread, step: Step) -> None:
    """Turn a failed op's reason into a thrown message, or a halt."""
    if tc.failure.status == Status.ERROR:
        tc.ignore_limit = True
        tc.result = error_message(tc, step)
        tc.ignore_limit = False
        tc.failure.status, tc.failure.trace_length = (
            Status.NO_MEMORY if tc.result == FAIL else Status.THROWING,
            0,
        )
    if tc.failure.status == Status.NO_MEMORY:
        halt_here(tc, Halt.OUT_OF_MEMORY)
    elif tc.failure.status == Status.HALTED and tc.group.is_inspected:
        show_halt(tc, step)
