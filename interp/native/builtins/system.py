"""The built-ins that look at a value's type, the clock and the process."""

import time

from interp.lowering import Value, address, libc, native
from interp.native.builtins.arguments import expected
from interp.native.errors import halt
from interp.native.heap.values import from_float
from interp.native.ops.numbers import is_integral, to_word
from interp.native.ops.text import write_output
from interp.native.registry import PURE, Effects, Writes, builtin
from interp.native.state.thread import Halt, Thread
from interp.native.types import FLOATS, STRINGS, type_of


@builtin("type", PURE, gives=STRINGS)
def type_name(tc: Thread, value: Value) -> Value:
    return tc.vm.type_names[type_of(value)]


@native
def seconds(tc: Thread) -> float:
    libc.clock_gettime(time.CLOCK_MONOTONIC, address(tc.scratch))
    return float(tc.scratch[0]) + float(tc.scratch[1]) * 1e-9


@builtin("clock", PURE, gives=FLOATS)
def clock(tc: Thread) -> Value:
    return from_float(seconds(tc))


@builtin("exit", PURE)
def exit_program(tc: Thread, code: Value) -> Value:
    if not is_integral(code):
        return expected(tc, "exit", "a whole number")
    tc.failure.exit_code = to_word(code)
    return halt(tc, Halt.EXITED)


@builtin("write", Effects(Writes.OUTSIDE, allocates=False))
def write(tc: Thread, value: Value) -> Value:
    return write_output(tc, value, "")
