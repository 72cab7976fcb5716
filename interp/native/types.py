"""The types of values, as the specialization log and the JIT tell them apart."""

from interp.lowering import Value, below, inline, native
from interp.native.heap import objects, values
from interp.native.heap.objects import kind_of, object_at
from interp.native.heap.values import as_float, from_float, is_float

NAMES = "nil boolean whole double integer wide string list map closure instance class".split()
NAMES += "bound builtin cell".split()
NIL, BOOL, WHOLE, DOUBLE, INT, WIDE, STRING, LIST, MAP, CLOSURE, INSTANCE, CLASS = range(12)
BOUND, BUILTIN, CELL = range(12, 15)
WHOLE_LIMIT = 1 << 53  # WHOLE is a double that is an integer of smaller size than this, and not -0


@inline
def is_whole(value: Value) -> bool:
    integer = int(as_float(value))
    exact = from_float(float(integer)) == value
    return exact and below(integer + WHOLE_LIMIT - 1, 2 * WHOLE_LIMIT - 1)


@inline
def type_of(value: Value) -> int:
    if is_float(value):
        return WHOLE if is_whole(value) else DOUBLE
    tag = value >> values.PAYLOAD_BITS
    if tag == values.OBJECT_TAG:
        return type_of_object(value)
    if tag == values.SPECIAL_TAG:
        return NIL if value == values.NIL else BOOL
    if tag == values.INT_TAG:
        return INT
    if tag == values.INSTANCE_TAG:
        return INSTANCE
    return STRING if tag == values.STRING_TAG else LIST if tag == values.LIST_TAG else CLOSURE


@native
def type_of_object(value: Value) -> int:
    kind = kind_of(object_at(value))
    if kind == objects.MAP:
        return MAP
    if kind == objects.CELL:
        return CELL
    if kind == objects.CLASS:
        return CLASS
    return BOUND if kind == objects.BOUND else BUILTIN if kind == objects.BUILTIN else WIDE
