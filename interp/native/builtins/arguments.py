"""What the built-ins share: reading their arguments, and complaining of them."""

from interp.lowering import Value, address, inline
from interp.native.errors import error
from interp.native.heap.values import from_float
from interp.native.ops.numbers import to_word
from interp.native.state.thread import Thread


@inline
def expected(tc: Thread, name: str, arguments: str) -> Value:
    return error(tc, "%s() expects %s.", address(name), address(arguments))


@inline
def number(count: int) -> Value:
    return from_float(float(count))


@inline
def clamp(position: Value, length: int) -> int:
    """A bound of a range, which counts from the end if it is negative."""
    at = to_word(position)
    return max(at + length, 0) if at < 0 else min(at, length)
