"""The kinds of memory that a node may read or write. A store ends what is known of its kind."""

from functools import cache, reduce
from operator import or_
from typing import NamedTuple, NewType

from interp.lowering.types import offset_of
from interp.native.heap.objects import Array, Bound, Cell, Class, Closure, Instance, List, Pending
from interp.native.registry import Writes

Memory = NewType("Memory", int)  # a set of kinds, as bits

IMMUTABLE = Memory(0)
ITEMS, LENGTHS, ARRAYS, MAPS, CELLS, SHAPES, CLASSES, GLOBALS = (Memory(1 << n) for n in range(8))
ALLOCATION = Memory(1 << 8)  # code that allocates must be able to collect
YOUTH = Memory(1 << 9)  # a new object is young only until the next safepoint
FIRST_FIELD = 10  # each field's name has a bit of its own, from here up
FIELDS = Memory(-1 << FIRST_FIELD)
EVERYTHING = Memory(-1)

_WRITTEN = {
    Writes.OUTSIDE: IMMUTABLE,
    Writes.ITEMS: ITEMS,
    Writes.LENGTHS: LENGTHS | ARRAYS,
    Writes.MAPS: MAPS,
    Writes.CELLS: CELLS,
    Writes.FIELDS: FIELDS | SHAPES,
}


@cache
def written_by(writes: Writes) -> Memory:
    return Memory(reduce(or_, (_WRITTEN.get(each, EVERYTHING) for each in writes), 0))


class Word(NamedTuple):
    """A word of an object."""

    name: str
    offset: int
    memory: Memory

    @property
    def number(self) -> int:
        return self.offset // 8


def word(struct: type, field: str, memory: Memory, index: int | None = None) -> Word:
    name = f"{struct.__name__}.{field}" + ("" if index is None else f"[{index}]")
    return Word(name, offset_of(struct, field) + 8 * (index or 0), memory)


CELL_VALUE = word(Cell, "value", CELLS)
LIST_ARRAY = word(List, "array", ARRAYS)
CLOSURE_SUB = word(Closure, "sub", IMMUTABLE)
BOUND_RECEIVER = word(Bound, "receiver", IMMUTABLE)
BOUND_METHOD = word(Bound, "method", IMMUTABLE)
CLASS_TABLE = word(Class, "table", CLASSES)
CLASS_METHODS = word(Class, "methods", CLASSES)
CLASS_STAND_IN = word(Class, "stand_in", CLASSES)
PENDING_TAG, PENDING_VALUE = word(Pending, "tag", IMMUTABLE), word(Pending, "value", IMMUTABLE)
INSTANCE_OWNER = word(Instance, "owner", SHAPES)
OVERFLOW_CLASS = word(Array, "items", SHAPES, 0)
