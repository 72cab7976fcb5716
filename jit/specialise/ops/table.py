"""How each op is specialised, and the slow path that serves when it can't be."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from interp.bytecode.steps import Step
from interp.machine.loader import ROWS
from interp.native.registry import MAY_BREAK_ASSUMPTIONS, MEANINGS
from jit.ir.graph import EVERYTHING, Node
from jit.specialise.builder import Builder
from jit.specialise.conversions import truth
from jit.specialise.ops import arithmetic, calls, fields, objects
from jit.specialise.runtime_calls import call_runtime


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
SLOW_PATH_CHANGES: dict[str, tuple[Any, ...]] = {
    "set_index": ("item", "keys"),
    "store_cell": ("cell",),
    "print": (),
    **dict.fromkeys(MAY_BREAK_ASSUMPTIONS, (EVERYTHING,)),
}


def specialise(b: Builder, step: Step, inputs: list[Node]) -> Iterable[Any]:
    found = SPECIALISERS[step.name](b, *inputs) if step.name in SPECIALISERS else None
    return found if isinstance(found, Iterator) else [found]


def slow_path(b: Builder, step: Step, inputs: list[Node]) -> Node:
    meaning, row = MEANINGS[step.name], inputs if step.name in ROWS else None
    args = [b.native_step()] * meaning.takes_step + (inputs if row is None else [])
    changes = SLOW_PATH_CHANGES.get(step.name)
    if step.name == "set_field":
        changes = ("shape", ("field", fields.name_here(b)))
    allocates = meaning.allocates
    return call_runtime(b, meaning.function, args, row=row, allocates=allocates, changes=changes)
