"""Field access by shape, with a path for each group of shapes at a polymorphic site."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from interp.bytecode import ops
from interp.native.heap.objects import Array, Kind
from jit.feedback.shapes import KnownShape, KnownTable, Location, Method
from jit.ir import ops as ir
from jit.ir.graph import Node
from jit.ir.memory import (
    CLASS_METHODS,
    CLASSES,
    IMMUTABLE,
    INSTANCE_OWNER,
    OVERFLOW_CLASS,
    SHAPES,
    Memory,
    word,
)
from jit.ir.refs import RefKind
from jit.records import Bet
from jit.specialise.building.builder import Builder
from jit.specialise.building.guards import (
    USUAL_TARGETS,
    contents,
    guard,
    note_needless,
    one_of,
    switch,
)
from jit.specialise.building.objects import allocate, expect_number, is_virtual, read, write
from jit.specialise.building.runtime_calls import slow_path
from jit.specialise.ops.table import specialises
from jit.specialise.ops.types import INSTANCES, by_stand_in

T = TypeVar("T")


def method_of(b: Builder, table: KnownTable, name: str | None) -> Method | None:
    """The code is invalidated if the class changes."""
    if name not in table.methods or table.native.is_current.broken:
        return None
    b.decisions.assumptions[table] = None
    return table.methods[name]


def _known_shapes(b: Builder, instance: Node) -> tuple[KnownShape, ...]:
    if is_virtual(instance) and isinstance(header := contents(b, instance)[0].op, ir.Address):
        return (header.ref.target,)
    return b.shapes_of(instance)


def _expected_shapes(b: Builder, instance: Node) -> tuple[KnownShape, ...]:
    seen = b.at.seen
    if seen.is_megamorphic or not b.types_of(instance) & INSTANCES:
        return ()
    return tuple(map(b.shapes.shape, seen.shapes)) if b.may_bet(Bet.TARGET) else ()


def possible_shapes(b: Builder, instance: Node) -> tuple[KnownShape, ...]:
    return _known_shapes(b, instance) or _expected_shapes(b, instance)


def by_shape(
    b: Builder, instance: Node, look_up: Callable[[KnownShape], T | None]
) -> Iterator[T | None]:
    """Split into a path for each thing that the step finds on the shapes that it has seen.

    Yields that thing on each path. None means the slow path.
    """
    known, shapes = _known_shapes(b, instance), possible_shapes(b, instance)
    groups: dict[T | None, list[KnownShape]] = {}
    for shape in shapes:
        groups.setdefault(look_up(shape), []).append(shape)
    if not any(groups):
        yield None
        return
    found = list(groups)
    expected = "shape of " + " or ".join(dict.fromkeys(shape.table.name for shape in shapes))
    if known and len(groups) == 1:
        note_needless(b, expected)
        yield found[0]
        return
    key = b.pure(ir.Extent(SHAPES) if b.types_of(instance) == INSTANCES else ir.SHAPE_KEY, instance)
    cases = [[b.address(RefKind.SHAPE, shape) for shape in group] for group in groups.values()]
    if len(groups) == 1 and len(shapes) <= USUAL_TARGETS:
        guard(b, one_of(b, key, cases[0]), Bet.TARGET, expected, instance, INSTANCES, shapes)
        yield found[0]
        return
    for way in switch(b, key, cases, expected, instance):
        if way is not None:
            b.learn(instance, INSTANCES, tuple(groups[found[way]]))
        yield None if way is None else found[way]


def _holder(b: Builder, instance: Node, where: Location) -> Node:
    return instance if where.inside else read(b, instance, INSTANCE_OWNER)


def read_field(b: Builder, instance: Node, where: Location) -> Node:
    return read(b, _holder(b, instance, where), where.word)


@specialises(ops.GET_FIELD)
def get_field(b: Builder, receiver: Node) -> Iterator[Node | None]:
    name = b.at.step.operand
    for holder in by_stand_in(b, receiver):
        if not holder or holder.table:
            yield None
            continue
        for where in by_shape(b, holder.node, lambda shape: shape.fields.get(name)):
            yield where and read_field(b, holder.node, where)


@specialises(ops.SET_FIELD)
def set_field(b: Builder, receiver: Node, value: Node) -> Iterator[Node | None]:
    for holder in by_stand_in(b, receiver):
        yield from (
            _set_field(b, receiver, holder.node, value) if holder and not holder.table else [None]
        )


def _set_field(b: Builder, receiver: Node, instance: Node, value: Node) -> Iterator[Node]:
    name = b.at.step.operand
    for found in by_shape(b, instance, lambda it: it.fields.get(name) or b.shapes.grown(it, name)):
        if isinstance(found, KnownShape):
            write(b, instance, found.fields[name].word, value, is_new=True)
            _reshape(b, instance, found)
        elif isinstance(found, Location):
            if not is_virtual(instance):
                expect_number(b, value, 1)
            write(b, _holder(b, instance, found), found.word, value)
        else:
            slow_path(b, [receiver, value], writes=Memory(SHAPES | b.shapes.field_memory(name)))
        yield value


def _reshape(b: Builder, instance: Node, shape: KnownShape) -> None:
    if is_virtual(instance):
        b.state.variables[instance, 0] = b.address(RefKind.HEADER, shape)
        return
    key = b.address(RefKind.SHAPE, shape)
    # An object made here can go by no other name until it has been stored or merged somewhere.
    b.emit(ir.SetExtent(IMMUTABLE if instance in b.unshared else SHAPES), instance, key)
    b.stored(key, ir.Extent(SHAPES), instance)
    b.learn(instance, shapes=(shape,))


def new_instance(b: Builder, owner: Node, shape: KnownShape) -> Node:
    numbers = map(shape.table.defaults.get, shape.fields)
    fields = [b.nil if number is None else class_entry(b, owner, number) for number in numbers]
    node = allocate(
        b, Kind.INSTANCE, shape, [owner, *fields] + [b.nil] * (shape.capacity - len(fields))
    )
    if not is_virtual(node):
        b.learn(node, shapes=(shape,))
    return node


def class_entry(b: Builder, owner: Node, number: int) -> Node:
    """A method's closure, or a field's default."""
    return read(b, read(b, owner, CLASS_METHODS), word(Array, "items", CLASSES, number))


def class_of(b: Builder, instance: Node, overflows: bool) -> Node:
    owner = read(b, instance, INSTANCE_OWNER)
    return read(b, owner, OVERFLOW_CLASS) if overflows else owner
