"""Finds the live objects, and labels each reference with what holds it.

The graph is the guest's view: the arrays behind a list, a map, a class or an instance count as part
of it. Nothing is collected or moved, so this works on a full heap too.
"""

from collections.abc import Iterable
from functools import cache

from interp.inspect.describe import KINDS, describe, frames, text_of
from interp.inspect.v8_format import SnapshotFile
from interp.lowering import Value, address
from interp.lowering.types import offset_of
from interp.machine.machine import Machine
from interp.machine.words import (
    array_items,
    field_names,
    is_pointer,
    kind_and_extent,
    list_items,
    map_items,
    rope_parts,
    word_at,
    words_at,
)
from interp.native.heap import objects
from interp.native.heap.objects import (
    EXTENT_SHIFT,
    HASH_SHIFT,
    MAX_CAPACITY,
    Kind,
    Object,
    size_in_words,
)
from interp.native.heap.values import PAYLOAD
from interp.native.ops.shapes import shape_with_key
from interp.native.state.classes import MethodTable
from interp.native.state.code import Code

Edges = Iterable[tuple[str, str | int, Value]]  # V8's type of edge, the label, and the target
_HASH = (1 << EXTENT_SHIFT) - (1 << HASH_SHIFT)
_OWNER, _FIELDS = offset_of(objects.Instance, "owner"), offset_of(objects.Instance, "fields")
_SUB, _CAPTURES = offset_of(objects.Closure, "sub"), offset_of(objects.Closure, "captures")
_ARRAY = offset_of(objects.List, "array")


def take_snapshot(machine: Machine) -> SnapshotFile:
    return _Walk(machine).file


class _Walk:
    """Breadth first, so that nodes are written in the order in which they get their numbers."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.file = machine, SnapshotFile()
        self.sizes: dict[int, int] = {}  # by header
        self.fields, self.captures = cache(self._fields), cache(self._captures)
        holders = self.holders()
        self.first = 1 + len(holders)
        self.numbers: dict[Value, int] = {}
        self.queue: list[Value] = []
        for number in range(1, self.first):
            self.file.add_edge("element", number, number)
        self.file.add_node("synthetic", "", 0)
        for name, slots in holders:
            self.add_edges(("property", label, value) for label, value in slots)
            self.file.add_node("object", name, 0)
        for value in self.queue:
            self.add_object(value)

    def holders(self) -> list[tuple[str, list[tuple[str, Value]]]]:
        named = {address(root): name for name, root in self.machine.globals.items()}
        variables, handles, root = [], [], self.machine.thread.roots
        while root:
            if address(root) in named:
                variables.append((named[address(root)], root.value))
            elif is_pointer(root.value):
                handles.append(("(handle)", root.value))
            root = root.next
        stack = [(f"(frame) {place}", slots) for place, slots in frames(self.machine) if slots]
        return [("(globals)", variables), ("(host)", handles), *stack]

    def add_edges(self, edges: Edges) -> None:
        for kind, label, value in edges:
            if is_pointer(value):
                if value not in self.numbers:
                    self.numbers[value] = self.first + len(self.queue)
                    self.queue.append(value)
                self.file.add_edge(kind, label, self.numbers[value])

    def size(self, value: Value) -> int:
        if not is_pointer(value):
            return 0
        header = word_at(value) & ~_HASH
        if header not in self.sizes:
            self.sizes[header] = 8 * size_in_words(Object(value & PAYLOAD))
        return self.sizes[header]

    def add_object(self, value: Value) -> None:
        (kind, extent), at, size = kind_and_extent(value), value & PAYLOAD, self.size(value)
        node, name = "object", f"({KINDS[kind]})"
        edges: Edges = ()
        if kind == Kind.INSTANCE:
            name, labels = self.fields(extent)
            owner, held = word_at(value, _OWNER), words_at(value, _FIELDS, extent & MAX_CAPACITY)
            if len(labels) > len(held):
                size += self.size(owner)
                owner, *others = array_items(owner)
                held += others
            edges = [*_labelled("property", labels, held), ("internal", "class", owner)]
        elif kind == Kind.LIST:
            size += self.size(word_at(value, _ARRAY))
            edges = _labelled("element", range(extent), list_items(value))
        elif kind == Kind.VIEW and word_at(value) & objects.ROPE:
            node, name = "string", text_of(value)
            edges = [("internal", "part", part) for part in rope_parts(value)]
        elif kind == Kind.STRING or kind == Kind.VIEW:
            node, name = "string", text_of(value)
            edges = [("internal", "buffer", objects.View(at).buffer)] if kind == Kind.VIEW else ()
        elif kind == Kind.MAP:
            size += self.size(objects.Map(at).entries) + self.size(objects.Map(at).index)
            edges = _entries(value)
        elif kind == Kind.CLOSURE:
            node, (name, labels) = "closure", self.captures(word_at(value, _SUB))
            edges = _labelled("context", labels, words_at(value, _CAPTURES, extent))
        elif kind == Kind.CLASS:
            name, size = describe(value).strip("<>"), size + self.size(objects.Class(at).methods)
            edges = _methods(MethodTable(objects.Class(at).table), objects.Class(at).methods)
            edges = [*edges, ("internal", "fields", objects.Class(at).stand_in)]
        elif kind == Kind.PENDING:
            pending = objects.Pending(at)
            edges = [("internal", it, getattr(pending, it)) for it in ("tag", "value", "cause")]
        elif kind == Kind.CELL:
            edges = [("internal", "value", objects.Cell(at).value)]
        elif kind == Kind.BOUND:
            bound = objects.Bound(at)
            edges = [("internal", "receiver", bound.receiver), ("internal", "method", bound.method)]
        self.add_edges(edges)
        self.file.add_node(node, name, size)

    def _fields(self, key: int) -> tuple[str, list[str]]:
        shape = shape_with_key(self.machine.thread, key)
        return text_of(shape.table.class_name), [text_of(name) for name in field_names(shape)]

    def _captures(self, code: int) -> tuple[str, list[str]]:
        sub = self.machine.subs[Code(code).number].sub
        return sub.name, sub.captures


def _labelled(kind: str, labels: Iterable[str | int], targets: list[Value]) -> Edges:
    return ((kind, label, target) for label, target in zip(labels, targets, strict=False))


def _entries(table: Value) -> Edges:
    for key, value in map_items(table):
        yield "internal", "key", key
        if is_pointer(value):
            yield "property", f"[{describe(key)}]", value


def _methods(table: MethodTable, methods: Value) -> Edges:
    names = {}
    while table.parent:
        names[table.index] = text_of(table.name)
        table = table.parent
    return [("property", name, objects.items_of(methods)[index]) for index, name in names.items()]
