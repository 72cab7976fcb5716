"""The worker's copies of shapes and method tables: what never changes, and is slow to read."""

from typing import NamedTuple

from interp.lowering import address
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.machine.words import field_names, name_text
from interp.native.heap.objects import MAX_CAPACITY, Array, Instance
from interp.native.state.classes import MethodTable, Shape
from jit.ir.memory import FIRST_FIELD, Memory, Word, word


class Method(NamedTuple):
    sub: LoadedSub
    number: int  # in its class's array


class Location(NamedTuple):
    inside: bool  # or else in the overflow array
    word: Word


class KnownTable:
    def __init__(self, machine: Machine, table: MethodTable) -> None:
        self.native, self.name = table, name_text(table.class_name)
        self.methods: dict[str, Method] = {}
        self.defaults: dict[str, int | None] = {}  # each declared field's number there, unless nil
        # In order, with those since replaced: a method's sub, or whether a field's default is nil
        self.added: list[tuple[str, LoadedSub | bool]] = []
        while parent := table.parent:
            name = name_text(table.name)
            if table.code:
                sub = machine.subs[table.code.number]
                self.methods.setdefault(name, Method(sub, table.index))
            else:
                self.defaults.setdefault(name, None if table.is_nil else table.index)
            self.added.insert(0, (name, sub if table.code else table.is_nil))
            table = parent

    def __str__(self) -> str:
        return self.name


class KnownShape:
    def __init__(self, shape: Shape, table: KnownTable, fields: dict[str, Location]) -> None:
        self.native, self.table, self.fields, self.key = shape, table, fields, shape.key
        self.capacity = self.key & MAX_CAPACITY
        self.overflows = len(fields) > self.capacity
        self.children: dict[str, KnownShape] = {}

    def __str__(self) -> str:
        return f"{self.table}{{{' '.join(self.fields)}}}"


class Shapes:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._shapes: dict[int, KnownShape] = {}
        self._tables: dict[int, KnownTable] = {}
        self._field_bits: dict[str, int] = {}

    def forget(self) -> None:
        self._shapes, self._tables, self._field_bits = {}, {}, {}

    def table(self, at: int) -> KnownTable:
        if at not in self._tables:
            self._tables[at] = KnownTable(self.machine, MethodTable(at))
        return self._tables[at]

    def shape(self, at: int) -> KnownShape:
        if at not in self._shapes:
            shape = Shape(at)
            shape.is_pinned = True
            names, capacity = map(name_text, field_names(shape)), shape.key & MAX_CAPACITY
            fields = {name: self._locate(name, index, capacity) for index, name in enumerate(names)}
            self._shapes[at] = KnownShape(shape, self.table(address(shape.table)), fields)
        return self._shapes[at]

    def field_memory(self, name: str) -> Memory:
        return Memory(1 << self._field_bits.setdefault(name, FIRST_FIELD + len(self._field_bits)))

    def _locate(self, name: str, index: int, capacity: int) -> Location:
        memory, inside = self.field_memory(name), index < capacity
        place = (
            word(Instance, "fields", memory, index)
            if inside
            else word(Array, "items", memory, 1 + index - capacity)
        )
        return Location(inside, place._replace(name=f".{name}"))

    def grown(self, shape: KnownShape, name: str) -> KnownShape | None:
        """The shape with a field added, if some instance has had it, and had room inside."""
        if name not in shape.children and len(shape.fields) < shape.capacity:
            child = shape.native.child
            while child and name_text(child.name) != name:
                child = child.sibling
            if child:
                shape.children[name] = self.shape(address(child))
        return shape.children.get(name)
