"""Pending values: throws that a `finally` has held up, and escapes.

Each holds only the frames that were left since the last, so a throw through many is still linear.
"""

from interp.bytecode import ops
from interp.lowering import Ptr, Value, address, inline, native, pointer_to, size_of
from interp.native.errors import error, no_memory
from interp.native.heap.allocation import allocate, store
from interp.native.heap.objects import Kind, Pending, is_kind
from interp.native.heap.values import FAIL, NIL, PAYLOAD, Tag, tagged
from interp.native.ops.comparison import equal
from interp.native.ops.lists import new_array
from interp.native.registry import ALLOCATES, PURE, op
from interp.native.state.code import Step
from interp.native.state.thread import Halt, Thread

EVIDENCE = 4  # words: an error's message, and its arguments


@inline
def is_pending(value: Value) -> bool:
    return is_kind(value, Kind.PENDING)


@inline
def is_escape(value: Value) -> bool:
    return is_pending(value) and Pending(value & PAYLOAD).tag != NIL


@native
def new_pending(tc: Thread, tag: Value, value: Value, cause: Value, steps: int) -> Value:
    made = Pending(address(allocate(tc, size_of(Pending) + 8 * steps, Kind.PENDING, steps)))
    if not made:
        return no_memory(tc)
    store(tc, pointer_to(made.tag), tag)
    store(tc, pointer_to(made.value), value)
    store(tc, pointer_to(made.cause), cause)
    return tagged(address(made), Tag.OBJECT)


@op(ops.ESCAPE, ALLOCATES)
def escape(tc: Thread, step: Step, tag: Value, value: Value) -> Value:
    """All the traceback that it has is where it was made."""
    if tag == NIL:
        return error(tc, "An escape's tag can't be nil.")
    made = new_pending(tc, tag, value, NIL, 1)
    if made != FAIL:
        Pending(made & PAYLOAD).steps[0] = Value(address(step))
    return made


@op(ops.CAUGHT, PURE)
def caught(tc: Thread, pending: Value, tag: Value) -> Value:
    if not is_pending(pending) or not equal(Pending(pending & PAYLOAD).tag, tag):
        return error(tc, "Operand must be a pending value with that tag.")
    return Pending(pending & PAYLOAD).value


@native
def hold(tc: Thread, thrown: Value) -> Value:
    """What a `finally` gets. There is no trying again, so with no memory the program stops."""
    if is_escape(thrown):
        return thrown
    failure, value, cause = tc.failure, thrown, NIL
    tc.ignore_limit = True
    if is_pending(thrown):
        value, cause = Pending(thrown & PAYLOAD).value, thrown
    elif address(failure.message):
        cause = new_array(tc, EVIDENCE, Ptr[Value](address(pointer_to(failure.message))), EVIDENCE)
    made = new_pending(tc, NIL, value, cause, failure.trace_length) if cause != FAIL else FAIL
    tc.ignore_limit = False
    if made == FAIL:
        tc.interrupt, tc.frame_limit = Halt.OUT_OF_MEMORY, 0
        return NIL
    for at in range(failure.trace_length):
        Pending(made & PAYLOAD).steps[at] = Value(address(failure.trace[at]))
    return made
