"""The ways for an op to fail."""

from interp.lowering import Value, indirect, inline, native, prototype
from interp.native.heap.values import FAIL
from interp.native.state.thread import ERROR, HALTED, NO_MEMORY, Thread


@native(cold=True)
def error(tc: Thread, message: str, a: int = 0, b: int = 0) -> Value:
    """A runtime error. In the message, %d is a number, %s a C string and %v a value."""
    tc.status, tc.message, tc.message_a, tc.message_b = ERROR, message, a, b
    return FAIL


@inline
def no_memory(tc: Thread) -> Value:
    tc.status = NO_MEMORY
    return FAIL


@native(cold=True)
def halt(tc: Thread, reason: int) -> Value:
    tc.status, tc.halt, tc.trace_length = HALTED, reason, 0
    return FAIL


@prototype()
def host_request(request: int, a: int, b: int) -> Value:
    """The type of `Thread.host`."""


@inline
def ask_host(tc: Thread, request: int, a: int = 0, b: int = 0) -> Value:
    return indirect(host_request, tc.host)(request, a, b)
