"""Calls from compiled code into the runtime: the slow path of every op and built-in."""

from collections.abc import Callable
from typing import Any

from interp.native.calls.compiled import catch_error, has_refused
from interp.native.heap.values import FAIL
from interp.native.registry import OP_FUNCTIONS, Effects
from interp.native.state.units import NO_GUARD
from interp.native.types import ANY, STRINGS, TypeSet
from jit.ir import ops as ir
from jit.ir.graph import WORD, Block, Node
from jit.ir.memory import ALLOCATION, Memory, written_by
from jit.ir.refs import RefKind
from jit.records import KNOWN_PATH, NO_THROW, Bet
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import boxed, typed
from jit.specialise.building.counts import flush
from jit.specialise.building.guards import checkpoint, frame_state, record_bet

QUICK_NODES = 500


def call_runtime(
    b: Builder,
    function: Any,
    effects: Effects,
    args: list[Node],
    gives: TypeSet = ANY,
    *,
    row: list[Node] | None = None,
    writes: Memory | None = None,
    is_builtin: bool = False,
) -> Node:
    """Call `function(tc, *args)`, and then with a pointer to `row`, if there is one.

    If it fails it has done nothing, and the interpreter repeats it to raise the error. `writes` is
    for when the step tells more than the effects do.
    """
    inputs = [node if node.rep is WORD else boxed(b, node) for node in (*args, *(row or ()))]
    before = _allocated(b) if effects.allocates and b.hooks.allocation else None
    guard, state = _catch_guard(b), checkpoint(b)
    writes = written_by(effects.writes) if writes is None else writes
    writes = Memory(writes | ALLOCATION * effects.allocates)
    row_from = None if row is None else len(args)
    op = ir.CallRuntime(function, guard, writes, not effects.writes, row_from, is_builtin)
    result = typed(b.emit(op, *inputs), gives)
    if guard is None:
        _if_failed(b, result, _catch_error)
    else:
        result.exit = state
    if before:
        b.emit(ir.ALLOCATION_HOOK, b.emit(ir.SUB, _allocated(b), before))
    return result


def slow_path(
    b: Builder, inputs: list[Node], gives: TypeSet = ANY, writes: Memory | None = None
) -> Node:
    """Call the function that the interpreter would for this step."""
    op = b.at.step.op
    declared = OP_FUNCTIONS[op]
    b.note_slow()
    step = [b.address(RefKind.STEP, b.at.place)] if declared.takes_step else []
    args, row = (step, inputs) if op.takes_row else (step + inputs, None)
    return call_runtime(b, declared.function, declared.effects, args, gives, row=row, writes=writes)


def may_take_long(blocks: list[Block]) -> bool:
    """Whether running this code once in every frame of a full stack could hold up a time limit."""
    nodes = [node for block in blocks for node in block.nodes]
    return len(nodes) > QUICK_NODES or any(
        isinstance(node.op, ir.CallRuntime) or node.op in (ir.EQUAL, ir.EQUAL_IF) for node in nodes
    )


def thread_word(b: Builder, field: str) -> Node:
    return b.emit(ir.thread_word(field))


def _allocated(b: Builder) -> Node:
    unused = b.emit(ir.SUB, thread_word(b, "end"), thread_word(b, "top"))
    return b.emit(ir.SUB, thread_word(b, "allocated"), unused)


def wait(b: Builder, op: ir.Safepoint, args: list[Node]) -> Node:
    """A call or a poll, during which objects may move."""
    flush(b)
    if op is not ir.POLL:
        op.catch_guard = _catch_guard(b)
    node = b.emit(op, *args)
    node.exit = frame_state(b, calling=op is not ir.POLL)
    for loop in b.state.loops:
        loop.has_safepoint = True
    if op.catch_guard is None:
        _if_failed(b, node, lambda b: b.emit(ir.THROWN))
    return node


def _catch_guard(b: Builder) -> int | None:
    """The guard that fails if this step throws, or None if the unit has the handler."""
    if b.at.has_unseen_catch:
        return record_bet(b, Bet.PATH, NO_THROW if b.at.step.fallback < 0 else KNOWN_PATH)
    return None if b.at.catch or b.at.fall_back else NO_GUARD


def _if_failed(b: Builder, result: Node, thrown: Callable[[Builder], Node]) -> None:
    at = b.at
    b.state, succeeded = b.branch(b.emit(ir.EQ, result, b.word(FAIL)), likely=False)
    if at.fall_back:  # but not for want of memory
        state = checkpoint(b)
        b.emit(ir.CallRuntime(has_refused, NO_GUARD)).exit = state
        at.fall_back()
    elif at.catch:
        at.catch(thrown(b), False)
    b.state, b.at = succeeded, at


def _catch_error(b: Builder) -> Node:
    """Any other failure is left to the interpreter."""
    flush(b)
    state, step = checkpoint(b, here=True), b.address(RefKind.STEP, b.at.place)
    message = b.emit(
        ir.CallRuntime(catch_error, NO_GUARD, ALLOCATION, repeats=False),
        step,
        b.word(b.hooks.counts),
    )
    message.exit = state
    return typed(message, STRINGS)
