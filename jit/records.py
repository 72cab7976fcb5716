"""What the JIT has done, for runcores to report."""

from typing import Any, NamedTuple

from interp.runtime.loader import LoadedSub


class Place(NamedTuple):
    sub: LoadedSub
    step: int

    @property
    def index(self) -> int:
        """Of the step's op."""
        return self.sub.steps[self.step].index

    @property
    def line(self) -> int:
        return self.sub.position(self.index)[1]


class GuardRecord(NamedTuple):
    place: Place
    expected: str


class Deopt(NamedTuple):
    place: Place
    expected: str
    came: str
    count: int


class Inlining(NamedTuple):
    place: Place
    callee: str
    sub: LoadedSub | None  # None for a built-in
    refusal: str  # empty if it was inlined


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
        self.unit = 0  # the address of its runtime.state.Unit
        self.start = self.size = 0  # of its machine code
        self.guards: list[GuardRecord] = []
        self.removed_guards: list[GuardRecord] = []
        self.removed_allocations: list[Place] = []
        self.inlinings: list[Inlining] = []
        self.listings: dict[str, str] = {}  # "before", "after" and "llvm", if the JIT `explains`
        self.positions: list[tuple[Place, ...]] = []  # by the line numbers in `object_code`
        self.object_code = b""
        self.retained: list[Any] = []
