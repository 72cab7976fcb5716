"""Says what the values were, in a runtime error that nothing caught.

The op passes them to `error` as evidence, which costs it nothing. Only here are they looked at.
"""

import ctypes
from collections.abc import Iterable

from interp.bytecode.errors import plural, suggest
from interp.bytecode.literals import write_constant
from interp.bytecode.program import BUILTIN
from interp.lowering import Value
from interp.lox.library import EXPORTS
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.machine.words import (
    clipped_text,
    decode_immediate,
    field_names,
    is_pointer,
    kind_and_extent,
    name_text,
    variety_of,
)
from interp.native.builtins.iteration import NOT_ITERABLE
from interp.native.calls.resolving import NO_METHODS, NOT_CALLABLE, WRONG_COUNT
from interp.native.heap.objects import Builtin, Kind
from interp.native.heap.values import PAYLOAD, UNDEFINED
from interp.native.ops import bits, classes, fields, indexing, numbers, variables
from interp.native.ops.shapes import shape_with_key
from interp.native.types import LOX_TYPE_NAMES, TYPE_OF_KIND, Type

SHOWN = 30  # bytes of a string
OF_TWO = (numbers.NOT_NUMBERS, numbers.NOT_ADDABLE, bits.NOT_WHOLES)
OF_ONE = (numbers.NOT_A_NUMBER, bits.NOT_WHOLE, indexing.NOT_INDEXABLE, indexing.NOT_SETTABLE)
OF_MEMBER = (fields.NO_FIELDS, fields.NO_PROPERTIES, NO_METHODS)


def explain(machine: Machine, where: LoadedSub, evidence: list[Value]) -> str:
    """A sentence or two, or nothing."""
    pattern, a, b, c = ctypes.string_at(evidence[0]).decode(), *evidence[1:]
    if pattern in OF_TWO:
        return f"They were {_describe(machine, a)} and {_describe(machine, b)}."
    if pattern in (*OF_ONE, NOT_CALLABLE, NOT_ITERABLE, classes.NOT_A_SUPERCLASS):
        return f"It was {_describe(machine, a)}."
    if pattern in OF_MEMBER:
        return f"It was {_describe(machine, a)}, which has no '{name_text(b)}'."
    if pattern == WRONG_COUNT:
        return f"The call was to {_describe(machine, c)}."
    if pattern == indexing.OUT_OF_RANGE:
        kind, length = kind_and_extent(c)
        noun, unit = ("list", "item") if kind == Kind.LIST else ("string", "byte")
        return f"The {noun} has {plural(length, unit)}."
    if pattern == indexing.NOT_AN_INDEX:
        return f"The index was {_describe(machine, b)}."
    if pattern == classes.UNDEFINED_PROPERTY:
        return f"It was {_describe(machine, b)}." + _nearest(a, _members(machine, b, c))
    if pattern == variables.UNDEFINED_VARIABLE:
        names = [name for name, each in machine.globals.items() if each.value != UNDEFINED]
        near = [*where.sub.locals, *where.sub.captures, *EXPORTS]  # which load only if named
        return _nearest(a, (*near, *(it.rpartition("::")[2] for it in reversed(names)))).lstrip()
    return ""


def _nearest(name: Value, names: Iterable[str]) -> str:
    """Names in brackets are a compiler's own. A local of the very name is out of scope."""
    word = name_text(name)
    others = [each for each in names if "(" not in each and each != word]
    shuffled = [each for each in others if sorted(each) == sorted(word)]  # the likeliest slip
    return (suggest(word, shuffled, 0.6) or suggest(word, others, 0.6)).replace("; d", " D", 1)


def _members(machine: Machine, receiver: Value, owner: Value) -> Iterable[str]:
    if is_pointer(receiver) and kind_and_extent(receiver)[0] == Kind.INSTANCE:
        shape = shape_with_key(machine.thread, kind_and_extent(receiver)[1])
        yield from map(name_text, field_names(shape))
    table = classes.table_of(owner) if owner else None
    while table and table.parent:
        yield name_text(table.name)
        table = table.parent


def _describe(machine: Machine, value: Value) -> str:
    if not is_pointer(value):
        thing = decode_immediate(value)
        text = write_constant(thing)
        return f"the number {text.removesuffix('.0')}" if type(thing) in (int, float) else text
    kind = TYPE_OF_KIND[Kind(kind_and_extent(value)[0])]
    if kind is Type.COROUTINE:
        return f"a {variety_of(value).name.lower()}"
    if kind is Type.STRING:
        return "the string " + write_constant(clipped_text(value, SHOWN).encode())
    if kind is Type.INSTANCE:
        return f"an instance of {name_text(classes.table_of(classes.class_of(value)).class_name)}"
    if kind is Type.CLASS:
        return f"the class {name_text(classes.table_of(value).class_name)}"
    if kind is Type.BUILTIN:
        return f"the built-in {name_text(Builtin(value & PAYLOAD).name)}()"
    if kind is Type.CLOSURE:
        loaded = machine.subs[variables.code_of(value).number]
        if (sub := loaded.sub).namespace == BUILTIN:
            return f"the built-in {sub.name}()"
        place = f"line {sub.line}" + f" of {sub.file}" * (sub.file != loaded.program.file)
        parameters = ", ".join(each for each in sub.locals[: sub.arity] if each != "this")
        return f"the function {sub.qualified_name}({parameters}), from {place}"
    return f"a {LOX_TYPE_NAMES[kind]}"
