"""The state of a run, by how long it lasts: a VM, a thread, a native stack, or one failure."""

from enum import IntEnum, auto

from interp.lowering import U8, Embedded, Ptr, Struct, Value
from interp.native.heap.state import Buffer, Frame, Mutator, Root
from interp.native.state.classes import Member, MethodTable
from interp.native.state.code import Code, Step
from interp.native.state.crossing import Crossing
from interp.native.state.group import Group, Sharing, Work
from interp.native.state.log import FeedbackLog
from interp.native.state.signals import Signals
from interp.native.state.units import DeoptPoint, Unit

NO_LIMIT = 2**63 - 1  # Thread.max_ops


class Status(IntEnum):
    """Why a function returned FAIL."""

    NONE = 0
    ERROR = auto()  # a runtime error, whose message isn't made yet
    NO_MEMORY = auto()  # collect, and try again
    THROWING = auto()  # Thread.result is on its way to a `try`
    HALTED = auto()  # nothing can catch this: see Failure.halt
    RETURNED = auto()  # the call gave Thread.result, but its compiled caller can't go on
    RESUME = auto()  # compiled code has rebuilt the top frame for the interpreter
    YIELDING = auto()  # Thread.result is on its way to the resumer, and each frame is saved
    THAWED = auto()  # a coroutine's frame is back on the stack, and its call gave Thread.result


class Halt(IntEnum):
    NONE = 0
    EXITED = auto()
    INTERRUPTED = auto()
    TIMED_OUT = auto()
    OUT_OF_OPS = auto()
    OUT_OF_MEMORY = auto()
    HOST_FAILED = auto()
    DEADLOCKED = auto()


class Request(IntEnum):
    """What the host can be asked to do."""

    FLUSH = 0
    WAKE_JIT = auto()
    INSPECT = auto()  # the heap, at this Halt or, with none, after a major collection
    RECLAIM = auto()  # what is unreachable, outside the heap
    SIGNALLED = auto()  # by these, as in Thread.signals. With none, the call is over.
    OUT_OF_OPS = auto()  # it may pause the call, and then give it more
    LAY_OUT = auto()  # the steps of the sub with this number
    INTERN = auto()  # the string in Thread.result, which becomes its symbol, or else nil
    CATCH_UP = auto()  # bring Sharing's tables up to date
    ADD_WORKER = auto()  # and put the address of its Thread in Thread.result, unless that fails


class Tiering(Struct):
    """When code moves between the tiers. The JIT sets these."""

    warm_after: int  # 0 turns the specialization log, and so the JIT, off
    hot_after: int
    tick: int
    observations: int
    wake_file: int  # writing here wakes the worker. If it is 0, the host is called instead.


class VMState(Struct):
    """What lasts as long as the VM. Each of its threads has its own, with its own steps."""

    characters: Ptr[Value]  # the 256 one-byte strings
    type_names: Ptr[Value]  # by Type, for the built-in
    progress_names: Ptr[Value]
    init: Value  # the name
    resume: Value  # the built-ins that the ops of these names call
    yield_: Value
    more: Value  # and the one that a loop over a coroutine calls
    symbols: Root  # a map from each name that has been made a symbol while running
    codes: Code
    tables: MethodTable  # those that classes start with, as siblings
    units: Unit
    generation: int  # it goes up when globals become unset again, which no unit can outlast
    tiering: Embedded[Tiering]
    boundaries: DeoptPoint  # for frames of native code, by how many slots they keep
    hooks_returns: bool  # the runcore has a `ret` hook
    watches_frames: bool  # as its Hooks say
    signals: Signals
    # Addresses of code
    host: int
    interpreter_stub: int
    interpret: int  # the runcore's entry to the interpreter...
    watch: int  # ...its handler for steps that are observed or hooked...
    on_allocation: int  # ...and its allocation hook, if any, for the built-ins that call back


class NativeStack(Struct):
    """Compiled calls, nested interpreters and calls to the host live on the system's stack."""

    room: int  # bytes for compiled code, and as many again for nested calls
    limit: int
    nesting: int  # of built-ins and host functions that call back
    entry_frame: Frame  # the one that the interpreter last handed to compiled code


class Failure(Struct):
    """What is known from when a function returns FAIL until something deals with it."""

    status: Status
    halt: Halt
    exit_code: int
    message: str  # null if the guest or the host threw
    message_a: int
    message_b: int
    message_c: int
    trace: Ptr[Step]  # the frames that the throw has left
    trace_length: int
    retrying: Step  # it has run out of memory once already
    deopt_point: DeoptPoint  # compiled code has just left here, perhaps with work deferred


class Running(Struct):
    """The coroutines that are running, each resumed by the one before."""

    count: int
    base: Frame  # the frame of the latest one's `resume`, whose first slot holds it
    unsaved: int  # during a yield, where the next of its frames will end


class Input(Struct):
    """What the host last read of the guest's input. The host owns the bytes."""

    data: Ptr[U8]
    size: int
    taken: int


class Thread(Mutator):
    zero: int  # for compiled code to read in place of a header
    ops: int
    max_ops: int
    runcore: int  # the runcore's own state
    site: Step  # of the call that is being made
    arguments: Ptr[Value]  # of the call that was just resolved, or null if it is already over
    argument_count: int  # of the same, if it calls a built-in
    result: Value  # that is being returned or thrown
    interrupt: Halt  # set from any thread, before it trips the poll
    signals: int  # the same: a bit for each that has come, and or bit 0 to ask for arming
    can_pause: bool
    broken: bool  # this thread has broken an assumption, and code may still rely on it
    vm: VMState
    group: Group
    members: Member
    native: Embedded[NativeStack]
    failure: Embedded[Failure]
    running: Embedded[Running]
    log: Embedded[FeedbackLog]
    stress: int  # counts towards the next deopt, under --stress-deopt
    called_back: int  # bytes allocated under built-ins, which the hook has been told of already
    input: Embedded[Input]
    output: Embedded[Buffer]
    flush_at: int
    text: Embedded[Buffer]  # scratch space for making a string...
    work: Embedded[Buffer]  # ...and for the containers that are open meanwhile
    sharing: Embedded[Sharing]
    task: Embedded[Work]
    crossing: Embedded[Crossing]
