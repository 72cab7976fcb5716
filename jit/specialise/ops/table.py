"""How each op is specialised, and the slow path that serves when it can't be."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from interp.bytecode import ops
from interp.bytecode.steps import StepSpec
from interp.native.registry import OP_FUNCTIONS
from jit.ir.graph import Node
from jit.specialise.builder import Builder
from jit.specialise.conversions import truth
from jit.specialise.ops import arithmetic, calls, fields, objects
from jit.specialise.runtime_calls import call_runtime, changes_of


def _named(function: Callable[..., Any], names: str) -> dict[str, Any]:
    return {name: partial(_with_name, function, name) for name in names.split()}


def _with_name(function: Callable[..., Any], name: str, b: Builder, *inputs: Node) -> Any:
    return function(b, name, *inputs)


# Each gives its result, or None for the slow path; or yields such an outcome on each of its paths.
SPECIALISERS: dict[str, Any] = {
    **_named(arithmetic.add_sub_mul, "add sub mul"),
    **_named(arithmetic.div, "div idiv"),
    **_named(arithmetic.mod, "mod"),
    **_named(arithmetic.unary, "neg not bnot to_int to_float"),
    **_named(arithmetic.bitwise, "band bor bxor shl shr ushr wrap_add wrap_sub wrap_mul"),
    **_named(arithmetic.compare, "eq ne lt le gt ge"),
    **{name: getattr(objects, name) for name in "load_global closure load_capture length".split()},
    **{name: getattr(objects, name) for name in "new_cell load_cell store_cell".split()},
    "store_global": objects.store_global,
    "assign_global": objects.store_global,
    "list": objects.make_list,
    "get_index": objects.get_index,
    "set_index": objects.set_index,
    "get_field": fields.get_field,
    "set_field": fields.set_field,
    "call": calls.call,
    "tail_call": calls.call,
    "invoke": calls.invoke,
    "invoke_super": calls.invoke_super,
    "move": lambda b, value: value,
    "branch": truth,
}


def specialise(b: Builder, step: StepSpec, inputs: list[Node]) -> Iterable[Any]:
    found = SPECIALISERS[step.op.name](b, *inputs) if step.op.name in SPECIALISERS else None
    return found if isinstance(found, Iterator) else [found]


def slow_path(b: Builder, step: StepSpec, inputs: list[Node]) -> Node:
    declared, row = OP_FUNCTIONS[step.op], inputs if step.op.takes_row else None
    args = [b.native_step()] * declared.takes_step + (inputs if row is None else [])
    changes = changes_of(declared.effects)
    if step.op is ops.SET_FIELD:
        changes = ("shape", ("field", fields.name_here(b)))
    return call_runtime(
        b, declared.function, args, row=row, allocates=declared.effects.allocates, changes=changes
    )
