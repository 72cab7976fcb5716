"""Which of Python's threads is using a VM, and a short way for it to call the guest.

The GIL guards a claim, so it costs far less than a lock. The short way is open only from the end of
a call that had nothing to set up until the next claim, which may have changed that.
"""

from interp.bytecode.program import MAX_ARGUMENTS
from interp.lowering import Value, inline, libc, native
from interp.native.calls.host import run_row
from interp.native.cpython import api
from interp.native.cpython.api import Arguments
from interp.native.cpython.to_guest import put_row, value_in_cell, value_of_handle
from interp.native.cpython.to_host import read
from interp.native.heap.values import FAIL, UNDEFINED
from interp.native.state.crossing import BUSY, PyObject
from interp.native.state.thread import Thread


@native
def claim(thread: PyObject, arguments: Arguments, count: int) -> PyObject:
    """Gives whether that worked. A thread may claim again what it has."""
    crossing, caller = Thread(api.read_int(thread)).crossing, libc.pthread_self()
    if crossing.claims and crossing.claimant != caller:
        return api.kept(crossing.false)
    crossing.claimant, crossing.claims, crossing.is_open = caller, crossing.claims + 1, False
    return api.kept(crossing.true)


@native
def unclaim(thread: PyObject, arguments: Arguments, count: int) -> PyObject:
    """Given the lowest address of this thread's stack, the last one opens the short way."""
    crossing = Thread(api.read_int(thread)).crossing
    crossing.claims = max(crossing.claims - 1, 0)
    if count == 1 and not crossing.claims:
        crossing.is_open, crossing.opener = True, api.thread_id(api.thread_state())
        crossing.floor = api.read_int(arguments[0])
    return api.kept(crossing.none)


@native(collects=True)
def call_quickly(thread: PyObject, arguments: Arguments, count: int) -> PyObject:
    """Takes a name or a handle, and a tuple. Gives the bridge if it has done nothing."""
    tc = Thread(api.read_int(thread))
    crossing, row, length = tc.crossing, tc.stack.first_slot, api.tuple_size(arguments[1])
    if not is_open(tc) or length > MAX_ARGUMENTS:
        return api.kept(crossing.bridge)
    row[0] = callee_of(tc, arguments[0])
    if row[0] == FAIL or row[0] == UNDEFINED or put_row(tc, arguments[1], row + 1, PyObject(0)):
        return api.kept(crossing.bridge)
    crossing.claimant, crossing.claims, crossing.has_left = libc.pthread_self(), 1, False
    set_row(tc, BUSY)
    run_row(tc, 0, length + 1, crossing.floor)
    set_row(tc, 0)
    if row[0] == FAIL or tc.output.used or crossing.has_left or is_eventful(tc):
        result = api.call(crossing.finish, PyObject(0), PyObject(0), PyObject(0), 0)
    else:
        result = read(tc, row[0], True)
    crossing.claims -= 1
    return result


@inline
def is_eventful(tc: Thread) -> bool:
    return tc.interrupt != 0 or tc.group.workers != 0


@inline
def is_open(tc: Thread) -> bool:
    crossing = tc.crossing
    if not crossing.is_open or crossing.claims or is_eventful(tc):
        return False
    is_opener = crossing.opener == api.thread_id(api.thread_state())
    return is_opener and api.list_size(crossing.released) == 0


@inline
def callee_of(tc: Thread, function: PyObject) -> Value:
    if function.type == tc.crossing.str_type:
        cell = api.dict_item(tc.crossing.cells, function)
        return value_in_cell(tc, cell) if cell else FAIL
    is_handle = api.is_subtype(function.type, tc.crossing.handle_type)
    return value_of_handle(tc, function) if is_handle else FAIL


@inline
def set_row(tc: Thread, row: int) -> None:
    number = api.new_int(row)  # Python keeps small ones, so this can't fail
    api.set_by_name(tc.crossing.bridge, tc.crossing.row_name, number)
    api.drop(number)
