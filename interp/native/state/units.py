"""Compiled code, and the tables that describe its frames to the collector and the deoptimiser."""

from enum import IntEnum

from interp.lowering import U32, Alias, Byte, Ptr, Struct, address, inline
from interp.native.heap.state import Safepoint
from interp.native.state.code import Step
from interp.native.state.globals import Assumption

REGISTER_PARAMETERS = 3
NO_GUARD = -1  # in place of a guard's number: leaving here is no failure
SCRATCH_OFFSET = 1 << 17  # slots above the frame, where nothing can be in use


class Form(IntEnum):
    """How compiled code holds a value in a word."""

    BOXED = 0
    WHOLE = 1  # a whole double, as a machine integer
    INT = 2


class Link(Struct):
    """What a compiled caller goes through to reach a sub, whether that is compiled or not."""

    body: int
    entry: Step  # an `enter`, or for a unit perhaps a `loop`
    forms: int  # a Form byte for the result, and one for each parameter in a register


class Guard(Struct):
    step: Step  # that it was made for
    failures: int
    actual: int  # the Type of the value that last failed it, or -1 if the code didn't say
    last: int  # when that was, if the JIT is to explain itself


class Unit(Link):
    """A piece of compiled code: a sub, or a loop."""

    start: int  # a DeoptPoint at its entry, to show the sampler before the code has run
    depth: int  # how many frames it may inline
    once: bool  # use it for one activation only
    dead: bool
    entered: int  # times, from the interpreter
    runs: int  # if the JIT is to explain itself: times that it has begun
    failures: int
    allowed: int  # failures, before it asks to be compiled again
    countdown: int  # of a frugal unit: entries and turns, until it asks for a thorough compile
    outgrown: bool  # it has asked
    assumptions: Ptr[Assumption]  # ending in null
    guards: Guard
    link: Link
    generation: int  # its thread's, from before the JIT looked at any global
    next: "Unit"


class Where(IntEnum):
    SLOT = 0  # of the compiled frame
    CONSTANT = 1
    OBJECT = 2  # one that was never allocated, by number


class Source(Struct):
    """Where to find a value that the interpreter needs, and where it goes."""

    where: Byte[Where]
    form: Byte[Form]
    to: U32  # a slot of the logical frame, or a word of the object
    word: int


class Sources(Struct):
    """Deopt metadata for one logical frame, or for one object. Its sources follow it."""

    count: int
    offset: int  # of a frame's slots from the outermost one's...
    header: Alias[int]  # ...or an object's header


class Deferred(IntEnum):
    """What compiled code puts off for as long as it can."""

    END = 0
    ARRIVAL = 1  # count an arrival at the step
    SITE = 2  # make the step `tc.site`
    CALL = 3  # run this hook for the step's sub
    RETURN = 4


class DeferredWork(Struct):
    kind: Deferred
    step: Step
    level: int  # of the logical frame


class DeoptPoint(Safepoint):
    """A call in compiled code, or a way out of it."""

    unit: Unit  # null for a frame of native code
    steps: Ptr[Step]  # where each logical frame is, outermost first
    objects: int  # how many were never allocated
    metadata: Sources  # for those, and then for each logical frame
    guard: int  # at a call, the one that fails if the result comes in another form
    catch_guard: int  # and the one that fails if it throws to a handler that was left out
    deferred: DeferredWork  # a row of them, or null
    hooks_ran: bool  # the top frame's step has had its block and line hooks
    in_builtin: bool  # the code is waiting here for a built-in that can't collect


@inline
def first_source(sources: Sources) -> Source:
    return Source(address(sources + 1))


@inline
def next_sources(sources: Sources) -> Sources:
    return Sources(address(first_source(sources) + sources.count))
