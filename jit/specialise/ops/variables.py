"""Globals, closures and cells."""

from typing import cast

from interp.bytecode import ops
from interp.bytecode.literals import Symbol
from interp.lowering import Value
from interp.machine.subs import LoadedSub
from interp.machine.words import decode_immediate
from interp.native.heap.objects import Closure, Kind
from interp.native.state.log import RESULT
from interp.native.types import Type
from jit.feedback.facts import Constant, closed_at, constant_in, is_defined, is_variable
from jit.ir import ops as ir
from jit.ir.graph import IMMEDIATES, Node
from jit.ir.memory import CELL_VALUE, GLOBALS, IMMUTABLE, word
from jit.ir.refs import RefKind
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import boxed, expect, literal, typed
from jit.specialise.building.objects import INLINE_WORDS, allocate, read, write
from jit.specialise.ops.table import specialises


def _use(b: Builder, name: str, whole: bool) -> None:
    """A loop that makes no call keeps the globals that it uses at hand."""
    for loop in b.state.loops:
        if name not in loop.hints.globals and not loop.writes & GLOBALS:
            loop.hints.globals[name], b.hints.changed = whole, True


@specialises(ops.LOAD_GLOBAL)
def load_global(b: Builder) -> Node | None:
    name = b.at.step.operand
    if b.plan.folds_globals and (fact := b.given(constant_in, name)):
        b.decisions.assumptions[name] = None
        return _constant_global(b, name, fact)
    if not b.given(is_defined, name):
        return None
    _use(b, name, b.at.seen.types[RESULT] == 1 << Type.WHOLE)
    if name not in b.state.variables:
        b.state.variables[name] = b.emit(ir.LoadGlobal(name))
    return b.state.variables[name]


def _constant_global(b: Builder, name: str, fact: Constant) -> Node:
    if isinstance(fact.target, Symbol):
        return literal(b, fact.target)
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
    if not b.given(is_variable, name):  # then the runtime must be told
        return None
    _use(b, name, False)
    b.emit(ir.StoreGlobal(name), boxed(b, value))
    b.state.variables[name] = value
    return value


@specialises(ops.CLOSURE)
def closure(b: Builder, *captures: Node) -> Node | None:
    if len(captures) > INLINE_WORDS:
        return None
    sub = b.given(closed_at, b.at.place)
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
