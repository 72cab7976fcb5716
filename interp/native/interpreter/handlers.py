"""Makes the handlers of the ops that don't transfer control, from their meanings.

An op has a chain of handlers: one for each shortcut, and then a general one. A step starts with the
first and moves down the chain when its operands don't suit. A step whose last operand is a
constant, or that branches on its result, has a chain of its own.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from interp.bytecode import ops
from interp.bytecode.steps import COMPARISONS, TAKE_A_ROW, TAKE_CONSTANT
from interp.lowering import Value, address, handler, indirect, inline, likely, unlikely
from interp.lowering.functions import marks_of, named, signature_of
from interp.native.heap.state import Frame
from interp.native.heap.values import FAIL, TRUE
from interp.native.interpreter.control import Slots, control_flow, step_handler
from interp.native.registry import MAY_BREAK_ASSUMPTIONS, MEANINGS, Meaning, handler_name
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Step, Thread
from interp.native.tiering import feedback
from interp.native.tiering.tiers import invalidate

Handler = Callable[[Thread, Frame, Slots, Step], Value]
CACHE_MISSES = 200  # before a site with an inline cache gives it up


def all_handlers(hooks: Hooks) -> list[Any]:
    flow = control_flow(hooks)
    found = [each for each in vars(flow).values() if (marks := marks_of(each)) and marks.collects]
    for name, meaning in MEANINGS.items():
        op = ops.OPS[name]
        for constant in (False, True) if op in TAKE_CONSTANT else (False,):
            for when in (None, False, True) if op in COMPARISONS else (None,):
                found.append(_chain(flow, op, meaning, constant, when))
    return found


def _applied(function: Any, name: str, row: bool, constant: bool) -> Any:
    """Calls a meaning, a shortcut or its condition with whichever of a step's inputs it takes."""
    parameters, result = signature_of(function)
    takes_thread, takes_step = "tc" in parameters, "step" in parameters
    count = len(parameters) - takes_thread - takes_step

    def apply(tc: Thread, slots: Slots, pc: Step) -> Any:
        if row:
            return function(tc, pc, slots + pc.a)
        a, b = slots[pc.a], pc.operand if constant else slots[pc.b]
        if takes_thread and takes_step:
            return (
                function(tc, pc, a, b)
                if count == 2
                else function(tc, pc, a)
                if count
                else function(tc, pc)
            )
        if takes_thread and count == 3:
            return function(tc, a, b, slots[pc.c])
        if takes_thread:
            return function(tc, a, b) if count == 2 else function(tc, a) if count else function(tc)
        if takes_step:
            return function(pc, a) if count else function(pc)
        return function(a, b) if count == 2 else function(a) if count else function()

    apply.__annotations__["return"] = result.python
    return inline(named(name, apply))


def _chain(
    flow: SimpleNamespace, op: ops.Op, meaning: Meaning, constant: bool, when: bool | None
) -> Any:
    name, row = handler_name(op.name, constant, when), op in TAKE_A_ROW

    failed: Handler = flow.failed

    def link(suffix: str, function: Any, condition: Any, following: Handler, last: Handler) -> Any:
        run = _applied(function, f"{name}{suffix}.run", row, constant)
        suits = condition and _applied(condition, f"{name}{suffix}.suits", row, constant)

        @handler
        def miss(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
            if meaning.caches and pc.info.misses < CACHE_MISSES:
                pc.info.misses += 1
                return last(tc, frame, slots, pc)
            if pc.logs:
                feedback.observe(tc, frame, pc)
            if pc.handler != tc.watch:
                pc.handler = address(following)
            pc.info.real_handler = address(following)
            return following(tc, frame, slots, pc)

        @handler
        def execute(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
            if suits:
                if not likely(suits(tc, slots, pc)):
                    return miss(tc, frame, slots, pc)
                result = run(tc, slots, pc)
            else:
                flow.publish(frame, pc)
                feedback.notice(tc, frame, pc)
                before = flow.before_allocating(tc)
                result = run(tc, slots, pc)
                if meaning.allocates:
                    flow.after_allocating(tc, pc, before)
                if unlikely(result == FAIL):
                    return failed(tc, frame, slots, pc)
                tc.retrying = Step(0)
                if op.name in MAY_BREAK_ASSUMPTIONS and tc.broken:
                    invalidate(tc, frame)
            if when is None:
                if op.pushes:
                    slots[pc.dst] = result
                return indirect(step_handler, (pc + 1).handler)(tc, frame, slots, pc + 1)
            if (result == TRUE) == when:
                to = pc.target
                return indirect(step_handler, flow.arrive(tc, to))(tc, frame, slots, to)
            return indirect(step_handler, flow.arrive(tc, pc + 1))(tc, frame, slots, pc + 1)

        named(f"{name}{suffix}.miss", miss)
        return named(name + suffix, execute)

    first = last = link(
        ".general" * bool(meaning.shortcuts), meaning.function, None, failed, failed
    )
    for position, (condition, function) in reversed(list(enumerate(meaning.shortcuts))):
        first = link(f".{position}" * bool(position), function, condition, first, last)
    return first
