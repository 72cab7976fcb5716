"""Declares the native function of an op or a built-in, with its effects. Every tier reads this."""

from collections.abc import Callable
from enum import IntFlag, auto
from typing import Any, NamedTuple, NoReturn

from interp.bytecode import ops
from interp.lowering import Ptr, SubsetError, Value, inline, native
from interp.lowering.functions import F
from interp.native.heap.values import UNDEFINED
from interp.native.state.code import Step
from interp.native.state.thread import Thread
from interp.native.types import ANY, TypeSet

MAX_BUILTIN_PARAMETERS = 3


class Writes(IntFlag):
    """What a function may change that existed before it was called."""

    NOTHING = 0  # so it may be called twice, and a deopt sometimes does
    OUTSIDE = auto()  # what compiled code never looks at, such as the output
    ITEMS = auto()  # of lists
    LENGTHS = auto()  # of lists, and which array holds their items
    MAPS = auto()
    CELLS = auto()
    FIELDS = auto()  # of instances, and their shapes
    ANYTHING = auto()  # globals and classes too


class Effects(NamedTuple):
    """The default is always right. Saying less lets compiled code keep what it knows."""

    writes: Writes = Writes.ANYTHING
    allocates: bool = True


UNKNOWN = Effects()
PURE = Effects(Writes.NOTHING, allocates=False)
ALLOCATES = Effects(Writes.NOTHING)


class OpFunction(NamedTuple):
    """`function(tc, [step,] inputs...)` serves every runcore's handler, and the JIT's slow path."""

    function: Any
    effects: Effects
    fast_paths: list[tuple[Any, Any, bool]]  # what `fast_path` was given. A step tries each in turn
    caches: bool  # the function fills a cache in the step, which the fast paths then use

    @property
    def takes_step(self) -> bool:
        return Step in self.function.__annotations__.values()


class BuiltinFunction(NamedTuple):
    function: Any
    effects: Effects
    gives: TypeSet
    fewest: int
    most: int
    reenters: bool = False  # it may call guest code: see `reentrant_builtin`


OP_FUNCTIONS: dict[ops.Op, OpFunction] = {}
BUILTINS: dict[str, BuiltinFunction] = {}


def op(op: ops.Op, effects: Effects = UNKNOWN, *, caches: bool = False) -> Callable[[F], F]:
    """The function gives the op's result, or NIL if it has none, or FAIL."""

    def register(function: F) -> F:
        if op.transfers or op.pushes > 1 or op.operand in (ops.LOCAL, ops.LABEL):
            _refuse(
                function,
                f"`{op}` needs more than a function: it has at most one result, and no jump",
            )
        inputs = [Ptr[Value]] if op.takes_row else [Value] * (op.pops + (op.operand is ops.CAPTURE))
        if _types(function) not in ([Thread, *inputs, Value], [Thread, Step, *inputs, Value]):
            wanted = "a Ptr[Value] to its inputs" if op.takes_row else f"{len(inputs)} of Value"
            _refuse(
                function, f"`{op}` takes a Thread, perhaps a Step, and {wanted}, and gives a Value"
            )
        _add(OP_FUNCTIONS, op, OpFunction(native(function), effects, [], caches))
        return function

    return register


def fast_path(op: ops.Op, when: Any, *, allocates: bool = False) -> Callable[[F], F]:
    """A case of an op that is compiled into a handler of its own. It can't fail."""

    def register(function: F) -> F:
        OP_FUNCTIONS[op].fast_paths.append((when, inline(function), allocates))
        return function

    return register


def builtin(name: str, effects: Effects = UNKNOWN, *, gives: TypeSet = ANY) -> Callable[[F], F]:
    """A global function. Optional parameters default to UNDEFINED."""

    def register(function: F) -> F:
        most, defaults = function.__code__.co_argcount - 1, function.__defaults__ or ()
        if most > MAX_BUILTIN_PARAMETERS or _types(function) != [Thread, *[Value] * most, Value]:
            _refuse(function, "a built-in takes a Thread and up to 3 of Value, and gives a Value")
        if any(each != UNDEFINED for each in defaults):
            _refuse(function, "a built-in's optional parameters default to UNDEFINED")
        fewest = most - len(defaults)
        add_builtin(name, BuiltinFunction(native(function), effects, gives, fewest, most))
        return function

    return register


def reentrant(name: str, fewest: int, most: int) -> Callable[[F], F]:
    """A global function that may run guest code, collect or wait: see `reentrant_builtin`."""

    def register(function: F) -> F:
        compiled = native(collects=True)(function)
        add_builtin(name, BuiltinFunction(compiled, UNKNOWN, ANY, fewest, most, reenters=True))
        return function

    return register


def add_builtin(name: str, declared: BuiltinFunction) -> None:
    _add(BUILTINS, name, declared)


def _add(table: dict[Any, Any], key: object, declared: OpFunction | BuiltinFunction) -> None:
    if key in table:
        _refuse(
            declared.function, f"`{key}` has a function already, at {_place(table[key].function)}"
        )
    table[key] = declared


def _types(function: Any) -> list[Any]:
    return list(function.__annotations__.values())


def _place(function: Any) -> str:
    return f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"


def _refuse(function: Any, reason: str) -> NoReturn:
    raise SubsetError(f"{_place(function)}: {reason}")
