"""The JIT's SSA form. Types are settled here, so each node is only a few machine instructions."""

from enum import IntEnum, StrEnum, auto
from typing import Any, Generic, NamedTuple, TypeVarTuple

from interp.machine.subs import LoadedSub
from interp.native.state.units import Deferred, Form
from interp.native.types import ANY, BOOLEANS, FLOATS, INTS, WHOLE_LIMIT, Type, TypeSet, mask
from jit.ir.memory import IMMUTABLE, Memory
from jit.records import Place

Operands = TypeVarTuple("Operands")
Bounds = tuple[int, int]  # the least and the most


class Rep(StrEnum):
    """How a node holds its value."""

    BOXED = auto()  # as the interpreter does
    WHOLE = auto()  # a guest's double, as a machine integer
    INT = auto()  # a guest's integer, of all 64 bits
    DOUBLE = auto()
    BOOL = auto()
    WORD = auto()  # no guest value, and never a pointer to what moves
    VOID = auto()


BOXED, WHOLE, INT, DOUBLE, BOOL, WORD, VOID = Rep
FORMS = {BOXED: Form.BOXED, WHOLE: Form.WHOLE, INT: Form.INT}  # the others are stored boxed
TYPES_OF = {BOXED: ANY, WHOLE: FLOATS, INT: INTS, DOUBLE: FLOATS, BOOL: BOOLEANS, WORD: 0, VOID: 0}
IMMEDIATES = FLOATS | mask(Type.NIL, Type.BOOLEAN, Type.INTEGER, Type.SYMBOL)
WHOLE_RANGE, WORD_RANGE = (-WHOLE_LIMIT, WHOLE_LIMIT), (-(2**63), 2**63 - 1)


class Effect(IntEnum):
    NONE = 0  # it is dropped if nothing uses it
    KEPT = 1  # it must run, but may run again after a deopt
    ONCE = 2  # no later guard may go back to before it


class Op(Generic[*Operands]):
    """See `ops`."""

    name: str
    takes: tuple[tuple[Rep, ...], ...] = ()
    rest: tuple[Rep, ...] = ()  # for any further operands
    gives: tuple[Rep, ...] = (VOID,)
    template = ""
    reads = writes = IMMUTABLE
    effect = Effect.NONE
    exits = False  # its nodes have a frame state
    is_safepoint = False
    is_hook = False  # it is there only for a runcore
    floats = False  # it is a constant, in no block
    loads_word = False  # its template ends by loading from {r}a
    ways = -1  # out of the block, if it ends one

    def __init__(
        self,
        name: str,
        takes: tuple[tuple[Rep, ...], ...],
        gives: tuple[Rep, ...],
        template: str = "",
        *,
        rest: tuple[Rep, ...] = (),
        reads: Memory = IMMUTABLE,
        writes: Memory = IMMUTABLE,
        effect: Effect = Effect.NONE,
        is_hook: bool = False,
        loads_word: bool = False,
        ways: int = -1,
    ) -> None:
        self.name, self.template, self.ways = name, template, ways
        self.takes, self.rest, self.gives = takes, rest, gives
        self.reads, self.writes, self.effect = reads, writes, effect
        self.is_hook, self.loads_word = is_hook, loads_word


AnyOp = Op[*tuple[Any, ...]]


class Node:
    value: Any = None  # of a Constant: an int, a float or a bool, as its rep says
    sub: LoadedSub | None = None  # of a closure, if that is known
    exit: "FrameState | None" = None  # to leave by, or to wait in during a call
    bounds = WORD_RANGE
    number = 0

    def __init__(
        self,
        op: AnyOp,
        rep: Rep,
        args: tuple["Node", ...] = (),
        places: tuple[Place, ...] = (),
        stamp: int = 0,
    ) -> None:
        self.op, self.rep, self.args = op, rep, args
        self.places = places  # the logical frames that it was made for, outermost first
        self.stamp = stamp  # when it was made or last learnt about: before a loop, it is invariant
        self.types: TypeSet = TYPES_OF[rep]
        if rep is WHOLE:
            self.bounds = WHOLE_RANGE

    @property
    def moves(self) -> bool:
        """Whether a collection may change it."""
        return self.rep is BOXED and self.types & ~IMMEDIATES != 0 and not self.op.floats

    @property
    def uses(self) -> list["Node"]:
        """The nodes that it needs, constants aside."""
        args = [arg for arg in self.args if not arg.op.floats]
        return [*args, *self.exit.values] if self.exit else args


class Deferral(NamedTuple):
    kind: Deferred
    places: tuple[Place, ...]  # the last is the step arrived at or calling, or is in the hook's sub


class LogicalFrame(NamedTuple):
    offset: int  # of its slots from the outermost frame's, as the interpreter would have them
    slots: dict[int, Node]  # those that are live


class FrameState:
    """All that the interpreter needs to go on from some step."""

    checkpoint: Node | None = None  # where it was taken, unless a safepoint waits in it

    def __init__(
        self,
        places: tuple[Place, ...],
        frames: tuple[LogicalFrame, ...],
        deferred: tuple[Deferral, ...],
        hooks_ran: bool,
    ) -> None:
        self.places, self.frames, self.deferred = places, frames, deferred
        self.hooks_ran = hooks_ran  # those of the step itself
        self.objects: dict[Node, list[Node]] = {}  # the words of each virtual object in them
        self.values: dict[Node, None] = {}  # all the nodes that must be at hand, in order


class LoopInfo:
    def __init__(self, entry: FrameState, writes: Memory) -> None:
        self.entry = entry  # the guards that are hoisted leave by this
        self.writes = writes
        self.has_safepoint = False


class Block:
    __slots__ = ("loop", "nodes", "number", "phis", "predecessors", "successors")

    def __init__(self) -> None:
        self.number = 0
        self.phis: list[Node] = []  # whose operands match `predecessors`
        self.nodes: list[Node] = []  # the last one ends the block
        self.predecessors: list[Block] = []
        self.successors: list[Block] = []
        self.loop: LoopInfo | None = None  # the one that starts here


def remove_dead_nodes(blocks: list[Block]) -> None:
    """Also numbers the blocks and the nodes that are left."""
    pending = [node for block in blocks for node in block.nodes if node.op.effect]
    needed = set(pending)
    while pending:
        node = pending.pop()
        for used in node.uses:
            if used not in needed:
                needed.add(used)
                pending.append(used)
        if node.exit and node.exit.checkpoint:
            needed.add(node.exit.checkpoint)
    count = 0
    for number, block in enumerate(blocks):
        block.number = number
        block.phis = [node for node in block.phis if node in needed]
        block.nodes = [node for node in block.nodes if node in needed]
        for node in (*block.phis, *block.nodes):
            node.number = count = count + 1
