"""What classes and instances hold, in trees that they share, so that a step can cache one node."""

from interp.lowering import U32, Embedded, Struct, Value
from interp.native.state.code import Code
from interp.native.state.globals import Assumption

NOWHERE = 2**32 - 1
A_FIELD = NOWHERE - 1
MEMBER_CACHE = 2048


class MethodTable(Struct):
    """A class's methods and declared fields. Each node adds one to its parent's, or replaces one.

    Classes that one op made, and that got the same subs and fields, share a table.
    """

    is_current: Embedded[Assumption]  # its instances still have these methods
    class_name: Value
    parent: "MethodTable"
    child: "MethodTable"
    sibling: "MethodTable"
    name: Value  # of its own entry, or else the class's
    code: Code  # null for a field
    index: int  # in the class's array, of the closure or the default
    count: int
    depth: int
    is_nil: bool  # a field's default is
    place: int  # of a field, in an instance
    earlier_field: "MethodTable"
    last_field: "MethodTable"  # these lead through all of the fields
    fields: int
    has_defaults: bool  # other than nil
    root: "Shape"  # with no fields, once there are instances. It has a sibling for each capacity.
    fresh: "Shape"  # of new instances
    successor: "MethodTable"  # a copy, once it isn't current
    describes: "MethodTable"  # a metaclass's hint to the JIT: its class's table at the last `new`


class Shape(Struct):
    """An instance's fields, in order, and its class's methods."""

    key: int  # an instance's extent
    table: MethodTable
    parent: "Shape"
    child: "Shape"
    sibling: "Shape"
    name: Value  # of the last field
    count: U32
    is_pinned: bool  # the JIT may know of it, so it lasts as long as its table
    is_marked: bool  # the last reclaim found it in use


class Member(Struct):
    """An entry in the cache of what a name means on a shape."""

    name: Value
    code: Code  # of a method, or else null
    key: U32
    index: U32  # of the method, or A_FIELD if `invoke` calls a field, or NOWHERE
    place: U32  # of the field that a store would set or add, or NOWHERE until that is known
    grown_key: U32  # of the shape after that store, or 0
