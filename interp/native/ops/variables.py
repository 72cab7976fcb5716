"""Globals, closures and cells."""

from interp.lowering import Ptr, Value, address, inline, native
from interp.lowering.intrinsics import publish
from interp.native.errors import error, no_memory
from interp.native.heap.allocation import allocate, store
from interp.native.heap.objects import BUILTIN, CELL, CLOSURE, Cell, Closure, is_kind, words_of
from interp.native.heap.values import (
    CLOSURE_TAG,
    NIL,
    OBJECT_TAG,
    PAYLOAD,
    UNDEFINED,
    has_tag,
    is_pointer,
    tagged,
)
from interp.native.registry import op, shortcut
from interp.native.state.thread import CONSTANT, UNSET, VARIABLE, Code, Global, Step, Thread
from interp.native.types import type_of

UNDEFINED_VARIABLE = "Undefined variable '%v'."


@inline
def is_closure(value: Value) -> bool:
    return has_tag(value, CLOSURE_TAG)


@inline
def code_of(closure: Value) -> Code:
    return Code(Closure(closure & PAYLOAD).sub)


@native
def set_global(tc: Thread, variable: Global, value: Value) -> Value:
    if variable.state == UNSET:
        variable.type = type_of(value)
        if is_closure(value):
            variable.target = address(code_of(value))
        elif not is_pointer(value) or is_kind(value, BUILTIN):
            variable.target = value
        publish()
        variable.state = CONSTANT
    elif variable.state == CONSTANT:
        variable.state, variable.broken = VARIABLE, 1
        tc.broken = tc.broken or variable.watched != 0
    variable.value = value
    return NIL


@op("load_global")
def load_global(tc: Thread, step: Step) -> Value:
    variable = Global(step.operand)
    if variable.state == UNSET:
        return error(tc, UNDEFINED_VARIABLE, variable.name)
    return variable.value


@op("store_global", caches=True)
def store_global(tc: Thread, step: Step, value: Value) -> Value:
    return set_global(tc, Global(step.operand), value)


@op("assign_global", caches=True)
def assign_global(tc: Thread, step: Step, value: Value) -> Value:
    variable = Global(step.operand)
    if variable.state == UNSET:
        return error(tc, UNDEFINED_VARIABLE, variable.name)
    return set_global(tc, variable, value)


@inline
def is_defined(step: Step) -> bool:
    return Global(step.operand).value != UNDEFINED


@shortcut("load_global", is_defined)
def read_global(tc: Thread, step: Step) -> Value:
    return Global(step.operand).value


@inline
def is_variable(step: Step) -> bool:
    return Global(step.operand).state == VARIABLE


@shortcut("store_global", is_variable)
@shortcut("assign_global", is_variable)
def write_global(tc: Thread, step: Step, value: Value) -> Value:
    Global(step.operand).value = value
    return NIL


@native
def new_closure(tc: Thread, code: Code, row: Ptr[Value]) -> Value:
    closure = Closure(address(allocate(tc, 16 + 8 * code.captures, CLOSURE, code.captures)))
    if not closure:
        return no_memory(tc)
    closure.sub = address(code)
    for index in range(code.captures):
        store(tc, closure.captures + index, row[index])
    return tagged(address(closure), CLOSURE_TAG)


@op("closure", allocates=True)
def make_closure(tc: Thread, step: Step, row: Ptr[Value]) -> Value:
    return new_closure(tc, Code(step.operand), row)


@inline
def always() -> bool:
    return True


@op("load_capture")
def load_capture(tc: Thread, step: Step, closure: Value) -> Value:
    return read_capture(tc, step, closure)


@shortcut("load_capture", always)
def read_capture(tc: Thread, step: Step, closure: Value) -> Value:
    return Closure(closure & PAYLOAD).captures[step.operand]


@op("new_cell", allocates=True)
def new_cell(tc: Thread, value: Value) -> Value:
    cell = allocate(tc, 16, CELL, 0)
    if not cell:
        return no_memory(tc)
    store(tc, words_of(cell) + 1, value)
    return tagged(address(cell), OBJECT_TAG)


@op("load_cell")
def load_cell(tc: Thread, cell: Value) -> Value:
    return read_cell(tc, cell) if is_cell(cell) else error(tc, "Operand must be a cell.")


@op("store_cell")
def store_cell(tc: Thread, value: Value, cell: Value) -> Value:
    return write_cell(tc, value, cell) if is_cell(cell) else error(tc, "Operand must be a cell.")


@inline
def is_cell(cell: Value) -> bool:
    return is_kind(cell, CELL)


@inline
def into_cell(value: Value, cell: Value) -> bool:
    return is_cell(cell)


@shortcut("load_cell", is_cell)
def read_cell(tc: Thread, cell: Value) -> Value:
    return Cell(cell & PAYLOAD).value


@shortcut("store_cell", into_cell)
def write_cell(tc: Thread, value: Value, cell: Value) -> Value:
    store(tc, Ptr[Value](cell & PAYLOAD) + 1, value)
    return NIL
