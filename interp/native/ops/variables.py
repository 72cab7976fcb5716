"""Globals, closures and cells."""

from interp.bytecode import ops
from interp.lowering import Ptr, Value, address, inline, native, pointer_to, size_of
from interp.lowering.intrinsics import release_fence
from interp.native.errors import error, no_memory
from interp.native.heap.allocation import allocate, store
from interp.native.heap.objects import Cell, Closure, Kind, is_kind
from interp.native.heap.values import NIL, PAYLOAD, UNDEFINED, Tag, has_tag, is_pointer, tagged
from interp.native.registry import ALLOCATES, PURE, Effects, Writes, fast_path, op
from interp.native.state.code import Code, Step
from interp.native.state.globals import Assumption, Global, Mutability
from interp.native.state.thread import Thread
from interp.native.types import type_of

UNDEFINED_VARIABLE = "Undefined variable '%v'."


@inline
def is_closure(value: Value) -> bool:
    return has_tag(value, Tag.CLOSURE)


@inline
def code_of(closure: Value) -> Code:
    return Code(Closure(closure & PAYLOAD).sub)


@inline
def break_assumption(tc: Thread, assumption: Assumption) -> None:
    """Whoever called the op or the built-in then invalidates the code that relied on it."""
    assumption.broken, tc.broken = True, tc.broken or assumption.watched


@inline
def target_of(value: Value) -> int:
    """With its type, this is all that compiled code knows of a constant global."""
    if is_closure(value):
        return address(code_of(value))
    return int(value) if not is_pointer(value) or is_kind(value, Kind.BUILTIN) else 0


@native
def set_global(tc: Thread, variable: Global, value: Value) -> Value:
    if variable.state == Mutability.UNSET:
        variable.type, variable.target = type_of(value), target_of(value)
        release_fence()
        variable.state = Mutability.CONSTANT
    elif variable.state == Mutability.CONSTANT:
        variable.state = Mutability.VARIABLE
        break_assumption(tc, variable.keeps_first_value)
    variable.value = value
    return NIL


@op(ops.LOAD_GLOBAL, PURE)
def load_global(tc: Thread, step: Step) -> Value:
    variable = step.variable
    if variable.state == Mutability.UNSET:
        return error(tc, UNDEFINED_VARIABLE, variable.name)
    return variable.value


@op(ops.STORE_GLOBAL, Effects(allocates=False), caches=True)
def store_global(tc: Thread, step: Step, value: Value) -> Value:
    return set_global(tc, step.variable, value)


@op(ops.ASSIGN_GLOBAL, Effects(allocates=False), caches=True)
def assign_global(tc: Thread, step: Step, value: Value) -> Value:
    variable = step.variable
    if variable.state == Mutability.UNSET:
        return error(tc, UNDEFINED_VARIABLE, variable.name)
    return set_global(tc, variable, value)


@inline
def is_defined(step: Step) -> bool:
    return step.variable.value != UNDEFINED


@fast_path(ops.LOAD_GLOBAL, is_defined)
def read_global(tc: Thread, step: Step) -> Value:
    return step.variable.value


@inline
def is_variable(step: Step) -> bool:
    return step.variable.state == Mutability.VARIABLE


@fast_path(ops.STORE_GLOBAL, is_variable)
@fast_path(ops.ASSIGN_GLOBAL, is_variable)
def write_global(tc: Thread, step: Step, value: Value) -> Value:
    step.variable.value = value
    return NIL


@native
def new_closure(tc: Thread, code: Code, row: Ptr[Value]) -> Value:
    size = size_of(Closure) + 8 * code.captures
    closure = Closure(address(allocate(tc, size, Kind.CLOSURE, code.captures)))
    if not closure:
        return no_memory(tc)
    closure.sub = address(code)
    for index in range(code.captures):
        store(tc, closure.captures + index, row[index])
    return tagged(address(closure), Tag.CLOSURE)


@op(ops.CLOSURE, ALLOCATES)
def make_closure(tc: Thread, step: Step, row: Ptr[Value]) -> Value:
    return new_closure(tc, step.code, row)


@inline
def always() -> bool:
    return True


@op(ops.LOAD_CAPTURE, PURE)
def load_capture(tc: Thread, step: Step, closure: Value) -> Value:
    return read_capture(tc, step, closure)


@fast_path(ops.LOAD_CAPTURE, always)
def read_capture(tc: Thread, step: Step, closure: Value) -> Value:
    return Closure(closure & PAYLOAD).captures[step.operand]


@op(ops.NEW_CELL, ALLOCATES)
def new_cell(tc: Thread, value: Value) -> Value:
    cell = Cell(address(allocate(tc, size_of(Cell), Kind.CELL, 0)))
    if not cell:
        return no_memory(tc)
    store(tc, pointer_to(cell.value), value)
    return tagged(address(cell), Tag.OBJECT)


@op(ops.LOAD_CELL, PURE)
def load_cell(tc: Thread, cell: Value) -> Value:
    return read_cell(tc, cell) if is_cell(cell) else error(tc, "Operand must be a cell.")


@op(ops.STORE_CELL, Effects(Writes.CELLS, allocates=False))
def store_cell(tc: Thread, value: Value, cell: Value) -> Value:
    return write_cell(tc, value, cell) if is_cell(cell) else error(tc, "Operand must be a cell.")


@inline
def is_cell(cell: Value) -> bool:
    return is_kind(cell, Kind.CELL)


@inline
def into_cell(value: Value, cell: Value) -> bool:
    return is_cell(cell)


@fast_path(ops.LOAD_CELL, is_cell)
def read_cell(tc: Thread, cell: Value) -> Value:
    return Cell(cell & PAYLOAD).value


@fast_path(ops.STORE_CELL, into_cell)
def write_cell(tc: Thread, value: Value, cell: Value) -> Value:
    store(tc, pointer_to(Cell(cell & PAYLOAD).value), value)
    return NIL
