"""What the threads of one VM need in order to work together."""

from enum import IntEnum

from interp.lowering import Embedded, Ptr, Struct, Value
from interp.native.heap.objects import Outcome
from interp.native.heap.state import Root
from interp.native.state.classes import Shape
from interp.native.state.code import Code
from interp.native.state.globals import Global

NEVER = 2**63 - 1  # as a deadline, a ticket or a count: no bound


class Group(Struct):
    """It is changed only under its lock. No thread parks or collects while it holds that."""

    lock: int
    first: int  # the Thread that the host calls. The others are workers, which run tasks.
    workers: int
    most_workers: int
    keeps_tasks_apart: bool  # each has a new worker while it can, so that reports tell them apart
    active: int  # threads that are neither blocked nor idle
    tasks: int  # spawned so far
    unfinished: int
    failures: Root  # the latest task that threw
    spare_ops: int  # of the op limit, that no thread has taken
    loads: int  # how often programs have been loaded or freed
    classes: int  # that have numbers
    shapes: Ptr[Shape]  # of all the threads, by number
    shape_count: int
    spare_shape: int  # a number that is free. Its place has twice the next such, plus 1.
    is_inspected: bool  # the host wants Request.INSPECT
    majors_inspected: int  # the count of major collections, when it last had one


class WordMap(Struct):
    """A hash table outside the heap, from words to words. Neither is ever 0."""

    pairs: Ptr[int]
    room: int  # a power of two, or 0
    count: int


class Sharing(Struct):
    """What a thread needs to pack values for another, and to unpack another's."""

    known_loads: int  # `Group.loads`, when the next three were made
    subs: Ptr[Code]  # its own, by number
    reads: Ptr[Ptr[int]]  # for each sub, a count and then the numbers of the globals that it needs
    globals: Ptr[Global]
    global_count: int
    library: Root  # an Array of the globals that it has packed, by number, or nil
    packed_classes: Root  # a map from their numbers, or nil
    classes: Root  # the same, of its own
    twins: Embedded[WordMap]  # its own shape or table, for another thread's
    # While it copies
    copies: Embedded[WordMap]
    from_library: Value
    needs_unpacking: bool
    is_lenient: bool  # what can't be copied becomes nil
    global_name: Value  # that is being copied, for an error to name


class Waits(IntEnum):
    """What a thread is blocked in."""

    SEND = 0
    RECEIVE = 1
    WAIT = 2
    SETTLE = 3  # the host's call has ended, and other threads are still active
    TASK = 4  # it is an idle worker
    NOTHING = 5  # it is gone, in a forked child


class Work(Struct):
    """A thread's task, and what it is waiting for."""

    signal: int  # a condition, under the group's lock
    own: Root  # the Task
    number: int  # of the latest, or 0 in the first thread
    name: Value
    sub: int  # the number of that task's function
    outcome: Outcome  # which is published as the worker becomes idle
    is_stopped: bool  # it has been told to end, and so has any task that it goes on to spawn
    is_dismissed: bool
    is_blocked: int
    waits: Waits
    awaited: Ptr[Value]  # the slot that holds the channel or the task
    ticket: int  # a sender may go on once this many messages have been taken
    is_last: bool  # it was woken because no other thread is active
    waited: int  # nanoseconds in all
