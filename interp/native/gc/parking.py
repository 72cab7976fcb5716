"""Stops the other threads for a collection.

A *parked* thread leaves the heap alone, and has its frames at safepoints. One parks while it is
blocked or in the host. To collect, a thread trips the others' polls, and waits for them to park.
"""

from interp.lowering import address, native, pointer_to
from interp.lowering.intrinsics import memory_fence, release_fence
from interp.native.gc.roots import prepare_stack
from interp.native.heap.events import log_reach, log_request, log_resume, log_stopped
from interp.native.heap.locks import acquire, notify, release, spin_until_zero, wait
from interp.native.heap.state import Activity, Mutator
from interp.native.heap.timing import now


@native
def add_mutator(tc: Mutator, new: Mutator) -> None:
    """It starts parked. The thread that adds it isn't, so no collection is under way."""
    new.young, new.young_size, new.is_parked = tc.young, tc.young_size, 1
    acquire(tc.heap.lock)
    new.next = tc.heap.mutators
    release_fence()  # the list is read under the group's lock too
    tc.heap.mutators = new
    release(tc.heap.lock)


@native
def park(tc: Mutator) -> None:
    acquire(tc.heap.lock)
    park_locked(tc)
    release(tc.heap.lock)


@native
def park_locked(tc: Mutator) -> None:
    heap, own = tc.heap, tc.statistics
    tc.is_parked, heap.others_running = 1, heap.others_running - 1
    if heap.stopper:
        took = now(tc) - heap.stop_started
        own.stops, own.stop_time = own.stops + 1, own.stop_time + took
        own.longest_stop = max(own.longest_stop, took)
        log_reach(tc, took)
        notify(heap.changed)


@native(collects=True)
def unpark(tc: Mutator) -> None:
    """Doing this twice does no harm."""
    acquire(tc.heap.lock)
    unpark_locked(tc)
    release(tc.heap.lock)


@native(collects=True)
def unpark_locked(tc: Mutator) -> None:
    heap = tc.heap
    if tc.is_parked and not heap.stopper:
        tc.is_parked, heap.others_running = 0, heap.others_running + 1
    elif tc.is_parked:  # the collector unparks it, so that another collection can't come first
        activity, tc.activity, tc.wants_to_run = tc.activity, Activity.COLLECTOR, True
        started = now(tc)
        spin_until_zero(pointer_to(tc.is_parked), heap.lock)
        while tc.is_parked:
            wait(heap.changed, heap.lock)
        tc.activity = activity
        tc.statistics.held_time += now(tc) - started


@native(collects=True)
def stop_for_collector(tc: Mutator) -> None:
    """Another thread is waiting to collect. Each that it stops prepares its own map meanwhile."""
    if not tc.heap.stress:  # or else not every collection promotes
        prepare_stack(tc, False, True)
        tc.is_prepared = True
    acquire(tc.heap.lock)
    park_locked(tc)
    unpark_locked(tc)
    release(tc.heap.lock)


@native(collects=True)
def stop_others(tc: Mutator, insists: bool) -> bool:
    """Unless it `insists`, a thread gives up if another has collected first."""
    heap = tc.heap
    acquire(heap.lock)
    heap.insisting += int(insists)
    while heap.stopper or (heap.insisting and not insists):
        if not heap.stopper:  # or else, short of cores, those that allocate would always be first
            wait(heap.changed, heap.lock)
            continue
        release(heap.lock)
        stop_for_collector(tc)
        if not (insists or heap.wants_collection):
            return False
        acquire(heap.lock)
    heap.stopper, heap.stop_started, heap.insisting = tc, now(tc), heap.insisting - int(insists)
    if insists:
        notify(heap.changed)
    if heap.mutators.next:
        log_request(tc, heap.others_running)
    memory_fence()  # as in `poll`
    each = heap.mutators
    while each:
        if address(each) != address(tc) and not each.is_parked:
            each.frame_limit = 0
        each = each.next
    spin_until_zero(pointer_to(heap.others_running), heap.lock)
    while heap.others_running:
        wait(heap.changed, heap.lock)
    release(heap.lock)
    if heap.mutators.next:
        log_stopped(tc, now(tc) - heap.stop_started)
    return True


@native
def resume_others(tc: Mutator) -> None:
    heap = tc.heap
    if heap.mutators.next:
        log_resume(tc, now(tc) - heap.stop_started)
    acquire(heap.lock)
    heap.stopper, each = Mutator(0), heap.mutators
    while each:
        each.room = min(each.room, tc.room)  # its retry may have had to wait for this collection
        if each.wants_to_run:
            each.is_parked, heap.others_running = 0, heap.others_running + 1
        each.wants_to_run, each.is_prepared, each = False, False, each.next
    notify(heap.changed)
    release(heap.lock)
