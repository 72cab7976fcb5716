"""Finds what a call step calls, and checks its arguments.

A call's inputs lie in a row of slots, and the callee's frame starts inside that row: at the first
argument, or one slot earlier if there is a receiver.
"""

from interp.lowering import Ptr, Value, address, indirect, inline, native, prototype, size_of
from interp.native.errors import STACK_OVERFLOW, error
from interp.native.heap.objects import Bound, Builtin, Kind, is_kind, object_at
from interp.native.heap.state import MAX_DEPTH, NARROW_FRAME, STACK_SLOTS, WIDE_SLOTS, Frame
from interp.native.heap.values import FAIL, PAYLOAD, UNDEFINED
from interp.native.ops.classes import (
    class_of,
    field_at,
    is_class,
    is_instance,
    method_at,
    method_named,
    new_instance,
    table_of,
)
from interp.native.ops.shapes import find_method, is_field, member_of
from interp.native.ops.variables import code_of, is_closure
from interp.native.state.code import Code, Step, StepKind
from interp.native.state.thread import Thread

WRONG_COUNT = "Expected %d arguments but got %d."


@prototype()
def simple_builtin(tc: Thread, a: Value, b: Value, c: Value) -> Value:
    """The type of most built-ins. One with fewer parameters ignores the other registers."""


@native
def resolve(tc: Thread, step: Step, row: Ptr[Value]) -> Value:
    """Find what a call step calls. Give it, with `tc.arguments` set, or else give the result."""
    kind, count = step.info.kind, step.row_length - 1
    if kind == StepKind.INVOKE_SUPER:
        return with_arguments(tc, method_named(tc, row[count], step.operand), row, count, 1)
    if kind != StepKind.INVOKE:
        return resolve_value(tc, row[0], row, count)
    if not is_instance(row[0]):
        return error(tc, "Only instances have methods.")
    member = member_of(tc, object_at(row[0]).extent, step.operand)
    if is_field(member):
        return resolve_value(tc, field_at(row[0], member.index)[0], row, count)
    owner = class_of(row[0])
    closure = (
        method_at(owner, member.index) if member.code else method_named(tc, owner, step.operand)
    )
    return with_arguments(tc, closure, row, count + 1, 1)


@inline
def with_arguments(tc: Thread, closure: Value, first: Ptr[Value], count: int, unseen: int) -> Value:
    if closure == FAIL:
        return FAIL
    code = code_of(closure)
    if code.arity != count:
        return error(tc, WRONG_COUNT, code.arity - unseen, count - unseen)
    if code.size > NARROW_FRAME and is_too_deep(tc, code, first):
        return error(tc, STACK_OVERFLOW)
    tc.arguments = first
    return closure


@native
def is_too_deep(tc: Thread, wide: Code, slots: Ptr[Value]) -> bool:
    """Depth decides, so that the tiers agree. The addresses only make sure of room above."""
    depth = (address(tc.frame) - address(tc.stack.first_frame)) // size_of(Frame)
    end = slots + wide.size + (MAX_DEPTH - depth + 2) * NARROW_FRAME
    return depth * wide.size > WIDE_SLOTS or end > tc.stack.first_slot + STACK_SLOTS


@inline
def resolve_value(tc: Thread, callee: Value, row: Ptr[Value], count: int) -> Value:
    if is_closure(callee):
        return with_arguments(tc, callee, row + 1, count, 0)
    tc.arguments = Ptr[Value](0)
    if is_kind(callee, Kind.BUILTIN):
        builtin = Builtin(callee & PAYLOAD)
        if not builtin.fewest <= count <= builtin.most:
            wanted = builtin.fewest if count < builtin.fewest else builtin.most
            return error(tc, WRONG_COUNT, wanted, count)
        if builtin.reenters:
            tc.arguments = row + 1
            return callee
        return call_simple(tc, builtin, row, count)
    if is_kind(callee, Kind.BOUND):
        receiver, closure = Bound(callee & PAYLOAD).receiver, Bound(callee & PAYLOAD).method
    elif is_class(callee):
        receiver, init = new_instance(tc, callee), find_method(table_of(callee), tc.vm.init)
        if receiver == FAIL or not init:
            return error(tc, WRONG_COUNT, 0, count) if count and receiver != FAIL else receiver
        closure = method_at(callee, init.index)
    else:
        return error(tc, "Can only call functions and classes.")
    if with_arguments(tc, closure, row, count + 1, 1) == FAIL:
        return FAIL
    row[0] = receiver
    return closure


@inline
def call_simple(tc: Thread, builtin: Builtin, row: Ptr[Value], count: int) -> Value:
    a, b = row[1] if count > 0 else UNDEFINED, row[2] if count > 1 else UNDEFINED
    return indirect(simple_builtin, builtin.function)(tc, a, b, row[3] if count > 2 else UNDEFINED)
