"""What ops, built-ins and kinds of object declare of themselves is true, and complete."""

import pytest

from interp.bytecode import ops
from interp.lowering import Ptr, SubsetError, Value, native
from interp.lowering.functions import symbol_of
from interp.lowering.module import Module
from interp.machine import build
from interp.machine.build import import_declarations
from interp.native.heap.allocation import allocate_slowly
from interp.native.heap.objects import STRUCTS, Kind
from interp.native.interpreter import dispatch
from interp.native.ops.variables import break_assumption
from interp.native.registry import BUILTINS, OP_FUNCTIONS, Writes, builtin, op
from interp.native.state.hooks import Hooks
from interp.native.state.thread import Thread
from interp.native.types import TYPE_OF_KIND

import_declarations()


def test_whatever_can_allocate_or_break_an_assumption_says_so():
    build.runtime()
    for name, declared in (*OP_FUNCTIONS.items(), *BUILTINS.items()):
        if name != "sort":  # it reaches the whole VM
            module = Module(())
            module.lower([declared.function])
            writes, allocates = declared.effects
            assert allocates or symbol_of(allocate_slowly) not in module.functions, name
            assert (
                Writes.ANYTHING in writes or symbol_of(break_assumption) not in module.functions
            ), name


def test_every_kind_has_a_struct_and_all_that_a_guest_can_see_have_a_type():
    assert set(STRUCTS) == set(Kind)
    assert set(Kind) - set(TYPE_OF_KIND) == {Kind.BYTES, Kind.ARRAY}


def one_input(tc: Thread, value: Value) -> Value: ...
def four_inputs(tc: Thread, a: Value, b: Value, c: Value, d: Value) -> Value: ...
def odd_default(tc: Thread, value: Value = 0) -> Value: ...


@pytest.mark.parametrize(
    ("declare", "function", "reason"),
    [
        (op(ops.ADD), one_input, "`add` takes a Thread, perhaps a Step, and 2 of Value"),
        (op(ops.LIST), one_input, "a Ptr.Value. to its inputs"),
        (op(ops.DUP), one_input, "at most one result"),
        (op(ops.THROW), one_input, "no jump"),
        (builtin("f"), four_inputs, "up to 3"),
        (builtin("f"), odd_default, "default to UNDEFINED"),
        (op(ops.NEG), one_input, r"`neg` has a function already, at .*numbers.py:\d+"),
        (builtin("ceil"), one_input, r"`ceil` has a function already, at .*math.py:\d+"),
        (builtin("sort"), one_input, r"`sort` has a function already, at .*sorting.py:\d+"),
    ],
)
def test_a_function_that_does_not_fit_its_declaration_is_refused(declare, function, reason):
    with pytest.raises(SubsetError, match=rf"test_declarations.py:\d+: .*{reason}"):
        declare(function)


@pytest.mark.parametrize(
    ("declaration", "reason"),
    [
        *(
            ((name, ops.NONE, "a -- b", "."), "declared already")
            for name in ("neg", "loop", "move")
        ),
        (("New", ops.NONE, "a -- b", "."), "lower-case name"),
        (("add.constant", ops.NONE, "a -- b", "."), "lower-case name"),
        (("novel", ops.NONE, "a b", "."), "stack picture"),
        (("novel", ops.NONE, "a -- b", ""), "description"),
        (("novel", ops.NONE, "a... -- b", "."), "an operand must count it"),
        (("novel", ops.COUNT, "a... b... --", "."), "only one counted run"),
        (("novel", ops.COUNT, "a -- b...", "."), "among its inputs"),
        (("novel", ops.CONSTANT, "a b -- c", ".", ops.FOLDS), "two inputs and NONE"),
        (("novel", ops.NAME, "a b -- c", ".", ops.COMPARES), "two inputs and NONE"),
        (("novel", ops.NONE, "a b c -- d", ".", ops.FOLDS), "two inputs and NONE"),
        (("novel", ops.NONE, "a b --", ".", ops.COMPARES), "one result"),
        (("novel", ops.NONE, "a --", ".", ops.GLOBAL), "NAME operand"),
        (("novel", ops.CAPTURE, "a -- b", "."), "no other"),
    ],
)
def test_an_op_that_the_tiers_could_not_run_is_refused(declaration, reason):
    before = dict(ops.OPS)
    with pytest.raises(ValueError, match=f"the op '{declaration[0]}' .*{reason}"):
        ops.Op(*declaration)
    assert before == ops.OPS


def test_an_op_can_not_take_the_name_of_a_handler_that_has_no_op(monkeypatch):
    build.runtime()
    build._modules("interpreter")
    monkeypatch.setattr(dispatch, "ENTRY_POINTS", list(dispatch.ENTRY_POINTS))
    monkeypatch.setattr(build, "Library", lambda name, roots, *_, **__: roots())
    dispatch.entry_point("watch", native(one_input))
    with pytest.raises(SubsetError, match=r"two handlers are named step\.watch"):
        build.handlers.__wrapped__(Hooks())


def gives_seven() -> Value:
    return 7


def stores_seven(row: Ptr[Value]) -> None:
    row[0] = 7


@pytest.mark.parametrize("function", [gives_seven, stores_seven])
def test_a_plain_number_is_no_value(function):
    with pytest.raises(SubsetError, match=r"test_declarations.py:\d+: .* the plain number 7"):
        Module(()).lower([native(function)])
