"""The native side of calls between Python and the guest.

Arguments and results cross in the VM stack's slots, which Python reads and writes as words or as
doubles. That is much quicker than having ctypes convert them.
"""

from interp.lowering import Ptr, Value, address, native
from interp.lowering.intrinsics import stack_pointer
from interp.native.calls.calling import call_from_host, call_host, open_boundary
from interp.native.errors import halt
from interp.native.gc.collector import collect
from interp.native.heap.objects import Builtin
from interp.native.heap.values import UNDEFINED
from interp.native.ops.lists import copy_values, list_items
from interp.native.ops.strings import length_of
from interp.native.state.thread import HOST_FAILED, Thread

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
