"""Lists, maps and the bytes of strings."""

from interp.bytecode import ops
from interp.native.heap.objects import MAX_EXTENT, Array
from interp.native.ops.maps import map_get, map_set
from interp.native.registry import PURE, Effects, Writes
from interp.native.types import Type
from jit.ir import ops as ir
from jit.ir.graph import INT, Node
from jit.ir.memory import IMMUTABLE, ITEMS, LENGTHS, LIST_ARRAY, MAPS, word
from jit.records import Bet
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import bounded, expect, expected_types, integral
from jit.specialise.building.guards import checked
from jit.specialise.building.objects import (
    INLINE_WORDS,
    expect_number,
    extent_of,
    is_virtual,
    new_list,
    read,
    write_item,
)
from jit.specialise.building.runtime_calls import call_runtime
from jit.specialise.ops.strings import byte_at, character
from jit.specialise.ops.table import specialises

LENGTH_MEMORY = {Type.LIST: LENGTHS, Type.STRING: IMMUTABLE, Type.MAP: MAPS}


@specialises(ops.LIST)
def make_list(b: Builder, *items: Node) -> Node | None:
    return new_list(b, list(items)) if len(items) <= INLINE_WORDS else None


def length_of(b: Builder, container: Node, position: int) -> Node | None:
    for type, memory in LENGTH_MEMORY.items():
        if expect(b, container, position, type):
            return extent_of(b, container, memory)
    return None


@specialises(ops.LENGTH)
def length(b: Builder, container: Node) -> Node | None:
    count = length_of(b, container, 0)
    return count and bounded(b.pure(ir.SAME, count, rep=INT), 0, MAX_EXTENT)


def _index_in(b: Builder, container: Node, key: Node, type: Type) -> Node | None:
    if expected_types(b, container, 0) != 1 << type or not b.may_bet(Bet.IN_RANGE):
        return None
    index = integral(b, key, 1)
    count = index and length_of(b, container, 0)
    if not index or not count:
        return None
    if None not in (index.value, count.value) and 0 <= index.value < count.value:
        return index
    b.escape(container)
    return checked(b, index, b.compare(ir.ULT, index, count), Bet.IN_RANGE, "index in range")


@specialises(ops.GET_INDEX)
def get_index(b: Builder, container: Node, key: Node) -> Node | None:
    if index := _index_in(b, container, key, Type.LIST):
        array = read(b, container, LIST_ARRAY)
        if is_virtual(array) and index.value is not None:
            return read(b, array, word(Array, "items", ITEMS, index.value))
        return b.pure(ir.LOAD_ITEM, array, index)
    if index := _index_in(b, container, key, Type.STRING):
        return character(b, byte_at(b, container, index))
    if expect(b, container, 0, Type.MAP):
        return call_runtime(b, map_get, PURE, [container, key])
    return None


@specialises(ops.SET_INDEX)
def set_index(b: Builder, container: Node, key: Node, value: Node) -> Node | None:
    if index := _index_in(b, container, key, Type.LIST):
        expect_number(b, value, 2)
        write_item(b, read(b, container, LIST_ARRAY), index, value)
        return value
    if expect(b, container, 0, Type.MAP):
        return call_runtime(b, map_set, Effects(Writes.MAPS), [container, key, value])
    return None
