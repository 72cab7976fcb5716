"""Ties native functions to the ops and the built-ins that they implement."""

from collections.abc import Callable
from typing import Any, NamedTuple

from interp.lowering import inline, native
from interp.lowering.functions import F


class Meaning(NamedTuple):
    """`function(tc, [step,] inputs...)` serves every runcore's handler, and the JIT's slow path."""

    function: Any
    shortcuts: list[tuple[Any, Any]]  # (when, function) pairs, which a step tries in turn
    allocates: bool
    caches: bool  # the function fills a cache in the step, which the shortcuts then use

    @property
    def takes_step(self) -> bool:
        return "step" in self.function.__annotations__


class BuiltinFunction(NamedTuple):
    function: Any
    fewest: int
    most: int
    allocates: bool
    reenters: bool


MEANINGS: dict[str, Meaning] = {}
BUILTINS: dict[str, BuiltinFunction] = {}
MAY_BREAK_ASSUMPTIONS = ("store_global", "assign_global", "method", "inherit")


def handler_name(name: str, constant: bool, when: bool | None) -> str:
    return name + "_constant" * constant + ("" if when is None else f"_{str(when).lower()}")


def op(name: str, *, allocates: bool = False, caches: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        MEANINGS[name] = Meaning(native(function), [], allocates, caches)
        return function

    return register


def shortcut(name: str, when: Any) -> Callable[[F], F]:
    """A case of an op that is compiled into a handler of its own. It can't fail."""

    def register(function: F) -> F:
        MEANINGS[name].shortcuts.append((when, inline(function)))
        return function

    return register


def builtin(name: str, *, allocates: bool = False) -> Callable[[F], F]:
    """A global function of up to three values. Optional ones default to UNDEFINED."""

    def register(function: F) -> F:
        most = function.__code__.co_argcount - 1
        fewest = most - len(function.__defaults__ or ())
        BUILTINS[name] = BuiltinFunction(native(function), fewest, most, allocates, False)
        return function

    return register
