"""Classes and instances, and the rules that make other values act like them."""

from interp.bytecode.literals import Symbol
from tests.fuzz.reference.values import Bound, Class, Closure, Instance, fail, need

MAX_FIELDS = 255
NOT_A_CLASS, NOT_A_SUPERCLASS = "Operand must be a class.", "Superclass must be a class."


def name_in(symbol):
    return need(Symbol, symbol, "A name must be a symbol.").name


def undefined(name):
    fail("Undefined property '%1'.", name.encode())


def new(owner):
    return Instance(need(Class, owner, NOT_A_CLASS), dict(owner.declared))


def declare(owner, defaults):
    if len(need(Class, owner, NOT_A_CLASS).declared | defaults) > MAX_FIELDS:
        fail(f"A class can declare at most {MAX_FIELDS} fields.")
    owner.declared.update(defaults)


def inherit(owner, parent):
    need(Class, parent, NOT_A_SUPERCLASS)
    declare(need(Class, owner, "Only classes can inherit."), parent.declared)
    owner.methods.update(parent.methods)


def add_method(name, owner, closure):
    if type(owner) is not Class or type(closure) is not Closure or not closure.sub.arity:
        fail("A method needs a class, and a closure that takes a receiver.")
    owner.methods[name] = closure


def metaclass(owner, meta):
    need(Class, owner, NOT_A_CLASS)
    owner.stand_in = new(meta)


def bind(name, receiver, owner):
    method = need(Class, owner, NOT_A_SUPERCLASS).methods.get(name)
    return Bound(receiver, method) if method else undefined(name)


def own_instance(value):
    """What holds the fields that can be written, or else None."""
    return value if type(value) is Instance else value.stand_in if type(value) is Class else None


def fields_of(value):
    return need(Instance, own_instance(value), "Only instances have fields.").fields


def set_field(name, receiver, value):
    fields_of(receiver)[name] = value


def get_named(receiver, symbol):
    name, fields = name_in(symbol), fields_of(receiver)
    return fields[name] if name in fields else undefined(name)


def find_method(owner, symbol):
    return need(Class, owner, NOT_A_CLASS).methods.get(name_in(symbol))


OPS = {
    "class": Class,
    "inherit": inherit,
    "method": add_method,
    "field": lambda name, owner, default: declare(owner, {name: default}),
    "metaclass": metaclass,
    "new": new,
    "set_field": set_field,
    "get_super": bind,
    "get_named": get_named,
    "set_named": lambda receiver, symbol, value: set_field(name_in(symbol), receiver, value),
    "find_method": find_method,
    "set_method": lambda owner, symbol, closure: add_method(name_in(symbol), owner, closure),
}
