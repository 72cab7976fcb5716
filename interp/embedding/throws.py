"""Reads what the guest has thrown and not caught, through any `finally` that held it up."""

import ctypes
from typing import NamedTuple

from interp.lowering import Value, address
from interp.lowering.types import offset_of
from interp.machine.words import array_items, is_pointer, kind_and_extent, words_at
from interp.native.heap.objects import Kind, Pending
from interp.native.heap.values import NIL, PAYLOAD
from interp.native.state.thread import Failure

LOST_ESCAPE = "Nothing caught the escape."


class Throw(NamedTuple):
    value: Value
    steps: list[int]  # the frames that it has left, innermost first
    evidence: list[Value]  # a runtime error's pattern and arguments, or else nothing
    is_escape: bool = False


def steps_left(failure: Failure) -> list[int]:
    return list((ctypes.c_int64 * failure.trace_length).from_address(address(failure.trace)))


def read_throw(failure: Failure, value: Value) -> Throw:
    if not _is_pending(value):
        words = (ctypes.c_int64 * 4).from_address(address(failure) + offset_of(Failure, "message"))
        return Throw(value, steps_left(failure), list(words) if words[0] else [])
    if Pending(value & PAYLOAD).tag != NIL:
        return Throw(value, _steps_of(value), [], is_escape=True)
    legs, cause = [steps_left(failure)], value
    while _is_pending(cause):
        legs.append(_steps_of(cause))
        cause = Pending(cause & PAYLOAD).cause
    # Each later leg starts at the `throw` that carried it on, in a frame that is listed already.
    steps = legs.pop() + [step for leg in reversed(legs) for step in leg[1:]]
    return Throw(Pending(value & PAYLOAD).value, steps, [] if cause == NIL else array_items(cause))


def _is_pending(value: Value) -> bool:
    return is_pointer(value) and kind_and_extent(value)[0] == Kind.PENDING


def _steps_of(pending: Value) -> list[int]:
    return [*words_at(pending, offset_of(Pending, "steps"), kind_and_extent(pending)[1])]
