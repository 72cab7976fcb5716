"""Layouts and shapes: trees of what classes and instances hold, shared so that a site can cache.

A shape fixes an instance's fields and, through its layout, the sub of each method. Names are
interned, so they compare as words.
"""

from interp.lowering import Ptr, Value, address, inline, libc, native
from interp.lowering.intrinsics import publish
from interp.lowering.types import size_of
from interp.native.heap.allocation import allocate_immortal, tenured_bytes
from interp.native.heap.memory import has_room
from interp.native.heap.objects import CAPACITY_BITS
from interp.native.state.thread import (
    INVOKE_STEP,
    SET_FIELD_STEP,
    Code,
    Layout,
    Member,
    Shape,
    Thread,
)

MEMBER_CACHE = 2048
MAX_CAPACITY = (1 << CAPACITY_BITS) - 1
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
    return Ptr[Shape](tc.shapes.data)[(key >> CAPACITY_BITS) - 1]


@native
def new_shape(tc: Thread, layout: Layout, capacity: int) -> Shape:
    number = tc.shapes.used // 8 + 1  # so that no key is 0, as an empty cache's is
    if number >= MAX_SHAPES or not has_room(tc.shapes, 8):
        return Shape(0)
    shape = Shape(new_metadata(tc, size_of(Shape)))
    if shape:
        shape.key, shape.layout = number << CAPACITY_BITS | capacity, layout
        Ptr[Shape](tc.shapes.data)[number - 1] = shape
        tc.shapes.used += 8
    return shape


@native
def with_field(tc: Thread, shape: Shape, name: Value) -> Shape:
    child = shape.child
    while child and child.name != name:
        child = child.sibling
    if not child:
        child = new_shape(tc, shape.layout, shape.key & MAX_CAPACITY)
        if child:
            child.parent, child.name, child.count = shape, name, shape.count + 1
            child.sibling = shape.child
            publish()
            shape.child = child
    return child


@native
def find_method(layout: Layout, name: Value) -> Layout:
    while layout.parent and layout.name != name:
        layout = layout.parent
    return layout if layout.parent else Layout(0)


@native
def with_method(tc: Thread, layout: Layout, name: Value, code: Code) -> Layout:
    present = find_method(layout, name)
    if present and present.code == code:
        return layout
    child = layout.child
    while child and (child.name != name or child.code != code):
        child = child.sibling
    if not child:
        child = Layout(new_metadata(tc, size_of(Layout)))
        if child:
            child.class_name, child.parent = layout.class_name, layout
            child.name, child.code = name, code
            child.index = present.index if present else layout.count
            child.count = max(layout.count, child.index + 1)
            child.sibling, layout.child = layout.child, child
    return child


@native
def guess_capacity(tc: Thread, layout: Layout) -> int:
    """Count the names that the methods set on their receiver."""
    names, count = Ptr[Value](address(tc.scratch)), 0
    while layout.parent:
        for at in range(layout.code.step_count):
            step = layout.code.steps + at
            if step.info.kind == SET_FIELD_STEP and step.a == 0 and count < MAX_CAPACITY:
                known = 0
                while known < count and names[known] != step.operand:
                    known += 1
                names[known] = step.operand
                count = max(count, known + 1)
        layout = layout.parent
    return count if count else UNKNOWN_CAPACITY


@inline
def member_of(tc: Thread, key: int, name: Value) -> Member:
    member = tc.members + ((key >> CAPACITY_BITS) * 67 + (name >> 3) & MEMBER_CACHE - 1)
    if member.key != key or member.name != name:
        look_up(tc, member, key, name)
    return member


@native
def look_up(tc: Thread, member: Member, key: int, name: Value) -> None:
    shape = shape_with_key(tc, key)
    member.key, member.name, member.index = key, name, -1
    member.code, member.grown = Code(0), Shape(0)
    while shape.parent and shape.name != name:
        shape = shape.parent
    if shape.parent:
        member.index = shape.count - 1
    elif not shape.layout.broken:
        method = find_method(shape.layout, name)
        if method:
            member.index, member.code = method.index, method.code


@native
def retire_layout(tc: Thread, layout: Layout) -> None:
    """A class with instances is changing, so their shapes no longer say what their methods are."""
    layout.broken = 1
    tc.broken = tc.broken or layout.watched != 0
    libc.memset(address(tc.members), 0, MEMBER_CACHE * size_of(Member))
    code = tc.codes
    while code:
        for at in range(code.step_count):
            if (code.steps + at).info.kind == INVOKE_STEP:
                (code.steps + at).key = 0
        code = code.next
