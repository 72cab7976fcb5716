"""The JIT's SSA form. Types are settled here, so each node is only a few machine instructions."""

from functools import cache
from typing import Any, NamedTuple

from interp.machine.subs import LoadedSub
from interp.native.types import TYPE_NAMES, WHOLE_LIMIT, Type
from jit.records import Place

# How a node holds its value. WHOLE is a guest double held as an integer; WORD is no guest value.
BOXED, WHOLE, INT, DOUBLE, BOOL, WORD, VOID = "boxed whole int double bool word void".split()
LIMIT = WHOLE_LIMIT  # a WHOLE is at most this in size
EVERYTHING = "everything"  # as a kind of memory: what a call may change
ALLOCATION = "allocation"  # as a kind of memory: code that allocates must be able to collect
CALL_NAMES = ("call", "tail_call", "invoke", "invoke_super")
WORD_RANGE = (-(2**63), 2**63 - 1)


@cache
def mask(*kinds: int) -> int:
    """Sets of types are bit masks."""
    return sum(1 << kind for kind in kinds)


ANY = (1 << len(TYPE_NAMES)) - 1
FLOATS, INTS = mask(Type.WHOLE, Type.DOUBLE), mask(Type.INTEGER, Type.WIDE)
NUMBERS = FLOATS | INTS
IMMEDIATES = FLOATS | mask(Type.NIL, Type.BOOLEAN, Type.INTEGER)
TYPES_OF = {WHOLE: FLOATS, DOUBLE: FLOATS, INT: INTS, BOOL: mask(Type.BOOLEAN), BOXED: ANY}


@cache
def describe(kinds: int) -> str:
    if kinds in (ANY, FLOATS, INTS):
        return "anything" if kinds == ANY else "double" if kinds == FLOATS else "integer"
    return " or ".join(name for kind, name in enumerate(TYPE_NAMES) if kinds >> kind & 1)


class Node:
    """`op` is a key of `instructions.TEMPLATES`, or one that the code generator knows itself."""

    __slots__ = (
        *("args", "born", "bounds", "data", "effect", "exit", "known", "number", "op", "places"),
        *("rep", "types"),
    )

    def __init__(self, op: str, rep: str, args: tuple["Node", ...] = (), data: Any = None) -> None:
        self.op, self.rep, self.args, self.data = op, rep, args, data
        self.types = TYPES_OF.get(rep, 0)
        self.bounds = (-LIMIT, LIMIT) if rep == WHOLE else WORD_RANGE
        self.known: Any = None  # a closure's sub, or a built-in's name
        self.effect = False  # it must run even if nothing uses it
        self.exit: Any = None  # the FrameState to leave by, or to wait in during a call
        self.born = 0  # when it was made, or last learnt about: older than a loop is invariant
        self.places: tuple[Place, ...] = ()
        self.number = 0

    @property
    def moves(self) -> bool:
        """Whether a collection may change it."""
        return self.rep == BOXED and self.op != "constant" and self.types & ~IMMEDIATES != 0

    def __repr__(self) -> str:
        return repr(self.data) if self.op == "constant" else f"v{self.number}"


class Activation(NamedTuple):
    """A logical frame: the unit's own, or an inlined one."""

    sub: LoadedSub
    callers: tuple[Place, ...]
    offset: int  # of its slots from the outermost frame's, as the interpreter would have them
    parent: Any

    @property
    def depth(self) -> int:
        return len(self.callers)


class FrameState:
    """All that the interpreter needs to go on from some step."""

    def __init__(self, places: tuple[Place, ...]) -> None:
        self.places = places
        self.hooks_ran = False  # the step's own block and line hooks
        self.owed: tuple[Any, ...] = ()  # see jit.debts
        self.frames: list[tuple[int, dict[int, Node]]] = []  # offsets and live slots
        self.objects: dict[
            Node, tuple[int, int, list[Node]]
        ] = {}  # unallocated: tag, header, words
        self.values: dict[Node, None] = {}  # the nodes that must be at hand, in order


class Block:
    """Its last node is a `jump`, `branch`, `switch`, `return` or `exit`."""

    __slots__ = ("header", "nodes", "number", "phis", "predecessors", "successors")

    def __init__(self) -> None:
        self.number = 0
        self.phis: list[Node] = []  # whose args match `predecessors`
        self.nodes: list[Node] = []
        self.predecessors: list[Block] = []
        self.successors: list[Block] = []
        self.header: Any = None  # the Loop that starts here


def uses(node: Node) -> tuple[Node, ...]:
    return (*node.args, *node.exit.values) if node.exit else node.args


def remove_dead_nodes(blocks: list[Block]) -> None:
    pending = [node for block in blocks for node in block.nodes if node.effect]
    needed = set(pending)
    while pending:
        for used in uses(pending.pop()):
            if used not in needed:
                needed.add(used)
                pending.append(used)
    count = 0
    for number, block in enumerate(blocks):
        block.number = number
        block.phis = [node for node in block.phis if node in needed]
        block.nodes = [node for node in block.nodes if node in needed or node.op == "checkpoint"]
        for node in (*block.phis, *block.nodes):
            node.number = count = count + 1


def listing(blocks: list[Block]) -> str:
    lines = []
    for block in blocks:
        sources = ", ".join(f"b{each.number}" for each in block.predecessors)
        lines.append(f"b{block.number}:" + (f"  ; from {sources}" if sources else ""))
        for node in (*block.phis, *block.nodes):
            text = f"{node.op} " + ", ".join(map(repr, node.args))
            if node.op == "checkpoint":
                text += " ".join(map(repr, node.data.values))
            elif isinstance(node.data, (int, str)):
                text += f" [{node.data}]"
            if node is block.nodes[-1]:
                text += "".join(f" -> b{each.number}" for each in block.successors)
            text = text if node.rep == VOID else f"{node!r}: {node.rep} = {text}"
            where = node.places[-1] if node.places else None
            lines.append(
                f"    {text:60}" + (f"; {where.sub.sub.name}:{where.line}" if where else "")
            )
    return "\n".join(line.rstrip() for line in lines)
