"""What the JIT has done, for runcores to report."""

from typing import NamedTuple

from interp.machine.subs import LoadedSub
from interp.native.state.units import Unit
from interp.native.types import TYPE_NAMES

KNOWN_PATH = "a path that has run before"  # what the guard on any other path expects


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


class GuardRecord(NamedTuple):
    place: Place
    expected: str
    position: int = 0  # of the step's input that it tests...
    logged: int = -1  # ...and the types that that had had, as a mask. All, if it tests none.

    def cause(self, came: int) -> str:
        """What failed it. If the code didn't say, the interpreter has logged that since."""
        if came >= 0:
            return TYPE_NAMES[came]
        if self.expected == KNOWN_PATH:
            return "a new one"
        new = self.place.sub.step(self.place.step).info.seen >> 16 * self.position & ~self.logged
        names = (name for kind, name in enumerate(TYPE_NAMES) if new >> kind & 1)
        return " or ".join(names) or "something else"


class Deopt(NamedTuple):
    place: Place
    expected: str
    came: str
    count: int  # type: ignore[assignment]


class Inlining(NamedTuple):
    place: Place
    callee: str
    sub: LoadedSub | None  # None for a built-in
    refusal: str  # empty if it was inlined


class InlinedCall(NamedTuple):
    """An inlined call that has the `inlined_call` hook, and not `call` and `ret`."""

    site: Place
    callee: LoadedSub
    ops: int  # inclusive
    within: list[LoadedSub]  # the callees of the finished inlined calls around it


class Position(NamedTuple):
    """What some machine code stands for."""

    places: tuple[Place, ...]  # the logical frames, outermost first
    block: int
    unshown: bool  # the code has surely not yet told the sampler of its frame


class Compilation:
    """One attempt to compile a sub, or a loop, starting at `entry`."""

    def __init__(self, entry: Place, kind: str, reason: str) -> None:
        self.entry = entry
        self.is_loop = entry.step != 0
        self.kind = kind  # "observed", "derived" or "certain"
        self.reason = reason
        self.parameters: dict[str, str] = {}  # the types that it is specialised to
        self.error = ""  # why it failed, if it did
        self.seconds = 0.0
        self.quick = False  # LLVM left out its slower passes
        self.unit = 0  # the address of its runtime.state.Unit
        self.start = self.size = 0  # of its machine code
        self.guards: list[GuardRecord] = []
        self.removed_guards: list[GuardRecord] = []
        self.removed_allocations: list[Place] = []
        self.inlinings: list[Inlining] = []
        self.listings: dict[str, str] = {}  # "before", "after" and "llvm", if the JIT `explains`
        self.positions: list[Position] = []  # by the line numbers in `object_code`
        self.object_code = b""
        self.arrivals: dict[int, list[Place]] = {}  # counters, each in place of these steps' own
        self.inlined_calls: dict[int, InlinedCall] = {}  # by the address of the hook's words

    def deopts(self) -> list[Deopt]:
        found = []
        for number, record in enumerate(self.guards if self.unit else ()):
            guard = Unit(self.unit).guards + number
            if guard.failures:
                came = record.cause(guard.actual)
                found.append(Deopt(record.place, record.expected, came, guard.failures))
        return found
