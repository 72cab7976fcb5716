"""Specialises field access by shape, with a way for each group of shapes at a polymorphic site."""

from collections.abc import Callable, Iterator
from typing import Any

from interp.native.heap.objects import Kind
from interp.native.heap.values import Tag
from interp.native.types import Type
from jit.feedback.shapes import KnownShape, KnownTable, Location, Method
from jit.ir.graph import BOOL, VOID, WORD, Node, mask
from jit.records import GuardRecord
from jit.specialise.builder import Builder
from jit.specialise.conversions import boxed
from jit.specialise.ops.objects import allocate, expect_number, read, write

INSTANCE = mask(Type.INSTANCE)


def name_here(b: Builder) -> int:
    return b.place.sub.step(b.place.step).operand


def method_of(b: Builder, table: KnownTable, name: int) -> Method | None:
    """The code is invalidated if the class changes."""
    if name not in table.methods or table.native.is_current.broken:
        return None
    b.assumptions.add(table.assumption)
    return table.methods[name]


def known_shapes(b: Builder, instance: Node) -> tuple[KnownShape, ...]:
    if instance.op == "virtual" and instance.types == INSTANCE:
        return (b.shapes.by_key[b.contents(instance)[0]],)
    return b.recall(("shape", instance), b.state.memory) or ()


def _expected_shapes(b: Builder, instance: Node) -> tuple[KnownShape, ...]:
    seen = b.seen
    if seen.is_megamorphic or seen.types[0] != INSTANCE or not b.types_of(instance) & INSTANCE:
        return ()
    return tuple(map(b.shapes.shape, seen.shapes)) if b.trusts("target") else ()


def by_shape(b: Builder, instance: Node, meaning: Callable[[KnownShape], Any]) -> Iterator[Any]:
    """Split into a path for each thing that the step means on the shapes that it has seen.

    Yields the meaning once on each path. None means the slow path.
    """
    known = known_shapes(b, instance)
    shapes = known or _expected_shapes(b, instance)
    groups: dict[Any, list[KnownShape]] = {}
    for shape in shapes:
        groups.setdefault(meaning(shape), []).append(shape)
    if not any(groups):
        yield None
        return
    expected = "shape of " + " or ".join(dict.fromkeys(shape.table.name for shape in shapes))
    if known and len(groups) == 1:
        b.removed_guards.append(GuardRecord(b.place, expected))
        yield next(iter(groups))
        return
    # What isn't an instance has the key 0, so one guard checks both the type and the shape.
    op = "extent" if b.types_of(instance) == INSTANCE else "shape_key"
    key = b.pure(op, WORD, boxed(b, instance), memory="shape")
    if len(groups) == 1:
        test = b.compare("eq", key, shapes[0].key)
        for shape in shapes[1:]:
            test = b.pure("either", BOOL, test, b.compare("eq", key, shape.key))
        loop = b.guard(test, "target", expected, instance)
        b.learn("types", instance, INSTANCE, loop)
        b.learn("shape", instance, shapes, loop)
        yield next(iter(groups))
        return
    cases = [[shape.key for shape in group] for group in groups.values()]
    for way in b.switch(key, cases, expected, instance):
        found, group = list(groups.items())[way]
        b.learn("types", instance, INSTANCE)
        b.learn("shape", instance, tuple(group))
        yield found


def _holder(b: Builder, instance: Node, where: Location) -> Node:
    return instance if where.inside else read(b, instance, 1, "shape")


def read_field(b: Builder, instance: Node, where: Location, name: int) -> Node:
    return read(b, _holder(b, instance, where), where.word, ("field", name))


def get_field(b: Builder, instance: Node) -> Iterator[Node | None]:
    name = name_here(b)
    for where in by_shape(b, instance, lambda shape: shape.fields.get(name)):
        yield where and read_field(b, instance, where, name)


def set_field(b: Builder, instance: Node, value: Node) -> Iterator[Node | None]:
    name = name_here(b)
    for found in by_shape(b, instance, lambda it: it.fields.get(name) or b.shapes.grown(it, name)):
        if isinstance(found, KnownShape):
            write(b, instance, 1 + found.count, value, ("field", name), unseen=True)
            _reshape(b, instance, found)
        elif found:
            if instance.op != "virtual":
                expect_number(b, value, 1)
            write(b, _holder(b, instance, found), found.word, value, ("field", name))
        yield value if found else None


def _reshape(b: Builder, instance: Node, shape: KnownShape) -> None:
    if instance.op == "virtual":
        b.state.variables[instance, 0] = shape.key
        return
    b.effect("set_extent", VOID, instance, b.word(shape.key))
    # An object made here can go by no other name until it has been stored or merged somewhere.
    if instance not in b.unshared:
        b.kill("shape")
    b.stored(b.word(shape.key), "extent", instance, memory="shape")
    b.learn("shape", instance, (shape,))


def new_instance(b: Builder, owner: Node, shape: KnownShape) -> Node:
    words = [owner] + [b.nil] * shape.capacity
    node = allocate(b, Tag.INSTANCE, Kind.INSTANCE, shape.key, words, INSTANCE)
    if node.op != "virtual":
        b.learn("shape", node, (shape,))
    return node


def method_closure(b: Builder, owner: Node, method: Method) -> Node:
    return read(b, read(b, owner, 2, "class"), 1 + method.number, "class")


def class_of(b: Builder, instance: Node, overflows: bool) -> Node:
    owner = read(b, instance, 1, "shape")
    return read(b, owner, 1, "shape") if overflows else owner
