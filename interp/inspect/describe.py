"""Names values and frames from the host, by reading memory: nothing here allocates in the heap."""

from collections.abc import Iterator

from interp.bytecode.steps import slot_name
from interp.inspect.native.graph import LONGEST_TEXT
from interp.lowering import Value
from interp.machine.machine import Machine
from interp.machine.words import (
    boxed_integer,
    clipped_text,
    decode_immediate,
    is_pointer,
    variety_of,
)
from interp.native.gc.roots import safepoint_of
from interp.native.heap import values
from interp.native.heap.objects import Class, Closure, Kind, kind_of, object_at
from interp.native.heap.state import COMPILED, PC_FLAGS
from interp.native.heap.values import PAYLOAD, Tag
from interp.native.ops.classes import class_of, table_of
from interp.native.state.classes import MethodTable
from interp.native.state.code import Code, Step
from interp.native.state.units import DeoptPoint, Form, Where, first_source, next_sources

KINDS: dict[int, str] = {
    Kind.WIDE_INT: "integer",
    Kind.STRING: "string",
    Kind.BYTES: "string buffer",
    Kind.VIEW: "string",
    Kind.LIST: "list",
    Kind.CELL: "cell",
    Kind.BUILTIN: "built-in",
    Kind.BOUND: "bound method",
    Kind.CLASS: "class",
    Kind.MAP: "map",
    Kind.ARRAY: "array",
    Kind.CLOSURE: "closure",
    Kind.INSTANCE: "instance",
    Kind.BIG_INT: "integer",
    Kind.PENDING: "pending",
    Kind.OPAQUE: "coroutine, channel or thread",
}
SPECIALS = {
    values.NIL: "nil",
    values.TRUE: "true",
    values.FALSE: "false",
    values.FAIL: "no value",
    values.UNDEFINED: "undefined",
}


def text_of(string: Value) -> str:
    return clipped_text(string, LONGEST_TEXT)


def describe_word(value: Value) -> str:
    """Follows no pointer, so it is safe on a word that has gone stale."""
    if is_pointer(value):
        return f"{value & PAYLOAD:#x}"
    return SPECIALS.get(value) or repr(decode_immediate(value))


def describe(value: Value) -> str:
    if not is_pointer(value):
        return describe_word(value)
    at, kind = value & PAYLOAD, kind_of(object_at(value))
    if values.has_tag(value, Tag.STRING):
        return repr(text_of(value))
    if kind in (Kind.WIDE_INT, Kind.BIG_INT):
        integer = boxed_integer(value)
        is_short = abs(integer) < 10**LONGEST_TEXT
        return str(integer) if is_short else f"<integer of {integer.bit_length():,} bits>"
    if kind == Kind.INSTANCE:
        return f"<{text_of(table_of(class_of(value)).class_name)} instance>"
    if kind == Kind.CLASS:
        return f"<class {text_of(MethodTable(Class(at).table).class_name)}>"
    if kind == Kind.CLOSURE:
        return f"<fn {text_of(Code(Closure(at).sub).name)}>"
    if kind == Kind.OPAQUE:
        return f"<{variety_of(value).name.lower()}>"
    return f"<{KINDS[kind]}>"


def steps_at(pc: int) -> list[Step]:
    """Where each logical frame is, outermost first. A frame of native code has none."""
    if not pc & COMPILED:
        return [Step(pc & ~PC_FLAGS)]
    site = DeoptPoint(pc & ~PC_FLAGS)
    return [site.steps[level] for level in range(site.inlined + 1)] if site.steps else []


def running_steps(machine: Machine) -> Iterator[Step]:
    """Innermost first."""
    tc = machine.thread
    frame = tc.frame
    while frame >= tc.stack.first_frame:
        yield from reversed(steps_at(frame.pc))
        frame -= safepoint_of(frame).inlined + 1


def describe_frame(machine: Machine, pc: int) -> str:
    places = []
    for step in steps_at(pc):
        loaded, index = machine.locate(step)
        places.append("{} ({}:{})".format(loaded, *loaded.position(index)))
    return " > ".join(places) + " compiled" * (pc & COMPILED) if places else "native code"


def slot_names(machine: Machine, pc: int, live: list[int]) -> dict[int, str]:
    subs = [machine.locate(step)[0].sub for step in steps_at(pc)]
    if not pc & COMPILED:
        return {slot: slot_name(subs[0], slot) for slot in live}
    # Compiled code puts values where it likes, and its deopt metadata says where.
    point, names = DeoptPoint(pc & ~PC_FLAGS), {}
    sources = point.metadata
    for _ in range(point.objects):
        sources = next_sources(sources)
    for sub in subs:
        for source in (first_source(sources) + at for at in range(sources.count)):
            if source.where is Where.SLOT and source.form is Form.BOXED:
                names[source.word] = slot_name(sub, source.to)
        sources = next_sources(sources)
    return names
