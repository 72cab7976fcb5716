"""What a log calls the things that came, and the places that they came to."""

from functools import cache

from interp.bytecode import ops
from interp.bytecode.disassembler import describe
from interp.bytecode.literals import write_constant
from interp.bytecode.steps import local_slots, slot_name
from interp.lowering import Value, address
from interp.machine.machine import Machine
from interp.machine.words import decode_immediate, field_names, name_text
from interp.native.heap.objects import Builtin
from interp.native.state.classes import MethodTable, Shape
from interp.native.state.code import TYPE_BITS, Code
from interp.native.state.log import RESULT
from interp.native.state.units import Unit
from interp.native.types import FLOATS, TYPE_NAMES, Type
from jit.records import Bet, GuardRecord, Place

LOOK_BACK = 40  # steps, for the one that made an operand


class Values:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.thing = machine, cache(self._thing)

    def _thing(self, what: int) -> str:
        """Of a word from `identify`."""
        target, kind = divmod(what, 1 << TYPE_BITS)
        if not target:
            return TYPE_NAMES[kind]
        if kind == Type.INSTANCE:
            fields = " ".join(map(name_text, field_names(Shape(target))))
            return f"{name_text(Shape(target).table.class_name)}{{{fields}}}"
        if kind == Type.CLASS:
            return f"class {name_text(MethodTable(target).class_name)}"
        if kind == Type.BUILTIN:
            return f"built-in {name_text(Builtin(target).name)}"
        return f"{TYPE_NAMES[kind]} {self.machine.subs[Code(target).number]}"

    def target(self, kind: int, target: int) -> str:
        return self.thing(target << TYPE_BITS | kind).removeprefix("closure ")

    def constant(self, kind: int, target: int) -> str:
        """A value that can move is known only by its type."""
        if kind in (Type.WHOLE, Type.DOUBLE, Type.INTEGER, Type.BOOLEAN):
            return f"{TYPE_NAMES[kind]} {write_constant(decode_immediate(Value(target)))}"
        return self.target(kind, target) if kind == Type.CLOSURE else TYPE_NAMES[kind]

    def cause(self, guard: GuardRecord, what: int) -> str:
        """What failed a guard. `what` is -1 if the code didn't say."""
        if what < 0:
            return guard.cause(what)
        is_double = FLOATS >> what % (1 << TYPE_BITS) & 1
        return "NaN" if is_double and guard.expected == "double" else self.thing(what)

    def broken(self, unit: Unit) -> str:
        """The unit's assumptions that no longer hold."""
        variables = self.machine.globals.items()
        names = {address(each.keeps_first_value): f"global {name}" for name, each in variables}
        found, at = {}, unit.assumptions
        while at[0]:
            if at[0].broken:  # a table starts with its assumption
                name = names.get(address(at[0]))
                table = MethodTable(address(at[0]))
                found[name or f"the methods of {name_text(table.class_name)}"] = True
            at += 1
        return ", ".join(found) or "which globals its thread has"


def op_name(place: Place) -> str:
    name, sub = place.sub.steps[place.step].op.name, place.sub.sub
    made_up = name not in ops.OPS or place.index >= len(sub.code)
    return name if made_up else describe(sub, place.index)


def input_name(place: Place, position: int) -> str:
    step = place.sub.steps[place.step]
    if step.op is ops.ENTER:
        return slot_name(place.sub.sub, position)
    if position == RESULT:
        return "result"
    if step.op.is_call and position:
        return f"argument {position}"
    if step.op.is_call:
        return "receiver" if step.op.operand is ops.NAME_COUNT else "callee"
    if step.op is ops.RET:
        return "value"
    return "input" if len(step.inputs) == 1 else f"input {position + 1}"


def variable(place: Place, position: int) -> str:
    """What the program calls a step's input or its result, such as `p.x`, or else nothing."""
    step = place.sub.steps[place.step]
    if not place.step:
        return ""
    if position == RESULT:
        return _local(place, step.dst)
    source = step.inputs[position] if position < len(step.inputs) else None
    return _holder(place, source) if type(source) is int else ""


def tested(guard: GuardRecord) -> str:
    """The same, of what a guard tests."""
    if isinstance(guard.reason, tuple) and isinstance(slot := guard.reason[1], int):
        return _local(guard.place, slot)
    if guard.bet is Bet.RESULT and "result" not in guard.expected:
        return "the result"
    return variable(guard.place, guard.position) if guard.logged >= 0 else ""


def _local(place: Place, slot: int) -> str:
    sub = place.sub.sub
    return _written(slot_name(sub, slot)) if slot >= 0 and local_slots(sub) >> slot & 1 else ""


def _written(name: str) -> str:
    """A compiler's own variables have brackets, and mean nothing to whoever wrote the program."""
    return "" if name.startswith("(") else name


def _holder(place: Place, slot: int) -> str:
    """An operand is named after the step that made it, if no other path can have."""
    sub, number = place
    if local_slots(sub.sub) >> slot & 1:
        return _local(place, slot)
    while number > max(place.step - LOOK_BACK, 1):
        if sub.steps[number].first >= 0 and not sub.steps[number - 1].op.is_call:
            break
        number -= 1
        if sub.steps[number].dst == slot:
            return _made_by(Place(sub, number))
    return ""


def _made_by(place: Place) -> str:
    step, sub = place.sub.steps[place.step], place.sub.sub
    if step.op is ops.LOAD_GLOBAL:
        instruction = sub.code[step.index]
        return _written(instruction.operand) if instruction.op is ops.LOAD_GLOBAL else ""
    if step.op is ops.LOAD_CAPTURE:
        return sub.captures[int(step.operand)]
    if step.op is ops.GET_FIELD:
        return f"{variable(place, 0)}.{step.operand}"
    if step.op is ops.INVOKE:
        return f"{variable(place, 0)}.{step.operand[0]}()"
    ending = {ops.MOVE: "", ops.LOAD_CELL: "", ops.GET_INDEX: "[]", ops.CALL: "()"}.get(step.op)
    start = variable(place, 0) if ending is not None else ""
    return f"{start}{ending}" if start else ""
