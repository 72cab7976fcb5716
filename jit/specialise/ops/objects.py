"""Specialises the ops on objects: allocation, fields, items, cells, captures and globals."""

import struct
from typing import Any, NamedTuple

from interp.lowering import address
from interp.lowering.types import offset_of
from interp.machine.subs import LoadedSub
from interp.native.heap import objects, values
from interp.native.heap.allocation import LARGE_OBJECT
from interp.native.heap.objects import Kind
from interp.native.heap.values import Tag
from interp.native.ops import maps
from interp.native.state.code import Code
from interp.native.state.globals import Global, Mutability
from interp.native.state.log import RESULT
from interp.native.types import Type
from jit.ir import graph as ir
from jit.ir.graph import ALLOCATION, BOXED, EVERYTHING, INT, VOID, WORD, Node, mask
from jit.specialise.builder import Builder
from jit.specialise.conversions import (
    bounded,
    boxed,
    expected_types,
    integral,
    literal,
    require,
    require_double,
    typed,
)
from jit.specialise.runtime_calls import call_runtime, report_allocation

LIST_MEMORY = ("length", "array", "item")
INLINE_WORDS = 32  # larger lists and closures are made by the runtime
OBJECT = mask(Type.MAP)  # stands for an array too: all that matters is that it may move


class Blueprint(NamedTuple):
    tag: int
    kind: int
    extent: int
    size: int  # words after the header


def allocate(b: Builder, tag: int, kind: int, extent: int, words: list[Node], kinds: int) -> Node:
    """Until an earlier pass finds that it escapes, an object is only its words."""
    assert 8 * len(words) < LARGE_OBJECT
    blueprint = Blueprint(tag, kind, extent, len(words))
    if b.options.escape_analysis and not b.hints.cautious and b.places not in b.hints.escapes:
        node = b.make("virtual", BOXED, (), blueprint)
        b.state.variables.update({(node, at): each for at, each in enumerate([extent, *words])})
        b.virtuals.append(node)
        return typed(node, kinds)
    stored = [each if each.rep == WORD else boxed(b, each) for each in words]
    exit = b.checkpoint()
    node = typed(b.emit("allocate", BOXED, *stored, data=blueprint), kinds)
    node.effect, node.exit = True, exit
    b.kill(ALLOCATION)
    b.state.memory["young", node] = True
    b.unshared.add(node)
    report_allocation(b, b.word(8 + 8 * len(words)))
    return node


def read(b: Builder, holder: Node, word: int, memory: Any) -> Node:
    if holder.op == "virtual":
        return b.contents(holder)[1][word - 1]
    return b.pure("load", BOXED, holder, data=8 * word, memory=memory)


def needs_barrier(b: Builder, holder: Node, value: Node) -> bool:
    return value.moves and bool(b.types_of(value) & ~ir.IMMEDIATES) and not is_young(b, holder)


def expect_number(b: Builder, value: Node, position: int) -> None:
    """Where only doubles have been stored, one test for that does in place of the barrier."""
    seen = b.seen.types[position]
    if value.rep == BOXED and value.op != "virtual" and seen and not seen & ~ir.FLOATS:
        if b.types_of(value) & ir.FLOATS and b.trusts("stored"):
            require_double(b, value, "stored")


def is_young(b: Builder, holder: Node) -> bool:
    return ("young", holder) in b.state.memory


def write(
    b: Builder, holder: Node, word: int, value: Node, memory: Any, unseen: bool = False
) -> None:
    """`unseen` says that no load of another object can alias it."""
    if holder.op == "virtual":
        b.state.variables[holder, word] = value
        if holder.places in b.hints.escapes:
            b.escape(value)
        return
    box = boxed(b, value)
    node = b.effect("store", VOID, holder, box, data=8 * word)
    node.known = needs_barrier(b, holder, box)
    if not unseen:
        b.kill(memory)
    b.stored(value, "load", holder, data=8 * word, memory=memory)


def extent_of(b: Builder, holder: Node, memory: Any) -> Node:
    if holder.op == "virtual":
        return b.word(b.contents(holder)[0])
    return bounded(b.pure("extent", WORD, holder, memory=memory), 0, objects.MAX_EXTENT)


# Globals, closures and cells


def sub_at(b: Builder, code: int) -> LoadedSub:
    return b.machine.subs[Code(code).number]


def _variable(b: Builder) -> Global:
    return b.machine.globals[b.place.sub.steps[b.place.step].operand]


def _use_global(b: Builder, variable: Global, whole: bool) -> None:
    for loop in b.state.loops:
        if address(variable) not in b.hints.globals[loop.key] and not b.changes(loop, EVERYTHING):
            b.hints.globals[loop.key][address(variable)] = whole
            b.hints.changed = True


def load_global(b: Builder) -> Node | None:
    variable = _variable(b)
    at, condition = address(variable), variable.state
    if condition == Mutability.CONSTANT and b.plan.speculates:
        b.assumptions.add(at + offset_of(Global, "keeps_first_value"))
        return _constant_global(b, variable)
    if condition != Mutability.VARIABLE:
        return None
    _use_global(b, variable, b.seen.types[RESULT] == mask(Type.WHOLE))
    if ("global", at) not in b.state.variables:
        b.state.variables["global", at] = b.emit("load_at", BOXED, data=at)
    node: Node = b.state.variables["global", at]
    return node


def _constant_global(b: Builder, variable: Global) -> Node:
    kind, target = variable.type, variable.target
    if kind in (Type.WHOLE, Type.DOUBLE):
        return literal(b, struct.unpack("d", struct.pack("q", target))[0])
    if kind in (Type.INTEGER, Type.BOOLEAN, Type.NIL):
        small = (target + 2**47 & values.PAYLOAD) - 2**47
        return literal(
            b,
            small if kind == Type.INTEGER else None if kind == Type.NIL else target == values.TRUE,
        )
    if kind == Type.BUILTIN:
        return b.constant(BOXED, target, mask(kind))
    # It may move, so the global's own slot is where the code finds it.
    node = typed(b.pure("load_at", BOXED, data=address(variable), memory="constant"), mask(kind))
    node.known = sub_at(b, target) if kind == Type.CLOSURE else None
    return node


def store_global(b: Builder, value: Node) -> Node | None:
    variable = _variable(b)
    if variable.state != Mutability.VARIABLE:
        return None
    _use_global(b, variable, False)
    b.effect("store_at", VOID, boxed(b, value), data=address(variable))
    b.state.variables["global", address(variable)] = value
    return value


def closure(b: Builder, *captures: Node) -> Node | None:
    if len(captures) > INLINE_WORDS:
        return None
    code = b.place.sub.step(b.place.step).operand
    words = [b.word(code), *captures]
    node = allocate(b, Tag.CLOSURE, Kind.CLOSURE, len(captures), words, mask(Type.CLOSURE))
    node.known = sub_at(b, code)
    return node


def load_capture(b: Builder, running: Node) -> Node:
    return read(b, running, 2 + b.place.sub.steps[b.place.step].operand, "constant")


def new_cell(b: Builder, value: Node) -> Node:
    return allocate(b, Tag.OBJECT, Kind.CELL, 0, [value], mask(Type.CELL))


def _is(b: Builder, node: Node, position: int, kind: int) -> bool:
    if expected_types(b, node, position) != mask(kind):
        return False
    require(b, node, kind)
    return True


def load_cell(b: Builder, cell: Node) -> Node | None:
    return read(b, cell, 1, "cell") if _is(b, cell, 0, Type.CELL) else None


def store_cell(b: Builder, value: Node, cell: Node) -> Node | None:
    if not _is(b, cell, 1, Type.CELL):
        return None
    write(b, cell, 1, value, "cell")
    return value


# Lists, maps and strings


def make_list(b: Builder, *items: Node) -> Node | None:
    if len(items) > INLINE_WORDS:
        return None
    array = allocate(b, Tag.OBJECT, Kind.ARRAY, len(items), list(items), OBJECT)
    return allocate(b, Tag.LIST, Kind.LIST, len(items), [array], mask(Type.LIST))


def length_of(b: Builder, container: Node, position: int) -> Node | None:
    for kind, memory in ((Type.LIST, "length"), (Type.STRING, "constant"), (Type.MAP, "keys")):
        if _is(b, container, position, kind):
            return extent_of(b, container, memory)
    return None


def length(b: Builder, container: Node) -> Node | None:
    count = length_of(b, container, 0)
    return count and bounded(b.pure("same", INT, count), 0, objects.MAX_EXTENT)


def _checked_index(b: Builder, container: Node, key: Node, kind: int) -> Node | None:
    if expected_types(b, container, 0) != mask(kind) or not b.trusts("bounds"):
        return None
    index = integral(b, key, 1)
    count = index and length_of(b, container, 0)
    if not index or not count:
        return None
    if not (index.op == count.op == "constant" and 0 <= index.data < count.data):
        loop = b.guard(b.compare("ult", index, count), "bounds", "index in range", index)
        b.pin(container if index.op == "constant" else index, loop)
        if index.op == "constant" and kind == Type.LIST:
            b.pin(read(b, container, 1, "array"), loop)
        if container.op == "virtual":
            b.escape(container)
    return index


def character(b: Builder, byte: Node) -> Node:
    table = address(b.machine.thread.vm.characters)
    return typed(b.pure("table", BOXED, byte, data=table), mask(Type.STRING))


def get_index(b: Builder, container: Node, key: Node) -> Node | None:
    if index := _checked_index(b, container, key, Type.LIST):
        array = read(b, container, 1, "array")
        if array.op == "virtual" and index.op == "constant" and 0 <= index.data < array.data.size:
            return read(b, array, 1 + index.data, "item")
        return b.pure("load_item", BOXED, array, index, memory="item")
    if index := _checked_index(b, container, key, Type.STRING):
        # Nothing could keep a load of two constants from being hoisted above its guard.
        load = b.emit if container.op == index.op == "constant" else b.pure
        return character(b, bounded(load("load_byte", WORD, container, index), 0, 255))
    if _is(b, container, 0, Type.MAP):
        return call_runtime(b, maps.map_get, [container, key])
    return None


def store_item(b: Builder, array: Node, index: Node, value: Node) -> None:
    box = boxed(b, value)
    b.effect("store_item", VOID, array, index, box).known = needs_barrier(b, array, box)
    b.kill("item")
    b.stored(value, "load_item", array, index, memory="item")


def set_index(b: Builder, container: Node, key: Node, value: Node) -> Node | None:
    if index := _checked_index(b, container, key, Type.LIST):
        expect_number(b, value, 2)
        store_item(b, read(b, container, 1, "array"), index, value)
        return value
    if _is(b, container, 0, Type.MAP):
        args = [container, key, value]
        return call_runtime(b, maps.map_set, args, allocates=True, changes=("keys",))
    return None
