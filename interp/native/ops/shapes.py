"""Grows the trees of shapes, and looks names up in them.

A shape fixes an instance's fields and, through its table, the sub of each method. Names are
interned, so they compare as words. The JIT's worker reads the trees while they grow, so a node is
complete before it is linked in.
"""

from interp.lowering import Ptr, Value, address, inline, libc, native, size_of
from interp.lowering.intrinsics import release_fence
from interp.native.errors import ask_host
from interp.native.heap.locks import acquire, release
from interp.native.heap.objects import CAPACITY_BITS, MAX_CAPACITY
from interp.native.ops.tables import find_field, find_method, new_metadata
from interp.native.state.classes import A_FIELD, MEMBER_CACHE, NOWHERE, Member, MethodTable, Shape
from interp.native.state.code import Code, StepKind, steps_in
from interp.native.state.thread import Request, Thread

MAX_SHAPES = 1 << 31 - CAPACITY_BITS
UNKNOWN_CAPACITY = 4


@inline
def shape_with_key(tc: Thread, key: int) -> Shape:
    return tc.group.shapes[key >> CAPACITY_BITS]


@native
def new_shape(tc: Thread, table: MethodTable, capacity: int) -> Shape:
    group, shape = tc.group, Shape(0)
    acquire(group.lock)
    # Numbers start at 1, so that no key is 0, as an empty cache's is.
    number = group.spare_shape if group.spare_shape else group.shape_count + 1
    has_place = number <= group.shape_count or number & number - 1 != 0
    if number < MAX_SHAPES and (has_place or grow_shapes(tc, 2 * number)):
        shape = Shape(new_metadata(tc, size_of(Shape)))
    if shape:
        shape.key, shape.table = number << CAPACITY_BITS | capacity, table
        group.spare_shape = address(group.shapes[number]) >> 1
        group.shapes[number], group.shape_count = shape, max(group.shape_count, number)
    release(group.lock)
    return shape


@native
def grow_shapes(tc: Thread, room: int) -> bool:
    """Other threads may still be reading the old row, so that stays."""
    row = new_metadata(tc, 8 * room)
    if row and tc.group.shapes:
        libc.memmove(row, address(tc.group.shapes), 8 * (tc.group.shape_count + 1))
    if row:
        release_fence()
        tc.group.shapes = Ptr[Shape](row)
    return row != 0


@native
def root_of(tc: Thread, table: MethodTable, capacity: int) -> Shape:
    root = table.root
    while root and root.key & MAX_CAPACITY != capacity:
        root = root.sibling
    if not root:
        root = new_shape(tc, table, capacity)
        if root:
            root.sibling = table.root
            release_fence()
            table.root = root
    return root


@native
def shape_new_instances(tc: Thread, table: MethodTable, capacity: int) -> None:
    shape = root_of(tc, table, capacity)
    for place in range(table.fields):
        field = table.last_field
        while field.place != place:
            field = field.earlier_field
        shape = with_field(tc, shape, field.name) if shape else shape
    if shape:
        release_fence()
        table.fresh = shape


@native
def same_fields(tc: Thread, old: Shape, table: MethodTable) -> Shape:
    """The shape that differs from an old one only in its table."""
    shape = root_of(tc, table, old.key & MAX_CAPACITY)
    while shape and shape.count < old.count:
        next = old
        while next.count > shape.count + 1:
            next = next.parent
        shape = with_field(tc, shape, next.name)
    return shape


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
def guess_capacity(tc: Thread, table: MethodTable) -> int:
    """Unless it declares its fields, count the names that the methods set on their receiver."""
    if table.fields:
        return table.fields
    names, count = Ptr[Value](address(tc.scratch)), 0
    while table.parent:
        if not table.code.step_count:
            ask_host(tc, Request.LAY_OUT, table.code.number)
        for at in range(steps_in(table.code)):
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
        member.place, member.grown_key = shape.count - 1, key
    if shape.parent and not find_field(shape.table, name):
        member.index = A_FIELD
    elif not shape.table.is_current.broken:
        method = find_method(shape.table, name)
        if method:
            member.index, member.code = method.index, method.code
