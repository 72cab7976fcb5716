"""What the specialiser knows at a point in the code, and what it has learnt from earlier passes."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from interp.machine.subs import LoadedSub
from interp.native.types import TypeSet
from jit.feedback.facts import Given
from jit.feedback.shapes import KnownShape, KnownTable
from jit.feedback.statistics import Feedback
from jit.ir.graph import Block, Bounds, Deferral, FrameState, LogicalFrame, LoopInfo, Node, Rep
from jit.ir.memory import IMMUTABLE, SHAPES, Memory
from jit.records import GuardRecord, Inlining, Place

Route = tuple[Place, ...]  # a step, after the calls that it is inlined in
Variable = int | str | tuple[Node, int]  # a slot of the frame, a global, or a virtual object's word
LastingVariable = int | str | tuple[Route, int, int]  # the same, by a name that outlasts a pass
Key = tuple[Memory, str, Rep, tuple[Node, ...]]  # what a node reads, its op, its rep and operands
MOST_FACTS = 200  # of one kind, where paths meet


class PhiHint(NamedTuple):
    """What has come round a loop's back edges in one variable."""

    rep: Rep | None = None
    types: TypeSet = 0
    negative: bool = False


class LoopHints:
    def __init__(self) -> None:
        self.writes = IMMUTABLE
        self.phis: dict[LastingVariable, PhiHint] = {}
        self.globals: dict[str, bool] = {}  # that it uses, and whether each has been whole


class Hints:
    """The unit is built again whenever a guess proves wrong. These only grow."""

    def __init__(self) -> None:
        self.changed = False
        self.cautious = False  # assume nothing about loops or objects
        self.removable: set[Route] = set()  # the allocations that seemed needless
        self.escapes: set[Route] = set()  # those of them that must happen after all
        self.sizes: dict[LoadedSub, float] = {}  # what `full_size` has found
        self.loops: dict[Route, LoopHints] = defaultdict(LoopHints)


class Facts:
    """What is known on a path. Only `loads` and `shapes` can stop being true."""

    __slots__ = ("bounds", "holds", "loads", "outcomes", "shapes", "types", "values")

    def __init__(self) -> None:
        self.values: dict[Key, Node] = {}
        self.loads: dict[Key, Node] = {}
        self.types: dict[Node, TypeSet] = {}
        self.bounds: dict[Node, Bounds] = {}
        self.shapes: dict[Node, tuple[KnownShape, ...]] = {}
        self.holds: dict[Node, bool] = {}  # the tests that have been guarded
        self.outcomes: dict[Node, bool] = {}  # and those that have been branched on

    def copy(self) -> "Facts":
        other = Facts.__new__(Facts)
        other.values, other.loads, other.types = (
            self.values.copy(),
            self.loads.copy(),
            self.types.copy(),
        )
        other.bounds, other.shapes, other.holds = (
            self.bounds.copy(),
            self.shapes.copy(),
            self.holds.copy(),
        )
        other.outcomes = self.outcomes.copy()
        return other

    def keep_shared(self, other: "Facts") -> None:
        for name in self.__slots__:
            if (ours := getattr(self, name)) != (theirs := getattr(other, name)):
                ours = dict(ours.items() & theirs.items())
            # Forgetting is safe, and keeps a long sub from costing the square of its length.
            setattr(self, name, ours if len(ours) < MOST_FACTS else {})

    def forget(self, memory: Memory) -> None:
        if self.loads:
            self.loads = {key: node for key, node in self.loads.items() if not key[0] & memory}
        if memory & SHAPES:
            self.shapes = {}


class Loop(LoopInfo):
    def __init__(
        self, entry: FrameState, hints: LoopHints, body: set[int], before: Block, opened: int
    ) -> None:
        super().__init__(entry, hints.writes)
        self.hints, self.body, self.depth = hints, body, len(entry.places) - 1
        self.before = before  # invariant code is added to the end of this block
        self.opened = opened  # a node with an earlier stamp is invariant
        self.header = Block()
        self.hoisted = Facts()  # those that hold all through the loop
        self.variables: dict[Variable, Node] = {}  # at the header
        self.phis: dict[Variable, Node] = {}


class State:
    __slots__ = ("block", "checkpoint", "deferred", "facts", "loops", "variables", "young")

    def __init__(self, block: Block, facts: Facts, variables: dict[Variable, Node]) -> None:
        self.block, self.facts = block, facts
        self.variables = variables  # a global is here only while nothing else can have changed it
        self.loops: tuple[Loop, ...] = ()
        self.young: frozenset[Node] = frozenset()  # stores into these need no barrier
        # A failed guard goes back to here, and the interpreter repeats what came after.
        # So guards share an exit until something is done that can't be repeated.
        self.checkpoint: FrameState | None = None
        self.deferred: tuple[Deferral, ...] = ()

    def fork(self, block: Block) -> "State":
        other = State(block, self.facts.copy(), self.variables.copy())
        other.loops, other.young = self.loops, self.young
        other.checkpoint, other.deferred = self.checkpoint, self.deferred
        return other


class Activation(NamedTuple):
    """A logical frame: the unit's own, or an inlined one."""

    sub: LoadedSub
    offset: int = 0  # of its slots from the outermost frame's
    callers: Route = ()
    waiting: tuple[LogicalFrame, ...] = ()  # the callers' slots, which can't change meanwhile


class Cursor:
    """The step that is being built."""

    hooks_ran = False
    ways = 1  # its paths, one for each of the shapes or callees that it tells apart
    # Goes to the step's handler, if the unit has it, with a value and whether it is newly thrown
    catch: Callable[[Node, bool], None] | None = None
    fall_back: Callable[[], None] | None = None  # the same, for its fallback
    has_unseen_catch = False  # the unit would have either, had it ever run

    def __init__(self, frame: Activation, number: int, seen: Feedback) -> None:
        self.frame, self.number, self.seen, self.depth = frame, number, seen, len(frame.callers)
        self.step, self.place = frame.sub.steps[number], Place(frame.sub, number)
        self.places = (*frame.callers, self.place)
        self.inputs: list[Node] = []


class Decisions:
    """What a pass has bet on, relied on and left out."""

    def __init__(self) -> None:
        self.guards: list[GuardRecord] = []
        self.removed_guards: list[GuardRecord] = []
        self.virtuals: list[Node] = []
        self.inlinings: list[Inlining] = []
        self.assumptions: dict[str | KnownTable, None] = {}
        self.given: Given = {}
        self.could_be_better = False  # it has been frugal about some call
        self.countdown = 0  # entries and turns until it asks for a thorough compile, if ever
        self.depth = 0  # of the deepest inlined frame
        self.size = 0  # steps built
        self.costly = 0  # those of them that seldom fold away
