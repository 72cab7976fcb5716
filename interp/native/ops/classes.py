"""The ops on classes and instances."""

from interp.bytecode import ops
from interp.lowering import (
    Ptr,
    Value,
    address,
    inline,
    libc,
    likely,
    native,
    pointer_to,
    size_of,
    unlikely,
)
from interp.native.errors import error, no_memory
from interp.native.heap.allocation import allocate, store
from interp.native.heap.objects import (
    MAX_CAPACITY,
    Bound,
    Class,
    Instance,
    Kind,
    is_kind,
    items_of,
    kind_of,
    object_at,
)
from interp.native.heap.values import FAIL, NIL, PAYLOAD, Tag, has_tag, tagged
from interp.native.ops.lists import new_array
from interp.native.ops.shapes import (
    cache_entry,
    empty_table,
    find_method,
    guess_capacity,
    is_entry_for,
    is_field,
    member_of,
    new_root,
    retire_table,
    shape_with_key,
    with_field,
    with_method,
)
from interp.native.ops.strings import length_of
from interp.native.ops.variables import code_of, is_closure
from interp.native.registry import ALLOCATES, Effects, Writes, fast_path, op
from interp.native.state.classes import NOWHERE, Member, MethodTable
from interp.native.state.code import Step
from interp.native.state.thread import Thread

UNDEFINED_PROPERTY = "Undefined property '%v'."
NOT_A_SUPERCLASS = "Superclass must be a class."
FEW_FIELDS = 8


@inline
def is_instance(value: Value) -> bool:
    return has_tag(value, Tag.INSTANCE)


@inline
def is_class(value: Value) -> bool:
    return is_kind(value, Kind.CLASS)


@inline
def table_of(owner: Value) -> MethodTable:
    return MethodTable(Class(owner & PAYLOAD).table)


@inline
def class_of(instance: Value) -> Value:
    owner = Instance(instance & PAYLOAD).owner
    return items_of(owner)[0] if kind_of(object_at(owner)) == Kind.ARRAY else owner


@inline
def method_at(owner: Value, index: int) -> Value:
    return items_of(Class(owner & PAYLOAD).methods)[index]


@inline
def field_at(instance: Value, index: int) -> Ptr[Value]:
    held = Instance(instance & PAYLOAD)
    beyond = index - (held.extent & MAX_CAPACITY)
    return held.fields + index if beyond < 0 else items_of(held.owner) + 1 + beyond


@op(ops.CLASS, ALLOCATES)
def new_class(tc: Thread, step: Step) -> Value:
    if not step.first_table:
        step.first_table = address(empty_table(tc, step.operand))
    made = (
        Class(address(allocate(tc, size_of(Class), Kind.CLASS, 0)))
        if step.first_table
        else Class(0)
    )
    if not made:
        return no_memory(tc)
    made.table, made.methods, made.stand_in = step.first_table, NIL, NIL
    return tagged(address(made), Tag.OBJECT)


@native
def add_method(tc: Thread, owner: Value, name: Value, closure: Value) -> Value:
    held, old = Class(owner & PAYLOAD), table_of(owner)
    table = with_method(tc, old, name, code_of(closure))
    if not table:
        return no_memory(tc)
    if table.count > old.count:
        methods = new_array(tc, table.count, items_of(held.methods), old.count)
        if methods == FAIL:
            return FAIL
        store(tc, pointer_to(held.methods), methods)
    store(tc, items_of(held.methods) + find_method(table, name).index, closure)
    if table != old and old.root and not old.is_current.broken:
        retire_table(tc, old)
    held.table = address(table)
    return NIL


@op(ops.METHOD)
def method(tc: Thread, step: Step, owner: Value, closure: Value) -> Value:
    if not is_class(owner) or not is_closure(closure) or code_of(closure).arity == 0:
        return error(tc, "A method needs a class, and a closure that takes a receiver.")
    return add_method(tc, owner, step.operand, closure)


@op(ops.INHERIT)
def inherit(tc: Thread, owner: Value, parent: Value) -> Value:
    if not is_class(parent):
        return error(tc, NOT_A_SUPERCLASS)
    if not is_class(owner):
        return error(tc, "Only classes can inherit.")
    for index in range(table_of(parent).count):
        entry = table_of(parent)
        while entry.index != index:
            entry = entry.parent
        if add_method(tc, owner, entry.name, method_at(parent, index)) == FAIL:
            return FAIL
    return NIL


@inline
def new_instance(tc: Thread, owner: Value) -> Value:
    table = table_of(owner)
    if not table.root:
        new_root(tc, table, guess_capacity(tc, table))
        if not table.root:
            return no_memory(tc)
    key = table.root.key
    size = size_of(Instance) + 8 * (key & MAX_CAPACITY)
    instance = Instance(address(allocate(tc, size, Kind.INSTANCE, key)))
    if not instance:
        return no_memory(tc)
    store(tc, pointer_to(instance.owner), owner)
    has_slack = address(instance) + size == tc.top and tc.top + 8 * FEW_FIELDS <= tc.end
    if likely(has_slack and key & MAX_CAPACITY <= FEW_FIELDS):
        # A fixed size needs no call. The excess lands in the free part of the TLAB.
        libc.memset(address(instance.fields), NIL, 8 * FEW_FIELDS)
    else:
        libc.memset(address(instance.fields), NIL, 8 * (key & MAX_CAPACITY))
    return tagged(address(instance), Tag.INSTANCE)


@native
def method_named(tc: Thread, owner: Value, name: Value) -> Value:
    if not is_class(owner):
        return error(tc, NOT_A_SUPERCLASS)
    entry = find_method(table_of(owner), name)
    return method_at(owner, entry.index) if entry else error(tc, UNDEFINED_PROPERTY, name)


@op(ops.GET_SUPER, ALLOCATES)
def bind(tc: Thread, step: Step, receiver: Value, owner: Value) -> Value:
    closure = method_named(tc, owner, step.operand)
    if closure == FAIL:
        return FAIL
    bound = Bound(address(allocate(tc, size_of(Bound), Kind.BOUND, 0)))
    if not bound:
        return no_memory(tc)
    store(tc, pointer_to(bound.receiver), receiver)
    store(tc, pointer_to(bound.method), closure)
    return tagged(address(bound), Tag.OBJECT)


@op(ops.GET_FIELD, ALLOCATES, caches=True)
def get_field(tc: Thread, step: Step, instance: Value) -> Value:
    if not is_instance(instance):
        return error(tc, "Only instances have properties.")
    key = object_at(instance).extent
    member = member_of(tc, key, step.operand)
    if not is_field(member):
        return bind(tc, step, instance, class_of(instance))
    if member.index < key & MAX_CAPACITY:
        step.shape_key, step.member = key, member.index
    return field_at(instance, member.index)[0]


@op(ops.SET_FIELD, Effects(Writes.FIELDS), caches=True)
def set_field(tc: Thread, step: Step, instance: Value, value: Value) -> Value:
    if not is_instance(instance):
        return error(tc, "Only instances have fields.")
    held = Instance(instance & PAYLOAD)
    key = held.extent
    member = member_of(tc, key, step.operand)
    if member.place == NOWHERE:
        grown = with_field(tc, shape_with_key(tc, key), step.operand)
        if not grown:
            return no_memory(tc)
        member.place, member.grown_key = grown.count - 1, grown.key
    index = member.place
    if not is_field(member) and index >= key & MAX_CAPACITY:
        if not make_room(tc, instance, index):
            return no_memory(tc)
    held.extent = member.grown_key
    if index < key & MAX_CAPACITY:
        step.shape_key, step.member, step.grown_key = key, index, held.extent
    store(tc, field_at(instance, index), value)
    return NIL


@native
def make_room(tc: Thread, instance: Value, index: int) -> bool:
    """Make room outside the instance for a field, and give later instances more inside."""
    held, table = Instance(instance & PAYLOAD), table_of(class_of(instance))
    outside = index - (held.extent & MAX_CAPACITY)
    if outside == 0 or outside + 1 == length_of(held.owner):
        kept = items_of(held.owner) if outside else pointer_to(held.owner)
        array = new_array(tc, 2 * outside + 4, kept, outside + 1)
        if array == FAIL:
            return False
        store(tc, pointer_to(held.owner), array)
    if table.root and table.root.key & MAX_CAPACITY <= index < MAX_CAPACITY // 2:
        new_root(tc, table, index + 1 + index // 2)
    return True


@inline
def has_cached_shape(step: Step, instance: Value) -> bool:
    return is_instance(instance) and object_at(instance).extent == step.shape_key


@fast_path(ops.GET_FIELD, has_cached_shape)
def read_field(tc: Thread, step: Step, instance: Value) -> Value:
    return Instance(instance & PAYLOAD).fields[step.member]


@fast_path(ops.SET_FIELD, has_cached_shape)
def write_field(tc: Thread, step: Step, instance: Value, value: Value) -> Value:
    held = Instance(instance & PAYLOAD)
    held.extent = step.grown_key
    store(tc, held.fields + step.member, value)
    return NIL


@inline
def cached_member(tc: Thread, step: Step, instance: Value) -> Member:
    return cache_entry(tc, object_at(instance).extent, step.operand)


@inline
def has_cached_place(tc: Thread, step: Step, instance: Value, exists: bool) -> bool:
    """For a step that meets many shapes: the thread's cache says where inside it the field goes."""
    if unlikely(not is_instance(instance)):
        return False
    key, member = object_at(instance).extent, cached_member(tc, step, instance)
    is_known = is_entry_for(member, key, step.operand) and (not exists or member.grown_key == key)
    return likely(is_known) and likely(member.place < key & MAX_CAPACITY)


@inline
def has_cached_field(tc: Thread, step: Step, instance: Value) -> bool:
    return has_cached_place(tc, step, instance, True)


@inline
def has_room_for_field(tc: Thread, step: Step, instance: Value) -> bool:
    return has_cached_place(tc, step, instance, False)


@fast_path(ops.GET_FIELD, has_cached_field)
def read_member(tc: Thread, step: Step, instance: Value) -> Value:
    return Instance(instance & PAYLOAD).fields[cached_member(tc, step, instance).place]


@fast_path(ops.SET_FIELD, has_room_for_field)
def write_member(tc: Thread, step: Step, instance: Value, value: Value) -> Value:
    held, member = Instance(instance & PAYLOAD), cached_member(tc, step, instance)
    held.extent, place = member.grown_key, member.place
    store(tc, held.fields + place, value)
    return NIL
