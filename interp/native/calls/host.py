"""The native side of calls between Python and the guest.

Arguments and results cross in the VM stack's slots. The guest runs without the GIL.
"""

from interp.lowering import Ptr, Value, address, native
from interp.lowering.intrinsics import stack_pointer
from interp.native.calls.calling import call_back, open_boundary
from interp.native.calls.polling import start_throwing
from interp.native.calls.requests import call_with_gil
from interp.native.calls.signals import begin_watching, end_watching
from interp.native.cpython import api
from interp.native.cpython.api import Arguments
from interp.native.errors import halt
from interp.native.gc.collector import collect
from interp.native.gc.parking import unpark
from interp.native.gc.roots import slot_number
from interp.native.heap.objects import Builtin, object_at
from interp.native.heap.values import FAIL, NIL, UNDEFINED
from interp.native.ops.classes import class_of, field_at, method_at, new_bound, table_of
from interp.native.ops.fields import holder_of_fields
from interp.native.ops.shapes import is_field, member_of
from interp.native.ops.tables import find_method
from interp.native.state.code import Step
from interp.native.state.crossing import PyObject
from interp.native.state.thread import Halt, Status, Thread
from interp.native.tiering.tiers import invalidate

HOST_STACK = 128 << 10  # at least this much native stack is left for Python and LLVM
MOST_STACK = 64 << 20
LEAST_ROOM = 8 << 10


@native(collects=True)
def enter_guest(thread: PyObject, arguments: Arguments, count: int) -> PyObject:
    """Takes a row's first slot and its length, and the lowest address of the native stack or 0.

    The result replaces the callee.
    """
    tc, start = Thread(api.read_int(thread)), api.read_int(arguments[0])
    run_row(tc, start, api.read_int(arguments[1]), api.read_int(arguments[2]))
    return api.kept(tc.crossing.none)


@native(collects=True)
def run_row(tc: Thread, start: int, length: int, floor: int) -> None:
    if start == 0 and floor:
        free = min(stack_pointer() - floor, MOST_STACK)
        tc.native.room = max(free - max(free // 4, HOST_STACK), LEAST_ROOM) // 2
    outer = begin_watching(tc)
    row, python = tc.stack.first_slot + start, api.release_gil()
    row[0] = call_from_host(tc, row, length)
    api.restore_gil(python)
    end_watching(tc, outer)


@native(collects=True)
def leave_guest(tc: Thread, builtin: Builtin, arguments: Ptr[Value], count: int) -> Value:
    """Call a host function, which puts its result after the arguments."""
    arguments[count] = UNDEFINED
    call_host(tc, builtin, arguments, count)
    if tc.interrupt and arguments[count] != FAIL:  # or the guest might end before another poll
        return halt(tc, tc.interrupt)
    return halt(tc, Halt.HOST_FAILED) if arguments[count] == UNDEFINED else arguments[count]


@native(collects=True)
def call_host(tc: Thread, builtin: Builtin, arguments: Ptr[Value], count: int) -> Value:
    at, python = slot_number(tc, arguments), api.enter_python()
    tc.crossing.has_left = True
    api.drop(call_with_gil(tc, tc.crossing.serve, builtin.extent, at, at + count))
    api.leave_python(python)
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
    if result == FAIL and tc.failure.status == Status.ERROR:
        start_throwing(tc, Step(0))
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
def member_for_host(tc: Thread, receiver: Value, name: Value) -> Value:
    """A field or a bound method, or else UNDEFINED. It gives FAIL for want of memory."""
    instance = holder_of_fields(receiver)
    if instance == NIL:
        return UNDEFINED
    member = member_of(tc, object_at(instance).extent, name)
    if is_field(member):
        return field_at(instance, member.place)[0]
    method = find_method(table_of(class_of(instance)), name)
    return (
        new_bound(tc, receiver, method_at(class_of(instance), method.index))
        if method
        else UNDEFINED
    )
