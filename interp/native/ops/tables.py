"""Grows the trees of method tables.

Once a class that has instances changes, its table is no longer *current*, since their shapes would
name the wrong methods. Each instance then moves to a shape of the new table at its next call.
"""

from interp.lowering import Value, address, inline, libc, native, size_of
from interp.lowering.intrinsics import release_fence
from interp.native.heap.allocation import allocate_immortal, has_room_under_limit
from interp.native.ops.variables import break_assumption
from interp.native.state.classes import MEMBER_CACHE, Member, MethodTable, Shape
from interp.native.state.code import Code, StepKind, steps_in
from interp.native.state.thread import Thread


@native
def new_metadata(tc: Thread, size: int) -> int:
    if not has_room_under_limit(tc, size):
        return 0
    tc.room -= size
    return allocate_immortal(tc.heap, size, size)


@native
def empty_table(tc: Thread, class_name: Value) -> MethodTable:
    table = MethodTable(new_metadata(tc, size_of(MethodTable)))
    if table:
        table.class_name, table.name, table.sibling = class_name, class_name, tc.vm.tables
        release_fence()
        tc.vm.tables = table
    return table


@native
def find_method(table: MethodTable, name: Value) -> MethodTable:
    while table.parent and (table.name != name or not table.code):
        table = table.parent
    return table if table.parent else MethodTable(0)


@native
def find_field(table: MethodTable, name: Value) -> MethodTable:
    field = table.last_field
    while field and field.name != name:
        field = field.earlier_field
    return field


@inline
def entry_at(table: MethodTable, index: int) -> MethodTable:
    while table.index != index:
        table = table.parent
    return table


@inline
def find_entry_like(table: MethodTable, name: Value, code: Code) -> MethodTable:
    return find_method(table, name) if code else find_field(table, name)


@native
def with_entry(
    tc: Thread, table: MethodTable, name: Value, code: Code, is_nil: bool
) -> MethodTable:
    """With a method or, if there is no code, a field."""
    present = find_entry_like(table, name, code)
    if present and present.code == code and present.is_nil == is_nil:
        return table
    child = table.child
    while child and (child.name != name or child.code != code or child.is_nil != is_nil):
        child = child.sibling
    if child:
        return child
    child = MethodTable(new_metadata(tc, size_of(MethodTable)))
    if child:
        child.class_name, child.parent, child.depth = table.class_name, table, table.depth + 1
        child.name, child.code, child.is_nil = name, code, is_nil
        child.index = present.index if present else table.count
        child.count = max(table.count, child.index + 1)
        child.last_field, child.fields = table.last_field, table.fields
        child.has_defaults = table.has_defaults or not (address(code) != 0 or is_nil)
        if not code:
            child.place = present.place if present else table.fields
            child.earlier_field, child.last_field = table.last_field, child
            child.fields = max(table.fields, child.place + 1)
        child.sibling = table.child
        release_fence()
        table.child = child
    return child


@native
def copy_table(tc: Thread, table: MethodTable) -> MethodTable:
    """A current one with the same entries, less those that have been replaced."""
    copy = empty_table(tc, table.class_name)
    for index in range(table.count):
        entry = entry_at(table, index)
        copy = with_entry(tc, copy, entry.name, entry.code, entry.is_nil) if copy else copy
    return copy


@native
def current_table(tc: Thread, table: MethodTable) -> MethodTable:
    """For the other classes that shared a table with one that has changed."""
    while table and table.is_current.broken:
        if not table.successor:
            table.successor = copy_table(tc, table)
        table = table.successor
    return table


@native
def retire_table(tc: Thread, table: MethodTable) -> None:
    break_assumption(tc, table.is_current)
    table.fresh = Shape(0)
    libc.memset(address(tc.members), 0, MEMBER_CACHE * size_of(Member))
    code = tc.vm.codes
    while code:
        for at in range(steps_in(code)):
            if (code.steps + at).info.kind == StepKind.INVOKE:
                (code.steps + at).shape_key = 0
        code = code.next
