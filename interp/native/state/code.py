"""Loaded code: subs, and their steps."""

from enum import IntEnum, IntFlag, auto

from interp.lowering import U8, U16, U32, Alias, Byte, Ptr, Struct, Value, inline, pointer_to
from interp.lowering.intrinsics import acquire_fence
from interp.native.heap.state import Safepoint
from interp.native.state.globals import Global

MAX_TARGETS = 24  # shapes or callees that a step remembers
TYPE_BITS = 5  # each is an address, shifted to make room for a Type
SIGNATURE_WIDTH = 63 // TYPE_BITS  # parameters whose types are looked at
WATCH_FOREVER = 2**16 - 1
LOOKED_AT, COUNTED = 1, 2  # the bits of `logs` at `enter`


class StepKind(IntEnum):
    """The steps that native code tells apart, each named after its op."""

    OTHER = 0
    ENTER = auto()
    LOOP = auto()
    RET = auto()
    LOAD_GLOBAL = auto()
    GET_FIELD = auto()
    SET_FIELD = auto()
    INVOKE = auto()
    CALL = auto()
    TAIL_CALL = auto()
    INVOKE_SUPER = auto()
    CALL_LIST = auto()
    NEW = auto()
    CATCH = auto()
    RESUME = auto()
    YIELD = auto()
    CLASS = auto()


CALLS = 1 << StepKind.CALL | 1 << StepKind.TAIL_CALL | 1 << StepKind.CALL_LIST
CALLS |= 1 << StepKind.INVOKE | 1 << StepKind.INVOKE_SUPER


class StepHooks(IntFlag):
    """Which of the runcore's hooks run before a step."""

    BLOCK = auto()
    LINE = auto()
    OP = auto()
    CHECK = auto()
    BRANCH = auto()  # the step is one way out of a branch, and its operand says which


class Step(Struct):
    """A `StepSpec` as the interpreter runs it: one cache line."""

    info: "StepInfo"
    handler: int
    operand: Value  # a constant, an interned name, or a plain number
    variable: Alias[Global]  # at an op on a global
    code: "Alias[Code]"  # at `closure` the sub to close, and at `enter` the step's own
    builtin: Alias[Value]  # at `call`, the built-in last called
    target: "Step"
    table: Alias[int]  # at `call` and `invoke_super`, the MethodTable of the class last seen
    unit: int  # at `enter` and `loop`, a copy of its info's
    grown_key: Alias[int]  # at `set_field`, the shape's key afterwards
    first_table: Alias[int]  # at `class`, the MethodTable that its classes start with
    callee: "Alias[Code]"  # at a call the sub last called, and at `ret` the step's own
    count: int  # arrivals, under a runcore that counts
    countdown: U32  # at `enter` and `loop`, to the next tick
    shape_key: Alias[U32]  # of the instance last seen
    dst: U16
    a: U16
    b: U16
    row_length: Alias[U16]  # if `a` starts a row of inputs
    c: U16
    member: Alias[U16]  # the index of the field or method last seen
    logs: U8  # not 0 once its sub is warm; at `enter`, while every call is looked at or counted
    inputs: U8  # how many of a, b and c are slots to observe
    writes: U8


class StepInfo(Safepoint):
    """What is seldom needed of a step."""

    code: "Code"
    real_handler: int  # while the step's own is `watch`
    catch: Step
    fallback: Step
    index: U32  # of its op in the sub
    charge: U32  # ops to count on arriving here
    refund: U32  # those of them that are skipped if it fails
    kind: Byte[StepKind]
    hooks: Byte[StepHooks]
    follows: U8  # only the step before leads here, so that one's result can be observed
    misses: U8  # of its inline cache
    failures: int
    scratch: int  # the runcore's
    # Feedback
    observations: U16  # left before the step stops being watched
    dull_samples: U8  # of its slow path, since it last logged anything
    reached: U8
    seen_a: U32  # a TypeSet for each input...
    seen_b: U32
    seen_c: U32
    seen_result: U32  # ...and for the result
    targets: Ptr[int]  # a count, and then the shapes or callees seen
    # Tiering, at `enter`, at `loop`, and at a call after which a coroutine goes on
    unit: int  # the Unit that is installed
    wait: int  # at such a call, in place of the step's countdown
    requested: U8  # the JIT has been asked for code that starts here
    heat: int
    patience: int  # the heat below which it won't ask for compiled code again
    pending: int  # a Unit that waits for the program's thread to install it


@inline
def types_seen(info: StepInfo) -> Ptr[U32]:
    return pointer_to(info.seen_a)


class Code(Struct):
    """A loaded sub."""

    start: Step  # where a call goes: past `enter`, if that has nothing to do
    arity: int  # slots for parameters
    takes: int  # a call with this many arguments needs nothing more checked or done, or else -1
    size: int  # slots
    name: Value
    number: int  # among the subs that the VM has loaded
    steps: Step
    step_count: int  # 0 until it is laid out. `start` and `steps` are then a stand-in `enter`.
    captures: int
    rules: Ptr[Global]  # its language's, by Type or Rule. Those that no program sets are null.
    defaults: Ptr[Value]  # of the optional parameters
    required: int
    has_rest: bool
    uses_closure: bool
    next: "Code"
    is_looked_up: bool  # some caller finds it at run time, and so passes boxed values
    signatures: Ptr[int]  # the tuples of argument types logged so far
    # For the specialization log's tallies
    weight: int  # the runs that each of a step's stands for, or 0 between bursts
    burst_left: int  # in calls and turns, like the rest
    sampled_heat: int
    passed_over: int  # since the last burst began...
    gap: int  # ...and how many there are to be
    is_sampled: bool  # not every run has been counted
    scratch: int  # the runcore's


@inline
def steps_in(code: Code) -> int:
    """How many `code.steps` has from now on. The JIT's thread may be laying them out."""
    count = code.step_count
    acquire_fence()
    return count
