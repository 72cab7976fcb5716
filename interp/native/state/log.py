"""The specialization log: a ring that the program's thread writes, and the JIT's worker reads."""

from enum import IntEnum, auto

from interp.lowering import U8, U32, Byte, Ptr, Struct
from interp.native.state.code import Step

LOG_BUFFER = 2048  # entries. The worker is woken as each buffer fills...
LOG_SIZE = 32 * LOG_BUFFER  # ...and logging pauses while this many are unread
RESULT = 3  # the position of a step's result, after its three inputs
RUNS = 63  # in place of a position: the tally is of a sub's calls, or a loop's turns
MAX_TALLIES, BUCKET_BITS = 1 << 19, 14


class Event(IntEnum):
    """The names are those of the saved log's format."""

    ENTRY = 0
    PARAMETER = auto()
    TYPE = auto()
    STATIC = auto()
    SHAPE = auto()
    INVOKE = auto()
    RETURN = auto()
    REACH = auto()
    HOT = auto()
    OSR = auto()
    FIRST_DEOPT = auto()
    INSTALL = auto()
    DISCARD = auto()
    INVALIDATE = auto()


class LogEntry(Struct):
    step: Step
    detail: int
    time: int  # nanoseconds, on the monotonic clock
    activation: U32
    kind: Byte[Event]
    position: U8
    type: U8
    signature: U8


class Tally(Struct):
    """How often one thing came to one place."""

    site: int  # the address of a step plus a position, or of a guard that the thing failed
    what: int  # as `identify` gives it
    count: int
    next: "Tally"  # in its bucket


class FeedbackLog(Struct):
    entries: LogEntry
    written: int
    read: int
    dropped: int
    activations: int  # calls that have been looked at
    news: int  # things seen for the first time, whether or not they were logged
    samples: int  # of slow paths
    tallies: Tally  # null unless the JIT is to explain itself
    tally_count: int
    counted: int  # calls and turns
    buckets: Ptr[Tally]
