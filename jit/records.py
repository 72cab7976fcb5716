"""What the JIT has done, for runcores to report."""

from enum import IntEnum, auto
from typing import Any, NamedTuple

from interp.bytecode import ops
from interp.machine.subs import LoadedSub
from interp.native.state.code import Step
from interp.native.state.units import Unit
from interp.native.types import TYPE_NAMES

NO_THROW = "no throw to a handler that has not run"
KNOWN_PATH = "a path that has run before"  # what the guard on any other path expects


class TooBig(Exception):
    """The unit can't be made. Its loops can still be compiled one by one."""


class Place(NamedTuple):
    sub: LoadedSub
    step: int

    @property
    def index(self) -> int:  # type: ignore[override]
        """Of the step's op."""
        return self.sub.steps[self.step].index

    @property
    def line(self) -> int:
        return self.sub.position(self.index)[1]

    @property
    def native(self) -> Step:
        return self.sub.step(self.step)

    @property
    def is_loop(self) -> bool:
        return self.sub.steps[self.step].op is ops.LOOP

    @property
    def start(self) -> int:
        """Where an entry's unit begins: at `enter`, at a loop's head, or after a call."""
        return self.sub.steps[self.step].target if self.is_loop else self.step + (self.step > 0)

    @property
    def counts(self) -> str:
        """What an entry's heat is a count of."""
        return "iterations" if self.is_loop else "resumes" if self.step else "calls"

    def __str__(self) -> str:
        return f"{self.sub}@{self.step}"


class Bet(IntEnum):
    """The kinds of guard. One that keeps failing at some place isn't made there again."""

    NONE = 0  # the exit is no failure, and isn't counted
    TYPE = auto()  # a value has the type that the step has seen
    TARGET = auto()  # the same, of a shape or a callee
    PATH = auto()  # a branch goes the way that it has
    HOIST = auto()  # what is checked in a loop holds before it
    NO_ERROR = auto()
    NOT_NAN = auto()
    NO_FRACTION = auto()
    NO_OVERFLOW = auto()
    SMALL = auto()  # an integer needs no box on the heap
    POSITIVE_DIVISOR = auto()
    SHORT_SHIFT = auto()
    IN_RANGE = auto()
    NO_ROPE = auto()
    STORES_NUMBER = auto()
    ARGUMENT = auto()  # it fits the form that the callee takes it in
    PARAMETER = auto()  # the same, where the callee is entered
    RESULT = auto()
    UNBOXED_VARIABLE = auto()  # it fits the form that a loop holds it in


Reason = Bet | tuple[Bet, int | str]  # with the parameter or the variable, if a step has several
# What has happened when a guard fails that tests no value's type
OTHERWISE = {
    Bet.HOIST: "another value before the loop",
    Bet.NO_ERROR: "an error",
    Bet.NOT_NAN: "NaN",
    Bet.NO_FRACTION: "a fraction",
    Bet.NO_OVERFLOW: "a larger result",
    Bet.SMALL: "a larger one",
    Bet.POSITIVE_DIVISOR: "one out of that range",
    Bet.SHORT_SHIFT: "one out of that range",
    Bet.IN_RANGE: "one out of range",
    Bet.NO_ROPE: "a rope",
} | dict.fromkeys([Bet.ARGUMENT, Bet.RESULT, Bet.UNBOXED_VARIABLE], "a number that isn't")


class GuardRecord(NamedTuple):
    place: Place
    expected: str
    reason: Reason = Bet.NONE
    blame: Place | None = None  # where to bet otherwise next time, if not at `place`
    basis: tuple[int, ...] = ()  # a summary of the feedback that it was made from
    position: int = 0  # of the step's input that it tests...
    logged: int = -1  # ...and the types that that had had, as a mask. All, if it tests none.
    is_boxed: bool = False  # what it tests is, and so may fail by its type

    @property
    def bet(self) -> Bet:
        return self.reason[0] if isinstance(self.reason, tuple) else self.reason

    def cause(self, actual: int) -> str:
        """What failed it. If the code didn't say, the interpreter has logged that since."""
        if actual >= 0:
            return TYPE_NAMES[actual]
        if self.reason is Bet.PATH:
            return "a new one" if self.expected == KNOWN_PATH else "one"
        info = self.place.native.info
        new = (info.seen_a, info.seen_b, info.seen_c, info.seen_result)[
            self.position
        ] & ~self.logged
        names = (name for kind, name in enumerate(TYPE_NAMES) if new >> kind & 1)
        otherwise = None if self.is_boxed else OTHERWISE.get(self.bet)
        return " or ".join(names) or otherwise or "another value"


class Deopt(NamedTuple):
    place: Place
    expected: str
    actual: str
    count: int  # type: ignore[assignment]


class Inlining(NamedTuple):
    place: Place
    callee: str
    sub: LoadedSub | None  # None for a built-in
    refusal: str  # empty if it was inlined


class Position(NamedTuple):
    """What some machine code stands for."""

    places: tuple[Place, ...]  # the logical frames, outermost first
    block: int
    unrecorded: bool  # the code has surely not yet told the sampler of its frame


class Compilation:
    """One attempt to compile a sub, or a loop, starting at `entry`."""

    def __init__(self, entry: Place, kind: str, reason: str) -> None:
        self.entry = entry
        self.is_loop = entry.step != 0  # or it is where a coroutine goes on
        self.kind = kind  # "observed", "derived" or "certain"
        self.reason = reason
        self.parameters: dict[str, str] = {}  # the types that it is specialised to
        self.error = ""  # why it failed, if it did
        self.started = 0  # nanoseconds, on the monotonic clock
        self.seconds = self.cpu_seconds = 0.0
        self.steps = 0  # that it made code for, inlined ones included
        self.turns: dict[
            LoadedSub, int
        ] = {}  # where each one's loops count, as offsets from `unit`
        self.cached = False  # an earlier run compiled it
        self.is_frugal = False
        self.quick = False  # LLVM left out its slower passes
        self.unit = 0  # the address of its Unit
        self.start = self.size = 0  # of its machine code
        self.guards: list[GuardRecord] = []
        self.removed_guards: list[GuardRecord] = []
        self.removed_allocations: list[Place] = []
        self.inlinings: list[Inlining] = []
        self.blocks: list[Any] = []  # of its IR, if the JIT `explains`...
        self.llvm = ""  # ...and what LLVM was given
        self.positions: list[Position] = []  # by the line numbers in `object_code`
        self.object_code = b""
        self.arrivals: dict[int, list[Place]] = {}  # counters, each in place of these steps' own

    @property
    def subs(self) -> set[LoadedSub]:
        """Those whose code it has: its own, and those that it has inlined."""
        return {self.entry.sub, *(it.sub for it in self.inlinings if it.sub and not it.refusal)}

    def has_sub(self, name: str | None) -> bool:
        """Whether it has the code of a sub of this name, if there is a name."""
        from profiler.support.names import Named, is_meant

        return name is None or any(
            is_meant(
                name, Named(each.number, each.sub.name, str(each), each.sub.file, each.sub.line)
            )
            for each in self.subs
        )

    def deopts(self) -> list[Deopt]:
        found = []
        for number, record in enumerate(self.guards if self.unit else ()):
            guard = Unit(self.unit).guards + number
            if guard.failures:
                actual = record.cause(guard.actual)
                found.append(Deopt(record.place, record.expected, actual, guard.failures))
        return found
