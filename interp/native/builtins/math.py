"""The built-ins on numbers."""

from collections.abc import Callable

from interp.lowering import Value, inline, libc
from interp.lowering.functions import named
from interp.native.builtins.arguments import expected
from interp.native.heap.values import from_float
from interp.native.ops.comparison import difference
from interp.native.ops.numbers import is_number, to_double
from interp.native.registry import PURE, builtin
from interp.native.state.thread import Thread
from interp.native.types import ANY, FLOATS

LARGEST = 2.0**100  # beyond this, libm is less exact
NEAR_A_TIE = 25 / 24  # a rounding error that this takes past half a unit


@inline
def power(x: float, y: float) -> float:
    """libm's `pow`, bit for bit. glibc's is within 0.52 of a unit in the last place, so it rounds
    as a product or a root does unless that is almost a tie. Those, one in 25, are left to it.
    """
    if y == 2.0 and libc.fabs(x) < LARGEST and (libc.fabs(x) > 1 / LARGEST or x == 0.0):
        square = x * x
        if square + libc.fma(x, x, -square) * NEAR_A_TIE == square:
            return square
    elif y == 0.5 and 1 / LARGEST < x < LARGEST:
        root = libc.sqrt(x)
        if root + libc.fma(-root, root, x) * (NEAR_A_TIE / 2 / root) == root:
            return root
    return libc.power(x, y)


def of_one_number(name: str, function: Callable[[float], float]) -> None:
    def apply(tc: Thread, x: Value) -> Value:
        if not is_number(x):
            return expected(tc, name, "a number")
        return from_float(function(to_double(x)))

    builtin(name, PURE, gives=FLOATS)(named(name, apply))


def of_two_numbers(name: str, function: Callable[[float, float], float] | None = None) -> None:
    def apply(tc: Thread, x: Value, y: Value) -> Value:
        if not (is_number(x) and is_number(y)):
            return expected(tc, name, "two numbers")
        if function is not None:
            return from_float(function(to_double(x), to_double(y)))
        return y if (difference(y, x) if name == "min" else difference(x, y)) < 0.0 else x

    builtin(name, PURE, gives=FLOATS if function else ANY)(named(name, apply))


for _name in ("floor", "ceil", "sqrt", "exp", "log", "sin", "cos"):
    of_one_number(_name, getattr(libc, _name))
of_one_number("abs", libc.fabs)
of_two_numbers("pow", power)
of_two_numbers("atan2", libc.atan2)
of_two_numbers("min")
of_two_numbers("max")
