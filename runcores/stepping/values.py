"""Copies guest values into Python. It only reads, so nothing moves while it works."""

from typing import Any

from interp.lowering import Value
from interp.machine.words import (
    boxed_integer,
    clipped_text,
    decode_immediate,
    field_names,
    is_pointer,
)
from interp.native.heap import objects, values
from interp.native.heap.objects import Kind
from interp.native.heap.values import PAYLOAD, Tag
from interp.native.ops import classes, lists, shapes, strings
from interp.native.state.code import Code
from interp.native.state.thread import Thread

DEEPEST = 50
MOST_BITS = 14_000  # Python refuses to print an integer that is much longer


class Opaque:
    """A guest object that Python has no type for. An instance has `fields`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.fields: dict[str, Any] = {}

    def __repr__(self) -> str:
        return f"<{self.text}>"


class Copier:
    """Copies `most` items or so, and as many bytes of a string. `...` stands for the rest."""

    def __init__(self, tc: Thread, most: int) -> None:
        self.tc, self.most, self.room = tc, most, most
        self.copies: dict[Value, Any] = {}  # so that a cycle is copied as a cycle

    def copy(self, value: Value, depth: int = 0) -> Any:
        if not is_pointer(value):
            return decode_immediate(value)
        if values.has_tag(value, Tag.STRING):
            return _text(value, max(self.most, 40))
        if value not in self.copies:
            return ... if depth > DEEPEST else self._copy_object(value, depth + 1)
        return self.copies[value]

    def variable(self, value: Value) -> Any:
        """A variable that closures share is held in a cell."""
        shared = objects.is_kind(value, Kind.CELL)
        return self.copy(objects.Cell(value & PAYLOAD).value if shared else value)

    def _has_room(self) -> bool:
        self.room -= 1
        return self.room >= 0

    def _copy_object(self, value: Value, depth: int) -> Any:
        at = value & PAYLOAD
        match objects.kind_of(objects.Object(at)):
            case Kind.WIDE_INT | Kind.BIG_INT:
                integer = boxed_integer(value)
                bits, most = integer.bit_length(), min(8 * max(self.most, 40), MOST_BITS)
                return integer if bits <= most else Opaque(f"integer of {bits:,} bits")
            case Kind.LIST:
                return self._copy_list(value, depth)
            case Kind.MAP:
                return self._copy_map(value, depth)
            case Kind.INSTANCE:
                return self._copy_instance(value, depth)
            case Kind.CLOSURE:
                return Opaque(f"fn {_text(Code(objects.Closure(at).sub).name)}")
            case Kind.BOUND:
                return self.copy(objects.Bound(at).method)
            case Kind.BUILTIN:
                return Opaque(f"native fn {_text(objects.Builtin(at).name)}")
            case Kind.CLASS:
                return Opaque(f"class {_text(classes.table_of(value).class_name)}")
        return Opaque("cell")

    def _copy_list(self, value: Value, depth: int) -> list[Any]:
        items = self.copies[value] = list[Any]()
        for index in range(strings.length_of(value)):
            if not self._has_room():
                items.append(...)
                break
            items.append(self.copy(lists.list_items(value)[index], depth))
        return items

    def _copy_map(self, value: Value, depth: int) -> dict[Any, Any]:
        items = self.copies[value] = dict[Any, Any]()
        table = objects.Map(value & PAYLOAD)
        for index in range(table.used):
            entry = objects.items_of(table.entries) + 2 * index
            if entry[0] == values.UNDEFINED:
                continue
            if not self._has_room():
                items[...] = ...
                break
            key = self.copy(entry[0], depth)
            if isinstance(key, list | dict) or key in items:  # in Python, True is the key 1
                key = Opaque(type(key).__name__)
            items[key] = self.copy(entry[1], depth)
        return items

    def _copy_instance(self, value: Value, depth: int) -> Opaque:
        shape = shapes.shape_with_key(self.tc, objects.object_at(value).extent)
        instance = self.copies[value] = Opaque(f"{_text(shape.table.class_name)} instance")
        for index, name in enumerate(field_names(shape)):
            field = classes.field_at(value, index)[0]
            instance.fields[_text(name)] = self.copy(field, depth) if self._has_room() else ...
        return instance


def _text(string: Value, most: int = 1000) -> str:
    return clipped_text(string, most, errors="surrogateescape")
