"""Names that outlast a run, for the subs, method tables and shapes that units refer to.

A sub's name leaves out its code, so that editing it keeps the units that only call it. No wrong
match can do harm: a unit guards each identity that it uses, or lists it among what is given.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, TypeVar

from interp.bytecode.literals import write_constant
from interp.lowering import address
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.machine.words import name_text
from interp.native.heap.objects import MAX_CAPACITY
from interp.native.heap.state import NARROW_FRAME
from interp.native.state.classes import MethodTable, Shape
from jit.feedback.shapes import KnownShape, KnownTable, Shapes

Name = tuple[Any, ...]  # its first item is the kind of thing
Tree = TypeVar("Tree", MethodTable, Shape)


class Names:
    def __init__(self, machine: Machine, shapes: Shapes) -> None:
        self.machine, self.shapes = machine, shapes
        self._names: dict[object, Name] = {}
        self._things: dict[Name, object] = {}
        self._rows: dict[int, dict[str, list[Any]]] = {}  # siblings, by the first and by name
        self._namesakes: Counter[tuple[str, ...]] = Counter()
        self._programs = 0  # whose subs have names

    def of(self, thing: LoadedSub | KnownTable | KnownShape) -> Name:
        if thing not in self._names:
            if isinstance(thing, LoadedSub):
                self._name_subs()
            elif isinstance(thing, KnownTable):
                entries = (
                    (name, it if isinstance(it, bool) else self.of(it)) for name, it in thing.added
                )
                self._names[thing] = "table", thing.name, *entries
            else:
                self._names[thing] = "shape", self.of(thing.table), thing.capacity, *thing.fields
        return self._names[thing]

    def find(self, name: Name) -> Any:
        """Raises LookupError if this run has no such thing, or none yet."""
        if name not in self._things:
            if name[0] == "sub":
                self._name_subs()
            else:
                self._things[name] = (self._table if name[0] == "table" else self._shape)(*name[1:])
        return self._things[name]

    def _name_subs(self) -> None:
        """By what a caller relies on, and by order among those of one heading in one file."""
        programs = self.machine.programs[self._programs :]
        self._programs += len(programs)
        for each in (it for program in programs for it in program.subs):
            sub = each.sub
            where = sub.file, sub.name, *sub.locals[: sub.arity]
            self._namesakes[where] += 1
            form = len(sub.captures), each.size > NARROW_FRAME, each.flow.uses_closure, sub.has_rest
            details = sub.namespace, *map(write_constant, sub.defaults)
            name = self._names[each] = "sub", *where, self._namesakes[where], *form, *details
            self._things[name] = each

    def _table(self, class_name: str, *entries: tuple[str, Name | bool]) -> KnownTable:
        tables = self._named(self.machine.thread.vm.tables, class_name)
        for name, entry in entries:
            wanted = (
                (0, entry) if isinstance(entry, bool) else (address(self.find(entry).code), False)
            )
            grown = (it for each in tables for it in self._named(each.child, name))
            tables = [it for it in grown if (address(it.code), it.is_nil) == wanted]
        return self.shapes.table(address(tables[0]))

    def _shape(self, table: Name, capacity: int, *fields: str) -> KnownShape:
        roots = _siblings(self.find(table).native.root)
        shapes = [root for root in roots if root.key & MAX_CAPACITY == capacity]
        for name in fields:
            shapes = self._named(shapes[0].child, name)
        return self.shapes.shape(address(shapes[0]))

    def _named(self, first: Tree, name: str) -> list[Tree]:
        """A node's siblings never change, since new ones go in front."""
        if address(first) not in self._rows:
            row = self._rows[address(first)] = defaultdict(list)
            for each in _siblings(first):
                row[name_text(each.name)].append(each)
        return self._rows[address(first)][name]


def _siblings(node: Tree) -> Iterator[Tree]:
    while node:
        yield node
        node = node.sibling
