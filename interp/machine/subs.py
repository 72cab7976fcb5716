"""A loaded sub: its steps, as the host sees them and as the interpreter does."""

from collections.abc import Callable

from interp.bytecode.program import Program, Sub
from interp.bytecode.steps import StepSpec, frame_size
from interp.bytecode.verifier import Flow
from interp.lowering import Value, size_of
from interp.native.state.code import Code, Step


class LoadedSub:
    """In a large program, its steps are made when they are first wanted, by any thread."""

    def __init__(
        self,
        program: Program,
        sub: Sub,
        flow: Flow,
        number: int,
        code: Code,
        lay_out: Callable[["LoadedSub"], tuple[list[StepSpec], int]],
    ) -> None:
        self.program, self.sub, self.flow = program, sub, flow
        self.number, self.code, self.size = number, code, frame_size(sub, flow)
        self.layout: tuple[list[StepSpec], int] | None = None  # `lay_out` sets it, and gives it
        self.lay_out = lay_out

    @property
    def steps(self) -> list[StepSpec]:
        return (self.layout or self.lay_out(self))[0]

    @property
    def first(self) -> int:
        """The address of step 0."""
        return (self.layout or self.lay_out(self))[1]

    def __str__(self) -> str:
        return self.sub.qualified_name

    def step(self, number: int) -> Step:
        return Step(self.first + number * size_of(Step))

    def position(self, index: int) -> tuple[str, int]:
        """The file and line of an op. Falling off the end takes the last op's."""
        code = self.sub.code
        where = code[min(index, len(code) - 1)] if code else self.sub
        return where.file, where.line

    def column(self, index: int) -> int:
        """Of an op, or 0 if it is unknown."""
        code = self.sub.code
        return code[min(index, len(code) - 1)].column if code else 0


class LoadedProgram:
    """A program in one machine, with all that is freed with it."""

    def __init__(self, serial: int) -> None:
        self.serial = serial  # the same in every thread
        self.subs: list[LoadedSub] = []
        self.loans: list[tuple[int, int]] = []  # from the arena
        self.constants: set[bytes | int] = set()
        self.globals: set[str] = set()  # that it names
        self.closures: list[Value] = []  # immortal ones
        self.size = 0  # an estimate of the bytes that it takes, Python's objects included
