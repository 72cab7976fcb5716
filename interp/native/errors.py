"""The ways for an op to fail."""

from interp.lowering import Value, indirect, inline, native, prototype
from interp.native.heap.values import FAIL
from interp.native.state.thread import Halt, Request, Status, Thread

NAN_KEY = "A map key can't be nan."
STACK_OVERFLOW = "Stack overflow."


@native(cold=True)
def error(tc: Thread, message: str, a: int = 0, b: int = 0) -> Value:
    """A runtime error. In the message, %d is a number, %s a C string and %v a value."""
    tc.failure.status, tc.failure.message = Status.ERROR, message
    tc.failure.message_a, tc.failure.message_b = a, b
    return FAIL


@inline
def no_memory(tc: Thread) -> Value:
    tc.failure.status = Status.NO_MEMORY
    return FAIL


@native(cold=True)
def halt(tc: Thread, reason: Halt) -> Value:
    tc.failure.status, tc.failure.halt, tc.failure.trace_length = Status.HALTED, reason, 0
    return FAIL


@prototype()
def host_request(request: int, a: int, b: int) -> Value:
    """The type of `VMState.host`."""


@inline
def ask_host(tc: Thread, request: Request, a: int = 0, b: int = 0) -> Value:
    return indirect(host_request, tc.vm.host)(request, a, b)
