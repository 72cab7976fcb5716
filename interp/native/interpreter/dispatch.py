"""What every handler is made of: going on to another step, and telling the runcore."""

from collections.abc import Callable
from typing import Any, cast

from interp.bytecode import ops
from interp.bytecode.steps import handler_name
from interp.lowering import Ptr, Value, address, handler, indirect, inline, prototype, unlikely
from interp.lowering.functions import F, Parameter, inline_handler, named, symbol_of
from interp.lowering.intrinsics import signal_fence
from interp.native.heap.allocation import allocated_bytes
from interp.native.heap.state import Activity, Frame
from interp.native.state.code import Step
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Thread
from interp.native.tiering.tiers import invalidate

Slots = Ptr[Value]
hooks = cast(Hooks, Parameter("hooks"))  # the runcore's. An `if` on one is decided while lowering.
ENTRY_POINTS: list[Any] = []  # what the loader or the machine looks up by name


@prototype(handler=True)
def step_handler(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """The type of a handler. It returns only to a native caller, with a frame's result or FAIL."""


def entry_point(name: str, function: F, constant: bool = False, when: bool | None = None) -> F:
    function.marks = function.marks._replace(symbol=handler_name(name, constant, when))  # type: ignore[attr-defined]
    ENTRY_POINTS.append(function)
    return function


def step(op: ops.Op, constant: bool = False, when: bool | None = None) -> Callable[[F], F]:
    """The handler that an op's steps start with."""
    return lambda function: entry_point(op.name, handler(function), constant, when)


@inline_handler
def dispatch(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    return indirect(step_handler, pc.handler)(tc, frame, slots, pc)


@inline_handler
def transfer(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """`dispatch`, after a jump, a branch, a call or a return."""
    count_arrival(tc, pc)
    return dispatch(tc, frame, slots, pc)


@inline_handler
def dispatch_unwatched(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
    """`dispatch` to a step that has been observed, and has had its hooks, already."""
    return indirect(step_handler, pc.info.real_handler)(tc, frame, slots, pc)


@inline
def become(tc: Thread, pc: Step, chosen: int) -> None:
    """Give the step another handler."""
    if pc.handler != tc.vm.watch:
        pc.handler = chosen
    pc.info.real_handler = chosen


def choice(cases: list[tuple[Any, Any]], default: Any) -> Callable[[int], int]:
    """A native table, from the address of one function to the address of another."""
    key, chosen = cases[0] if cases else (None, default)
    rest = choice(cases[1:], default) if cases else None

    def choose(at: int) -> int:
        if rest and at != address(key):
            return rest(at)
        return address(chosen)

    return inline(named(f"choose.{symbol_of(chosen)}", choose))


@inline
def count_arrival(tc: Thread, pc: Step) -> None:
    if hooks.counts:
        pc.count += 1
        tc.ops += pc.info.charge


@inline
def stop_at(tc: Thread, frame: Frame, pc: Step) -> None:
    """Make the frame fit for the collector to walk."""
    frame.pc, tc.frame = address(pc), frame


@inline
def must_poll(tc: Thread, frame: Frame) -> bool:
    return unlikely(address(frame) >= tc.frame_limit or (hooks.counts and tc.ops >= tc.max_ops))


@inline
def record_pc(frame: Frame, pc: Step) -> None:
    """The sampler finds `pc` in its register, but not inside what a handler calls."""
    if hooks.sampled:
        frame.pc = address(pc)


@inline
def record_frame(tc: Thread, frame: Frame, pc: Step) -> None:
    """For the sampler, `frame` is the top frame from now on."""
    if hooks.sampled:
        frame.pc = address(pc)
        signal_fence()
        tc.frame = frame


@inline
def record_activity(tc: Thread, activity: Activity) -> None:
    if hooks.sampled:
        tc.activity = activity


@inline
def before_allocating(tc: Thread) -> int:
    return allocated_bytes(tc) if hooks.allocation else 0


@inline
def after_allocating(tc: Thread, pc: Step, before: int) -> None:
    if hooks.allocation:
        if allocated_bytes(tc) != before:
            hooks.allocation(tc, pc, allocated_bytes(tc) - before)


@inline
def check_assumptions(tc: Thread, frame: Frame) -> None:
    if unlikely(tc.broken):
        invalidate(tc, frame)
