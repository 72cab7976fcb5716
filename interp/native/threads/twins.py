"""Finds this thread's own sub, method table or shape for another thread's.

It reads only those fields of the other's that never change.
"""

from interp.lowering import Ptr, Value, address, inline, native
from interp.native.heap.memory import push_word
from interp.native.ops.classes import refresh
from interp.native.ops.shapes import same_fields
from interp.native.ops.tables import empty_table, with_entry
from interp.native.ops.word_maps import enter, look_up
from interp.native.state.classes import MethodTable, Shape
from interp.native.state.code import Code
from interp.native.state.thread import Thread


@inline
def twin_code(tc: Thread, other: Code) -> Code:
    return tc.sharing.subs[other.number] if other else other


@native
def twin_table(tc: Thread, other: MethodTable) -> MethodTable:
    """Or else null, for want of memory. Ancestors that have no twin yet wait in `tc.work`."""
    twins, work, floor = tc.sharing.twins, tc.work, tc.work.used
    while other.parent and not look_up(twins, address(other)):
        if not push_word(work, address(other)):
            return MethodTable(0)
        other = other.parent
    table = MethodTable(look_up(twins, address(other)))
    table = table if table else root_named(tc, other.class_name)
    while table and enter(twins, address(other), address(table)):
        if work.used == floor:
            return table
        work.used -= 8
        other = Ptr[MethodTable](work.data + work.used)[0]
        table = with_entry(tc, table, other.name, twin_code(tc, other.code), other.is_nil)
    return MethodTable(0)


@inline
def root_named(tc: Thread, name: Value) -> MethodTable:
    """The oldest, so that a class has one table here, whichever thread it comes from."""
    each, oldest = tc.vm.tables, MethodTable(0)
    while each:
        oldest, each = each if each.class_name == name else oldest, each.sibling
    return oldest if oldest else empty_table(tc, name)


@native
def twin_shape(tc: Thread, other: Shape, owner: Value) -> Shape:
    """With the methods of this thread's class."""
    shape, table = Shape(look_up(tc.sharing.twins, address(other))), refresh(tc, owner)
    if not shape or shape.table != table:
        shape = same_fields(tc, other, table) if table else Shape(0)
        if shape:
            enter(tc.sharing.twins, address(other), address(shape))
    return shape
