"""What the specialiser knows at a point in the code, and what it has learnt from earlier passes."""

from collections import defaultdict
from typing import Any

from jit.ir.counts import Debt
from jit.ir.graph import Block, FrameState, Node


class Hints:
    """The unit is built optimistically, and again whenever that proves wrong. These only grow."""

    def __init__(self) -> None:
        self.changed = False
        self.cautious = False  # assume nothing about loops or objects
        self.escapes: set[Any] = set()  # the places of allocations that must really happen
        self.phis: dict[Any, dict[Any, tuple[str, int, bool]]] = defaultdict(dict)
        self.kills: dict[Any, set[Any]] = defaultdict(set)  # memory that each loop changes
        self.globals: dict[Any, dict[int, bool]] = defaultdict(dict)  # used in it; whole or not

    def add(self, to: set[Any], item: Any) -> None:
        if item not in to:
            to.add(item)
            self.changed = True


class Loop:
    def __init__(
        self, key: Any, depth: int, body: set[int], before: Block, kills: set[Any]
    ) -> None:
        self.key, self.depth, self.body = key, depth, body
        self.before = before  # invariant code is added to the end of this block
        self.kills = kills
        self.header = Block()
        self.opened = 0
        self.exit: FrameState | None = None  # for the guards in `before`
        self.hoisted: dict[Any, Any] = {}  # facts that hold all through the loop
        self.variables: dict[Any, Any] = {}  # at the header
        self.phis: dict[Any, Node] = {}
        self.has_safepoint = False


class State:
    """`variables` has a node for each of these keys:

    (depth, slot)       a slot of a logical frame
    ("global", address) a global, while nothing else can have changed it
    (object, word)      a word of an object that isn't allocated; word 0 is its extent, as an int

    `facts` has what is true for good, and `memory` what a store or a call may end. A key of
    `memory` starts with the kind of memory.
    """

    __slots__ = ("block", "checkpoint", "facts", "loops", "memory", "owed", "variables")

    def __init__(self, block: Block) -> None:
        self.block = block
        self.variables: dict[Any, Any] = {}
        self.facts: dict[Any, Any] = {}
        self.memory: dict[Any, Any] = {}
        self.loops: tuple[Loop, ...] = ()
        # A failed guard goes back to here, and the interpreter repeats what came after.
        # So guards share an exit until something is done that can't be repeated.
        self.checkpoint: FrameState | None = None
        self.owed: tuple[Debt, ...] = ()

    def fork(self, block: Block) -> "State":
        other = State(block)
        other.variables, other.facts = self.variables.copy(), self.facts.copy()
        other.memory, other.loops = self.memory.copy(), self.loops
        other.checkpoint, other.owed = self.checkpoint, self.owed
        return other
