"""Blocks and wakes threads, and so knows when none can go on. All of it needs the group's lock."""

from interp.lowering import Ptr, Value, address, inline, native, pointer_to
from interp.native.calls.polling import share_ops, slice_of_ops
from interp.native.errors import halt, heed_signals
from interp.native.gc.parking import park, unpark
from interp.native.heap.events import log_block, log_wake
from interp.native.heap.locks import acquire, notify, release, spin_until_zero, wait, wait_for
from interp.native.heap.state import Activity
from interp.native.heap.timing import now
from interp.native.heap.values import NIL
from interp.native.state.group import NEVER, Waits
from interp.native.state.thread import Halt, Thread

NAP = 20_000_000  # nanoseconds. An interrupt signals nothing, so the first thread looks for one.


@inline
def newest_thread(tc: Thread) -> Thread:
    return Thread(address(tc.heap.mutators))


@inline
def next_thread(tc: Thread) -> Thread:
    return Thread(address(tc.next))


@inline
def is_blocked_in(tc: Thread, waits: Waits) -> bool:
    return tc.task.is_blocked != 0 and tc.task.waits == waits


@native
def wake(tc: Thread, other: Thread) -> None:
    other.task.is_blocked, tc.group.active = 0, tc.group.active + 1
    share_ops(tc, min(slice_of_ops(tc), tc.max_ops - tc.ops))
    notify(other.task.signal)


@native
def wake_waiters(tc: Thread, waits: Waits, awaited: Value, ticket: int, most: int) -> None:
    """Of those that wait on a channel or a task, and whose turn it is."""
    each = newest_thread(tc)
    while each and most:
        work = each.task
        if is_blocked_in(each, waits) and work.awaited[0] == awaited and work.ticket <= ticket:
            wake(tc, each)
            most -= 1
        each = next_thread(each)


@native
def deactivate(tc: Thread, waits: Waits) -> None:
    """The last to do so wakes the first thread, for which that is a deadlock or the call's end."""
    group, work = tc.group, tc.task
    work.is_blocked, work.waits, work.is_last = 1, waits, False
    share_ops(tc, 0)
    park(tc)
    group.active -= 1
    if not group.active:
        Thread(group.first).task.is_last = True
        wake(tc, Thread(group.first))


@native(collects=True)
def sleep(tc: Thread, deadline: int) -> None:
    """Until it is woken, or its deadline. With none, an interrupt ends the wait."""
    group, work = tc.group, tc.task
    spin_until_zero(pointer_to(work.is_blocked), group.lock)
    while work.is_blocked and address(tc) != group.first:
        wait(work.signal, group.lock)
    while work.is_blocked and (not tc.interrupt if deadline == NEVER else now(tc) < deadline):
        wait_for(work.signal, group.lock, NAP, tc.scratch)
        if work.is_blocked and tc.signals:
            release(group.lock)
            heed_signals(tc)
            acquire(group.lock)
    if work.is_blocked:
        wake(tc, tc)
    release(group.lock)
    unpark(tc)
    acquire(group.lock)


@native(collects=True)
def block(tc: Thread, waits: Waits, awaited: Ptr[Value], ticket: int = 0) -> Value:
    """The caller must look again at what it is waiting for, unless this fails."""
    work, activity, started = tc.task, tc.activity, now(tc)
    if not tc.interrupt:
        tc.activity, work.awaited, work.ticket = Activity.WAITING, awaited, ticket
        log_block(tc, waits)
        deactivate(tc, waits)
        sleep(tc, NEVER)
        tc.activity, work.waited = activity, work.waited + now(tc) - started
        log_wake(tc, now(tc) - started)
    if tc.interrupt:
        return halt(tc, tc.interrupt)
    return halt(tc, Halt.DEADLOCKED) if work.is_last else NIL
