"""Names values and frames from the host, by reading memory: nothing here allocates in the heap."""

import ctypes
import struct
from collections.abc import Iterator

from interp.bytecode.program import Sub
from interp.lowering import Value, address
from interp.machine.machine import Machine
from interp.native.gc.roots import safepoint_of
from interp.native.heap import objects, values
from interp.native.heap.objects import Class, Closure, kind_of, object_at
from interp.native.heap.state import COMPILED, PC_FLAGS, Frame
from interp.native.heap.values import PAYLOAD
from interp.native.ops.classes import class_of, layout_of
from interp.native.ops.strings import bytes_of
from interp.native.state.thread import Code, Layout, Site, Step
from interp.native.tiering.tiers import BOXED

LONGEST_TEXT = 100
KINDS = {
    objects.WIDE_INT: "integer",
    objects.STRING: "string",
    objects.BYTES: "string buffer",
    objects.VIEW: "string",
    objects.LIST: "list",
    objects.CELL: "cell",
    objects.BUILTIN: "built-in",
    objects.BOUND: "bound method",
    objects.CLASS: "class",
    objects.MAP: "map",
    objects.ARRAY: "array",
    objects.CLOSURE: "closure",
    objects.INSTANCE: "instance",
}
SPECIALS = {values.NIL: "nil", values.TRUE: "true", values.FALSE: "false", values.FAIL: "no value"}


def is_pointer(value: int) -> bool:
    return values.OBJECT_TAG <= value >> values.PAYLOAD_BITS < values.INT_TAG


def text_of(string: Value) -> str:
    length = object_at(string).extent
    data = ctypes.string_at(address(bytes_of(string)), min(length, LONGEST_TEXT))
    return data.decode(errors="replace") + "..." * (length > LONGEST_TEXT)


def describe_word(value: Value) -> str:
    """Follows no pointer, so it is safe on a word that has gone stale."""
    if is_pointer(value):
        return f"{value & PAYLOAD:#x}"
    if values.has_tag(value, values.INT_TAG):
        return str((value & PAYLOAD ^ 1 << 47) - (1 << 47))
    return SPECIALS.get(value) or repr(struct.unpack("d", struct.pack("q", value))[0])


def describe(value: Value) -> str:
    if not is_pointer(value):
        return describe_word(value)
    at, kind = value & PAYLOAD, kind_of(object_at(value))
    if values.has_tag(value, values.STRING_TAG):
        return repr(text_of(value))
    if kind == objects.WIDE_INT:
        return str(objects.WideInt(at).integer)
    if kind == objects.INSTANCE:
        return f"<{text_of(layout_of(class_of(value)).class_name)} instance>"
    if kind == objects.CLASS:
        return f"<class {text_of(Layout(Class(at).layout).class_name)}>"
    if kind == objects.CLOSURE:
        return f"<fn {text_of(Code(Closure(at).sub).name)}>"
    return f"<{KINDS[kind]}>"


def slot_name(sub: Sub, slot: int) -> str:
    if slot == sub.arity:
        return "(closure)"
    local = slot - (slot > sub.arity)
    return sub.locals[local] if local < len(sub.locals) else f"(stack {local - len(sub.locals)})"


def steps_at(pc: int) -> list[Step]:
    """Where each logical frame is, outermost first. A frame of native code has none."""
    if not pc & COMPILED:
        return [Step(pc & ~PC_FLAGS)]
    site = Site(pc & ~PC_FLAGS)
    return [site.steps[level] for level in range(site.inlined + 1)] if site.steps else []


def describe_frame(machine: Machine, pc: int) -> str:
    places = []
    for step in steps_at(pc):
        loaded, index = machine.locate(step)
        places.append("{} ({}:{})".format(loaded.sub.name, *loaded.position(index)))
    return " > ".join(places) + " compiled" * (pc & COMPILED) if places else "native code"


def frames(machine: Machine) -> Iterator[tuple[str, list[tuple[str, Value]]]]:
    """From the top down, each frame's description and the named slots that its map holds live."""
    tc = machine.thread
    frame = tc.frame
    while frame >= tc.first_frame:
        point = safepoint_of(frame)
        first = frame - point.inlined
        count = point.size if frame == tc.frame else point.kept
        live = [slot for slot in range(count) if point.live[slot >> 6] >> (slot & 63) & 1]
        names = _slot_names(machine, frame, live)
        slots = [(names.get(slot, f"(slot {slot})"), first.slots[slot]) for slot in live]
        yield describe_frame(machine, frame.pc), slots
        frame = first - 1


def _slot_names(machine: Machine, frame: Frame, live: list[int]) -> dict[int, str]:
    subs = [machine.locate(step)[0].sub for step in steps_at(frame.pc)]
    if not frame.pc & COMPILED:
        return {slot: slot_name(subs[0], slot) for slot in live}
    # Compiled code puts values where it likes, and its recipe for leaving says where.
    at, names = Site(frame.pc & ~PC_FLAGS).recipe, {}
    if at:
        unallocated, at = at[0], at + 1
        for _ in range(unallocated):
            at += 3 + 2 * at[2]
        for sub in subs:
            for entry in range(2, 2 + 3 * at[1], 3):
                if at[entry + 1] == BOXED:
                    names[at[entry + 2]] = slot_name(sub, at[entry])
            at += 2 + 3 * at[1]
    return names
