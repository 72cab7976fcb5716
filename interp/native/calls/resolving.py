"""Finds what a call step calls, and checks its arguments.

A call's inputs lie in a row of slots, and the callee's frame starts inside that row: at the first
argument, or one slot earlier if there is a receiver.
"""

from interp.bytecode.program import MAX_ARGUMENTS
from interp.lowering import Ptr, Value, address, indirect, inline, native, prototype, size_of
from interp.native.errors import STACK_OVERFLOW, error, halt, no_memory
from interp.native.heap.objects import Bound, Builtin, Kind, is_kind, object_at
from interp.native.heap.ranges import has_slots
from interp.native.heap.state import MAX_DEPTH, NARROW_FRAME, STACK_SLOTS, WIDE_SLOTS, Frame
from interp.native.heap.values import (
    FAIL,
    NIL,
    PAYLOAD,
    UNDEFINED,
    is_symbol,
    name_of,
    symbol_named,
)
from interp.native.ops.classes import (
    UNDEFINED_PROPERTY,
    catch_up,
    class_of,
    field_at,
    is_class,
    method_at,
    method_named,
    new_instance,
    rule_for,
    rule_of,
    stand_in,
    table_of,
)
from interp.native.ops.lists import is_list, list_items, new_list
from interp.native.ops.shapes import member_of
from interp.native.ops.strings import length_of
from interp.native.ops.tables import find_method
from interp.native.ops.variables import code_of, is_closure
from interp.native.state.classes import A_FIELD
from interp.native.state.code import Code, Step, StepKind
from interp.native.state.globals import Rule
from interp.native.state.thread import Halt, Thread

NO_METHODS, NOT_CALLABLE = "Only instances have methods.", "Can only call functions and classes."
WRONG_COUNT = "Expected %d arguments but got %d."


@prototype()
def simple_builtin(tc: Thread, a: Value, b: Value, c: Value) -> Value:
    """The type of most built-ins. One with fewer parameters ignores the other registers."""


@native
def resolve(tc: Thread, step: Step, row: Ptr[Value]) -> Value:
    """Find what a call step calls. Give it, with `tc.arguments` set, or else give the result."""
    kind, count = step.info.kind, step.row_length - 1
    if kind == StepKind.INVOKE:
        return resolve_method(tc, step, row, count)
    if kind == StepKind.INVOKE_SUPER:
        closure = method_named(tc, row[0], row[count], step.operand)
        if closure == FAIL:
            return resolve_missing(tc, step, row, count - 1) if is_class(row[count]) else FAIL
        return with_arguments(tc, closure, row, count, 1)
    if kind == StepKind.RESUME or kind == StepKind.YIELD:
        tc.arguments, tc.argument_count = row, step.row_length
        return tc.vm.resume if kind == StepKind.RESUME else tc.vm.yield_
    if kind == StepKind.CALL_LIST:
        return resolve_list(tc, step, row)
    return resolve_value(tc, step, row[0], row, count)


@inline
def resolve_method(tc: Thread, step: Step, row: Ptr[Value], count: int) -> Value:
    instance, name = stand_in(step, row[0]), step.operand
    if instance == NIL:
        return error(tc, NO_METHODS, row[0], name)
    member = member_of(tc, object_at(instance).extent, name)
    if member.index == A_FIELD:
        return resolve_value(tc, step, field_at(instance, member.place)[0], row, count)
    closure = method_at(class_of(instance), member.index) if member.code else NIL
    if closure == NIL:
        closure = method_for(tc, step, row[0], name)
    if closure == NIL:
        error(tc, UNDEFINED_PROPERTY, name, row[0], class_of(instance))
        return resolve_missing(tc, step, row, count)
    return with_arguments(tc, closure, row, count + 1, 1)


@native
def method_for(tc: Thread, step: Step, receiver: Value, name: Value) -> Value:
    """Or else nil. The receiver's class may have changed since it was last called."""
    instance = stand_in(step, receiver)
    if instance == NIL:
        return NIL
    table, rule = catch_up(tc, instance), step.info.code.rules[rule_for(receiver)]
    if not table:
        return no_memory(tc)
    if rule and rule.value == instance:
        rule.table = address(table)
    member = member_of(tc, table.root.key, name)
    return method_at(class_of(instance), member.index) if member.code else NIL


@inline
def method_by_rule(tc: Thread, step: Step, receiver: Value, rule: Rule) -> Value:
    name = rule_of(step, rule) if step else UNDEFINED
    return method_for(tc, step, receiver, name_of(name)) if is_symbol(name) else NIL


@native
def resolve_missing(tc: Thread, step: Step, row: Ptr[Value], count: int) -> Value:
    """The error is set. In its place, a rule's method may take the name and the arguments."""
    closure = method_by_rule(tc, step, row[0], Rule.MISSING_METHOD)
    if closure == NIL or closure == FAIL:
        return FAIL
    arguments, first, second = new_list(tc, count, row + 1, count), row[1], row[2]
    if arguments == FAIL:
        return FAIL
    row[1], row[2] = symbol_named(step.operand), arguments
    if with_arguments(tc, closure, row, 3, 1) == FAIL:
        row[1], row[2] = first, second
        return FAIL
    return closure


@inline
def resolve_list(tc: Thread, step: Step, row: Ptr[Value]) -> Value:
    items = row[1]
    if not is_list(items) or length_of(items) > MAX_ARGUMENTS:
        return error(tc, f"Arguments must be a list of at most {MAX_ARGUMENTS} items.")
    for index in range(length_of(items)):
        row[1 + index] = list_items(items)[index]
    callee = resolve_value(tc, step, row[0], row, length_of(items))
    if callee == FAIL:
        row[1] = items
    return callee


@inline
def with_arguments(tc: Thread, closure: Value, first: Ptr[Value], count: int, unseen: int) -> Value:
    if closure == FAIL:
        return FAIL
    if code_of(closure).takes != count and fit_arguments(tc, closure, first, count, unseen) == FAIL:
        return FAIL
    tc.arguments = first
    return closure


@native
def fit_arguments(tc: Thread, closure: Value, first: Ptr[Value], count: int, unseen: int) -> Value:
    code = code_of(closure)
    named = code.arity - int(code.has_rest)
    if count < code.required or (count > named and not code.has_rest):
        wanted = code.required if count < code.required else named
        return error(tc, WRONG_COUNT, wanted - unseen, count - unseen, closure)
    if code.size > NARROW_FRAME and is_too_deep(tc, code, first):
        return error(tc, STACK_OVERFLOW)
    if code.size > NARROW_FRAME and not has_slots(tc, tc.frame, first + code.size):
        return halt(tc, Halt.OUT_OF_MEMORY)
    if code.has_rest:
        rest = new_list(tc, max(count - named, 0), first + named, max(count - named, 0))
        if rest == FAIL:
            return FAIL
        first[named] = rest
    for index in range(count, named):
        first[index] = code.defaults[index - code.required]
    return NIL


@native
def is_too_deep(tc: Thread, wide: Code, slots: Ptr[Value]) -> bool:
    """Depth decides, so that the tiers agree. The addresses only make sure of room above."""
    depth = MAX_DEPTH - (address(tc.stack.last_frame) - address(tc.frame)) // size_of(Frame)
    end = slots + wide.size + (MAX_DEPTH - depth + 2) * NARROW_FRAME
    return depth * wide.size > WIDE_SLOTS or end > tc.stack.first_slot + STACK_SLOTS


@native
def resolve_value(tc: Thread, step: Step, callee: Value, row: Ptr[Value], count: int) -> Value:
    if is_closure(callee):
        return with_arguments(tc, callee, row + 1, count, 0)
    tc.arguments = Ptr[Value](0)
    if is_kind(callee, Kind.BUILTIN):
        builtin = Builtin(callee & PAYLOAD)
        if not builtin.fewest <= count <= builtin.most:
            wanted = builtin.fewest if count < builtin.fewest else builtin.most
            return error(tc, WRONG_COUNT, wanted, count, callee)
        if builtin.reenters:
            tc.arguments, tc.argument_count = row + 1, count
            return callee
        return call_simple(tc, builtin, row, count)
    if is_kind(callee, Kind.BOUND):
        receiver, closure = Bound(callee & PAYLOAD).receiver, Bound(callee & PAYLOAD).method
    elif is_class(callee):
        receiver, init = new_instance(tc, callee), find_method(table_of(callee), tc.vm.init)
        if receiver == FAIL or not init:
            is_wrong = count != 0 and receiver != FAIL
            return error(tc, WRONG_COUNT, 0, count, callee) if is_wrong else receiver
        closure = method_at(callee, init.index)
    else:
        receiver, closure = callee, method_by_rule(tc, step, callee, Rule.CALL)
        if closure == NIL:
            return error(tc, NOT_CALLABLE, callee)
    before, row[0] = row[0], receiver
    if with_arguments(tc, closure, row, count + 1, 1) == FAIL:
        row[0] = before
        return FAIL
    return closure


@inline
def call_simple(tc: Thread, builtin: Builtin, row: Ptr[Value], count: int) -> Value:
    a, b = row[1] if count > 0 else UNDEFINED, row[2] if count > 1 else UNDEFINED
    return indirect(simple_builtin, builtin.function)(tc, a, b, row[3] if count > 2 else UNDEFINED)
