"""Specialises field access by shape, with a way for each group of shapes at a polymorphic site."""

from collections.abc import Callable, Iterator
from typing import Any

from interp.heap import objects, values
from interp.native import address
from interp.native.types import offset_of
from interp.runtime import types
from interp.runtime.shapes import MAX_CAPACITY
from interp.runtime.state import Layout, Shape
from jit.builder import Builder
from jit.conversions import require
from jit.ir import BOOL, VOID, Node, mask
from jit.objects import allocate, extent_of, read, write
from jit.records import GuardRecord


def name_here(b: Builder) -> int:
    return b.place.sub.step(b.place.step).operand


def field_index(shape: Shape, name: int) -> int | None:
    while shape.parent:
        if shape.name == name:
            return shape.count - 1
        shape = shape.parent
    return None


def method_of(b: Builder, layout: Layout, name: int) -> Layout | None:
    """The entry that adds the method. The code is invalidated if the class changes."""
    entry = layout
    while entry.parent and entry.name != name:
        entry = entry.parent
    if layout.broken or not entry.parent:
        return None
    b.assumptions.add(address(layout) + offset_of(Layout, "broken"))
    return entry


def known_shapes(b: Builder, instance: Node) -> tuple[Shape, ...]:
    if instance.op == "virtual" and instance.types == mask(types.INSTANCE):
        return (b.shapes[b.contents(instance)[0]],)
    return b.recall(("shape", instance), b.state.memory) or ()


def by_shape(
    b: Builder, instance: Node, meaning: Callable[[Shape], Any]
) -> Iterator[tuple[Any, Shape | None]]:
    """Split into a path for each thing that the step means on the shapes that it has seen.

    Yields once on each path, with the meaning and one of its shapes. None means the slow path.
    """
    known = known_shapes(b, instance)
    shapes = known or tuple(map(Shape, b.seen.shapes if b.trusts("target") else ()))
    only_instances = b.seen.types[0] == mask(types.INSTANCE) and b.trusts("type")
    if not known and (b.seen.is_megamorphic or not only_instances):
        shapes = ()
    groups: dict[Any, list[Shape]] = {}
    for shape in shapes if b.types_of(instance) & mask(types.INSTANCE) else ():
        groups.setdefault(meaning(shape), []).append(shape)
    if not groups or list(groups) == [None]:
        yield None, None
        return
    expected = " or ".join(b.class_name(shape.layout) for shape in shapes)
    if known and len(groups) == 1:
        b.removed_guards.append(GuardRecord(b.place, f"shape of {expected}"))
        yield next(iter(groups)), shapes[0]
        return
    require(b, instance, types.INSTANCE)
    key = extent_of(b, instance, "shape")
    if len(groups) == 1:
        test = b.compare("eq", key, shapes[0].key)
        for shape in shapes[1:]:
            test = b.pure("either", BOOL, test, b.compare("eq", key, shape.key))
        b.learn(
            "shape", instance, shapes, b.guard(test, "target", f"shape of {expected}", instance)
        )
        yield next(iter(groups)), shapes[0]
        return
    b.checkpoint()
    cases = [[shape.key for shape in group] for group in groups.values()]
    b.state, *ways = b.finish("switch", key, data=cases, ways=len(cases) + 1)
    b.leave("target", f"shape of {expected}")
    places, frame = b.places, b.frame
    for b.state, (found, group) in zip(ways, groups.items(), strict=True):
        b.places, b.frame = places, frame
        b.learn("shape", instance, tuple(group))
        yield found, group[0]


def location(shape: Shape, name: int) -> tuple[bool, int] | None:
    """Whether a field is inside the instance or in its overflow array, and at which word."""
    index, capacity = field_index(shape, name), shape.key & MAX_CAPACITY
    if index is None:
        return None
    return (True, 2 + index) if index < capacity else (False, 2 + index - capacity)


def holder_of(b: Builder, instance: Node, inside: bool) -> Node:
    return instance if inside else read(b, instance, 1, "shape")


def read_field(b: Builder, instance: Node, where: tuple[bool, int]) -> Node:
    return read(b, holder_of(b, instance, where[0]), where[1], ("field", name_here(b)))


def get_field(b: Builder, instance: Node) -> Iterator[Node | None]:
    name = name_here(b)
    for where, _ in by_shape(b, instance, lambda shape: location(shape, name)):
        yield where and read_field(b, instance, where)


def _grown(shape: Shape, name: int) -> Shape | None:
    child = shape.child
    while child and child.name != name:
        child = child.sibling
    return child if child and child.count <= shape.key & MAX_CAPACITY else None


def set_field(b: Builder, instance: Node, value: Node) -> Iterator[Node | None]:
    name = name_here(b)
    for found, _ in by_shape(
        b, instance, lambda shape: location(shape, name) or _grown(shape, name)
    ):
        if isinstance(found, Shape):
            write(b, instance, 1 + found.count, value, ("field", name), unseen=True)
            _reshape(b, instance, found)
        elif found:
            write(b, holder_of(b, instance, found[0]), found[1], value, ("field", name))
        yield value if found else None


def _reshape(b: Builder, instance: Node, shape: Shape) -> None:
    if instance.op == "virtual":
        b.shapes[shape.key], b.state.variables[instance, 0] = shape, shape.key
        return
    b.effect("set_extent", VOID, instance, b.word(shape.key))
    # An object made here can go by no other name until it has been stored or merged somewhere.
    if instance.op != "allocate" or instance in b.shared:
        b.kill("shape")
    b.stored(b.word(shape.key), "extent", instance, memory="shape")
    b.learn("shape", instance, (shape,))


def new_instance(b: Builder, owner: Node, shape: Shape) -> Node:
    words = [owner] + [b.nil] * (shape.key & MAX_CAPACITY)
    node = allocate(
        b, values.INSTANCE_TAG, objects.INSTANCE, shape.key, words, mask(types.INSTANCE)
    )
    b.shapes[shape.key] = shape
    if node.op != "virtual":
        b.learn("shape", node, (shape,))
    return node


def method_closure(b: Builder, owner: Node, entry: Layout) -> Node:
    return read(b, read(b, owner, 2, "class"), 1 + entry.index, "class")


def class_of(b: Builder, instance: Node, overflowed: bool) -> Node:
    owner = read(b, instance, 1, "shape")
    return read(b, owner, 1, "shape") if overflowed else owner
