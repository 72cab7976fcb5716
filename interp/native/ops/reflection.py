"""The ops that ask what a value is, and symbols."""

from interp.bytecode import ops
from interp.lowering import Value, inline, size_of
from interp.native.errors import ask_host, error, halt, no_memory
from interp.native.heap.allocation import allocate_immortal, has_room_under_limit
from interp.native.heap.objects import String
from interp.native.heap.values import FAIL, NIL, from_bool, from_small, is_symbol, name_of
from interp.native.ops.maps import hash_of, is_map, map_get, map_set, new_map
from interp.native.ops.strings import is_string, length_of
from interp.native.ops.variables import always, code_of, is_closure
from interp.native.registry import ALLOCATES, PURE, Effects, Writes, fast_path, op
from interp.native.state.code import Step
from interp.native.state.thread import Halt, Request, Thread
from interp.native.types import type_of


@op(ops.IS_TYPE, PURE)
def is_type(tc: Thread, step: Step, value: Value) -> Value:
    return has_type(tc, step, value)


@fast_path(ops.IS_TYPE, always)
def has_type(tc: Thread, step: Step, value: Value) -> Value:
    """The operand is a TypeSet."""
    return from_bool(step.operand >> type_of(value) & 1 != 0)


@op(ops.ARITY, PURE)
def arity(tc: Thread, closure: Value) -> Value:
    if not is_closure(closure):
        return error(tc, "Operand must be a closure.")
    return from_small(code_of(closure).arity - int(code_of(closure).has_rest))


@op(ops.HASH, Effects(Writes.OUTSIDE, allocates=False))
def hash_code(tc: Thread, value: Value) -> Value:
    """Objects are numbered as they are first hashed, so every tier must do that just as often."""
    return from_small(hash_of(tc, name_of(value) if is_symbol(value) else value, True))


@op(ops.TO_SYMBOL, ALLOCATES)
def to_symbol(tc: Thread, text: Value) -> Value:
    """The host interns names, and a map remembers its answers."""
    known = tc.vm.symbols
    if not is_string(text):
        return text if is_symbol(text) else error(tc, "Operand must be a string.")
    if not is_map(known.value):
        made = new_map(tc)
        if made == FAIL:
            return FAIL
        known.value = made
    symbol = map_get(tc, known.value, text)
    if symbol == NIL:
        symbol = intern(tc, text)
        if symbol != FAIL and map_set(tc, known.value, name_of(symbol), symbol) == FAIL:
            return FAIL
    return symbol


@inline
def intern(tc: Thread, text: Value) -> Value:
    size = size_of(String) + length_of(text)
    if not has_room_under_limit(tc, size):
        return no_memory(tc)
    tc.result, tc.room = text, tc.room - size
    ask_host(tc, Request.INTERN)
    if tc.result == text:
        return halt(tc, Halt.HOST_FAILED)
    if tc.result == NIL:
        return error(tc, "A symbol's name must be UTF-8.")
    allocate_immortal(tc.heap, 0, size)
    return tc.result
