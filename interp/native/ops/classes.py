"""The ops that make classes and instances, and what finds a value's methods.

Methods are always found through an instance's shape. A value that is no instance may have one as
its *stand-in*: a class's is an instance of its metaclass, and any other's is its language's rule.
"""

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
from interp.native.errors import NOT_A_NAME, error, no_memory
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
from interp.native.heap.values import (
    FAIL,
    NIL,
    PAYLOAD,
    TRUE,
    UNDEFINED,
    Tag,
    has_tag,
    is_symbol,
    name_of,
    tagged,
)
from interp.native.ops.lists import new_array
from interp.native.ops.maps import is_map
from interp.native.ops.shapes import (
    guess_capacity,
    member_of,
    same_fields,
    shape_new_instances,
    shape_with_key,
)
from interp.native.ops.tables import (
    copy_table,
    current_table,
    empty_table,
    entry_at,
    find_entry_like,
    find_method,
    retire_table,
    with_entry,
)
from interp.native.ops.variables import code_of, is_closure, set_global
from interp.native.registry import ALLOCATES, PURE, op
from interp.native.state.classes import NOWHERE, MethodTable, Shape
from interp.native.state.code import Code, Step
from interp.native.state.globals import Rule
from interp.native.state.thread import Thread
from interp.native.types import type_of

UNDEFINED_PROPERTY = "Undefined property '%v'."
NOT_A_SUPERCLASS = "Superclass must be a class."
NOT_A_CLASS = "Operand must be a class."
TOO_MANY_FIELDS = f"A class can declare at most {MAX_CAPACITY} fields."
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


@inline
def rule_of(step: Step, number: int) -> Value:
    """Or else UNDEFINED."""
    rule = step.info.code.rules[number]
    return rule.value if rule else UNDEFINED


@inline
def rule_for(value: Value) -> int:
    return int(Rule.TRUE) if value == TRUE else int(type_of(value))


@inline
def stand_in(step: Step, value: Value) -> Value:
    """The instance that has the value's methods, or else nil."""
    if likely(is_instance(value)):
        return value
    if is_class(value) and Class(value & PAYLOAD).stand_in != NIL:
        return Class(value & PAYLOAD).stand_in
    found = rule_of(step, rule_for(value))
    return found if is_instance(found) else NIL


@native
def catch_up(tc: Thread, instance: Value) -> MethodTable:
    """If its class has changed, give the instance a shape that says so. Gives its table."""
    shape = shape_with_key(tc, object_at(instance).extent)
    if shape.table.is_current.broken:
        table = refresh(tc, class_of(instance))
        shape = same_fields(tc, shape, table) if table else Shape(0)
        if not shape:
            return MethodTable(0)
        object_at(instance).extent = shape.key
    return shape.table


@inline
def refresh(tc: Thread, owner: Value) -> MethodTable:
    table = current_table(tc, table_of(owner))
    if table:
        Class(owner & PAYLOAD).table = address(table)
    return table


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
    made.table, made.methods, made.stand_in, made.number = step.first_table, NIL, NIL, 0
    return tagged(address(made), Tag.OBJECT)


@native
def add_entry(tc: Thread, owner: Value, name: Value, code: Code, value: Value) -> Value:
    """A method's closure or, if there is no code, a field's default."""
    held, old = Class(owner & PAYLOAD), table_of(owner)
    table = with_entry(tc, old, name, code, value == NIL)
    if table and table.depth > 2 * table.count + FEW_FIELDS:  # or every search would grow longer
        table = copy_table(tc, table)
    if not table:
        return no_memory(tc)
    if table.fields > MAX_CAPACITY:
        return error(tc, TOO_MANY_FIELDS)
    if table.count > old.count:
        methods = new_array(tc, table.count, items_of(held.methods), old.count)
        if methods == FAIL:
            return FAIL
        store(tc, pointer_to(held.methods), methods)
    store(tc, items_of(held.methods) + find_entry_like(table, name, code).index, value)
    if table != old and old.root and not old.is_current.broken:
        retire_table(tc, old)
    held.table = address(table)
    return NIL


@inline
def add_method(tc: Thread, owner: Value, name: Value, closure: Value) -> Value:
    if not is_class(owner) or not is_closure(closure) or code_of(closure).arity == 0:
        return error(tc, "A method needs a class, and a closure that takes a receiver.")
    return add_entry(tc, owner, name, code_of(closure), closure)


@op(ops.METHOD)
def method(tc: Thread, step: Step, owner: Value, closure: Value) -> Value:
    return add_method(tc, owner, step.operand, closure)


@op(ops.SET_METHOD)
def set_method(tc: Thread, owner: Value, name: Value, closure: Value) -> Value:
    return (
        add_method(tc, owner, name_of(name), closure) if is_symbol(name) else error(tc, NOT_A_NAME)
    )


@op(ops.FIND_METHOD, PURE)
def method_or_nil(tc: Thread, owner: Value, name: Value) -> Value:
    if not (is_class(owner) and is_symbol(name)):
        return error(tc, NOT_A_NAME if is_class(owner) else NOT_A_CLASS)
    table = table_of(owner)
    if table.root and not table.is_current.broken:  # then the cache of members can serve
        index = member_of(tc, table.root.key, name_of(name)).index
        return NIL if index == NOWHERE else method_at(owner, index)
    entry = find_method(table, name_of(name))
    return method_at(owner, entry.index) if entry else NIL


@op(ops.FIELD)
def declare_field(tc: Thread, step: Step, owner: Value, default: Value) -> Value:
    if not is_class(owner):
        return error(tc, NOT_A_CLASS)
    return add_entry(tc, owner, step.operand, Code(0), default)


@op(ops.INHERIT)
def inherit(tc: Thread, owner: Value, parent: Value) -> Value:
    if not is_class(parent):
        return error(tc, NOT_A_SUPERCLASS, parent)
    if not is_class(owner):
        return error(tc, "Only classes can inherit.")
    if table_of(owner).fields + table_of(parent).fields > MAX_CAPACITY:
        return error(tc, TOO_MANY_FIELDS)
    for index in range(table_of(parent).count):
        entry = entry_at(table_of(parent), index)
        if add_entry(tc, owner, entry.name, entry.code, method_at(parent, index)) == FAIL:
            return FAIL
    return NIL


@op(ops.METACLASS)
def metaclass(tc: Thread, owner: Value, meta: Value) -> Value:
    if not is_class(owner):
        return error(tc, NOT_A_CLASS)
    instance = instantiate(tc, meta)
    if instance == FAIL:
        return FAIL
    store(tc, pointer_to(Class(owner & PAYLOAD).stand_in), instance)
    return NIL


@op(ops.RULE)
def set_rule(tc: Thread, step: Step, value: Value) -> Value:
    number = int(step.operand)
    rule = step.info.code.rules[number]
    if number == Rule.MESSAGES:
        return set_global(tc, rule, value) if is_map(value) else error(tc, "Operand must be a map.")
    if number > Rule.TRUE:
        return set_global(tc, rule, value) if is_symbol(value) else error(tc, NOT_A_NAME)
    instance = instantiate(tc, value)
    if instance == FAIL:
        return FAIL
    rule.table = address(table_of(value))
    return set_global(tc, rule, instance)


@op(ops.CLASS_OF, PURE)
def class_of_value(tc: Thread, step: Step, value: Value) -> Value:
    instance = stand_in(step, value)
    return class_of(instance) if instance != NIL else error(tc, "%v has no class.", value)


@op(ops.NEW, ALLOCATES)
def instantiate(tc: Thread, owner: Value) -> Value:
    if not is_class(owner):
        return error(tc, NOT_A_CLASS)
    instance, described = new_instance(tc, owner), Class(owner & PAYLOAD).stand_in
    if described != NIL:
        shape_with_key(tc, object_at(described).extent).table.describes = table_of(owner)
    return instance


@native
def first_instance(tc: Thread, owner: Value) -> MethodTable:
    table = refresh(tc, owner)
    if table and not table.fresh:
        shape_new_instances(tc, table, guess_capacity(tc, table))
    return table if table and table.fresh else MethodTable(0)


@native
def fill_defaults(tc: Thread, instance: Instance, owner: Value) -> None:
    field = table_of(owner).last_field
    while field:
        store(tc, instance.fields + field.place, method_at(owner, field.index))
        field = field.earlier_field


@inline
def new_instance(tc: Thread, owner: Value) -> Value:
    table = table_of(owner)
    if unlikely(not table.fresh):
        table = first_instance(tc, owner)
        if not table:
            return no_memory(tc)
    key = table.fresh.key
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
    if unlikely(table.has_defaults):
        fill_defaults(tc, instance, owner)
    return tagged(address(instance), Tag.INSTANCE)


@native
def method_named(tc: Thread, receiver: Value, owner: Value, name: Value) -> Value:
    if not is_class(owner):
        return error(tc, NOT_A_SUPERCLASS, owner)
    entry = find_method(table_of(owner), name)
    if not entry:
        return error(tc, UNDEFINED_PROPERTY, name, receiver, owner)
    return method_at(owner, entry.index)


@op(ops.GET_SUPER, ALLOCATES)
def bind(tc: Thread, step: Step, receiver: Value, owner: Value) -> Value:
    closure = method_named(tc, receiver, owner, step.operand)
    return FAIL if closure == FAIL else new_bound(tc, receiver, closure)


@inline
def new_bound(tc: Thread, receiver: Value, closure: Value) -> Value:
    bound = Bound(address(allocate(tc, size_of(Bound), Kind.BOUND, 0)))
    if not bound:
        return no_memory(tc)
    store(tc, pointer_to(bound.receiver), receiver)
    store(tc, pointer_to(bound.method), closure)
    return tagged(address(bound), Tag.OBJECT)
