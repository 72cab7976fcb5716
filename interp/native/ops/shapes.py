"""Grows the trees of method tables and of shapes, and looks names up in them.

A shape fixes an instance's fields and, through its table, the sub of each method. Names are
interned, so they compare as words. The JIT's worker reads the trees while they grow, so a node is
complete before it is linked in.
"""

from interp.lowering import Ptr, Value, address, inline, libc, native, size_of
from interp.lowering.intrinsics import release_fence
from interp.native.errors import ask_host
from interp.native.heap.allocation import allocate_immortal, tenured_bytes
from interp.native.heap.memory import has_room
from interp.native.heap.objects import CAPACITY_BITS, MAX_CAPACITY
from interp.native.ops.variables import break_assumption
from interp.native.state.classes import MEMBER_CACHE, NOWHERE, Member, MethodTable, Shape
from interp.native.state.code import Code, StepKind
from interp.native.state.thread import Request, Thread

MAX_SHAPES = 1 << 31 - CAPACITY_BITS
UNKNOWN_CAPACITY = 4


@native
def new_metadata(tc: Thread, size: int) -> int:
    if tenured_bytes(tc.heap) + size > tc.heap.limit:
        return 0
    tc.heap.immortal_bytes += size
    return allocate_immortal(tc.heap, size)


@inline
def shape_with_key(tc: Thread, key: int) -> Shape:
    return Ptr[Shape](tc.vm.shapes.data)[(key >> CAPACITY_BITS) - 1]


@native
def new_shape(tc: Thread, table: MethodTable, capacity: int) -> Shape:
    number = tc.vm.shapes.used // 8 + 1  # so that no key is 0, as an empty cache's is
    if number >= MAX_SHAPES or not has_room(tc.vm.shapes, 8):
        return Shape(0)
    shape = Shape(new_metadata(tc, size_of(Shape)))
    if shape:
        shape.key, shape.table = number << CAPACITY_BITS | capacity, table
        Ptr[Shape](tc.vm.shapes.data)[number - 1] = shape
        tc.vm.shapes.used += 8
    return shape


@native
def new_root(tc: Thread, table: MethodTable, capacity: int) -> None:
    root = new_shape(tc, table, capacity)
    if root:
        root.sibling = table.root
        release_fence()
        table.root = root


@native
def with_field(tc: Thread, shape: Shape, name: Value) -> Shape:
    child = shape.child
    while child and child.name != name:
        child = child.sibling
    if not child:
        child = new_shape(tc, shape.table, shape.key & MAX_CAPACITY)
        if child:
            child.parent, child.name, child.count = shape, name, shape.count + 1
            child.sibling = shape.child
            release_fence()
            shape.child = child
    return child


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
    while table.parent and table.name != name:
        table = table.parent
    return table if table.parent else MethodTable(0)


@native
def with_method(tc: Thread, table: MethodTable, name: Value, code: Code) -> MethodTable:
    present = find_method(table, name)
    if present and present.code == code:
        return table
    child = table.child
    while child and (child.name != name or child.code != code):
        child = child.sibling
    if not child:
        child = MethodTable(new_metadata(tc, size_of(MethodTable)))
        if child:
            child.class_name, child.parent = table.class_name, table
            child.name, child.code = name, code
            child.index = present.index if present else table.count
            child.count = max(table.count, child.index + 1)
            child.sibling = table.child
            release_fence()
            table.child = child
    return child


@native
def guess_capacity(tc: Thread, table: MethodTable) -> int:
    """Count the names that the methods set on their receiver."""
    names, count = Ptr[Value](address(tc.scratch)), 0
    while table.parent:
        if not table.code.step_count:
            ask_host(tc, Request.LAY_OUT, table.code.number)
        for at in range(table.code.step_count):
            step = table.code.steps + at
            if step.info.kind == StepKind.SET_FIELD and step.a == 0 and count < MAX_CAPACITY:
                known = 0
                while known < count and names[known] != step.operand:
                    known += 1
                names[known] = step.operand
                count = max(count, known + 1)
        table = table.parent
    return count if count else UNKNOWN_CAPACITY


@inline
def cache_entry(tc: Thread, key: int, name: Value) -> Member:
    return tc.members + ((key >> CAPACITY_BITS) + (name >> 3) * 67 & MEMBER_CACHE - 1)


@inline
def is_entry_for(member: Member, key: int, name: Value) -> bool:
    return member.key == key and member.name == name


@inline
def is_field(member: Member) -> bool:
    return member.grown_key == member.key


@inline
def member_of(tc: Thread, key: int, name: Value) -> Member:
    member = cache_entry(tc, key, name)
    if not is_entry_for(member, key, name):
        look_up(tc, member, key, name)
    return member


@native
def look_up(tc: Thread, member: Member, key: int, name: Value) -> None:
    shape = shape_with_key(tc, key)
    member.key, member.name, member.index = key, name, NOWHERE
    member.code, member.place, member.grown_key = Code(0), NOWHERE, 0
    while shape.parent and shape.name != name:
        shape = shape.parent
    if shape.parent:
        member.index, member.place, member.grown_key = shape.count - 1, shape.count - 1, key
    elif not shape.table.is_current.broken:
        method = find_method(shape.table, name)
        if method:
            member.index, member.code = method.index, method.code


@native
def retire_table(tc: Thread, table: MethodTable) -> None:
    """A class with instances is changing, so their shapes no longer say what their methods are."""
    break_assumption(tc, table.is_current)
    libc.memset(address(tc.members), 0, MEMBER_CACHE * size_of(Member))
    code = tc.vm.codes
    while code:
        for at in range(code.step_count):
            if (code.steps + at).info.kind == StepKind.INVOKE:
                (code.steps + at).shape_key = 0
        code = code.next
