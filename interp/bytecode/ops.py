"""The instruction set. The assembler, verifier, loader and manual all read this one table."""

from enum import Enum


class Operand(Enum):
    """What follows a mnemonic."""

    NONE = ""
    CONSTANT = "constant"  # None, bool, int (64 bits), float or bytes
    LOCAL = "local"  # an index into Sub.locals
    CAPTURE = "capture"  # an index into Sub.captures
    NAME = "name"  # a str
    LABEL = "label"  # an index into Sub.code
    COUNT = "count"  # an int
    SUB = "sub"  # a Sub
    NAME_COUNT = "name count"  # a (str, int) pair


class Op:
    """One op. In `effect`, the top of the stack is on the right, and `x...` is a counted run."""

    __slots__ = ("doc", "effect", "falls_through", "name", "operand", "pops", "pushes", "repeats")

    def __init__(
        self, name: str, operand: Operand, effect: str, doc: str, falls_through: bool = True
    ) -> None:
        inputs, outputs = (side.split() for side in effect.split("--"))
        self.name = name
        self.operand = operand
        self.effect = effect
        self.doc = doc
        self.falls_through = falls_through
        self.repeats = sum(word.endswith("...") for word in inputs)
        self.pops = len(inputs) - self.repeats
        self.pushes = len(outputs)
        OPS[name] = self

    def __repr__(self) -> str:
        return self.name


OPS: dict[str, Op] = {}
NONE, CONSTANT, LOCAL, CAPTURE, NAME, LABEL, COUNT, SUB_NAME, NAME_COUNT = Operand

# The stack
PUSH = Op("push", CONSTANT, "-- value", "Push nil, a boolean, an integer, a double or a string.")
POP = Op("pop", NONE, "value --", "Drop the top value.")
DUP = Op("dup", NONE, "a -- a a", "Copy the top value.")
SWAP = Op("swap", NONE, "a b -- b a", "Exchange the top two values.")
OVER = Op("over", NONE, "a b -- a b a", "Copy the value under the top.")

# Variables
LOAD = Op("load", LOCAL, "-- value", "Read a local. Locals start as nil.")
STORE = Op("store", LOCAL, "value --", "Write a local.")
LOAD_GLOBAL = Op("load_global", NAME, "-- value", "Read a global, which must exist.")
STORE_GLOBAL = Op("store_global", NAME, "value --", "Write a global, creating it if need be.")
ASSIGN_GLOBAL = Op("assign_global", NAME, "value --", "Write a global, which must exist.")

# Closures
CLOSURE = Op("closure", SUB_NAME, "capture... -- closure", "Pair a sub with its captured values.")
LOAD_CAPTURE = Op("load_capture", CAPTURE, "-- value", "Read a value of the running closure.")
NEW_CELL = Op("new_cell", NONE, "value -- cell", "Box a variable that closures share and change.")
LOAD_CELL = Op("load_cell", NONE, "cell -- value", "Read a cell.")
STORE_CELL = Op("store_cell", NONE, "value cell --", "Write a cell.")

# Arithmetic: two integers give an integer, and overflow is an error. Otherwise it is in doubles.
ADD = Op("add", NONE, "left right -- sum", "Add two numbers, or join two strings.")
SUB = Op("sub", NONE, "left right -- difference", "Subtract.")
MUL = Op("mul", NONE, "left right -- product", "Multiply.")
DIV = Op("div", NONE, "left right -- quotient", "Divide as doubles.")
IDIV = Op("idiv", NONE, "left right -- quotient", "Divide and round down.")
MOD = Op("mod", NONE, "left right -- remainder", "The remainder, with the sign of `right`.")
NEG = Op("neg", NONE, "number -- negated", "Change the sign.")
TO_INT = Op("to_int", NONE, "number -- integer", "Round towards zero. The result must fit.")
TO_FLOAT = Op("to_float", NONE, "number -- double", "Give the nearest double.")

# Bits: these take integers or whole doubles, and give integers.
WRAP_ADD = Op("wrap_add", NONE, "left right -- sum", "Add modulo 2^64.")
WRAP_SUB = Op("wrap_sub", NONE, "left right -- difference", "Subtract modulo 2^64.")
WRAP_MUL = Op("wrap_mul", NONE, "left right -- product", "Multiply modulo 2^64.")
BAND = Op("band", NONE, "left right -- bits", "Bitwise and.")
BOR = Op("bor", NONE, "left right -- bits", "Bitwise or.")
BXOR = Op("bxor", NONE, "left right -- bits", "Bitwise exclusive or.")
BNOT = Op("bnot", NONE, "bits -- flipped", "Flip every bit.")
SHL = Op("shl", NONE, "bits count -- shifted", "Shift left. Bits past the 64th are lost.")
SHR = Op("shr", NONE, "bits count -- shifted", "Shift right, keeping the sign.")
USHR = Op("ushr", NONE, "bits count -- shifted", "Shift right, filling with zeros.")

# Comparison
EQ = Op("eq", NONE, "left right -- boolean", "Numbers and strings by value, the rest by identity.")
NE = Op("ne", NONE, "left right -- boolean", "The opposite of `eq`.")
LT = Op("lt", NONE, "left right -- boolean", "Less than, for two numbers or two strings.")
LE = Op("le", NONE, "left right -- boolean", "Less than or equal.")
GT = Op("gt", NONE, "left right -- boolean", "Greater than.")
GE = Op("ge", NONE, "left right -- boolean", "Greater than or equal.")
NOT = Op("not", NONE, "value -- boolean", "True for nil and false, which alone are falsy.")

# Control
JUMP = Op("jump", LABEL, "--", "Go to a label.", falls_through=False)
JUMP_IF_FALSE = Op("jump_if_false", LABEL, "value --", "Go to a label if the value is falsy.")
JUMP_IF_TRUE = Op("jump_if_true", LABEL, "value --", "Go to a label unless the value is falsy.")
CALL = Op("call", COUNT, "callee argument... -- result", "Call a closure, class or built-in.")
TAIL_CALL = Op(
    "tail_call", COUNT, "callee argument... --", "Call in place of this frame.", falls_through=False
)
RET = Op("ret", NONE, "result --", "Return to the caller.", falls_through=False)
TRY = Op("try", LABEL, "--", "Until `end_try`, a throw goes to the label with its value pushed.")
END_TRY = Op("end_try", NONE, "--", "Close the innermost `try`.")
THROW = Op("throw", NONE, "value --", "Throw any value.", falls_through=False)

# Lists, maps and strings
LIST = Op("list", COUNT, "item... -- list", "Make a list.")
MAP = Op("map", NONE, "-- map", "Make an empty map.")
GET_INDEX = Op("get_index", NONE, "container key -- value", "Read from a list, map or string.")
SET_INDEX = Op("set_index", NONE, "container key value --", "Write to a list or map.")
LENGTH = Op("length", NONE, "container -- integer", "Count a list's, map's or string's items.")

# Classes. A method is a closure whose first parameter is the receiver. Calling a class passes a
# new instance to its `init` method and gives what that returns, or the instance if there is none.
CLASS = Op("class", NAME, "-- class", "Make a class with no methods.")
INHERIT = Op("inherit", NONE, "class superclass --", "Copy a superclass's methods into a class.")
METHOD = Op("method", NAME, "class closure --", "Add or replace a method.")
GET_FIELD = Op("get_field", NAME, "instance -- value", "Read a field, or else bind a method.")
SET_FIELD = Op("set_field", NAME, "instance value --", "Write a field, creating it if need be.")
INVOKE = Op("invoke", NAME_COUNT, "instance argument... -- result", "Call a field or a method.")
GET_SUPER = Op("get_super", NAME, "receiver class -- bound", "Bind a given class's method.")
INVOKE_SUPER = Op(
    "invoke_super", NAME_COUNT, "receiver argument... class -- result", "Call a class's method."
)

# Output
PRINT = Op("print", NONE, "value --", "Write a value and a line end.")
