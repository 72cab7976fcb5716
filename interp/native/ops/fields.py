"""The ops on fields, and the caches that make them quick."""

from interp.bytecode import ops
from interp.lowering import (
    Value,
    address,
    inline,
    libc,
    likely,
    native,
    pointer_to,
    unlikely,
)
from interp.native.errors import NOT_A_NAME, error, no_memory
from interp.native.heap.allocation import store
from interp.native.heap.objects import (
    MAX_CAPACITY,
    Class,
    Instance,
    items_of,
    object_at,
)
from interp.native.heap.values import FAIL, NIL, PAYLOAD, is_symbol, name_of
from interp.native.ops.classes import (
    UNDEFINED_PROPERTY,
    bind,
    class_of,
    field_at,
    is_class,
    is_instance,
    stand_in,
    table_of,
)
from interp.native.ops.lists import new_array
from interp.native.ops.shapes import (
    cache_entry,
    is_entry_for,
    is_field,
    member_of,
    shape_new_instances,
    shape_with_key,
    with_field,
)
from interp.native.ops.strings import flat_bytes, length_of
from interp.native.registry import ALLOCATES, PURE, Effects, Writes, fast_path, op
from interp.native.state.classes import NOWHERE, Member, Shape
from interp.native.state.code import Step
from interp.native.state.thread import Thread

NO_PROPERTIES = "Only instances have properties."
NO_FIELDS = "Only instances have fields."
TOKEN_FIELD = "(host token)"  # a host object's only one
TOKEN_FIELD_LENGTH = len(TOKEN_FIELD)


@inline
def holder_of_fields(value: Value) -> Value:
    """A class has a stand-in of its own, so it can have fields. Other values share theirs."""
    if is_instance(value):
        return value
    return Class(value & PAYLOAD).stand_in if is_class(value) else NIL


@op(ops.GET_FIELD, ALLOCATES, caches=True)
def get_field(tc: Thread, step: Step, receiver: Value) -> Value:
    instance = stand_in(step, receiver)
    if instance == NIL:
        return error(tc, NO_PROPERTIES, receiver, step.operand)
    key = object_at(instance).extent
    member = member_of(tc, key, step.operand)
    if not is_field(member):
        return bind(tc, step, receiver, class_of(instance))
    if member.place < key & MAX_CAPACITY:
        step.shape_key, step.member = key, member.place
    return field_at(instance, member.place)[0]


@op(ops.GET_NAMED, PURE)
def get_named(tc: Thread, receiver: Value, name: Value) -> Value:
    instance = holder_of_fields(receiver)
    if not is_symbol(name):
        return error(tc, NOT_A_NAME)
    if instance == NIL:
        return error(tc, NO_FIELDS, receiver, name_of(name))
    member = member_of(tc, object_at(instance).extent, name_of(name))
    if not is_field(member):
        return error(tc, UNDEFINED_PROPERTY, name_of(name), receiver)
    return field_at(instance, member.place)[0]


@op(ops.SET_NAMED, Effects(Writes.FIELDS))
def set_named(tc: Thread, receiver: Value, name: Value, value: Value) -> Value:
    if not is_symbol(name):
        return error(tc, NOT_A_NAME)
    return put_field(tc, Step(0), receiver, name_of(name), value)


@op(ops.SET_FIELD, Effects(Writes.FIELDS), caches=True)
def set_field(tc: Thread, step: Step, receiver: Value, value: Value) -> Value:
    return put_field(tc, step, receiver, step.operand, value)


@inline
def put_field(tc: Thread, step: Step, receiver: Value, name: Value, value: Value) -> Value:
    instance = holder_of_fields(receiver)
    if instance == NIL:
        return error(tc, NO_FIELDS, receiver, name)
    held = Instance(instance & PAYLOAD)
    key = held.extent
    member = member_of(tc, key, name)
    if member.place == NOWHERE:
        if is_host_object(shape_with_key(tc, key)):
            return error(tc, "Can't set the field '%v' of a host object.", name)
        grown = with_field(tc, shape_with_key(tc, key), name)
        if not grown:
            return no_memory(tc)
        member.place, member.grown_key = grown.count - 1, grown.key
    index = member.place
    if not is_field(member) and index >= key & MAX_CAPACITY:
        if not make_room(tc, instance, index):
            return no_memory(tc)
    held.extent = member.grown_key
    if step and index < key & MAX_CAPACITY:
        step.shape_key, step.member, step.grown_key = key, index, held.extent
    store(tc, field_at(instance, index), value)
    return NIL


@inline
def is_host_object(shape: Shape) -> bool:
    if shape.count != 1 or length_of(shape.name) != TOKEN_FIELD_LENGTH:
        return False
    name = address(flat_bytes(shape.name))
    return libc.memcmp(name, address(TOKEN_FIELD), TOKEN_FIELD_LENGTH) == 0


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
    if table.fresh and table.fresh.key & MAX_CAPACITY <= index < MAX_CAPACITY // 2:
        shape_new_instances(tc, table, index + 1 + index // 2)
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
