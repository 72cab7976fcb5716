"""What ops, built-ins and kinds of object declare of themselves is true, and complete."""

import pytest

from interp.bytecode import ops
from interp.lowering import SubsetError, Value
from interp.lowering.functions import symbol_of
from interp.lowering.module import Module
from interp.machine import build
from interp.machine.build import import_declarations
from interp.native.heap.allocation import allocate_slowly
from interp.native.heap.objects import STRUCTS, Kind
from interp.native.ops.variables import break_assumption
from interp.native.registry import BUILTINS, OP_FUNCTIONS, Writes, builtin, op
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
    assert set(Kind) - set(TYPE_OF_KIND) == {Kind.FILLER, Kind.BYTES, Kind.ARRAY}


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
    ],
)
def test_a_function_that_does_not_fit_its_declaration_is_refused(declare, function, reason):
    with pytest.raises(SubsetError, match=rf"test_declarations.py:\d+: .*{reason}"):
        declare(function)
