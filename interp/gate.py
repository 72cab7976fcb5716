"""The native side of calls between Python and the guest.

Arguments and results cross in the VM stack's slots, which Python reads and writes as words or as
doubles. That is much quicker than having ctypes convert them.
"""

import ctypes
import sys
from _thread import _local

from interp.heap.collector import collect
from interp.heap.objects import Builtin
from interp.heap.values import UNDEFINED
from interp.native import Ptr, Value, address, native
from interp.native.intrinsics import stack_pointer
from interp.native.library import Library
from interp.runtime import build
from interp.runtime.calls import call_from_host, call_host, open_boundary
from interp.runtime.errors import halt
from interp.runtime.lists import copy_values, list_items
from interp.runtime.state import HOST_FAILED, Thread
from interp.runtime.strings import length_of

HOST_STACK = 128 << 10  # at least this much native stack is left for Python and LLVM
MOST_STACK = 64 << 20
LEAST_ROOM = 8 << 10


@native(collects=True)
def enter_guest(tc: Thread, start: int, count: int, floor: int) -> None:
    """Call the row of `count` slots from number `start`. The result replaces the callee."""
    if start == 0 and floor:
        free = min(stack_pointer() - floor, MOST_STACK)
        tc.native_room = max(free - max(free // 4, HOST_STACK), LEAST_ROOM) // 2
    row = tc.first_slot + start
    row[0] = call_from_host(tc, row, count)


@native(collects=True)
def leave_guest(tc: Thread, builtin: Builtin, arguments: Ptr[Value], count: int) -> Value:
    """Call a host function, which puts its result after the arguments.

    Ctrl-C can raise KeyboardInterrupt as Python enters a callback, before any `try` has begun.
    What ctypes returns is then garbage, so the result mustn't come that way.
    """
    arguments[count] = UNDEFINED
    call_host(tc, builtin, arguments, count)
    return halt(tc, HOST_FAILED) if arguments[count] == UNDEFINED else arguments[count]


@native(collects=True)
def collect_for_host(tc: Thread, major: bool) -> None:
    """Collect from outside the guest, or from inside a host function."""
    below = tc.frame
    if address(below) < address(tc.first_frame):
        open_boundary(tc, below + 1, tc.first_slot, 0)
    collect(tc, major)
    tc.frame = below


@native
def fill_list(tc: Thread, items: Value, source: int) -> None:
    copy_values(tc, list_items(items), Ptr[Value](source), length_of(items))


def library() -> Library:
    return build.extension("the gate", enter_guest, leave_guest, collect_for_host, fill_list)


class _ThreadStack(_local):
    """`floor` is the lowest address of the calling thread's stack, or 0 if that isn't known."""

    def __init__(self) -> None:
        libc, low, size = ctypes.CDLL(None), ctypes.c_size_t(), ctypes.c_size_t()
        libc.pthread_self.restype = ctypes.c_void_p
        thread, attributes = ctypes.c_void_p(libc.pthread_self()), (ctypes.c_int64 * 32)()
        if sys.platform == "darwin":
            top, extent = libc.pthread_get_stackaddr_np, libc.pthread_get_stacksize_np
            top.restype = extent.restype = ctypes.c_size_t
            low.value = top(thread) - extent(thread)
        elif sys.platform == "linux" and libc.pthread_getattr_np(thread, attributes) == 0:
            libc.pthread_attr_getstack(attributes, ctypes.byref(low), ctypes.byref(size))
            libc.pthread_attr_destroy(attributes)
        self.floor = low.value


thread_stack = _ThreadStack()
