"""What classes and instances hold, in trees that they share, so that a step can cache one node."""

from interp.lowering import U32, Embedded, Struct, Value
from interp.native.state.code import Code
from interp.native.state.globals import Assumption

NOWHERE = 2**32 - 1
MEMBER_CACHE = 2048


class MethodTable(Struct):
    """A class's methods. Classes that one op made, and that got the same subs, share a table."""

    is_current: Embedded[Assumption]  # its instances still have these methods
    class_name: Value
    parent: "MethodTable"
    child: "MethodTable"
    sibling: "MethodTable"
    name: Value  # of the method that this adds to the parent or replaces, or else the class's
    code: Code
    index: int
    count: int
    root: "Shape"  # of new instances, once there are any. Its siblings are the earlier roots.


class Shape(Struct):
    """An instance's fields, in order, and its class's methods."""

    key: int  # an instance's extent
    table: MethodTable
    parent: "Shape"
    child: "Shape"
    sibling: "Shape"
    name: Value  # of the last field
    count: int


class Member(Struct):
    """An entry in the cache of what a name means on a shape."""

    name: Value
    code: Code  # of a method, or else null
    key: U32
    index: U32  # of the field or method, or NOWHERE
    place: U32  # of the field that a store would set or add, or NOWHERE until that is known
    grown_key: U32  # of the shape after that store, or 0
