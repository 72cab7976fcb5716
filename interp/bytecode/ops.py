"""The instruction set. The assembler, the verifier, both tiers and the manual read this table."""

from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple


class Operand(Enum):
    """What follows a mnemonic."""

    NONE = ""
    CONSTANT = "constant"  # None, bool, int, float, bytes or Symbol
    LOCAL = "local"  # an index into Sub.locals
    CAPTURE = "capture"  # an index into Sub.captures
    NAME = "name"  # a str
    LABEL = "label"  # an index into Sub.code
    COUNT = "count"  # an int
    SUB = "sub"  # a Sub
    NAME_COUNT = "name count"  # a (str, int) pair


# Traits. An op that only computes, with or without side effects, needs none.
CALLS, BRANCHES, ENDS = 1, 2, 4  # how it transfers control. One that ENDS never falls through.
FOLDS = 8  # a constant second input can be folded into its step
TESTS = 16  # a branch on its result can be
COMPARES = FOLDS | TESTS
GLOBAL = 32  # its operand names a global
MOVES = 64  # it only says where values are, or where a throw goes, and so can't fail
STEP_ONLY = 128  # no program can have it

TYPES = "nil boolean integer double number string symbol list map function class instance".split()
TYPES += "coroutine channel thread".split()
STAND_INS = "nil false true integer double string symbol list map function class".split()
STAND_INS += "coroutine channel thread".split()
RULES = [*STAND_INS, "call", "missing_method", "messages"]


class Section(NamedTuple):
    title: str
    note: str
    ops: list["Op"]


class Op:
    """One op. In `stack`, the top is on the right, and `x...` is a counted run."""

    def __init__(
        self,
        name: str,
        operand: Operand,
        stack: str,
        doc: str,
        traits: int = 0,
        choices: Sequence[str] = (),  # all that its NAME may be, if that isn't free
    ) -> None:
        inputs, outputs = (side.split() for side in stack.partition("--")[::2])
        self.name, self.operand, self.stack, self.doc = name, operand, stack, doc
        self.repeats = sum(word.endswith("...") for word in inputs)
        self.pops, self.pushes = len(inputs) - self.repeats, len(outputs)
        self.is_call = bool(traits & CALLS)
        self.takes_row = bool(self.repeats) or self.pops > 3 or self.is_call  # of adjacent slots
        self.transfers = bool(traits & (CALLS | BRANCHES | ENDS))
        self.falls_through = not traits & ENDS
        self.compares, self.takes_constant = bool(traits & TESTS), bool(traits & FOLDS)
        self.names_global, self.choices = bool(traits & GLOBAL), choices
        self.computes = not (self.transfers or traits & MOVES)  # it has a function, which may fail
        if fault := self._fault():
            raise ValueError(f"the op '{name}' {fault}")
        _NAMES.add(name)
        if not traits & STEP_ONLY:
            OPS[name] = self
            SECTIONS[-1].ops.append(self)

    def _fault(self) -> str | None:
        name, operand, runs = self.name, self.operand, self.stack.count("...")
        if name in _NAMES:
            return "is declared already"
        if not (name.isidentifier() and name.islower() and self.doc and "--" in self.stack):
            return "needs a lower-case name, a stack picture with `--`, and a description"
        if runs > min(self.repeats, operand in (COUNT, NAME_COUNT, SUB_NAME)):
            return "can have only one counted run, among its inputs, and an operand must count it"
        if self.takes_constant and (operand is not NONE or self.pops != 2):
            return "folds a constant in as its operand, so it needs two inputs and NONE"
        if self.compares and self.pushes != 1:
            return "COMPARES, so it needs one result"
        if self.names_global and operand is not NAME:
            return "names a GLOBAL, so it needs a NAME operand"
        if operand is CAPTURE and self.pops:
            return "has the running closure as its input, so it can take no other"
        return None

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[object, ...]:
        return _op_named, (self.name,)  # there is one of each, also in another process


def _op_named(name: str) -> Op:
    return OPS[name]


def section(title: str, note: str = "") -> None:
    """Starts a part of the manual's page."""
    SECTIONS.append(Section(title, note, []))


OPS: dict[str, Op] = {}
SECTIONS: list[Section] = []
_NAMES: set[str] = set()  # with those that are STEP_ONLY
NONE, CONSTANT, LOCAL, CAPTURE, NAME, LABEL, COUNT, SUB_NAME, NAME_COUNT = Operand

section("The stack")
PUSH = Op(
    "push", CONSTANT, "-- value", "Push nil, a boolean, a number, a string or a symbol.", MOVES
)
ONCE = Op(
    "constant",
    SUB_NAME,
    "-- value",
    "Push what a sub gives. It is called only the first time, so the value may be any object.",
    BRANCHES,
)
POP = Op("pop", NONE, "value --", "Drop the top value.", MOVES)
DUP = Op("dup", NONE, "a -- a a", "Copy the top value.", MOVES)
SWAP = Op("swap", NONE, "a b -- b a", "Exchange the top two values.", MOVES)
OVER = Op("over", NONE, "a b -- a b a", "Copy the value under the top.", MOVES)
PICK = Op("pick", COUNT, "-- value", "Copy the value that has COUNT others above it.", MOVES)

section("Variables")
LOAD = Op("load", LOCAL, "-- value", "Read a local. Locals start as nil.", MOVES)
STORE = Op("store", LOCAL, "value --", "Write a local.", MOVES)
LOAD_GLOBAL = Op("load_global", NAME, "-- value", "Read a global, which must exist.", GLOBAL)
STORE_GLOBAL = Op(
    "store_global", NAME, "value --", "Write a global, creating it if need be.", GLOBAL
)
ASSIGN_GLOBAL = Op("assign_global", NAME, "value --", "Write a global, which must exist.", GLOBAL)

section("Closures")
CLOSURE = Op("closure", SUB_NAME, "capture... -- closure", "Pair a sub with its captured values.")
LOAD_CAPTURE = Op("load_capture", CAPTURE, "-- value", "Read a value of the running closure.")
THIS_CLOSURE = Op("this_closure", NONE, "-- closure", "Push the running closure.", MOVES)
ARITY = Op(
    "arity", NONE, "closure -- integer", "Count its parameters, but for one that takes the rest."
)
NEW_CELL = Op("new_cell", NONE, "value -- cell", "Box a variable that closures share and change.")
LOAD_CELL = Op("load_cell", NONE, "cell -- value", "Read a cell.")
STORE_CELL = Op("store_cell", NONE, "value cell --", "Write a cell.")

section(
    "Arithmetic",
    "Two integers give an integer, except for `div`, and overflow is an error that `try` can "
    "catch. If either operand is a double, so is the result.",
)
ADD = Op("add", NONE, "left right -- sum", "Add two numbers, or join two strings.", FOLDS)
SUB = Op("sub", NONE, "left right -- difference", "Subtract.", FOLDS)
MUL = Op("mul", NONE, "left right -- product", "Multiply.", FOLDS)
DIV = Op("div", NONE, "left right -- quotient", "Divide as doubles.", FOLDS)
IDIV = Op("idiv", NONE, "left right -- quotient", "Divide and round down.")
MOD = Op("mod", NONE, "left right -- remainder", "The remainder, with the sign of `right`.", FOLDS)
NEG = Op("neg", NONE, "number -- negated", "Change the sign.")
TO_INT = Op("to_int", NONE, "number -- integer", "Round towards zero. The result must fit.")
TO_FLOAT = Op("to_float", NONE, "number -- double", "Give the nearest double.")

section(
    "Integers of any size",
    "These are for a language that wants an exact result in place of an overflow. An integer "
    "beyond 64 bits is *big*: see [assembly](assembly.md#big-integers) for what else takes one.",
)
BIG_ADD = Op("big_add", NONE, "left right -- sum", "As `add`, for numbers only.", FOLDS)
BIG_SUB = Op("big_sub", NONE, "left right -- difference", "As `sub`.", FOLDS)
BIG_MUL = Op("big_mul", NONE, "left right -- product", "As `mul`.", FOLDS)
BIG_IDIV = Op("big_idiv", NONE, "left right -- quotient", "As `idiv`.")
BIG_SHL = Op("big_shl", NONE, "bits count -- shifted", "As `shl`, but no bit is lost.", FOLDS)
BIG_INT = Op(
    "big_int",
    NONE,
    "value -- integer",
    "As `to_int`. It also reads a string of decimal digits, perhaps after a minus.",
)

section("Bits", "These take integers or whole doubles, and give integers.")
WRAP_ADD = Op("wrap_add", NONE, "left right -- sum", "Add modulo 2^64.")
WRAP_SUB = Op("wrap_sub", NONE, "left right -- difference", "Subtract modulo 2^64.")
WRAP_MUL = Op("wrap_mul", NONE, "left right -- product", "Multiply modulo 2^64.")
BAND = Op("band", NONE, "left right -- bits", "Bitwise and.", FOLDS)
BOR = Op("bor", NONE, "left right -- bits", "Bitwise or.")
BXOR = Op("bxor", NONE, "left right -- bits", "Bitwise exclusive or.")
BNOT = Op("bnot", NONE, "bits -- flipped", "Flip every bit.")
SHL = Op("shl", NONE, "bits count -- shifted", "Shift left. Bits past the 64th are lost.", FOLDS)
SHR = Op("shr", NONE, "bits count -- shifted", "Shift right, keeping the sign.", FOLDS)
USHR = Op("ushr", NONE, "bits count -- shifted", "Shift right, filling with zeros.")

section(
    "Comparison", "Only nil and false are falsy. `1` equals `1.0`, and they are the same map key."
)
EQ = Op(
    "eq",
    NONE,
    "left right -- boolean",
    "Numbers and strings by value, the rest by identity.",
    COMPARES,
)
NE = Op("ne", NONE, "left right -- boolean", "The opposite of `eq`.", COMPARES)
LT = Op("lt", NONE, "left right -- boolean", "Less than, for two numbers or two strings.", COMPARES)
LE = Op("le", NONE, "left right -- boolean", "Less than or equal.", COMPARES)
GT = Op("gt", NONE, "left right -- boolean", "Greater than.", COMPARES)
GE = Op("ge", NONE, "left right -- boolean", "Greater than or equal.", COMPARES)
NOT = Op("not", NONE, "value -- boolean", "True for nil and false, which alone are falsy.")

section("Types")
IS_TYPE = Op(
    "is_type", NAME, "value -- boolean", f"Test for one of: {', '.join(TYPES)}.", TESTS, TYPES
)
CLASS_OF = Op("class_of", NONE, "value -- class", "The class whose methods the value has.")
HASH = Op("hash", NONE, "value -- integer", "32 bits that never change. Equal values agree.")
TO_SYMBOL = Op("to_symbol", NONE, "string -- symbol", "The one symbol that has this name.")
RULE = Op(
    "rule", NAME, "value --", "Set one of [the language's rules](mechanisms.md#rules).", 0, RULES
)

section("Control")
JUMP = Op("jump", LABEL, "--", "Go to a label.", ENDS)
JUMP_IF_FALSE = Op(
    "jump_if_false", LABEL, "value --", "Go to a label if the value is falsy.", BRANCHES
)
JUMP_IF_TRUE = Op(
    "jump_if_true", LABEL, "value --", "Go to a label unless the value is falsy.", BRANCHES
)
JUMP_IF_OK = Op(
    "jump_if_ok",
    LABEL,
    "--",
    "Go to a label, unless the op before failed. Then go on with its inputs, and no error.",
    BRANCHES,
)
JUMP_TABLE = Op(
    "jump_table",
    COUNT,
    "index --",
    "Take the `jump` with this index, of the COUNT that follow. Any other value skips them all.",
    BRANCHES,
)
CALL = Op(
    "call", COUNT, "callee argument... -- result", "Call a closure, class or built-in.", CALLS
)
TAIL_CALL = Op(
    "tail_call", COUNT, "callee argument... --", "Call in place of this frame.", CALLS | ENDS
)
CALL_LIST = Op("call_list", NONE, "callee list -- result", "Call with a list's items.", CALLS)
RET = Op("ret", NONE, "result --", "Return to the caller.", ENDS)

section(
    "Throws and escapes",
    "A *pending* value is a throw that is held up, with its traceback, or an escape. Throwing one "
    "carries it on. An escape passes every `try`, and stops at each `finally`.",
)
TRY = Op(
    "try", LABEL, "--", "Until `end_try`, a throw goes to the label with its value pushed.", MOVES
)
FINALLY = Op("finally", LABEL, "--", "The same, for escapes too. It pushes a pending value.", MOVES)
END_TRY = Op("end_try", NONE, "--", "Close the innermost `try` or `finally`.", MOVES)
THROW = Op("throw", NONE, "value --", "Throw any value.", ENDS)
ESCAPE = Op("escape", NONE, "tag value -- pending", "Make an escape, ready to be thrown.")
CAUGHT = Op(
    "caught",
    NONE,
    "pending tag -- value",
    "Read what it carries. It fails unless its tag equals this one. A throw's is nil.",
)

section("Coroutines", "These are the same as [the built-ins](concurrency.md#coroutines).")
COROUTINE = Op("coroutine", NONE, "function -- coroutine", "Make one that will run the function.")
RESUME = Op("resume", NONE, "coroutine value -- result", "Run it until it yields or ends.", CALLS)
YIELD = Op("yield", NONE, "value -- result", "Suspend the running coroutine.", CALLS)
STATUS = Op("status", NONE, "coroutine -- string", "Give new, suspended, running or done.")

section("Lists, maps and strings")
LIST = Op("list", COUNT, "item... -- list", "Make a list.")
MAP = Op("map", NONE, "-- map", "Make an empty map.")
GET_INDEX = Op(
    "get_index", NONE, "container key -- value", "Read from a list, map or string.", FOLDS
)
SET_INDEX = Op("set_index", NONE, "container key value --", "Write to a list or map.")
LENGTH = Op("length", NONE, "container -- integer", "Count a list's, map's or string's items.")

section(
    "Classes",
    "A method is a closure whose first parameter is the receiver. Calling a class passes a new "
    "instance to its `init` and gives what that returns. Without an `init`, it gives the instance.",
)
CLASS = Op("class", NAME, "-- class", "Make a class with no methods.")
INHERIT = Op("inherit", NONE, "class superclass --", "Copy a superclass's methods and fields.")
METHOD = Op("method", NAME, "class closure --", "Add or replace a method.")
FIELD = Op(
    "field", NAME, "class default --", "Declare a field for new instances. `invoke` ignores it."
)
METACLASS = Op(
    "metaclass", NONE, "class metaclass --", "Give a class the methods and fields of an instance."
)
NEW = Op("new", NONE, "class -- instance", "Make an instance, without calling `init`.")
GET_FIELD = Op("get_field", NAME, "instance -- value", "Read a field, or else bind a method.")
SET_FIELD = Op("set_field", NAME, "instance value --", "Write a field, creating it if need be.")
INVOKE = Op(
    "invoke", NAME_COUNT, "instance argument... -- result", "Call a field or a method.", CALLS
)
GET_SUPER = Op("get_super", NAME, "receiver class -- bound", "Bind a given class's method.")
INVOKE_SUPER = Op(
    "invoke_super",
    NAME_COUNT,
    "receiver argument... class -- result",
    "Call a class's method.",
    CALLS,
)

section("Computed names", "Each name is a symbol.")
GET_NAMED = Op("get_named", NONE, "instance name -- value", "Read a field, which must exist.")
SET_NAMED = Op("set_named", NONE, "instance name value --", "Write a field.")
FIND_METHOD = Op("find_method", NONE, "class name -- closure", "Give a method, or else nil.")
SET_METHOD = Op("set_method", NONE, "class name closure --", "Add or replace a method.")

section("Output")
PRINT = Op("print", NONE, "value --", "Write a value and a line end.")

# What only a step can do. These are no part of the instruction set.
ENTER = Op("enter", NONE, "--", "Begin a sub.", STEP_ONLY)
MOVE = Op("move", NONE, "value -- value", "Copy to another slot.", STEP_ONLY)
NOP = Op("nop", NONE, "--", "Do nothing.", STEP_ONLY)
CATCH = Op(
    "catch", NONE, "value -- value", "Begin a `try`'s handler, or pass an escape on.", STEP_ONLY
)
BRANCH = Op("branch", LABEL, "value --", "Either conditional jump.", BRANCHES | STEP_ONLY)
LOOP = Op("loop", LABEL, "--", "Jump backwards, and poll.", ENDS | STEP_ONLY)
