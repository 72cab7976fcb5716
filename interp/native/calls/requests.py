"""Calls Python from native code. Unlike a ctypes callback, this never swallows an exception."""

from interp.lowering import Value, address, inline, native
from interp.native.cpython import api
from interp.native.cpython.api import Arguments
from interp.native.heap.values import FAIL
from interp.native.state.crossing import PyObject
from interp.native.state.thread import Halt, Request, Thread


@native(cold=True)
def keep_escaped(tc: Thread) -> None:
    """A signal's handler can raise as Python enters a function, before any `try` has begun."""
    parts = Arguments(address(tc.scratch))
    api.fetch_error(parts, parts + 1, parts + 2)
    api.make_error(parts, parts + 1, parts + 2)
    kind, error, traceback = parts[0], parts[1], parts[2]
    if traceback:
        api.set_attribute(error, "__traceback__", traceback)
    api.set_attribute(tc.crossing.machine, "escaped", error)
    api.drop(kind)
    api.drop(error)
    api.drop(traceback)
    tc.interrupt, tc.frame_limit = Halt.HOST_FAILED, 0


@inline
def run_handlers(tc: Thread) -> None:
    """Of the signals that have come. This needs the GIL."""
    if api.check_signals():
        keep_escaped(tc)


@inline
def call_with_gil(tc: Thread, function: PyObject, a: int, b: int, c: int) -> PyObject:
    """If this gives null, the guest has been told to stop."""
    first, second, third = api.new_int(a), api.new_int(b), api.new_int(c)
    is_ready = first and second and third
    result = api.call(function, first, second, third, 0) if is_ready else PyObject(0)
    if not result:
        keep_escaped(tc)
    api.drop(first)
    api.drop(second)
    api.drop(third)
    return result


@native
def call_python(tc: Thread, function: PyObject, a: int, b: int, c: int) -> Value:
    """It gives a word or None. Handlers run first, so that they seldom cut it short."""
    python = api.enter_python()
    run_handlers(tc)
    result = call_with_gil(tc, function, a, b, c)
    word = Value(api.read_int(result)) if result and result != tc.crossing.none else FAIL
    api.drop(result)
    api.leave_python(python)
    return word


@native
def answer(tc: Thread, request: int, a: int, b: int) -> Value:
    """What `VMState.host` points to."""
    return call_python(tc, tc.crossing.answer, request, a, b)


@native
def reclaim(tc: Thread) -> None:
    """What `Heap.reclaim` points to."""
    answer(tc, Request.RECLAIM, 0, 0)
