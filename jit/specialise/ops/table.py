"""Ties fast forms to ops and built-ins. Whatever has none calls its native function."""

from collections.abc import Callable, Iterable
from types import GeneratorType
from typing import Any, TypeVar

from interp.bytecode import ops
from jit.ir.graph import Node
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import truth

# A fast form takes the builder and the inputs. It gives the result, or None for the slow path. One
# that splits into several paths yields an outcome on each.
FastForm = Callable[..., Any]
F = TypeVar("F", bound=FastForm)
OP_FORMS: dict[ops.Op, FastForm] = {ops.MOVE: lambda b, value: value, ops.BRANCH: truth}
BUILTIN_FORMS: dict[str, FastForm] = {}


def specialises(*these: ops.Op) -> Callable[[F], F]:
    def register(function: F) -> F:
        OP_FORMS.update(dict.fromkeys(these, function))
        return function

    return register


def inlines(name: str) -> Callable[[F], F]:
    def register(function: F) -> F:
        BUILTIN_FORMS[name] = function
        return function

    return register


def outcomes(b: Builder, op: ops.Op, inputs: list[Node]) -> Iterable[Any]:
    found = OP_FORMS[op](b, *inputs) if op in OP_FORMS else None
    return found if isinstance(found, GeneratorType) else (found,)
