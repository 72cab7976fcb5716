"""The ops on classes and instances."""

from interp.lowering import Ptr, Value, address, inline, native
from interp.lowering.types import size_of
from interp.native.errors import error, no_memory
from interp.native.heap.allocation import allocate, store
from interp.native.heap.objects import (
    ARRAY,
    BOUND,
    CLASS,
    INSTANCE,
    Class,
    Instance,
    is_kind,
    items_of,
    kind_of,
    object_at,
    words_of,
)
from interp.native.heap.values import FAIL, INSTANCE_TAG, NIL, OBJECT_TAG, PAYLOAD, has_tag, tagged
from interp.native.ops.lists import new_array
from interp.native.ops.shapes import (
    MAX_CAPACITY,
    find_method,
    guess_capacity,
    member_of,
    new_metadata,
    new_shape,
    retire_layout,
    shape_with_key,
    with_field,
    with_method,
)
from interp.native.ops.strings import length_of
from interp.native.ops.variables import code_of, is_closure
from interp.native.registry import op, shortcut
from interp.native.state.thread import Layout, Step, Thread

UNDEFINED_PROPERTY = "Undefined property '%v'."
NOT_A_SUPERCLASS = "Superclass must be a class."


@inline
def is_instance(value: Value) -> bool:
    return has_tag(value, INSTANCE_TAG)


@inline
def is_class(value: Value) -> bool:
    return is_kind(value, CLASS)


@inline
def layout_of(owner: Value) -> Layout:
    return Layout(Class(owner & PAYLOAD).layout)


@inline
def class_of(instance: Value) -> Value:
    owner = Instance(instance & PAYLOAD).owner
    return items_of(owner)[0] if kind_of(object_at(owner)) == ARRAY else owner


@inline
def method_at(owner: Value, index: int) -> Value:
    return items_of(Class(owner & PAYLOAD).methods)[index]


@inline
def field_at(instance: Value, index: int) -> Ptr[Value]:
    held = Instance(instance & PAYLOAD)
    beyond = index - (held.extent & MAX_CAPACITY)
    return held.fields + index if beyond < 0 else items_of(held.owner) + 1 + beyond


@op("class", allocates=True)
def new_class(tc: Thread, step: Step) -> Value:
    if not step.cache:
        step.cache = new_metadata(tc, size_of(Layout))
    made = Class(address(allocate(tc, 24, CLASS, 0))) if step.cache else Class(0)
    if not made:
        return no_memory(tc)
    Layout(step.cache).class_name = step.operand
    made.layout, made.methods = step.cache, NIL
    return tagged(address(made), OBJECT_TAG)


@native
def add_method(tc: Thread, owner: Value, name: Value, closure: Value) -> Value:
    held, old = Class(owner & PAYLOAD), layout_of(owner)
    layout = with_method(tc, old, name, code_of(closure))
    if not layout:
        return no_memory(tc)
    if layout.count > old.count:
        methods = new_array(tc, layout.count, items_of(held.methods), old.count)
        if methods == FAIL:
            return FAIL
        store(tc, words_of(held) + 2, methods)
    store(tc, items_of(held.methods) + find_method(layout, name).index, closure)
    if layout != old and old.root and not old.broken:
        retire_layout(tc, old)
    held.layout = address(layout)
    return NIL


@op("method", allocates=True)
def method(tc: Thread, step: Step, owner: Value, closure: Value) -> Value:
    if not is_class(owner) or not is_closure(closure) or code_of(closure).arity == 0:
        return error(tc, "A method needs a class, and a closure that takes a receiver.")
    return add_method(tc, owner, step.operand, closure)


@op("inherit", allocates=True)
def inherit(tc: Thread, owner: Value, parent: Value) -> Value:
    if not is_class(parent):
        return error(tc, NOT_A_SUPERCLASS)
    if not is_class(owner):
        return error(tc, "Only classes can inherit.")
    for index in range(layout_of(parent).count):
        entry = layout_of(parent)
        while entry.index != index:
            entry = entry.parent
        if add_method(tc, owner, entry.name, method_at(parent, index)) == FAIL:
            return FAIL
    return NIL


@inline
def new_instance(tc: Thread, owner: Value) -> Value:
    layout = layout_of(owner)
    if not layout.root:
        layout.root = new_shape(tc, layout, guess_capacity(tc, layout))
        if not layout.root:
            return no_memory(tc)
    key = layout.root.key
    instance = allocate(tc, 16 + 8 * (key & MAX_CAPACITY), INSTANCE, key)
    if not instance:
        return no_memory(tc)
    store(tc, words_of(instance) + 1, owner)
    for index in range(key & MAX_CAPACITY):
        words_of(instance)[2 + index] = NIL
    return tagged(address(instance), INSTANCE_TAG)


@native
def method_named(tc: Thread, owner: Value, name: Value) -> Value:
    if not is_class(owner):
        return error(tc, NOT_A_SUPERCLASS)
    entry = find_method(layout_of(owner), name)
    return method_at(owner, entry.index) if entry else error(tc, UNDEFINED_PROPERTY, name)


@op("get_super", allocates=True)
def bind(tc: Thread, step: Step, receiver: Value, owner: Value) -> Value:
    closure = method_named(tc, owner, step.operand)
    if closure == FAIL:
        return FAIL
    bound = allocate(tc, 24, BOUND, 0)
    if not bound:
        return no_memory(tc)
    store(tc, words_of(bound) + 1, receiver)
    store(tc, words_of(bound) + 2, closure)
    return tagged(address(bound), OBJECT_TAG)


@op("get_field", allocates=True, caches=True)
def get_field(tc: Thread, step: Step, instance: Value) -> Value:
    if not is_instance(instance):
        return error(tc, "Only instances have properties.")
    key = object_at(instance).extent
    member = member_of(tc, key, step.operand)
    if member.index < 0 or member.code:
        return bind(tc, step, instance, class_of(instance))
    if member.index < key & MAX_CAPACITY:
        step.key, step.c = key, member.index
    return field_at(instance, member.index)[0]


@op("set_field", allocates=True, caches=True)
def set_field(tc: Thread, step: Step, instance: Value, value: Value) -> Value:
    if not is_instance(instance):
        return error(tc, "Only instances have fields.")
    held = Instance(instance & PAYLOAD)
    key = held.extent
    member = member_of(tc, key, step.operand)
    index = member.index
    if index < 0 or member.code:
        if not member.grown:
            member.grown = with_field(tc, shape_with_key(tc, key), step.operand)
        if not member.grown:
            return no_memory(tc)
        index = member.grown.count - 1
        if index >= key & MAX_CAPACITY and not make_room(tc, instance, index):
            return no_memory(tc)
        held.extent = member.grown.key
    if index < key & MAX_CAPACITY:
        step.key, step.c, step.cache = key, index, held.extent
    store(tc, field_at(instance, index), value)
    return NIL


@native
def make_room(tc: Thread, instance: Value, index: int) -> bool:
    """Make room outside the instance for a field, and give later instances more inside."""
    held, layout = Instance(instance & PAYLOAD), layout_of(class_of(instance))
    outside = index - (held.extent & MAX_CAPACITY)
    if outside == 0 or outside + 1 == length_of(held.owner):
        kept = items_of(held.owner) if outside else words_of(held) + 1
        array = new_array(tc, 2 * outside + 4, kept, outside + 1)
        if array == FAIL:
            return False
        store(tc, words_of(held) + 1, array)
    if layout.root and layout.root.key & MAX_CAPACITY <= index < MAX_CAPACITY // 2:
        roomier = new_shape(tc, layout, index + 1 + index // 2)
        layout.root = roomier if roomier else layout.root
    return True


@inline
def has_cached_shape(step: Step, instance: Value) -> bool:
    return is_instance(instance) and object_at(instance).extent == step.key


@shortcut("get_field", has_cached_shape)
def read_field(tc: Thread, step: Step, instance: Value) -> Value:
    return Instance(instance & PAYLOAD).fields[step.c]


@shortcut("set_field", has_cached_shape)
def write_field(tc: Thread, step: Step, instance: Value, value: Value) -> Value:
    held = Instance(instance & PAYLOAD)
    held.extent = step.cache
    store(tc, held.fields + step.c, value)
    return NIL
