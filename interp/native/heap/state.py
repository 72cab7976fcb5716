"""The heap's state, and the part of a thread's that the collector needs."""

from enum import IntEnum

from interp.lowering import U8, U32, Embedded, Inline, Ptr, Struct, Value, prototype

MAX_DEPTH = 200_000  # frames, inlined ones included
NARROW_FRAME = 256  # slots. The stack has room for MAX_DEPTH such frames, and some wider ones.
WIDE_SLOTS = 1 << 25  # a wider frame's size times its depth is at most this
STACK_SLOTS = MAX_DEPTH * NARROW_FRAME + WIDE_SLOTS + (1 << 18)

# The low bits of Frame.pc
COMPILED = 1  # the rest is a Safepoint. Otherwise it is a step, whose first word points to one.
LAZY_DEOPT = 2  # the frame must leave its compiled code when its call returns
SCANNED = 4  # the frame, and so all below it, is as the last collection left it
PC_FLAGS = COMPILED | LAZY_DEOPT | SCANNED


class Activity(IntEnum):
    """What a thread is doing, for the sampler."""

    GUEST = 0
    COLLECTOR = 1
    BUILTIN = 2
    HOST = 3  # writing the output, or compiling on the program's thread
    WAITING = 4  # for a channel or another thread


class Safepoint(Struct):
    """A place where a frame can be found stopped."""

    live: Ptr[int]  # a bit for each slot that may hold a live reference
    size: U32  # slots that `live` covers
    kept: U32  # of those, the ones that are still this frame's while it waits for a call
    inlined: U32  # logical frames that share this frame's slots


class Frame(Struct):
    """A frame's header. Headers lie in a row, one for each logical frame, apart from the slots.

    Compiled code with n frames inlined has `slots` in its first header and `pc` n headers further.
    """

    pc: int
    slots: Ptr[Value]
    activation: int  # ties the specialization log's entries together
    scratch: int  # the runcore's


class Range(Struct):
    """Addresses that one thing may grow into. See `heap.ranges`."""

    start: int
    size: int
    mapped: int
    is_whole: bool  # it was all mapped from the start
    wants_huge_pages: bool


class Stack(Struct):
    """The VM stack: a row of frame headers, and a row of slots."""

    first_frame: Frame
    last_frame: Frame  # lower by the frames that running coroutines still have in the heap
    first_slot: Ptr[Value]
    reference_map: Ptr[int]  # a bit for each slot
    ready_frame: int  # the slots of the frames below this address are mapped...
    wide_end: int  # ...if no wide one ends more bytes than this from the first slot
    slots_range: Embedded[Range]
    map_range: Embedded[Range]


class Root(Struct):
    """A place outside the heap and the stack that holds a value: a global, or a host's handle."""

    value: Value
    next: "Root"


class MallocBlock(Struct):
    """Memory from `malloc`: a large object, or a stretch of the immortal space."""

    next: "MallocBlock"
    size: int
    marked: int
    data: Inline[int]


class Buffer(Struct):
    """Growable memory outside the heap."""

    data: int
    used: int
    size: int


class EventRecord(Struct):
    """An entry in the VM log. Its arguments follow."""

    number: int  # among those of all the threads
    time: int
    thread: int
    thread_name: Value  # which never moves
    operation: U8
    references: U8  # a bit for each argument that the collector must keep valid
    arguments: Inline[Value]


class EventRing(Struct):
    """A thread's part of the VM log. While the thread is parked, only the collector writes here."""

    begun: int  # one more than `written` during a write, so that the host can read at any time
    written: int
    capacity: int
    records: int
    thread: Ptr[int]  # where its number and its name are, which change with each task
    thread_name: Ptr[Value]


class EventLog(Struct):
    """What the threads' rings have in common."""

    enabled: int  # a bit for each operation
    count: int  # of records so far
    skipped_scans: int  # stack scans up to this number get no records
    tracer: int  # the host's function to call with each new record, or 0
    lock: int  # held for the tracer, so that it gets them in order


class Listener(Struct):
    """Native code that hears of the VM log's operations, whether or not the log is on."""

    enabled: int  # a bit for each operation
    function: int


class RefillPolicy(IntEnum):
    """When a TLAB that is too full for an object is replaced: see `allocation.should_refill`."""

    THRESHOLD = 0
    ALWAYS = 1
    RETRIES = 2
    GROWING = 3


class SlowPaths(Struct):
    """Allocations that didn't just bump a pointer, by cause."""

    no_tlab: int  # the thread had none yet, or a collection had taken it
    tlab_full: int
    tlab_kept: int  # by the policy, so the object went beside it
    oversized: int  # for any TLAB
    tlab_off: int
    large_object: int
    nursery_full: int


class ThreadStatistics(Struct):
    """Sizes are in bytes, and times in nanoseconds."""

    slow_paths: Embedded[SlowPaths]
    wasted: int
    prepare_time: int
    frames_prepared: int
    stops: int  # for another thread's collection
    stop_time: int  # from being asked until it had stopped
    longest_stop: int
    held_time: int  # ready to run, until another thread's collection was over


class Mutator(Struct):
    """What a thread needs to allocate and to be scanned."""

    top: int  # the TLAB
    end: int
    frame_limit: int  # the poll: a frame header at or past this takes the slow path
    frame: Frame  # the top frame, whenever anything else looks at the stack
    young: int  # the nursery starts here...
    young_size: int  # ...and never reaches past this
    heap: "Heap"
    allocated: int  # bytes, counting the whole of the current TLAB
    misses: int  # objects that the refill policy has put beside this TLAB
    stack: Embedded[Stack]
    activity: Activity
    scratch: Ptr[int]  # a few words for libc to write to
    clock: Ptr[int]  # and two more, for the time
    next: "Mutator"
    is_parked: int  # it won't touch the heap, and its frames are at safepoints
    wants_to_run: bool  # as soon as the collection is over
    is_prepared: bool  # it has prepared its own map for this collection
    lowest: int  # the number of the lowest slot that was last prepared
    roots: Root
    remembered: Embedded[Buffer]  # addresses of slots
    room: int  # under the limit, that its own collection left and it hasn't used
    ignore_limit: bool  # allocation may pass the limit, because it can't be tried again
    disabled: int  # allocation is a fatal error while this isn't 0...
    region: str  # ...which names this, the outermost
    withheld: int  # bytes of the TLAB that lie past `end` meanwhile
    missed_at: int  # `top`, at the latest miss
    grown_tlab: int  # the size of the next, if they grow
    hash_seed: int
    events: EventRing
    listener: Listener
    statistics: Embedded[ThreadStatistics]


@prototype()
def fatal_error(message: str) -> None:
    """The type of `Heap.fatal`."""


@prototype()
def reclaimer(tc: Mutator) -> None:
    """The type of `Heap.reclaim`. It is called just after a major collection."""


class Heap(Struct):
    """Threads share it. Outside a collection, they change it only under its lock."""

    lock: int
    changed: int  # a condition: a thread has parked, or a collection is over
    mutators: Mutator
    others_running: int  # one less than the threads that aren't parked
    stopper: Mutator  # the thread that is collecting, or waiting to
    insisting: int  # threads that are waiting to be that, and go before any other
    stop_started: int
    limit: int  # on the bytes of old, large and immortal objects together
    tlab_size: int  # 0 for none
    nursery_size: int
    largest_nursery: int
    young_start: int  # where allocation resumed after the last collection
    young_top: int
    old: int  # the first old object, which is at `old_base` unless under stress
    old_top: int
    old_committed: int
    old_reserved: int  # what the limit can need of its range
    young_room: int  # how far the nursery may overflow while a collection is pending
    young_range: Embedded[Range]
    old_range: Embedded[Range]
    marks_range: Embedded[Range]
    offsets_range: Embedded[Range]
    pending_range: Embedded[Range]
    is_refused: bool  # the system has denied it memory since the last collection
    large: MallocBlock
    large_bytes: int
    immortal: MallocBlock
    immortal_top: int
    immortal_end: int
    immortal_bytes: int  # that count against the limit...
    code_bytes: int  # ...as do these, which the host holds for programs, units and its functions
    spare: Ptr[int]  # a list of freed immortal memory for each size, or null
    reclaim: int  # the host's function to free what is unreachable of all that
    reclaim_at: int  # immortal bytes
    wants_reclaim: bool
    major_threshold: int
    wants_collection: bool
    wants_major: bool
    marks: Ptr[int]  # a bit for each live word of the old space
    offsets: Ptr[int]  # for each word of `marks`, where its first live word will go
    pending: Ptr[int]  # the mark stack
    pending_count: int
    fatal: int  # the host's function for a broken invariant: it takes a message and doesn't return
    weak_roots: Root
    old_base: int
    smallest_nursery: int
    quiet_collections: int  # minor ones in a row that found almost nothing alive
    copy_top: int  # where the next survivor goes
    remset_overflowed: bool  # one couldn't grow, so any old slot may point into the nursery
    stress: int  # if not 0, every so many allocations ask for a collection
    stress_count: int
    quarantine: MallocBlock  # large objects that were freed under stress
    quarantine_bytes: int
    refill_policy: RefillPolicy
    verifies_maps: bool
    log: Embedded[EventLog]
    # Statistics. Sizes are in bytes, and times in nanoseconds.
    minor_collections: int
    major_collections: int
    stack_scans: int
    promoted: int
    pauses: Ptr[int]  # a histogram: see heap.timing
    pause_time: int
    longest_pause: int
    peak_tenured: int
