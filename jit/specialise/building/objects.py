"""Allocates, reads and writes objects. One that doesn't escape is only a set of variables."""

from interp.lowering import size_of
from interp.native.heap.allocation import LARGE_OBJECT
from interp.native.heap.objects import EXTENT_SHIFT, MAX_EXTENT, OWN_TAGS, STRUCTS, Kind, header
from interp.native.heap.values import Tag
from interp.native.types import FLOATS, TYPE_OF_KIND, Type
from jit.feedback.shapes import KnownShape
from jit.ir import ops as ir
from jit.ir.graph import BOXED, IMMEDIATES, WORD, Node, Rep
from jit.ir.memory import IMMUTABLE, Memory, Word
from jit.ir.refs import RefKind
from jit.records import Bet
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import bounded, boxed, require_double, typed
from jit.specialise.building.guards import checkpoint, contents

INLINE_WORDS = 32  # larger lists and closures are made by the runtime
LOOK_ONLY = (ir.EQ, ir.EQUAL)  # an operand of these doesn't escape


def is_virtual(node: Node) -> bool:
    return type(node.op) is ir.Virtual


def allocate(b: Builder, kind: Kind, extent: int | KnownShape, words: list[Node]) -> Node:
    """`words` are those after the header."""
    assert size_of(STRUCTS[kind]) <= 8 + 8 * len(words) < LARGE_OBJECT
    first = (
        b.word(header(kind, extent))
        if isinstance(extent, int)
        else b.address(RefKind.HEADER, extent)
    )
    types = 1 << TYPE_OF_KIND.get(kind, Type.MAP)  # of an array, all that matters is that it moves
    hints, route = b.hints, b.at.places
    if route in hints.removable and route not in hints.escapes and not hints.cautious:
        node = b.make(ir.Virtual(1 + len(words)), (first,))
        b.state.variables.update({(node, at): each for at, each in enumerate([first, *words])})
        b.decisions.virtuals.append(node)
        return typed(node, types)
    stored = [each if each.rep is WORD else boxed(b, each) for each in words]
    state = checkpoint(b)
    node = typed(b.emit(ir.Allocate(OWN_TAGS.get(kind, Tag.OBJECT)), first, *stored), types)
    node.exit = state
    b.state.young |= {node}
    b.unshared.add(node)
    if b.hooks.allocation:
        b.emit(ir.ALLOCATION_HOOK, b.word(8 + 8 * len(words)))
    return node


def new_list(b: Builder, items: list[Node]) -> Node:
    return allocate(b, Kind.LIST, len(items), [allocate(b, Kind.ARRAY, len(items), items)])


def find_removable(b: Builder) -> None:
    """Most objects escape, so a pass allocates them all. Another is due if some needn't be."""
    holds: dict[Node, list[Node]] = {}
    escaping: list[Node] = []
    for block in b.blocks:
        for node in (*block.phis, *block.nodes):
            op, args = node.op, node.args
            if type(op) is ir.Allocate:
                holds[node] = list(args)
            elif not holds or isinstance(op, ir.Load | ir.Extent | ir.SetExtent) or op in LOOK_ONLY:
                pass
            elif isinstance(op, ir.Store) and args[0] in holds:
                holds[args[0]].append(args[1])
            elif not isinstance(op, ir.Guard):
                escaping += args
    escaping += (arg for block in b.blocks if block.loop for it in block.phis for arg in it.args)
    for node in escaping:  # which grows meanwhile
        escaping += holds.pop(node, ())
    if found := {node.places for node in holds} - b.hints.removable:
        b.hints.removable |= found
        b.hints.changed = True


def read(b: Builder, holder: Node, word: Word, rep: Rep = BOXED) -> Node:
    if is_virtual(holder):
        return contents(b, holder)[word.number]
    if word.memory == IMMUTABLE and type(holder.op) is ir.Allocate:
        return holder.args[word.number]
    return b.pure(ir.Load(word), holder, rep=rep)


def write(b: Builder, holder: Node, word: Word, value: Node, is_new: bool = False) -> None:
    if is_virtual(holder):
        b.state.variables[holder, word.number] = value
        if holder.places in b.hints.escapes:
            b.escape(value)
        return
    box = boxed(b, value)
    b.emit(ir.Store(word, _needs_barrier(b, holder, box), is_new), holder, box)
    b.stored(value, ir.Load(word), holder)


def write_item(b: Builder, array: Node, index: Node, value: Node) -> None:
    box = boxed(b, value)
    b.emit(ir.StoreItem(_needs_barrier(b, array, box)), array, index, box)
    b.stored(value, ir.LOAD_ITEM, array, index)


def _needs_barrier(b: Builder, holder: Node, value: Node) -> bool:
    return value.moves and bool(b.types_of(value) & ~IMMEDIATES) and holder not in b.state.young


def expect_number(b: Builder, value: Node, position: int) -> None:
    """Where only doubles have been stored, one test for that does in place of the barrier."""
    seen = b.at.seen.types[position]
    if value.rep is BOXED and not is_virtual(value) and seen and not seen & ~FLOATS:
        if b.types_of(value) & FLOATS and b.may_bet(Bet.STORES_NUMBER):
            require_double(b, value, Bet.STORES_NUMBER)


def extent_of(b: Builder, holder: Node, memory: Memory) -> Node:
    if is_virtual(holder):
        return b.word(contents(b, holder)[0].value >> EXTENT_SHIFT)
    return bounded(b.pure(ir.Extent(memory), holder), 0, MAX_EXTENT)
