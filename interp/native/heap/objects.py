"""The layout of objects. Each starts with a one-word header that is enough to size and scan it."""

from enum import IntEnum

from interp.lowering import U8, U32, Inline, Ptr, Struct, Value, address, inline, size_of
from interp.native.heap.values import PAYLOAD, Tag, has_tag

KIND_BITS = 31
LARGE = 32
ROPE = 64  # a VIEW that is laid out as a Rope or a Branch
INTERNED = 128  # a string that equals no other interned string
VARIETY_SHIFT = 6  # an OPAQUE has other uses for those two flags
HASH_SHIFT = 8
EXTENT_SHIFT = 32
MAX_EXTENT = 2**31 - 1
CAPACITY_BITS = 8  # of an instance's extent; the rest is its shape's number
MAX_CAPACITY = (1 << CAPACITY_BITS) - 1


class Object(Struct):
    movable = True
    bits: U32  # the kind, the flags and a hash that is 0 until it is needed
    extent: U32  # what this counts depends on the kind


class WideInt(Object):
    """An integer that doesn't fit in a value."""

    integer: int


class BigInt(Object):
    """An integer that doesn't fit in 64 bits."""

    data: Inline[U8]


class String(Object):
    data: Inline[U8]


class Bytes(Object):
    """Raw memory: a map's index, or a buffer whose text can grow at both ends."""

    start: U32  # a string that starts here may grow at the front...
    end: U32  # ...and one that ends here at the back
    data: Inline[U8]


class View(Object):
    """A string whose bytes lie in another object, which it may share with other strings."""

    buffer: Value  # Bytes or a String
    offset: int  # of the first byte, from the buffer's header


class Rope(Object):
    """A string in several pieces. Flattening turns it into a View, in place."""

    tree: Value  # a Branch
    uses: int  # so far, each of which a flat string would have made quicker


class Branch(Object):
    """A node of a rope's tree, which no guest sees. It has its height in place of a hash."""

    left: Value  # each side is a Branch or a flat string
    right: Value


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
    table: int  # a MethodTable
    methods: Value  # an Array, which has the defaults of its declared fields too
    stand_in: Value  # an instance of its metaclass, or nil
    number: int  # which its copies in other threads share, or 0 if it has never been sent


class Map(Object):
    """Its extent counts the keys."""

    entries: Value  # an Array: key, value, key, value... in order of insertion
    index: Value  # Bytes: a hash table of entry numbers
    used: int  # entries, removed ones included


class Closure(Object):
    sub: int  # a Code
    captures: Inline[Value]


class Instance(Object):
    owner: Value  # the class or, once the fields overflow, an Array of the class and the others
    fields: Inline[Value]


class Pending(Object):
    """A throw that a `finally` has held up, or an escape."""

    tag: Value  # nil for a throw
    value: Value
    cause: Value  # the Pending that was thrown on, or an Array of an error's evidence, or nil
    steps: Inline[Value]  # the frames that it has left since. These look like doubles.


class Opaque(Object):
    """What only its own built-ins look inside. Its extent counts the words after its header."""

    words: Inline[Value]


class Progress(IntEnum):
    """What `status` gives."""

    NEW = 0
    SUSPENDED = 1
    RUNNING = 2
    DONE = 3


class Coroutine(Object):
    """Its frames lie in a row, outermost first. Each is its slots, and then its step."""

    progress: Progress
    frames: Value  # an Array or, until it starts, its function
    used: int  # words of that
    depth: int  # frames in it
    size: int  # slots that they need, once they are on the stack


class Channel(Object):
    """Threads share it, and change it under their group's lock."""

    capacity: int
    oldest: Value  # an Array of a parcel and the next such Array, or nil
    newest: Value
    sent: int  # messages so far
    taken: int
    is_closed: int


class Outcome(IntEnum):
    NONE_YET = 0
    RETURNED = 1
    THREW = 2
    STOPPED = 3
    LOST = 4  # in a fork


class Task(Object):
    """What `spawn` gives. It is shared like a channel."""

    outcome: Outcome
    parcel: Value  # of the function and its arguments, and then of its result or its error
    number: int
    name: Value
    is_awaited: int
    earlier: Value  # in the list of those that threw


class Kind(IntEnum):
    """Each is odd, which tells a header from the forwarding address that replaces it."""

    OPAQUE = 1
    WIDE_INT = 3
    STRING = 5
    BYTES = 7
    VIEW = 9
    LIST = 11
    CELL = 13
    BUILTIN = 15
    BOUND = 17
    CLASS = 19
    MAP = 21
    ARRAY = 23
    CLOSURE = 25
    INSTANCE = 27
    BIG_INT = 29
    PENDING = 31


class Variety(IntEnum):
    """The low byte of an OPAQUE's header. It shares one kind, as there are only sixteen."""

    COROUTINE = Kind.OPAQUE
    CHANNEL = Kind.OPAQUE | 1 << VARIETY_SHIFT
    THREAD = Kind.OPAQUE | 2 << VARIETY_SHIFT


STRUCTS: dict[Kind, type] = {
    Kind.OPAQUE: Opaque,
    Kind.WIDE_INT: WideInt,
    Kind.STRING: String,
    Kind.BYTES: Bytes,
    Kind.VIEW: View,
    Kind.LIST: List,
    Kind.CELL: Cell,
    Kind.BUILTIN: Builtin,
    Kind.BOUND: Bound,
    Kind.CLASS: Class,
    Kind.MAP: Map,
    Kind.ARRAY: Array,
    Kind.CLOSURE: Closure,
    Kind.INSTANCE: Instance,
    Kind.BIG_INT: BigInt,
    Kind.PENDING: Pending,
}
OWN_TAGS = {  # the other kinds have Tag.OBJECT
    Kind.STRING: Tag.STRING,
    Kind.VIEW: Tag.STRING,
    Kind.LIST: Tag.LIST,
    Kind.CLOSURE: Tag.CLOSURE,
    Kind.INSTANCE: Tag.INSTANCE,
}


def _kinds_with(*types: object) -> int:
    """A bit for each kind whose struct has a field of one of these types."""
    declared = {kind: struct.__annotations__.values() for kind, struct in STRUCTS.items()}
    return sum(1 << kind for kind in Kind if any(each in types for each in declared[kind]))


# What the collector needs of the structs, as words that a shift can index
KINDS = sum(1 << kind for kind in Kind)
WITH_ITEMS, WITH_BYTES = _kinds_with(Inline[Value]), _kinds_with(Inline[U8])
WITH_REFERENCES = _kinds_with(Value, Inline[Value])
FIXED_WORDS = sum(size_of(struct) // 8 << 2 * kind - 2 for kind, struct in STRUCTS.items())
TAGS = sum(OWN_TAGS.get(kind, Tag.OBJECT) - Tag.OBJECT << 2 * kind - 2 for kind in Kind)


@inline
def header(bits: int, extent: int) -> int:
    return bits | extent << EXTENT_SHIFT


@inline
def tag_for(kind: Kind) -> Tag:
    return Tag(Tag.OBJECT + (TAGS >> 2 * kind - 2 & 15))


@inline
def object_at(value: Value) -> Object:
    return Object(value & PAYLOAD)


@inline
def kind_of(thing: Object) -> Kind:
    return Kind(thing.bits & KIND_BITS)


@inline
def is_kind(value: Value, kind: Kind) -> bool:
    """For the kinds that have no tag of their own."""
    return has_tag(value, Tag.OBJECT) and kind_of(object_at(value)) == kind


@inline
def is_variety(value: Value, variety: Variety) -> bool:
    return has_tag(value, Tag.OBJECT) and object_at(value).bits & 255 == variety


@inline
def items_of(array: Value) -> Ptr[Value]:
    return Array(array & PAYLOAD).items


@inline
def words_of(thing: Object) -> Ptr[Value]:
    return Ptr[Value](address(thing))


@inline
def size_in_words(thing: Object) -> int:
    kind, extent = kind_of(thing), thing.extent
    if kind == Kind.INSTANCE:
        return size_of(Instance) // 8 + (extent & MAX_CAPACITY)
    fixed = FIXED_WORDS >> 2 * kind - 2 & 15
    if WITH_BYTES >> kind & 1:
        return fixed + (extent + 7 >> 3)
    return fixed + extent if WITH_ITEMS >> kind & 1 else fixed


@inline
def holds_references(thing: Object) -> bool:
    return WITH_REFERENCES >> kind_of(thing) & 1 != 0
