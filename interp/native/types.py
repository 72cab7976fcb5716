"""The types of values, as the specialization log and the JIT tell them apart."""

from enum import IntEnum, auto

from interp.lowering import Value, below, inline, unlikely
from interp.native.heap.objects import VARIETY_SHIFT, Kind, kind_of, object_at
from interp.native.heap.values import (
    NIL,
    UNDEFINED,
    Tag,
    as_float,
    from_float,
    has_tag,
    is_float,
    is_pointer,
)

WHOLE_LIMIT = 1 << 53


class Type(IntEnum):
    """The names are those of the saved log's format. A step has room for 32."""

    NIL = 0
    BOOLEAN = auto()
    WHOLE = auto()  # a double that is an integer of smaller size than WHOLE_LIMIT, and not -0
    DOUBLE = auto()
    INTEGER = auto()
    SYMBOL = auto()
    WIDE = auto()  # an integer that is boxed. From here on, each is an object.
    BIG = auto()  # an integer of over 64 bits
    STRING = auto()
    LIST = auto()
    MAP = auto()
    CLOSURE = auto()
    INSTANCE = auto()
    CLASS = auto()
    BOUND = auto()
    BUILTIN = auto()
    CELL = auto()
    PENDING = auto()
    COROUTINE = auto()  # these are in the order of Variety
    CHANNEL = auto()
    THREAD = auto()


TypeSet = int  # a bit for each Type


def mask(*types: int) -> TypeSet:
    return sum(1 << each for each in types)


ANY = mask(*Type)
FLOATS, INTS = mask(Type.WHOLE, Type.DOUBLE), mask(Type.INTEGER, Type.WIDE)
INTEGERS, FUNCTIONS = INTS | mask(Type.BIG), mask(Type.CLOSURE, Type.BOUND, Type.BUILTIN)
STRINGS, LISTS, BOOLEANS = mask(Type.STRING), mask(Type.LIST), mask(Type.BOOLEAN)
TYPE_NAMES = [each.name.lower() for each in Type]
TYPE_OF_KIND = {
    Kind.WIDE_INT: Type.WIDE,
    Kind.STRING: Type.STRING,
    Kind.VIEW: Type.STRING,
    Kind.LIST: Type.LIST,
    Kind.CELL: Type.CELL,
    Kind.BUILTIN: Type.BUILTIN,
    Kind.BOUND: Type.BOUND,
    Kind.CLASS: Type.CLASS,
    Kind.MAP: Type.MAP,
    Kind.CLOSURE: Type.CLOSURE,
    Kind.INSTANCE: Type.INSTANCE,
    Kind.BIG_INT: Type.BIG,
    Kind.PENDING: Type.PENDING,
    Kind.OPAQUE: Type.COROUTINE,
}
TESTED_TYPES = {  # by the operand of `is_type`
    **{each.name.lower(): mask(each) for each in Type},
    **{"integer": INTEGERS, "double": FLOATS, "number": INTEGERS | FLOATS, "function": FUNCTIONS},
}
_BY_KIND = sum(type - Type.WIDE << 2 * kind - 2 for kind, type in TYPE_OF_KIND.items())
LOX_TYPE_NAMES = [  # by Type, for `VMState.type_names`
    "number"
    if FLOATS + INTEGERS >> each & 1
    else "function"
    if FUNCTIONS >> each & 1
    else TYPE_NAMES[each]
    for each in Type
]


@inline
def is_whole(value: Value) -> bool:
    integer = int(as_float(value))
    exact = from_float(float(integer)) == value
    return exact and below(integer + WHOLE_LIMIT - 1, 2 * WHOLE_LIMIT - 1)


@inline
def type_of(value: Value) -> Type:
    if is_float(value):
        return Type.WHOLE if is_whole(value) else Type.DOUBLE
    if is_pointer(value):
        kind = kind_of(object_at(value))
        if unlikely(kind == Kind.OPAQUE):
            return Type(Type.COROUTINE + (object_at(value).bits >> VARIETY_SHIFT & 3))
        return Type(Type.WIDE + (_BY_KIND >> 2 * kind - 2 & 15))
    if has_tag(value, Tag.INT):
        return Type.INTEGER
    return Type.NIL if value == NIL else Type.SYMBOL if value < UNDEFINED else Type.BOOLEAN
