"""The runtime's structs. None of them moves, so the JIT's worker may read them."""

from interp.lowering import U8, U16, U32, Ptr, Struct, Value
from interp.native.heap.state import Buffer, Frame, Mutator, Root, Safepoint

# Thread.status: why a function returned FAIL
ERROR = 1  # a runtime error, whose message isn't made yet
NO_MEMORY = 2  # collect, and try again
THROWING = 3  # Thread.result is on its way to a `try`
HALTED = 4  # nothing can catch this: see Thread.halt
RETURNED = 5  # the call gave Thread.result, but its compiled caller can't go on
RESUME = 6  # compiled code has rebuilt the top frame for the interpreter

EXITED, INTERRUPTED, TIMED_OUT, OUT_OF_OPS, OUT_OF_MEMORY, HOST_FAILED = range(1, 7)  # Thread.halt
FLUSH, WAKE_JIT, CALL_HOST, HEAP_FULL = range(4)  # what Thread.host is asked to do
UNSET, CONSTANT, VARIABLE = range(3)  # Global.state
NO_LIMIT = 2**63 - 1  # Thread.max_ops
MAX_TARGETS = 8  # shapes or callees that a site remembers


class Step(Struct):
    """A bytecode.steps.Step as the interpreter runs it: one cache line."""

    info: "StepInfo"
    handler: int
    operand: Value  # a constant, a name, a Global, a Code, or at `call` the Layout last seen
    target: "Step"
    cache: int  # the callee last seen; at `enter` and `loop` the compiled Unit; at `ret` its Code
    count: int  # arrivals, under a runcore that counts
    key: U32  # the shape last seen, or at `enter` and `loop` a countdown to the next tick
    dst: U16
    a: U16
    b: U16  # the length of a row of inputs, if `a` starts one
    c: U16  # a cached field's or method's index, if there is no third input
    logs: U8  # not 0 once its sub is warm; at `enter`, only while every call is looked at
    inputs: U8  # how many of a, b and c are slots to observe
    writes: U8


class StepInfo(Safepoint):
    """What is seldom needed of a step."""

    code: "Code"
    real_handler: int  # while the step's own is `watch`
    catch: Step
    index: U32  # of its op in the sub
    charge: U32
    refund: U32
    failures: int
    misses: U8
    kind: U8  # one of the _STEP constants below
    hooks: U8  # which of the runcore's hooks run before it
    follows: U8  # only the step before leads here, so that one's result can be observed
    observations: U16  # left before the step stops being watched
    quiet: U8  # looks at its slow path since it last logged anything
    reached: U8
    requested: U8  # the JIT has been asked for code that starts here
    seen: int  # 16 type bits for each input, and for the previous step's result
    targets: Ptr[int]  # a count, and then the shapes or callees logged
    heat: int
    patience: int  # the heat below which it won't ask for compiled code again
    pending: "Unit"  # compiled, and waiting for the program's thread to install it
    scratch: int  # the runcore's


OTHER_STEP, ENTER_STEP, LOOP_STEP, RET_STEP, GLOBAL_STEP, GET_FIELD_STEP = range(6)
SET_FIELD_STEP, INVOKE_STEP, CALL_STEP, TAIL_CALL_STEP, SUPER_STEP = range(6, 11)
BLOCK_HOOK, LINE_HOOK, OP_HOOK, CHECK_HOOK = 1, 2, 4, 8


class Code(Struct):
    """A loaded sub."""

    start: Step  # where a call goes: past `enter`, if that has nothing to do
    arity: int
    size: int  # slots
    name: Value
    number: int  # among the subs that the VM has loaded
    steps: Step
    step_count: int
    captures: int
    next: "Code"
    signatures: Ptr[int]  # the tuples of argument types logged so far
    scratch: int  # the runcore's


class Assumption(Struct):
    """A fact that compiled code may rely on without checking."""

    broken: int
    watched: int


class Global(Root):
    broken: int  # with `watched`, the Assumption that the first value stays
    watched: int
    state: int
    name: Value
    type: int  # of the first value...
    target: int  # ...and its Code, if it is a closure, or else the value unless that can move


class Layout(Struct):
    """A class's methods. Classes that one op made, and that got the same subs, share a layout."""

    broken: int  # with `watched`, the Assumption that instances still have these methods
    watched: int
    class_name: Value
    parent: "Layout"
    child: "Layout"
    sibling: "Layout"
    name: Value  # of the method that this adds to the parent, or replaces
    code: Code
    index: int
    count: int
    root: "Shape"  # of new instances, once there are any


class Shape(Struct):
    """An instance's fields, in order, and its class's layout."""

    key: int  # an instance's extent
    layout: Layout
    parent: "Shape"
    child: "Shape"
    sibling: "Shape"
    name: Value  # of the last field
    count: int


class Member(Struct):
    """An entry in the cache of what a name means on a shape."""

    key: int
    name: Value
    index: int  # of the field or method, or -1
    code: Code  # null for a field
    grown: Shape  # the shape with this field added, once that has been needed


class Guard(Struct):
    step: Step  # that it was made for
    failures: int
    came: int  # the type of the value that last failed it


class Unit(Struct):
    """A piece of compiled code: a sub, or a loop."""

    body: int
    entry: Step  # its `enter` or `loop`
    site: int  # a Site there, which the sampler is shown when the interpreter hands a frame over
    representations: int  # a byte for the result, and one for each parameter in a register
    depth: int  # how many frames it may inline
    once: int  # use it for one activation only
    dead: int
    entered: int  # times, from the interpreter
    failures: int
    assumptions: Ptr[Assumption]  # ending in null
    guards: Guard
    link: "Unit"  # what compiled callers go through: only its first three fields are used
    next: "Unit"


class Site(Safepoint):
    """A call in compiled code, or a way out of it."""

    unit: Unit
    steps: Ptr[Step]  # where each logical frame is, outermost first
    recipe: Ptr[int]  # for rebuilding them: see runtime.deopt
    guard: int  # at a call, the one that fails if the result comes in another form
    hooks_ran: int  # the top frame's step has had its block and line hooks
    in_builtin: int  # the code is waiting here for a built-in that can't collect
    owed: Ptr[int]  # an OWES_ kind, a Step or a Code, and a frame's level; and so on, until a 0


OWES_ARRIVAL, OWES_SITE, OWES_CALL, OWES_RETURN = range(1, 5)


class Entry(Struct):
    """A record in the specialization log."""

    step: Step
    detail: int
    activation: U32
    kind: U8
    position: U8
    type: U8
    signature: U8


class Thread(Mutator):
    zero: int
    ops: int
    max_ops: int
    runcore: int  # the runcore's own state
    site: Step  # of the call that is being made
    status: int
    result: Value
    halt: int
    exit_code: int
    interrupt: int  # a reason to halt, set from any thread before it trips the poll
    last_frame: Frame
    native_room: int  # bytes of native stack for compiled code, and as many again for nested calls
    native_limit: int
    nesting: int
    trampoline: Frame  # the frame that the interpreter last handed to compiled code
    retrying: Step
    hooked: bool  # the step that compiled code has left at has had its hooks
    owing: Site  # compiled code has just left by this way, with counts or hooks still owed
    arguments: Ptr[Value]  # of the call that was just resolved, or null if it is already over
    message: str
    message_a: int
    message_b: int
    trace: Ptr[Step]  # the frames that the current throw has left
    trace_length: int
    host: int
    interpret: int  # the runcore's entry to the interpreter...
    watch: int  # ...and its handler for steps that are observed or hooked
    on_allocation: int  # its allocation hook, if any, for the built-ins that call back
    called_back: int  # bytes allocated under those, which the hook has been told of already
    output: Buffer
    flush_at: int
    text: Buffer
    work: Buffer
    characters: Ptr[Value]  # the 256 one-byte strings, and then the names of the types
    init: Value  # the name
    boundaries: Site  # for frames of native code, by how many slots they keep
    codes: Code
    shapes: Buffer
    members: Member
    broken: bool  # an assumption has broken, and code may still rely on it
    units: Unit
    bridge: int  # what a unit's body becomes once it is replaced: see runtime.calls
    warm_after: int  # 0 turns the specialization log, and so the JIT, off
    hot_after: int
    tick: int
    observations: int
    deopts_allowed: int
    stress: int
    activations: int
    glances: int
    log: Entry
    log_written: int
    log_read: int
    log_dropped: int
    wake_file: int  # writing here wakes the worker. If it is 0, the host is called instead.
