"""Globals, closures and cells."""

from typing import cast

from interp.bytecode import ops
from interp.lowering import Value
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.machine.words import decode_immediate
from interp.native.heap.objects import Builtin, Closure, Kind
from interp.native.heap.values import PAYLOAD
from interp.native.state.code import Code
from interp.native.state.globals import Mutability
from interp.native.state.log import RESULT
from interp.native.types import Type
from jit.ir import ops as ir
from jit.ir.graph import IMMEDIATES, Node
from jit.ir.memory import CELL_VALUE, GLOBALS, IMMUTABLE, word
from jit.ir.refs import RefKind
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import boxed, expect, literal, typed
from jit.specialise.building.objects import INLINE_WORDS, allocate, read, write
from jit.specialise.building.state import GlobalFact
from jit.specialise.ops.table import specialises


def sub_at(machine: Machine, code: int) -> LoadedSub:
    return machine.subs[Code(code).number]


def global_fact(machine: Machine, name: str) -> GlobalFact:
    variable = machine.globals[name]
    state, type, target = variable.state, variable.type, variable.target
    if state is not Mutability.CONSTANT:
        return GlobalFact(state)
    if type is Type.BUILTIN:
        builtin = Builtin(target & PAYLOAD)
        return GlobalFact(
            state, type, 0 if builtin.reenters else machine.builtin_names[builtin.extent]
        )
    return GlobalFact(state, type, sub_at(machine, target) if type is Type.CLOSURE else target)


def _use(b: Builder, name: str, state: Mutability, whole: bool) -> None:
    """A loop that makes no call keeps the globals that it uses at hand."""
    b.decisions.states[name] = state
    for loop in b.state.loops:
        if name not in loop.hints.globals and not loop.writes & GLOBALS:
            loop.hints.globals[name], b.hints.changed = whole, True


@specialises(ops.LOAD_GLOBAL)
def load_global(b: Builder) -> Node | None:
    name = b.at.step.operand
    fact = global_fact(b.machine, name)
    if fact.state is Mutability.CONSTANT and b.plan.folds_globals:
        b.decisions.assumptions[name], b.decisions.constants[name] = None, fact
        return _constant_global(b, name, fact)
    if fact.state is Mutability.UNSET:
        return None
    _use(b, name, fact.state, b.at.seen.types[RESULT] == 1 << Type.WHOLE)
    if name not in b.state.variables:
        b.state.variables[name] = b.emit(ir.LoadGlobal(name))
    return b.state.variables[name]


def _constant_global(b: Builder, name: str, fact: GlobalFact) -> Node:
    if IMMEDIATES >> fact.type & 1:
        return literal(b, decode_immediate(cast(Value, fact.target)))
    if isinstance(fact.target, str):
        return b.address(RefKind.BUILTIN, fact.target, 1 << Type.BUILTIN)
    # It may move, so the global's own slot is where the code finds it.
    node = typed(b.pure(ir.LoadGlobal(name)), 1 << fact.type)
    node.sub = fact.target if isinstance(fact.target, LoadedSub) else None
    return node


@specialises(ops.STORE_GLOBAL, ops.ASSIGN_GLOBAL)
def store_global(b: Builder, value: Node) -> Node | None:
    name = b.at.step.operand
    if b.machine.globals[name].state is not Mutability.VARIABLE:  # then the runtime must be told
        return None
    _use(b, name, Mutability.VARIABLE, False)
    b.emit(ir.StoreGlobal(name), boxed(b, value))
    b.state.variables[name] = value
    return value


@specialises(ops.CLOSURE)
def closure(b: Builder, *captures: Node) -> Node | None:
    if len(captures) > INLINE_WORDS:
        return None
    sub = sub_at(b.machine, b.at.place.native.operand)
    node = allocate(b, Kind.CLOSURE, len(captures), [b.address(RefKind.CODE, sub), *captures])
    node.sub = sub
    return node


@specialises(ops.LOAD_CAPTURE)
def load_capture(b: Builder, running: Node) -> Node:
    return read(b, running, word(Closure, "captures", IMMUTABLE, b.at.step.operand))


@specialises(ops.NEW_CELL)
def new_cell(b: Builder, value: Node) -> Node:
    return allocate(b, Kind.CELL, 0, [value])


@specialises(ops.LOAD_CELL)
def load_cell(b: Builder, cell: Node) -> Node | None:
    return read(b, cell, CELL_VALUE) if expect(b, cell, 0, Type.CELL) else None


@specialises(ops.STORE_CELL)
def store_cell(b: Builder, value: Node, cell: Node) -> Node | None:
    if not expect(b, cell, 1, Type.CELL):
        return None
    write(b, cell, CELL_VALUE, value)
    return value
