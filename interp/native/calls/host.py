"""The native side of calls between Python and the guest.

Arguments and results cross in the VM stack's slots, which Python reads and writes as words or as
doubles. That is much quicker than having ctypes convert them.
"""

from interp.lowering import Ptr, Value, address, native
from interp.lowering.intrinsics import stack_pointer
from interp.native.calls.calling import call_back, open_boundary
from interp.native.errors import ask_host, halt
from interp.native.gc.collector import collect
from interp.native.gc.parking import unpark
from interp.native.heap.objects import Builtin
from interp.native.heap.values import NIL, UNDEFINED
from interp.native.ops.lists import copy_values, list_items
from interp.native.ops.strings import length_of
from interp.native.state.thread import Halt, Request, Thread
from interp.native.tiering.tiers import invalidate

HOST_STACK = 128 << 10  # at least this much native stack is left for Python and LLVM
MOST_STACK = 64 << 20
LEAST_ROOM = 8 << 10


@native(collects=True)
def enter_guest(tc: Thread, start: int, count: int, floor: int) -> None:
    """Call the row of `count` slots from number `start`. The result replaces the callee."""
    if start == 0 and floor:
        free = min(stack_pointer() - floor, MOST_STACK)
        tc.native.room = max(free - max(free // 4, HOST_STACK), LEAST_ROOM) // 2
    row = tc.stack.first_slot + start
    row[0] = call_from_host(tc, row, count)


@native(collects=True)
def leave_guest(tc: Thread, builtin: Builtin, arguments: Ptr[Value], count: int) -> Value:
    """Call a host function, which puts its result after the arguments.

    Ctrl-C can raise KeyboardInterrupt as Python enters a callback, before any `try` has begun.
    What ctypes returns is then garbage, so the result mustn't come that way.
    """
    arguments[count] = UNDEFINED
    call_host(tc, builtin, arguments, count)
    return halt(tc, Halt.HOST_FAILED) if arguments[count] == UNDEFINED else arguments[count]


@native(collects=True)
def call_host(tc: Thread, builtin: Builtin, arguments: Ptr[Value], count: int) -> Value:
    ask_host(tc, Request.CALL_HOST, builtin.extent, count)
    if tc.is_parked:  # Ctrl-C came before the host could undo that
        unpark(tc)
    if tc.broken:
        invalidate(tc, tc.frame)
    return NIL


@native(collects=True)
def call_from_host(tc: Thread, row: Ptr[Value], count: int) -> Value:
    """The host has put a callee and its arguments just past the top frame's slots."""
    below, outermost = tc.frame, tc.frame < tc.stack.first_frame
    if outermost:
        tc.native.limit = stack_pointer() - tc.native.room
    open_boundary(tc, below + 1, row, 0)
    if tc.broken:
        invalidate(tc, tc.frame)
    result = call_back(tc, row, count)
    tc.frame = below
    return result


@native(collects=True)
def collect_for_host(tc: Thread, major: bool) -> None:
    """Collect from outside the guest, or from inside a host function."""
    below = tc.frame
    if address(below) < address(tc.stack.first_frame):
        open_boundary(tc, below + 1, tc.stack.first_slot, 0)
    collect(tc, major)
    tc.frame = below


@native
def fill_list(tc: Thread, items: Value, source: int) -> None:
    copy_values(tc, list_items(items), Ptr[Value](source), length_of(items))
