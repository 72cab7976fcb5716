"""The ways for an op to fail."""

from interp.lowering import Value, indirect, inline, native, prototype, unlikely
from interp.native.heap.values import FAIL
from interp.native.state.thread import Halt, Request, Status, Thread

NAN_KEY = "A map key can't be nan."
NOT_A_NAME = "A name must be a symbol."
STACK_OVERFLOW = "Stack overflow."


@native(cold=True)
def error(tc: Thread, message: str, a: int = 0, b: int = 0, c: int = 0) -> Value:
    """A runtime error. In the message, %d is a number, %s a C string and %v a value.

    Arguments that it doesn't show are evidence, for the host to explain an uncaught error with.
    """
    tc.failure.status, tc.failure.message = Status.ERROR, message
    tc.failure.message_a, tc.failure.message_b, tc.failure.message_c = a, b, c
    return FAIL


@inline
def begin_throw(tc: Thread, value: Value) -> None:
    tc.failure.status, tc.result = Status.THROWING, value
    tc.failure.trace_length, tc.failure.message = 0, str(0)


@inline
def no_memory(tc: Thread) -> Value:
    tc.failure.status = Status.NO_MEMORY
    return FAIL


@native(cold=True)
def halt(tc: Thread, reason: Halt) -> Value:
    tc.failure.status, tc.failure.halt, tc.failure.trace_length = Status.HALTED, reason, 0
    return FAIL


@prototype()
def host_request(tc: Thread, request: int, a: int, b: int) -> Value:
    """The type of `VMState.host`."""


@inline
def ask_host(tc: Thread, request: Request, a: int = 0, b: int = 0) -> Value:
    return indirect(host_request, tc.vm.host)(tc, request, a, b)


@inline
def must_stop(tc: Thread) -> bool:
    """For whatever may go on for long without a poll. If so, halt with `tc.interrupt`."""
    return unlikely(tc.interrupt != Halt.NONE or tc.signals != 0) and heed_signals(tc)


@native(cold=True)
def heed_signals(tc: Thread) -> bool:
    """A handler can't collect or call the guest, so this needs no safepoint."""
    numbers = tc.signals
    if numbers:
        tc.signals = 0
        ask_host(tc, Request.SIGNALLED, numbers)
    return tc.interrupt != Halt.NONE
