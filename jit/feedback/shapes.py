"""The worker's copies of shapes and layouts. What is copied never changes, and is slow to read."""

from typing import NamedTuple

from interp.lowering import address
from interp.lowering.types import offset_of
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.machine.words import name_text
from interp.native.heap.objects import MAX_CAPACITY
from interp.native.state.classes import MethodTable, Shape


class Method(NamedTuple):
    sub: LoadedSub
    number: int  # in its class's array


class Location(NamedTuple):
    inside: bool  # or else in the overflow array
    word: int


class KnownTable:
    def __init__(self, machine: Machine, table: MethodTable) -> None:
        self.native = table
        self.name = name_text(table.class_name)
        self.assumption = address(table) + offset_of(MethodTable, "is_current")
        self.methods: dict[int, Method] = {}
        while parent := table.parent:
            self.methods.setdefault(
                table.name, Method(machine.subs[table.code.number], table.index)
            )
            table = parent


class KnownShape:
    def __init__(self, shape: Shape, table: KnownTable) -> None:
        self.native, self.table, self.key, self.count = shape, table, shape.key, shape.count
        self.capacity = self.key & MAX_CAPACITY
        self.overflows = self.count > self.capacity
        self.fields: dict[int, Location] = {}
        self.children: dict[int, KnownShape] = {}
        for index in reversed(range(self.count)):
            inside = index < self.capacity
            self.fields[shape.name] = Location(inside, 2 + index - self.capacity * (not inside))
            shape = shape.parent


class Shapes:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.by_key: dict[int, KnownShape] = {}
        self._shapes: dict[int, KnownShape] = {}
        self._tables: dict[int, KnownTable] = {}

    def table(self, at: int) -> KnownTable:
        if at not in self._tables:
            self._tables[at] = KnownTable(self.machine, MethodTable(at))
        return self._tables[at]

    def shape(self, at: int) -> KnownShape:
        if at not in self._shapes:
            shape = self._shapes[at] = KnownShape(Shape(at), self.table(address(Shape(at).table)))
            self.by_key[shape.key] = shape
        return self._shapes[at]

    def grown(self, shape: KnownShape, name: int) -> KnownShape | None:
        """The shape with a field added, if some instance has had it, and had room inside."""
        if name not in shape.children:
            child = shape.native.child
            while child and child.name != name:
                child = child.sibling
            if child and shape.count < shape.capacity:
                shape.children[name] = self.shape(address(child))
        return shape.children.get(name)
