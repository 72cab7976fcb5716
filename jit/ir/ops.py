"""The IR's ops. An op says what a node takes, gives and does; the node adds only its operands.

`Op[Node, Node]` takes two operands, which mypy checks where a node is made. The verifier checks
their representations. An op with a parameter is a class, so `isinstance` tells mypy its fields.

Most have a template of LLVM instructions, in which {0}, {1} and {2} are the operands, {p} points
to the object that the first refers to, {r} is the result, and {r}a, {r}b... are temporaries. The
others are written by `codegen/operations.py`.
"""

from functools import cache
from typing import Any

from interp.lowering.processors import IS_ARM
from interp.lowering.types import offset_of
from interp.native.heap.objects import KIND_BITS, ROPE, Array, Kind, Object, Variety, WideInt
from interp.native.heap.values import (
    FALSE,
    NIL,
    PAYLOAD,
    PAYLOAD_BITS,
    TRUE,
    UNDEFINED,
    Tag,
    tagged,
)
from interp.native.state.globals import Global
from interp.native.state.thread import Thread
from interp.native.state.units import NO_GUARD
from jit.ir.graph import (
    BOOL,
    BOXED,
    DOUBLE,
    INT,
    VOID,
    WHOLE,
    WORD,
    Deferral,
    Effect,
    FrameState,
    Node,
    Op,
    Rep,
)
from jit.ir.memory import ALLOCATION, EVERYTHING, IMMUTABLE, ITEMS, SHAPES, YOUTH, Memory, Word
from jit.ir.refs import Ref, RefKind
from jit.records import Place

Nullary = Op[()]
Unary = Op[Node]
Binary = Op[Node, Node]
Ternary = Op[Node, Node, Node]
Variadic = Op[*tuple[Node, ...]]

# The representations that an operand or a result may have. The first is a result's usual one.
VALUE, REAL, TEST, ADDRESS, NOTHING = (BOXED,), (DOUBLE,), (BOOL,), (WORD,), (VOID,)
INTEGER = (WORD, WHOLE, INT)
ANY_WORD = (*INTEGER, BOXED)
ANY_REP = (*ANY_WORD, DOUBLE, BOOL)

TAG_BITS = 64 - PAYLOAD_BITS


def _at(name: str, base: str, offset: object) -> str:
    return f"{name} = getelementptr i8, ptr {base}, i64 {offset}\n"


def _header_if(tag: Tag) -> str:
    """Points {r}h at the object's header or, for another tag, at zeros. That saves a branch."""
    return (
        f"{{r}}t = ashr i64 {{0}}, {PAYLOAD_BITS}\n{{r}}u = icmp eq i64 {{r}}t, {tag}\n"
        + _at("{r}z", "@thread", offset_of(Thread, "zero"))
        + "{r}h = select i1 {r}u, ptr {p}, ptr {r}z, !unpredictable !{{}}\n"
    )


def _extent(header: str) -> str:
    load = "{r}b = load i32, ptr {r}a\n{r} = zext i32 {r}b to i64"
    return _at("{r}a", header, offset_of(Object, "extent")) + load


# Values that are in no block


class Constant(Nullary):
    floats = True

    def __init__(self, value: float) -> None:
        self.name, self.gives = repr(value), ANY_REP


class Address(Nullary):
    """A constant that the linker fills in."""

    floats = True

    def __init__(self, ref: Ref) -> None:
        self.ref, self.name, self.gives = ref, "address", (WORD, BOXED)


class Virtual(Unary):
    """An object that isn't allocated, so its words are variables. It takes its first header."""

    name, gives = "virtual", VALUE

    def __init__(self, size: int) -> None:
        self.size = size


PHI = Variadic("phi", (), ANY_REP, rest=ANY_REP)

# Conversions

SAME = Unary("same", (INTEGER,), INTEGER)  # another name for a word, in another representation
CHECKED = Binary("checked", (INTEGER, TEST), INTEGER)  # the same, but only once the guard has held
BITS = Unary("bits", (REAL,), VALUE, "{r} = bitcast double {0} to i64")
FROM_BITS = Unary("from_bits", (VALUE,), REAL, "{r} = bitcast i64 {0} to double")
TO_DOUBLE = Unary("to_double", (INTEGER,), REAL, "{r} = sitofp i64 {0} to double")
TRUNCATE = Unary(
    "truncate", (REAL,), INTEGER, "{r}a = fptosi double {0} to i64\n{r} = freeze i64 {r}a"
)
UNTAG_INT = Unary(
    "untag_int",
    (VALUE,),
    (INT,),
    f"{{r}}a = shl i64 {{0}}, {TAG_BITS}\n{{r}} = ashr i64 {{r}}a, {TAG_BITS}",
)
TAG_INT = Unary(
    "tag_int",
    (INTEGER,),
    VALUE,
    f"{{r}}a = and i64 {{0}}, {PAYLOAD}\n{{r}} = or i64 {{r}}a, {tagged(0, Tag.INT)}",
)
TAG_BOOL = Unary(
    "tag_bool", (TEST,), VALUE, f"{{r}}a = zext i1 {{0}} to i64\n{{r}} = sub i64 {FALSE}, {{r}}a"
)
BOX_INT = Unary("box_int", (INTEGER,), VALUE, writes=ALLOCATION)
UNBOX_INT = Unary(
    "unbox_int",
    (VALUE,),
    (INT,),
    _header_if(Tag.OBJECT)
    + _at("{r}a", "{r}h", offset_of(WideInt, "integer"))
    + f"{{r}}b = load i64, ptr {{r}}a\n{{r}}c = shl i64 {{0}}, {TAG_BITS}\n"
    f"{{r}}d = ashr i64 {{r}}c, {TAG_BITS}\n{{r}} = select i1 {{r}}u, i64 {{r}}b, i64 {{r}}d",
)

# Arithmetic, under LLVM's names


def _integer(name: str) -> Binary:
    return Binary(name, (INTEGER, INTEGER), INTEGER, f"{{r}} = {name} i64 {{0}}, {{1}}")


def _real(name: str) -> Binary:
    return Binary(name, (REAL, REAL), REAL, f"{{r}} = {name} double {{0}}, {{1}}")


def _math(name: str) -> Unary:
    return Unary(name, (REAL,), REAL, f"{{r}} = call double @llvm.{name}.f64(double {{0}})")


def _overflows(name: str) -> Binary:
    call = f"{{r}}a = call {{{{i64, i1}}}} @llvm.s{name}.with.overflow.i64(i64 {{0}}, i64 {{1}})\n"
    return Binary(
        f"{name}_overflows",
        (INTEGER, INTEGER),
        TEST,
        call + "{r} = extractvalue {{i64, i1}} {r}a, 1",
    )


ADD, SUB, MUL, SDIV, SREM, UREM = map(_integer, "add sub mul sdiv srem urem".split())
AND, OR, XOR, SHL, ASHR, LSHR = map(_integer, "and or xor shl ashr lshr".split())
FADD, FSUB, FMUL, FDIV = map(_real, "fadd fsub fmul fdiv".split())
FLOOR, CEIL, FABS, SQRT = map(_math, "floor ceil fabs sqrt".split())
ADD_OVERFLOWS, SUB_OVERFLOWS, MUL_OVERFLOWS = map(_overflows, "add sub mul".split())
FNEG = Unary("fneg", (REAL,), REAL, "{r} = fneg double {0}")
SELECT = Ternary(
    "select", (TEST, INTEGER, INTEGER), INTEGER, "{r} = select i1 {0}, i64 {1}, i64 {2}"
)
FSELECT = Ternary(
    "fselect",
    (TEST, REAL, REAL),
    REAL,
    # On AArch64, LLVM would make `fminnm` of a choice between doubles, and so put -0 below 0.
    "{r}a = bitcast double {1} to i64\n{r}b = bitcast double {2} to i64\n"
    "{r}c = select i1 {0}, i64 {r}a, i64 {r}b\n{r} = bitcast i64 {r}c to double"
    if IS_ARM
    else "{r} = select i1 {0}, double {1}, double {2}",
)

# Tests


def _compare(name: str, takes: tuple[Rep, ...] = INTEGER) -> Binary:
    return Binary(name, (takes, takes), TEST, f"{{r}} = icmp {name} i64 {{0}}, {{1}}")


def _compare_reals(name: str) -> Binary:
    return Binary(name, (REAL, REAL), TEST, f"{{r}} = fcmp {name} double {{0}}, {{1}}")


EQ, NE, ULT = (_compare(name, ANY_WORD) for name in ("eq", "ne", "ult"))
SLT, SLE, SGT, SGE, ULE, UGT = map(_compare, "slt sle sgt sge ule ugt".split())
OEQ, OLT, OLE, OGT, OGE, ORD = map(_compare_reals, "oeq olt ole ogt oge ord".split())
NOT = Unary("not", (TEST,), TEST, "{r} = xor i1 {0}, true")
EITHER = Binary("either", (TEST, TEST), TEST, "{r} = or i1 {0}, {1}")
BOTH = Binary("both", (TEST, TEST), TEST, "{r} = and i1 {0}, {1}")
IS_FLOAT = Unary("is_float", (VALUE,), TEST, f"{{r}} = icmp ult i64 {{0}}, {tagged(0, Tag.OBJECT)}")


def _is_among(name: str, first: int, last: int) -> Unary:
    text = f"{{r}}a = sub i64 {{0}}, {first}\n{{r}} = icmp ule i64 {{r}}a, {last - first}"
    return Unary(name, (VALUE,), TEST, text)


IS_NIL, IS_BOOLEAN = _is_among("is_nil", NIL, NIL), _is_among("is_boolean", TRUE, FALSE)
IS_SYMBOL = _is_among("is_symbol", tagged(0, Tag.SPECIAL), UNDEFINED - 1)
EQUAL = Binary("equal", (VALUE, VALUE), TEST)  # as the guest's `eq`
# The same, with a test for whether the runtime must be asked, and the answer if not
EQUAL_IF = Op[Node, Node, Node, Node]("equal_if", (VALUE, VALUE, TEST, TEST), TEST)


def _has_tag(tag: Tag) -> Unary:
    text = f"{{r}}a = ashr i64 {{0}}, {PAYLOAD_BITS}\n{{r}} = icmp eq i64 {{r}}a, {tag}"
    return Unary(f"has_tag {tag.name}", (VALUE,), TEST, text)


def _is_kind(kind: Kind | Variety, bits: int = KIND_BITS) -> Unary:
    text = f"{{r}}a = load i8, ptr {{r}}h\n{{r}}b = and i8 {{r}}a, {bits}\n"
    text += f"{{r}} = icmp eq i8 {{r}}b, {kind}"
    return Unary(f"is_kind {kind.name}", (VALUE,), TEST, _header_if(Tag.OBJECT) + text)


HAS_TAG = {tag: _has_tag(tag) for tag in Tag}
IS_KIND = {kind: _is_kind(kind) for kind in Kind}
IS_VARIETY = {variety: _is_kind(variety, -1) for variety in Variety}

# Objects


class Load(Unary):
    takes, gives, loads_word = (VALUE,), (BOXED, WORD), True
    template = _at("{r}a", "{p}", "{op.word.offset}") + "{r} = load i64, ptr {r}a"

    def __init__(self, word: Word) -> None:
        self.word, self.name, self.reads = word, f"load {word.name}", word.memory


class Store(Binary):
    """If the word `is_new`, no load from another object can have read it."""

    takes, effect = (VALUE, VALUE), Effect.ONCE

    def __init__(self, word: Word, barrier: bool, is_new: bool = False) -> None:
        self.word, self.barrier, self.writes = word, barrier, IMMUTABLE if is_new else word.memory
        self.name = f"store {word.name}" + " with barrier" * barrier


class StoreItem(Ternary):
    takes, effect, writes = (VALUE, INTEGER, VALUE), Effect.ONCE, ITEMS

    def __init__(self, barrier: bool) -> None:
        self.barrier, self.name = barrier, "store_item" + " with barrier" * barrier


class Extent(Unary):
    """A length, or the key of a shape."""

    name, takes, gives, template = "extent", (VALUE,), INTEGER, _extent("{p}")

    def __init__(self, reads: Memory) -> None:
        self.reads = reads


class SetExtent(Binary):
    name, takes, effect = "set_extent", (VALUE, INTEGER), Effect.ONCE
    template = _at("{r}a", "{p}", offset_of(Object, "extent"))
    template += "{r}b = trunc i64 {1} to i32\nstore i32 {r}b, ptr {r}a"

    def __init__(self, writes: Memory) -> None:
        self.writes = writes


class Allocate(Variadic):
    """Takes the header and the other words. It leaves if there is no memory."""

    name, rest, gives, effect, exits = "allocate", (BOXED, WORD), VALUE, Effect.KEPT, True
    writes = ALLOCATION

    def __init__(self, tag: Tag) -> None:
        self.tag = tag


# What isn't an instance has the key 0, so one guard checks both the type and the shape.
SHAPE_KEY = Unary(
    "shape_key", (VALUE,), INTEGER, _header_if(Tag.INSTANCE) + _extent("{r}h"), reads=SHAPES
)
LOAD_ITEM = Binary(
    "load_item",
    (VALUE, INTEGER),
    VALUE,
    "{r}b = getelementptr i64, ptr {p}, i64 {1}\n"
    + _at("{r}a", "{r}b", offset_of(Array, "items"))
    + "{r} = load i64, ptr {r}a",
    reads=ITEMS,
    loads_word=True,
)
IS_FLAT = Unary(  # a string that is no rope never becomes one
    "is_flat",
    (VALUE,),
    TEST,
    f"{{r}}a = load i8, ptr {{p}}\n{{r}}b = and i8 {{r}}a, {ROPE}\n{{r}} = icmp eq i8 {{r}}b, 0",
)
LOAD_BYTE = Binary("load_byte", (VALUE, INTEGER), INTEGER)  # of a string that is flat
LOAD_ANY_BYTE = Binary("load_any_byte", (VALUE, INTEGER), INTEGER)

# The frame, the thread, and other things that never move

CHARACTER = Binary(  # takes the table of them, and a byte
    "character",
    (ADDRESS, INTEGER),
    VALUE,
    "{r}a = inttoptr i64 {0} to ptr\n{r}b = getelementptr i64, ptr {r}a, i64 {1}\n"
    "{r} = load i64, ptr {r}b",
)
STACK_POINTER = Nullary(
    "stack_pointer",
    (),
    ADDRESS,
    "{r}a = call ptr @llvm.addressofreturnaddress.p0()\n{r} = ptrtoint ptr {r}a to i64",
)
BROKEN = Nullary(
    "thread broken",
    (),
    TEST,
    _at("{r}a", "@thread", offset_of(Thread, "broken"))
    + "{r}b = load i8, ptr {r}a\n{r} = icmp ne i8 {r}b, 0",
)
THROWN = Nullary(
    "thread result",
    (),
    VALUE,
    _at("{r}a", "@thread", offset_of(Thread, "result")) + "{r} = load i64, ptr {r}a",
)
OUTGROWN = Nullary("outgrown", (), TEST, effect=Effect.KEPT)  # counts down; true once replaced
STRESS = Nullary("stress", (), TEST)  # false now and then


class Parameter(Nullary):
    gives = ANY_WORD

    def __init__(self, number: int) -> None:
        self.number, self.name = number, f"parameter {number}"


class LoadSlot(Nullary):
    gives, loads_word = VALUE, True
    template = "{r}a = getelementptr i64, ptr %slots, i64 {op.slot}\n{r} = load i64, ptr {r}a"

    def __init__(self, slot: int) -> None:
        self.slot, self.name = slot, f"slot {slot}"


class DeepestFrame(Nullary):
    """The unit's own header or, once that is known, the header of the deepest that it inlines."""

    name, gives = "deepest_frame", ADDRESS
    template = _at("{r}a", "%frame", "{op.offset}") + "{r} = ptrtoint ptr {r}a to i64"

    def __init__(self) -> None:
        self.offset = 0


class LoadGlobal(Nullary):
    gives, loads_word = VALUE, True
    template = _at("{r}a", "{symbol}", offset_of(Global, "value")) + "{r} = load i64, ptr {r}a"

    def __init__(self, name: str) -> None:
        self.ref, self.name = Ref(RefKind.GLOBAL, name), f"load_global {name}"


class StoreGlobal(Unary):
    takes, effect = (VALUE,), Effect.ONCE

    def __init__(self, name: str) -> None:
        self.ref, self.name = Ref(RefKind.GLOBAL, name), f"store_global {name}"


@cache
def thread_word(field: str) -> Nullary:
    """It is volatile, as another thread may trip the poll."""
    load = _at("{r}a", "@thread", offset_of(Thread, field)) + "{r} = load volatile i64, ptr {r}a"
    return Nullary(f"thread {field}", (), INTEGER, load)


# Counts and hooks

SET_SITE = Unary(
    "set_site",
    (ADDRESS,),
    NOTHING,
    _at("{r}a", "@thread", offset_of(Thread, "site")) + "store i64 {0}, ptr {r}a",
    effect=Effect.ONCE,
    is_hook=True,
)
CHARGE_OPS = Unary(
    "charge_ops",
    (INTEGER,),
    NOTHING,
    _at("{r}a", "@thread", offset_of(Thread, "ops"))
    + "{r}b = load i64, ptr {r}a\n{r}c = add i64 {r}b, {0}\nstore i64 {r}c, ptr {r}a",
    effect=Effect.ONCE,
    is_hook=True,
)
ALLOCATION_HOOK = Unary("allocation_hook", (INTEGER,), NOTHING, effect=Effect.KEPT, is_hook=True)


class CountArrivals(Nullary):
    """One counter stands for an arrival at each of these steps."""

    name, effect, is_hook = "count_arrivals", Effect.ONCE, True

    def __init__(self, steps: list[Place]) -> None:
        self.steps = steps


class CountForLog(Nullary):
    """Counts a run of the unit, or a turn of a loop in the node's innermost sub."""

    effect, is_hook = Effect.KEPT, True

    def __init__(self, is_turn: bool) -> None:
        self.is_turn, self.name = is_turn, "count_turn" if is_turn else "count_run"


class Hook(Nullary):
    """A hook that takes the node's innermost frame, a step or a sub, and perhaps numbers."""

    effect, is_hook = Effect.ONCE, True

    def __init__(self, hook: str, ref: Ref, *numbers: int) -> None:
        self.hook, self.ref, self.numbers, self.name = hook, ref, numbers, f"hook {hook}"


class InlinedCallsHook(Nullary):
    name, effect, is_hook = "hook inlined_calls", Effect.ONCE, True

    def __init__(self, group: tuple[Deferral, ...]) -> None:
        self.group = group


# Calls


class CallRuntime(Variadic):
    """A native function that can't collect. If it fails it has done nothing, and the code leaves.

    With no guard, it gives FAIL instead.
    """

    rest, gives = (BOXED, WORD), (BOXED, WORD)

    def __init__(
        self,
        function: Any,
        guard: int | None,
        writes: Memory = IMMUTABLE,
        repeats: bool = True,
        row_from: int | None = None,
        is_builtin: bool = False,
    ) -> None:
        self.function, self.guard, self.exits = function, guard, guard is not None
        self.row_from, self.is_builtin = row_from, is_builtin
        self.name, self.writes = f"call_runtime {function.__name__}", writes
        self.effect = Effect.KEPT if repeats else Effect.ONCE


class Safepoint(Variadic):
    """Objects may move, and the frame may be asked to leave. Its state is that of waiting."""

    effect, writes, exits, is_safepoint = Effect.ONCE, EVERYTHING, True, True
    guard = NO_GUARD  # that fails if the result comes in another form
    catch_guard: int | None = NO_GUARD  # that fails on a throw. With none, a throw gives FAIL.


class CallAny(Safepoint):
    """Takes a call step's whole row."""

    rest, gives = VALUE, VALUE

    def __init__(self, function: Any) -> None:
        self.function, self.name = function, function.__name__


class CallSub(Safepoint):
    """Takes the arguments, and perhaps the closure. With no link, the unit calls itself."""

    rest = VALUE

    def __init__(
        self, name: str, link: Ref | None, result: Rep, registers: tuple[Rep, ...], guard: int
    ) -> None:
        self.name, self.link, self.guard = f"call {name}", link, guard
        self.takes, self.gives = tuple((rep,) for rep in registers), (result,)


POLL = Safepoint("poll", (), NOTHING, writes=YOUTH, effect=Effect.ONCE)

# Control


class Checkpoint(Nullary):
    """The guards that follow leave by this state, until something is done that can't be redone."""

    name = "checkpoint"

    def __init__(self, state: FrameState) -> None:
        self.state = state


class Guard(Variadic):
    """Leaves unless its operand is true. A second operand is the value to blame."""

    name, takes, rest, effect, exits = "guard", (TEST,), VALUE, Effect.KEPT, True

    def __init__(self, number: int) -> None:
        self.number = number


class Exit(Variadic):
    """A guard that always fails."""

    name, rest, effect, exits, ways = "exit", VALUE, Effect.KEPT, True, 0

    def __init__(self, number: int) -> None:
        self.number = number


class Branch(Unary):
    name, takes, effect, ways = "branch", (TEST,), Effect.KEPT, 2

    def __init__(self, likely: bool | None = None) -> None:
        self.likely = likely


JUMP = Nullary("jump", (), NOTHING, effect=Effect.KEPT, ways=1)
RETURN = Unary("return", (ANY_WORD,), NOTHING, effect=Effect.KEPT, ways=0)
THROW = Unary("throw", (VALUE,), NOTHING, effect=Effect.KEPT, ways=0)  # out of the unit
# Takes the callee's Code, and then its slots
TAIL_CALL = Variadic("tail_call", (ADDRESS,), NOTHING, rest=VALUE, effect=Effect.KEPT, ways=0)
