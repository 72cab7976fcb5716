"""Makes the handlers of the ops that don't transfer control, from their functions.

An op has a chain of handlers: one for each fast_path, and then a general one. A step starts with
the first and moves down the chain when its operands don't suit. A step whose last operand is
a constant, or that branches on its result, has a chain of its own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from interp.bytecode import ops
from interp.bytecode.steps import handler_name
from interp.lowering import Value, address, handler, inline, likely, unlikely
from interp.native.errors import halt, must_stop
from interp.native.heap.state import Frame
from interp.native.heap.values import FAIL, TRUE
from interp.native.interpreter.dispatch import (
    Slots,
    after_allocating,
    become,
    before_allocating,
    check_assumptions,
    dispatch,
    entry_point,
    record_pc,
    transfer,
)
from interp.native.interpreter.unwinding import failed
from interp.native.ops.comparison import both_strings
from interp.native.registry import OP_FUNCTIONS, OpFunction, Writes
from interp.native.state.code import Step
from interp.native.state.thread import Thread
from interp.native.tiering import feedback

Handler = Callable[[Thread, Frame, Slots, Step], Value]
CACHE_MISSES = 32  # before a step gives up its own cache for the thread's


class FastPath(NamedTuple):
    """A handler, and its parts. These take the thread, the slots and the step."""

    handler: Handler
    suits: Any
    run: Any


FAST_PATHS: dict[str, FastPath] = {}  # the first of each chain, by name

# Their time grows with a string or a big integer, and code with no call or loop may have many.
LONG_OPS = {ops.EQ, ops.NE, ops.LT, ops.LE, ops.GT, ops.GE, ops.ADD, ops.SUB}
LONG_OPS |= {ops.GET_INDEX, ops.SET_INDEX, ops.PRINT}


@inline
def first_input(slots: Slots, pc: Step) -> Value:
    return slots[pc.a]


@inline
def second_input(slots: Slots, pc: Step) -> Value:
    return slots[pc.b]


@inline
def third_input(slots: Slots, pc: Step) -> Value:
    return slots[pc.c]


@inline
def constant_input(slots: Slots, pc: Step) -> Value:
    return pc.operand


@inline
def row_of_inputs(slots: Slots, pc: Step) -> Slots:
    return slots + pc.a


@inline
def own_step(slots: Slots, pc: Step) -> Step:
    return pc


def _applied(function: Any, constant: bool) -> Any:
    """Calls an op's function, a fast path or its condition, with what its parameters ask for."""
    *types, result = function.__annotations__.values()
    inputs = iter((first_input, constant_input if constant else second_input, third_input))
    others = {Step: own_step, Slots: row_of_inputs}
    getters = [others.get(each) or next(inputs) for each in types if each is not Thread]
    takes_thread = Thread in types

    def apply(tc: Thread, slots: Slots, pc: Step) -> Any:
        if takes_thread:
            return function(tc, *(get(slots, pc) for get in getters))
        return function(*(get(slots, pc) for get in getters))

    apply.__annotations__["return"] = result
    return inline(apply)


def _make_chain(op: ops.Op, declared: OpFunction, constant: bool, when: bool | None) -> None:
    name, effects = handler_name(op.name, constant, when), declared.effects

    def link(suffix: str, case: tuple[Any, Any, bool], following: Handler, last: Handler) -> Any:
        condition, function, allocates = case
        run, suits = _applied(function, constant), condition and _applied(condition, constant)
        may_take_long = condition in (None, both_strings) and op in LONG_OPS
        suits_any_shape = declared.caches and suffix == ".1"  # so no miss would log a new one

        def miss(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
            if declared.caches and (following is last or pc.info.misses < CACHE_MISSES):
                pc.info.misses += 1
                return last(tc, frame, slots, pc)
            if pc.logs:
                feedback.observe(tc, frame, pc)
            become(tc, pc, address(following))
            return following(tc, frame, slots, pc)

        def execute(tc: Thread, frame: Frame, slots: Slots, pc: Step) -> Value:
            if suits_any_shape and not likely(feedback.skips_look(pc)):
                return last(tc, frame, slots, pc)
            if suits:
                if not likely(suits(tc, slots, pc)):
                    return miss(tc, frame, slots, pc)
            else:
                record_pc(frame, pc)
                feedback.observe_slow_path(tc, frame, pc)
            if may_take_long and must_stop(tc):
                halt(tc, tc.interrupt)
                return failed(tc, frame, slots, pc)
            before = before_allocating(tc)
            result = run(tc, slots, pc)
            if allocates:
                after_allocating(tc, pc, before)
            if not suits:
                if unlikely(result == FAIL):
                    return failed(tc, frame, slots, pc)
                tc.failure.retrying = Step(0)
                if effects.writes & Writes.ANYTHING:
                    check_assumptions(tc, frame)
            if when is None:
                if op.pushes:
                    slots[pc.dst] = result
                return dispatch(tc, frame, slots, pc + 1)
            if (result == TRUE) == when:
                return transfer(tc, frame, slots, pc.target)
            return transfer(tc, frame, slots, pc + 1)

        handler(miss, f"{name}{suffix}.miss")
        FAST_PATHS[name.removeprefix("step.")] = FastPath(execute, suits, run)
        return handler(execute, name + suffix)

    first = last = link(".general", (None, declared.function, effects.allocates), failed, failed)
    for position, case in reversed(list(enumerate(declared.fast_paths))):
        first = link(f".{position}", case, first, last)
    entry_point(op.name, first, constant, when)


for _op, _declared in OP_FUNCTIONS.items():
    for _constant in (False, True) if _op.takes_constant else (False,):
        for _when in (None, False, True) if _op.compares else (None,):
            _make_chain(_op, _declared, _constant, _when)
