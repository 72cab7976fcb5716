"""Spawns tasks, runs them on workers, and waits for them.

A worker is an OS thread with its own steps and compiled code. It is kept for later tasks, and one
that last ran the same function is preferred, since its code is warm.
"""

from interp.lowering import Ptr, Value, address, inline, native, pointer_to, size_of
from interp.lowering.intrinsics import release_fence
from interp.native.calls.calling import call_back, open_boundary
from interp.native.calls.polling import flush_parked, start_throwing
from interp.native.calls.signals import begin_watching, end_watching
from interp.native.errors import ask_host, begin_throw, error, halt
from interp.native.gc.parking import add_mutator, park, unpark
from interp.native.heap.allocation import store
from interp.native.heap.events import log_block, log_end, log_spawn, log_start, log_wake
from interp.native.heap.locks import acquire, fence, release
from interp.native.heap.objects import Bound, Builtin, Outcome, Task, Variety, is_variety
from interp.native.heap.timing import now
from interp.native.heap.values import FAIL, NIL, PAYLOAD, UNDEFINED, is_pointer
from interp.native.ops.coroutines import new_opaque
from interp.native.ops.lists import list_items, new_list
from interp.native.ops.pending import hold
from interp.native.ops.strings import is_string, length_of
from interp.native.ops.variables import code_of
from interp.native.state.code import Step
from interp.native.state.globals import Mutability
from interp.native.state.group import NEVER, Waits
from interp.native.state.thread import Halt, Request, Status, Thread
from interp.native.threads.exchange import flush_for_others, has_caught_up, packed, unpacked
from interp.native.threads.parcels import forget_library, unpack
from interp.native.threads.waiting import (
    block,
    deactivate,
    is_blocked_in,
    newest_thread,
    next_thread,
    sleep,
    wake,
    wake_waiters,
)
from interp.native.tiering.tiers import invalidate
from interp.native.types import Type, type_of

WARM_WORKERS = 32  # with this many, any idle one is better than a new one


@inline
def is_task(value: Value) -> bool:
    return is_variety(value, Variety.THREAD)


@inline
def task_at(value: Value) -> Task:
    return Task(value & PAYLOAD)


# The spawner


@native(collects=True)
def spawn(tc: Thread, slots: Ptr[Value], count: int) -> Value:
    """The top frame's slots have a function and its arguments. It uses one more."""
    if not tc.group.most_workers:
        return error(tc, "Threads are turned off.")
    if tc.output.used:
        flush_parked(tc)
    slots[count] = new_list(tc, count, slots, count)
    if slots[count] == FAIL:
        return FAIL
    open_boundary(tc, tc.frame, slots, count + 1)
    forget_library(tc)
    slots[count] = packed(tc, slots + count)
    forget_library(tc)  # so that the copies last no longer than the task needs them
    task = FAIL if slots[count] == FAIL else new_opaque(tc, Variety.THREAD, size_of(Task))
    if task == FAIL:
        return FAIL
    store(tc, pointer_to(task_at(task).parcel), slots[count])
    slots[count], sub = task, describe(task_at(task), slots[0])
    return slots[count] if hand_over(tc, slots + count, sub) else FAIL


@inline
def describe(task: Task, function: Value) -> int:
    """Name it after its function, and give the number of that one's sub."""
    if type_of(function) == Type.BUILTIN:
        task.name = Builtin(function & PAYLOAD).name
        return -1
    code = code_of(
        Bound(function & PAYLOAD).method if type_of(function) == Type.BOUND else function
    )
    task.name = code.name
    return code.number


@native(collects=True)
def hand_over(tc: Thread, task: Ptr[Value], sub: int) -> bool:
    group = tc.group
    acquire(group.lock)
    has_room = group.unfinished < group.most_workers  # that may be fewer than there are workers
    worker = idle_worker(tc, sub) if has_room else Thread(0)
    if has_room and not worker and group.workers < group.most_workers:
        group.workers += 1
        release(group.lock)
        worker = new_worker(tc)
        acquire(group.lock)
        if worker:
            add_mutator(tc, worker)
        else:
            group.workers -= 1
    elif not worker:
        error(tc, "Too many threads: at most %d can be unfinished at once.", group.most_workers)
    if worker:
        group.tasks, group.unfinished, work = group.tasks + 1, group.unfinished + 1, worker.task
        task_at(task[0]).number = work.number = group.tasks
        work.own.value, work.name, work.sub = task[0], task_at(task[0]).name, sub
        work.is_stopped = tc.task.is_stopped
        log_spawn(tc, work.number, work.name)
        wake(tc, worker)
    release(group.lock)
    return address(worker) != 0


@inline
def idle_worker(tc: Thread, sub: int) -> Thread:
    """Null if a new one would be better."""
    each, other, is_full = newest_thread(tc), Thread(0), tc.group.workers >= tc.group.most_workers
    while each:
        if is_blocked_in(each, Waits.TASK):
            if each.task.sub == sub and (is_full or not tc.group.keeps_tasks_apart):
                return each
            other = each
        each = next_thread(each)
    is_full = is_full or (tc.group.workers >= WARM_WORKERS and not tc.group.keeps_tasks_apart)
    return other if is_full else Thread(0)


@native(collects=True)
def new_worker(tc: Thread) -> Thread:
    """The host gives its address, or else the reason that there is none."""
    park(tc)
    failed = ask_host(tc, Request.ADD_WORKER) == FAIL
    unpark(tc)
    if failed:
        halt(tc, Halt.HOST_FAILED)
    elif is_string(tc.result):
        error(tc, "Can't start a thread: %v.", tc.result)
    return Thread(0 if failed or is_string(tc.result) else int(tc.result))


@native(collects=True)
def wait_for_task(tc: Thread, slots: Ptr[Value]) -> Value:
    """The top frame's slot has the task. It uses one more."""
    flush_for_others(tc)
    acquire(tc.group.lock)
    failed = False
    while not failed and task_at(slots[0]).outcome == Outcome.NONE_YET:
        failed = block(tc, Waits.WAIT, slots) == FAIL
    outcome, slots[1] = task_at(slots[0]).outcome, NIL if failed else task_at(slots[0]).parcel
    task_at(slots[0]).is_awaited |= int(not failed)
    release(tc.group.lock)
    if not failed and outcome == Outcome.LOST:
        return error(tc, "The thread is gone: the process forked before it ended.")
    if failed or outcome == Outcome.STOPPED:
        return FAIL if failed else error(tc, "The thread was stopped before it ended.")
    open_boundary(tc, tc.frame, slots, 2)
    value = unpacked(tc, slots + 1, False)
    if value == FAIL or outcome == Outcome.RETURNED:
        return value
    return throw_on(tc, value)


@inline
def throw_on(tc: Thread, pending: Value) -> Value:
    begin_throw(tc, pending)
    # A pending value's traceback skips the `throw` that carries it on, and here there is none.
    tc.failure.trace[0], tc.failure.trace_length = Step(0), 1
    return FAIL


# The worker. The host calls the first and the last of these, and the second as a built-in.


@native(collects=True)
def await_task(tc: Thread) -> bool:
    """False if the worker is to end."""
    acquire(tc.group.lock)
    sleep(tc, NEVER)
    release(tc.group.lock)
    if tc.task.is_dismissed:
        park(tc)
    return not tc.task.is_dismissed


@native(collects=True)
def run_task(tc: Thread, builtin: Builtin, slots: Ptr[Value], count: int) -> Value:
    """Fails only if it is halted."""
    work = tc.task
    log_start(tc)
    acquire(tc.group.lock)
    is_stopped = work.is_stopped
    release(tc.group.lock)
    slots[0], task_at(work.own.value).parcel = task_at(work.own.value).parcel, NIL
    open_boundary(tc, tc.frame, slots, 1)
    if is_stopped or not has_caught_up(tc):
        return halt(tc, Halt.INTERRUPTED)
    slots[0], outcome = call_task(tc, slots), Outcome.RETURNED
    if slots[0] != FAIL:
        slots[0] = packed(tc, slots)
    if slots[0] == FAIL:
        slots[0] = NIL
        start_throwing(tc, Step(0))
        if tc.failure.status != Status.THROWING:
            return FAIL
        slots[0], outcome, tc.sharing.is_lenient = hold(tc, tc.result), Outcome.THREW, True
        slots[0] = packed(tc, slots)
        tc.sharing.is_lenient = False
    if slots[0] != FAIL:
        work.outcome = outcome
        store(tc, pointer_to(task_at(work.own.value).parcel), slots[0])
    return FAIL if slots[0] == FAIL else NIL


@native(collects=True)
def call_task(tc: Thread, slots: Ptr[Value]) -> Value:
    row = unpacked(tc, slots, True)
    if row == FAIL:
        return FAIL
    count, slots[0] = length_of(row), NIL
    for at in range(count):
        slots[1 + at] = list_items(row)[at]
    unset_leftovers(tc)
    return call_back(tc, slots + 1, count)


@inline
def unset_leftovers(tc: Thread) -> None:
    """Compiled code takes a global that was once set to be so for good."""
    for number in range(tc.sharing.global_count):
        variable = tc.sharing.globals[number]
        if variable.value == UNDEFINED and variable.state != Mutability.UNSET:
            variable.state, variable.keeps_first_value.broken = Mutability.UNSET, False
            variable.table = 0
            release_fence()  # the JIT's thread reads the generation, and then the globals
            tc.vm.generation, tc.broken = tc.vm.generation + 1, True
    if tc.broken:
        invalidate(tc, tc.frame)


@native
def end_task(tc: Thread) -> None:
    group, work, held = tc.group, tc.task, tc.task.own.value
    for number in range(tc.sharing.global_count):
        tc.sharing.globals[number].value = UNDEFINED
    forget_library(tc)
    tc.sharing.classes.value, work.own.value, tc.hash_seed = NIL, NIL, 0
    acquire(group.lock)
    task = task_at(held)
    task.outcome = work.outcome if work.outcome != Outcome.NONE_YET else Outcome.STOPPED
    log_end(tc, task.outcome)
    if task.outcome == Outcome.THREW:
        store(tc, pointer_to(task.earlier), latest_failure(tc))
        group.failures.value = held
    work.outcome, group.unfinished = Outcome.NONE_YET, group.unfinished - 1
    wake_waiters(tc, Waits.WAIT, held, NEVER, NEVER)
    deactivate(tc, Waits.TASK)
    release(group.lock)


@native
def latest_failure(tc: Thread) -> Value:
    """Of the tasks that threw and haven't been waited for, or else nil."""
    each = tc.group.failures.value
    while is_pointer(each) and task_at(each).is_awaited:
        each = task_at(each).earlier
    return each if is_pointer(each) else NIL


# The host, on the first thread, once its call has ended


@native(collects=True)
def settle(tc: Thread, patience: int) -> None:
    """Wait until no other thread is active: for so many nanoseconds, or else until interrupted."""
    outer = -1 if patience else begin_watching(tc)
    acquire(tc.group.lock)
    if tc.group.active > 1:
        started = now(tc)
        log_block(tc, Waits.SETTLE)
        deactivate(tc, Waits.SETTLE)
        sleep(tc, started + patience if patience else NEVER)
        tc.task.waited += now(tc) - started
        log_wake(tc, now(tc) - started)
    release(tc.group.lock)
    end_watching(tc, outer)


@native
def stop_tasks(tc: Thread, first: int, dismisses: bool) -> None:
    """Those from this number up. If it `dismisses` them, the idle workers end."""
    acquire(tc.group.lock)
    each = newest_thread(tc)
    while each:
        if each != tc and each.task.number >= first:
            each.task.is_stopped, each.task.is_dismissed = True, dismisses
            if dismisses or not is_blocked_in(each, Waits.TASK):
                each.interrupt = Halt.INTERRUPTED
                fence()
                each.frame_limit = 0
                if each.task.is_blocked:
                    wake(tc, each)
        each = next_thread(each)
    release(tc.group.lock)


@native
def take_failure(tc: Thread) -> Value:
    """The latest task that threw and hasn't been waited for, or else nil."""
    acquire(tc.group.lock)
    task = latest_failure(tc)
    tc.group.failures.value = NIL if task == NIL else task_at(task).earlier
    release(tc.group.lock)
    return task


@native
def throw_failure(tc: Thread, task: Value) -> None:
    """For the host to read the task's error as it would any other."""
    tc.ignore_limit = True
    pending = unpack(tc, task_at(task).parcel, False) if has_caught_up(tc) else FAIL
    tc.ignore_limit = False
    if pending == FAIL:
        halt(tc, tc.interrupt if tc.interrupt else Halt.OUT_OF_MEMORY)
    else:
        throw_on(tc, pending)
