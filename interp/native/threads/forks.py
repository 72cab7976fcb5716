"""Only the thread that forks goes on in the child. The others' machines stay, parked for good."""

from interp.lowering import libc, native
from interp.native.gc.parking import resume_others, stop_others
from interp.native.heap.allocation import retire_tlab
from interp.native.heap.locks import LOCK_SIZE, acquire, release
from interp.native.heap.objects import Outcome
from interp.native.heap.state import Mutator
from interp.native.heap.values import NIL, UNDEFINED
from interp.native.state.group import Waits
from interp.native.state.thread import Thread
from interp.native.threads.parcels import forget_library
from interp.native.threads.tasks import is_task, task_at
from interp.native.threads.waiting import newest_thread, next_thread


@native(collects=True)
def hold_others(tc: Thread) -> None:
    """So that none is in the middle of changing the heap, a channel or a task."""
    stop_others(tc, True)
    acquire(tc.group.lock)
    acquire(tc.heap.lock)


@native
def free_others(tc: Thread) -> None:
    release(tc.heap.lock)
    release(tc.group.lock)
    resume_others(tc)


@native
def forget_others(tc: Thread) -> None:
    """For the first thread, in the child. The others were blocked, idle or held."""
    heap, group, each = tc.heap, tc.group, newest_thread(tc)
    libc.memset(heap.lock, 0, LOCK_SIZE)
    libc.memset(heap.changed, 0, LOCK_SIZE)
    libc.memset(group.lock, 0, LOCK_SIZE)
    while each:
        if each != tc:
            forget_worker(each)
        each = next_thread(each)
    heap.stopper, heap.insisting, heap.others_running = Mutator(0), 0, -tc.is_parked
    group.workers, group.unfinished, group.active = 0, 0, 1


@native
def forget_worker(tc: Thread) -> None:
    work = tc.task
    if is_task(work.own.value) and task_at(work.own.value).outcome == Outcome.NONE_YET:
        task_at(work.own.value).outcome, task_at(work.own.value).parcel = Outcome.LOST, NIL
    for number in range(tc.sharing.global_count):
        tc.sharing.globals[number].value = UNDEFINED
    forget_library(tc)
    retire_tlab(tc)
    tc.sharing.classes.value, work.own.value = NIL, NIL
    tc.frame, tc.is_parked, tc.wants_to_run, tc.is_prepared = (
        tc.stack.first_frame - 1,
        1,
        False,
        False,
    )
    work.is_blocked, work.waits, work.number = 1, Waits.NOTHING, -1
