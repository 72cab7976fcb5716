"""The program model: what the builder and the assembler make, and what the VM loads."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from interp.bytecode.literals import Constant
from interp.bytecode.ops import COUNT, NAME_COUNT, Op

MAX_ARGUMENTS = 255
MAX_SLOTS = 60_000  # a frame's locals and stack together
MAX_OPS = 4_000_000  # in one program
# The namespace in which each built-in keeps its first value. A global sub there is a built-in too.
BUILTIN = "builtin"


class Instruction(NamedTuple):
    """An op as the program has it. `ops.Operand` says what `operand` holds."""

    op: Op
    operand: Any
    file: str
    line: int
    asm_line: int = 0  # in Program.file, if the program was assembled from text
    column: int = 0  # from 1, if it is known

    @property
    def pops(self) -> int:
        op = self.op
        if not op.repeats:
            return op.pops
        if op.operand is COUNT:
            return op.pops + int(self.operand)
        if op.operand is NAME_COUNT:
            return op.pops + int(self.operand[1])
        return op.pops + len(self.operand.captures)


# From a tuple of all the fields, in half the time of `Instruction(...)`
new_instruction: Callable[[tuple[Any, ...]], Instruction] = partial(tuple.__new__, Instruction)


class Sub:
    """A function's code. Subs are told apart by identity: names may repeat.

    The first `arity` locals are the parameters. Running past the end of `code` returns nil and is
    not an op, so a label may equal `len(code)`.
    """

    def __init__(self, name: str, file: str, line: int) -> None:
        self.name = self.qualified_name = name  # the guest sees the first, and reports the second
        self.namespace = ""  # of its globals. The part before any `::` names its language's rules.
        self.file = file
        self.line = line
        self.arity = 0
        self.defaults: list[Constant] = []  # of the last parameters, which are then optional...
        self.has_rest = False  # ...before one that takes a list of any further arguments
        self.is_global = False  # if so, it has no captures and is defined before the program runs
        self.locals: list[str] = []
        self.captures: list[str] = []
        self.code: list[Instruction] = []

    @property
    def required(self) -> int:
        return self.arity - self.has_rest - len(self.defaults)

    def global_name(self, name: str) -> str:
        """What a name in this sub's code stands for. One that has `::` is in full already."""
        if not self.namespace:
            return name
        return name.removeprefix("::") if "::" in name else f"{self.namespace}::{name}"

    def __repr__(self) -> str:
        return f"<sub {self.name}>"


class Program(NamedTuple):
    """`subs[0]` is the main program, named `script`. `sources` holds each file's text, if known."""

    file: str
    subs: list[Sub]
    sources: dict[str, str]
