"""The decorators that mark a Python function as native. Marking is cheap: lowering comes later."""

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any, NamedTuple, NoReturn, TypeVar, cast, overload

from interp.lowering.types import NativeType, native_type

F = TypeVar("F", bound=Callable[..., Any])
KEEPS_NONE = "preserve_nonecc"  # the calling convention of handlers and of compiled code


class SubsetError(Exception):
    """Native code that is outside the subset, with its file and line."""


class Marks(NamedTuple):
    attributes: str = ""  # LLVM's
    convention: str = "ccc"
    collects: bool = False  # objects may move during a call
    symbol: str = ""  # if it isn't named after its module
    is_extern: bool = False  # libc or LLVM provides it
    fixed_arguments: int = 0  # of a variadic one
    template: tuple[str, ...] = ()  # IR that stands in for a call


class Parameter:
    """A global that stands for a constant, which each `Module` is given."""

    def __init__(self, name: str) -> None:
        self.name = name


def mark(function: F, marks: Marks) -> F:
    function.marks = marks  # type: ignore[attr-defined]
    return function


def marks_of(function: object) -> Marks | None:
    return getattr(function, "marks", None) if isinstance(function, FunctionType) else None


def symbol_of(function: Any) -> str:
    """Functions made by one factory must be given different names, with `named`."""
    return function.marks.symbol or f"{function.__module__}.{function.__name__}"


def named(name: str, function: F) -> F:
    function.__name__ = name
    return function


def signature_of(function: Any) -> tuple[dict[str, NativeType], NativeType]:
    try:
        kinds = {name: native_type(each) for name, each in function.__annotations__.items()}
        result = kinds.pop("return")
    except (TypeError, KeyError) as error:
        code = function.__code__
        reason = error if isinstance(error, TypeError) else "the result needs a type"
        raise SubsetError(f"{code.co_filename}:{code.co_firstlineno}: {reason}") from None
    return kinds, result


@overload
def native(function: F, /) -> F: ...
@overload
def native(*, collects: bool = ..., cold: bool = ...) -> Callable[[F], F]: ...
def native(function: Any = None, /, *, collects: bool = False, cold: bool = False) -> Any:
    """A function that is called. Whatever calls one that `collects` must say so too."""
    marks = Marks("noinline cold" if cold else "noinline", collects=collects)
    return mark(function, marks) if function else lambda function: mark(function, marks)


def prototype(*, collects: bool = False, handler: bool = False) -> Callable[[F], F]:
    """The type of a function that is called through `indirect`. It has no body."""
    marks = Marks("", KEEPS_NONE if handler else "ccc", collects or handler)
    return lambda function: mark(function, marks)


def inline(function: F) -> F:
    """A function that is copied into its callers."""
    return mark(function, Marks("alwaysinline"))


def inlined(function: F) -> F:
    """A twin of a function that is called, to be copied into its callers instead."""
    twin = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    twin.__annotations__ = function.__annotations__
    return cast(F, mark(twin, Marks("alwaysinline", symbol=f"{symbol_of(function)}.inlined")))


def handler(function: F, symbol: str = "") -> F:
    """A function that keeps no registers. When one returns another's result, it jumps there."""
    return mark(function, Marks("noinline", KEEPS_NONE, collects=True, symbol=symbol))


def inline_collecting(function: F) -> F:
    """An `@inline` function during which objects may move."""
    return mark(function, Marks("alwaysinline", collects=True))


def inline_handler(function: F) -> F:
    """The last part of a handler, jump included, copied into each that returns its result."""
    return mark(function, Marks("alwaysinline", KEEPS_NONE, collects=True))


def extern(symbol: str = "", fixed_arguments: int = 0) -> Callable[[F], F]:
    """A function of libc, or an intrinsic of LLVM."""

    def declare(function: F) -> F:
        marks = Marks(symbol=symbol or function.__name__, is_extern=True)
        return mark(_not_python(function), marks._replace(fixed_arguments=fixed_arguments))

    return declare


def instruction(*template: str, portable: bool = False) -> Callable[[F], F]:
    """LLVM instructions. `{0}`, `{1}`... are the arguments, and then the earlier lines' results.

    If it is `portable`, its body does the same in Python, for the host.
    """
    return lambda it: mark(it if portable else _not_python(it), Marks(template=template))


def _not_python(function: F) -> F:
    """The host may call a native function as Python, unless it reaches one that has no body."""

    @wraps(function)
    def refuse(*arguments: object) -> NoReturn:
        raise TypeError(f"`{function.__name__}` runs only as native code")

    return cast(F, refuse)
