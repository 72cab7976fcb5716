"""The built-ins on coroutines."""

from interp.lowering import Ptr, Value
from interp.native.calls.calling import open_boundary
from interp.native.calls.switching import begin_yield, resume
from interp.native.heap.objects import Builtin
from interp.native.heap.values import NIL
from interp.native.ops import coroutines
from interp.native.registry import ALLOCATES, PURE, builtin, reentrant
from interp.native.state.thread import Thread
from interp.native.types import STRINGS, Type, mask


@builtin("Coroutine", ALLOCATES, gives=mask(Type.COROUTINE))
def new_coroutine(tc: Thread, function: Value) -> Value:
    return coroutines.new_coroutine(tc, function)


@builtin("status", PURE, gives=STRINGS)
def status(tc: Thread, coroutine: Value) -> Value:
    return coroutines.status(tc, coroutine)


@reentrant("resume", fewest=1, most=2)
def resume_builtin(tc: Thread, builtin: Builtin, slots: Ptr[Value], count: int) -> Value:
    tc.native.nesting -= 1  # coroutines have a limit of their own
    result = resume(tc, tc.frame, slots, slots[1] if count > 1 else NIL)
    tc.native.nesting += 1
    return result


@reentrant("yield", fewest=0, most=1)
def yield_builtin(tc: Thread, builtin: Builtin, slots: Ptr[Value], count: int) -> Value:
    slots[0] = slots[0] if count else NIL
    open_boundary(tc, tc.frame, slots, 1)
    return begin_yield(tc, slots)
