"""What `repr` and `dir` say of a handle. A summary is short however large its object is."""

from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from interp.lowering import Value
from interp.machine.words import (
    array_items,
    clipped_text,
    field_names,
    is_pointer,
    kind_and_extent,
    list_item,
    map_items,
    name_text,
    variety_of,
)
from interp.native.heap.objects import (
    CAPACITY_BITS,
    MAX_CAPACITY,
    Class,
    Coroutine,
    Instance,
    Kind,
    Variety,
)
from interp.native.heap.values import NIL, PAYLOAD
from interp.native.state.classes import Shape

if TYPE_CHECKING:
    from interp.embedding.conversion import Converter

MOST_ITEMS, MOST_BYTES = 6, 40


def summary(converter: "Converter", value: Value) -> str:
    def brief(item: Value) -> str:
        kind, size = _kind_and_size(item)
        if kind in (Kind.STRING, Kind.VIEW):
            return repr(clipped_text(item, MOST_BYTES))
        if kind == Kind.BIG_INT and size > MOST_BYTES:
            return f"<integer of {size:,} bytes>"
        shut = {Kind.LIST: "[...]", Kind.MAP: "{...}"}.get(kind)  # type: ignore[call-overload]
        return shut or converter.text(item).decode(errors="replace")

    kind, size = _kind_and_size(value)
    if kind == Kind.LIST:
        return f"[{_first_few((brief(list_item(value, at)) for at in range(size)), size)}]"
    if kind == Kind.MAP:
        pairs = (f"{brief(key)}: {brief(item)}" for key, item in map_items(value))
        return f"{{{_first_few(pairs, size)}}}"
    if kind == Kind.INSTANCE:
        names = map(name_text, field_names(_shape(converter, value)))
        shown = [(name, at) for at, name in enumerate(names) if not name.startswith("(")]
        fields = (f"{name}={brief(_field(value, at))}" for name, at in shown)
        return f"{brief(value).removesuffix(' instance')}({_first_few(fields, len(shown))})"
    if kind == Kind.OPAQUE and variety_of(value) == Variety.COROUTINE:
        return f"{Coroutine(value & PAYLOAD).progress.name.lower()} coroutine"
    return f"class {brief(value)}" if kind == Kind.CLASS else brief(value).strip("<>")


def holder_of_fields(value: Value) -> Value | None:
    """Of an instance or a class."""
    holder = Class(value & PAYLOAD).stand_in if _kind_and_size(value)[0] == Kind.CLASS else value
    return None if holder == NIL else holder


def member_names(converter: "Converter", value: Value) -> list[str]:
    if (holder := holder_of_fields(value)) is None:
        return []
    shape = _shape(converter, holder)
    names, table = field_names(shape), shape.table
    while table.parent:
        names.append(table.name)
        table = table.parent
    return [name for name in map(name_text, set(names)) if not name.startswith("(")]


def _field(instance: Value, at: int) -> Value:
    held = Instance(instance & PAYLOAD)
    beyond = at - (held.extent & MAX_CAPACITY)
    return held.fields[at] if beyond < 0 else array_items(held.owner)[1 + beyond]


def _shape(converter: "Converter", instance: Value) -> Shape:
    shape: Shape = converter.tc.group.shapes[kind_and_extent(instance)[1] >> CAPACITY_BITS]
    return shape


def _kind_and_size(value: Value) -> tuple[int, int]:
    return kind_and_extent(value) if is_pointer(value) else (0, 0)


def _first_few(texts: Iterable[str], count: int) -> str:
    more = [f"... {count - MOST_ITEMS:,} more"] * (count > MOST_ITEMS)
    return ", ".join([*islice(texts, MOST_ITEMS), *more])
