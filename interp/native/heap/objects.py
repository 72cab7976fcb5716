"""The layout of objects. Each starts with a one-word header that is enough to size and scan it."""

from interp.lowering import U8, U32, Inline, Ptr, Struct, Value, address, inline
from interp.native.heap.values import OBJECT_TAG, PAYLOAD, has_tag

# Kinds are odd, which tells a header from the forwarding address that replaces it.
# Those up to BYTES hold no references.
FILLER, WIDE_INT, STRING, BYTES, VIEW, LIST, CELL, BUILTIN = range(1, 17, 2)
BOUND, CLASS, MAP, ARRAY, CLOSURE, INSTANCE = range(17, 29, 2)
KIND_BITS = 31
LARGE = 32
JOINED = 64  # a string made by joining two, which may well be appended to again
INTERNED = 128  # a string that equals no other interned string
HASH_SHIFT = 8
MAX_EXTENT = 2**31 - 1
CAPACITY_BITS = 8  # of an instance's extent; the rest is its shape's number


class Object(Struct):
    movable = True
    bits: U32  # the kind, the flags and a hash that is 0 until it is needed
    extent: U32  # what this counts depends on the kind


class WideInt(Object):
    """An integer that doesn't fit in a value."""

    integer: int


class String(Object):
    data: Inline[U8]


class Bytes(Object):
    """Raw memory: a map's index, or the buffer behind views."""

    used: int
    data: Inline[U8]


class View(Object):
    """A string that is the first `extent` bytes of a buffer, which it shares with longer ones."""

    buffer: Value


class Array(Object):
    items: Inline[Value]


class List(Object):
    array: Value


class Cell(Object):
    value: Value


class Builtin(Object):
    """A function that isn't bytecode. Its extent is its number among the built-ins."""

    function: int
    name: Value
    fewest: int
    most: int
    reenters: int  # it may call guest code, so it gets a frame of its own


class Bound(Object):
    receiver: Value
    method: Value


class Class(Object):
    layout: int  # a runtime.shapes.Layout
    methods: Value  # an Array


class Map(Object):
    """Its extent counts the keys."""

    entries: Value  # an Array: key, value, key, value... in order of insertion
    index: Value  # Bytes: a hash table of entry numbers
    used: int  # entries, removed ones included


class Closure(Object):
    sub: int  # a runtime.code.Code
    captures: Inline[Value]


class Instance(Object):
    owner: Value  # the class or, once the fields overflow, an Array of the class and the others
    fields: Inline[Value]


@inline
def object_at(value: Value) -> Object:
    return Object(value & PAYLOAD)


@inline
def kind_of(thing: Object) -> int:
    return thing.bits & KIND_BITS


@inline
def is_kind(value: Value, kind: int) -> bool:
    """For the kinds that have no tag of their own."""
    return has_tag(value, OBJECT_TAG) and kind_of(object_at(value)) == kind


@inline
def items_of(array: Value) -> Ptr[Value]:
    return Array(array & PAYLOAD).items


@inline
def words_of(thing: Object) -> Ptr[Value]:
    return Ptr[Value](address(thing))


@inline
def size_in_words(thing: Object) -> int:
    kind, extent = kind_of(thing), thing.extent
    if kind == INSTANCE:
        return 2 + (extent & (1 << CAPACITY_BITS) - 1)
    if kind >= ARRAY:
        return extent + (1 if kind == ARRAY else 2)
    if kind >= BOUND:
        return 4 if kind == MAP else 3
    if kind >= VIEW or kind == WIDE_INT:
        return 6 if kind == BUILTIN else 2
    return (extent + 7 >> 3) + (2 if kind == BYTES else 1)


@inline
def holds_references(thing: Object) -> bool:
    return kind_of(thing) > BYTES
