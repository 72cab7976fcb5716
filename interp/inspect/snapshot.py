"""Finds the live objects, and labels each reference with what holds it.

The graph is the guest's view: the arrays behind a list, a map, a class or an instance count as part
of it. Nothing is collected or moved, so this works on a full heap too.
"""

import ctypes
from collections.abc import Iterable
from functools import cache

from interp.inspect.describe import KINDS, describe, frames, is_pointer, text_of
from interp.inspect.v8_format import SnapshotFile
from interp.lowering import Value, address
from interp.machine.machine import Machine
from interp.native.heap.objects import (
    HASH_SHIFT,
    KIND_BITS,
    MAX_CAPACITY,
    Kind,
    Object,
    size_in_words,
)
from interp.native.heap.values import PAYLOAD, UNDEFINED
from interp.native.ops.shapes import shape_with_key
from interp.native.state.classes import MethodTable
from interp.native.state.code import Code

Edges = Iterable[tuple[str, str | int, Value]]  # V8's type of edge, the label, and the target
_MEMORY = ctypes.cast(8, ctypes.POINTER(ctypes.c_int64))  # many times quicker than a Struct
_HASH = (1 << 32) - (1 << HASH_SHIFT)


def take_snapshot(machine: Machine) -> SnapshotFile:
    return _Walk(machine).file


def _word(value: int, index: int) -> Value:
    return Value(_MEMORY[((value & PAYLOAD) >> 3) - 1 + index])


def _words(value: int, start: int, end: int) -> list[Value]:
    first = ((value & PAYLOAD) >> 3) - 1
    return _MEMORY[first + start : first + end]


def _extent(value: int) -> int:
    return _word(value, 0) >> 32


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
        variables, handles, root = [], [], self.machine.thread.heap.roots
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
        header = _word(value, 0) & ~_HASH
        if header not in self.sizes:
            self.sizes[header] = 8 * size_in_words(Object(value & PAYLOAD))
        return self.sizes[header]

    def add_object(self, value: Value) -> None:
        kind, extent, size = _word(value, 0) & KIND_BITS, _extent(value), self.size(value)
        node, name, first = "object", f"({KINDS[kind]})", _word(value, 1) if size > 8 else UNDEFINED
        edges: Edges = ()
        if kind == Kind.INSTANCE:
            name, labels = self.fields(extent)
            held = _words(value, 2, 2 + (extent & MAX_CAPACITY))
            if len(labels) > len(held):
                size += self.size(first)
                first, *others = _words(first, 1, 1 + _extent(first))
                held += others
            edges = [*_labelled("property", labels, held), ("internal", "class", first)]
        elif kind == Kind.LIST:
            size += self.size(first)
            edges = _labelled("element", range(extent), _words(first, 1, 1 + extent))
        elif kind == Kind.MAP:
            size += self.size(first) + self.size(_word(value, 2))
            edges = _entries(_words(first, 1, 1 + 2 * _word(value, 3))) if extent else ()
        elif kind == Kind.CLOSURE:
            node, (name, labels) = "closure", self.captures(first)
            edges = _labelled("context", labels, _words(value, 2, 2 + extent))
        elif kind == Kind.CLASS:
            name, size = describe(value).strip("<>"), size + self.size(_word(value, 2))
            edges = _methods(MethodTable(first), _word(value, 2))
        elif kind == Kind.STRING or kind == Kind.VIEW:
            node, name = "string", text_of(value)
            edges = [("internal", "buffer", first)] if kind == Kind.VIEW else ()
        elif kind == Kind.CELL:
            edges = [("internal", "value", first)]
        elif kind == Kind.BOUND:
            edges = _labelled("internal", ("receiver", "method"), _words(value, 1, 3))
        self.add_edges(edges)
        self.file.add_node(node, name, size)

    def _fields(self, key: int) -> tuple[str, list[str]]:
        shape, names = shape_with_key(self.machine.thread, key), []
        while shape.parent:
            names.append(text_of(shape.name))
            shape = shape.parent
        return text_of(shape.table.class_name), names[::-1]

    def _captures(self, code: int) -> tuple[str, list[str]]:
        sub = self.machine.subs[Code(code).number].sub
        return sub.name, sub.captures


def _labelled(kind: str, labels: Iterable[str | int], targets: list[Value]) -> Edges:
    return ((kind, label, target) for label, target in zip(labels, targets, strict=False))


def _entries(entries: list[Value]) -> Edges:
    for key, value in zip(entries[::2], entries[1::2], strict=True):
        if key != UNDEFINED:
            yield "internal", "key", key
            if is_pointer(value):
                yield "property", f"[{describe(key)}]", value


def _methods(table: MethodTable, methods: Value) -> Edges:
    names = {}
    while table.parent:
        names[table.index] = text_of(table.name)
        table = table.parent
    return [("property", name, _word(methods, 1 + index)) for index, name in names.items()]
