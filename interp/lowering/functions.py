"""The decorators that mark a Python function as native. Marking is cheap: lowering comes later."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple, TypeVar, overload

from interp.lowering.types import Kind, kind_of

F = TypeVar("F", bound=Callable[..., Any])
KEEPS_NONE = "preserve_nonecc"  # the calling convention of handlers and of compiled code


class SubsetError(Exception):
    """Native code that is outside the subset, with its file and line."""


class Marks(NamedTuple):
    attributes: str = ""  # LLVM's
    convention: str = "ccc"
    collects: bool = False  # objects may move during a call
    symbol: str = ""  # of a function that libc or LLVM provides
    fixed_arguments: int = 0  # of a variadic one
    template: tuple[str, ...] = ()  # IR that stands in for a call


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


def signature_of(function: Any) -> tuple[dict[str, Kind], Kind]:
    try:
        kinds = {name: kind_of(each) for name, each in function.__annotations__.items()}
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


def handler(function: F) -> F:
    """A function that keeps no registers. When one returns another's result, it jumps there."""
    return mark(function, Marks("noinline", KEEPS_NONE, collects=True))


def extern(symbol: str = "", fixed_arguments: int = 0) -> Callable[[F], F]:
    """A function of libc, or an intrinsic of LLVM."""
    return lambda function: mark(
        function, Marks(symbol=symbol or function.__name__, fixed_arguments=fixed_arguments)
    )


def instruction(*template: str) -> Callable[[F], F]:
    """LLVM instructions. `{0}`, `{1}`... are the arguments, and then the earlier lines' results."""
    return lambda function: mark(function, Marks(template=template))
