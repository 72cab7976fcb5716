"""`getc` and `readline` take what has been read already, and call the host only for the rest."""

from interp.lowering import Ptr, Value, address, libc, native
from interp.native.calls.host import leave_guest
from interp.native.heap.objects import Builtin
from interp.native.heap.values import FAIL, from_float
from interp.native.ops.strings import new_string
from interp.native.state.thread import Thread


@native
def take_byte(tc: Thread) -> Value:
    """Or else FAIL, having done nothing."""
    window = tc.input
    if window.taken >= window.size:
        return FAIL
    window.taken += 1
    return from_float(float(window.data[window.taken - 1]))


@native
def take_line(tc: Thread) -> Value:
    """Or else FAIL, having done nothing."""
    window = tc.input
    start, left = window.data + window.taken, window.size - window.taken
    end = libc.memchr(address(start), ord("\n"), left) if left > 0 else 0
    if not end:
        return FAIL
    length = end - address(start)
    line = new_string(
        tc, address(start), length - int(length > 0 and start[length - 1] == ord("\r"))
    )
    if line != FAIL:
        window.taken += length + 1
    return line


@native(collects=True)
def getc(tc: Thread, builtin: Builtin, arguments: Ptr[Value], count: int) -> Value:
    byte = take_byte(tc)
    return byte if byte != FAIL else leave_guest(tc, builtin, arguments, count)


@native(collects=True)
def readline(tc: Thread, builtin: Builtin, arguments: Ptr[Value], count: int) -> Value:
    line = take_line(tc)
    return line if line != FAIL else leave_guest(tc, builtin, arguments, count)
