"""The tracing runcore."""

import sys
from contextlib import suppress
from typing import Any, TextIO

from interp.bytecode.literals import write_constant
from interp.machine.machine import Machine
from jit.driver.worker import Jit
from runcores.stepping.frames import GuestFrame
from runcores.stepping.stepper import Stepper

MOST_INDENT = 20
MOST_OPERANDS = 12


class Trace(Stepper):
    """Prints each op with its position and stack."""

    most_items = 8
    saves_output = True

    def __init__(self, *, output: str | None = None) -> None:
        self.output = output
        self._file: TextIO | None = None

    def set_up(self, machine: Machine, jit: Jit | None) -> None:
        super().set_up(machine, jit)
        if self.output is not None:
            self._file = open(self.output, "w", encoding="utf-8", errors="backslashreplace")

    def stop(self) -> None:
        super().stop()
        if self._file:
            self._file.flush()

    def tear_down(self) -> None:
        super().tear_down()
        if self._file:
            with suppress(OSError):  # `stop` has raised it already
                self._file.close()

    def on_op(self, frame: GuestFrame) -> None:
        stack = frame.stack
        if len(stack) > MOST_OPERANDS:
            stack[:-MOST_OPERANDS] = [...]
        where = _one_line(f"{frame.file.rpartition('/')[2]}:{frame.line}")
        where += f":{frame.column}" if frame.column else ""
        name = _one_line(frame.qualified_name)
        what = "  " * min(frame.depth, MOST_INDENT) + f"{name}: {frame.op}"
        thread = "" if frame.thread == "main" else f"[{_one_line(frame.thread)}] "
        (self._file or sys.stderr).write(f"{thread}{where:<16} {what:<36} {_show(stack)}\n")


def _show(value: Any, within: tuple[Any, ...] = ()) -> str:
    """In the guest's notation."""
    if value is ... or any(value is each for each in within):
        return "..."
    within = (*within, value)
    if isinstance(value, list):
        return f"[{', '.join(_show(item, within) for item in value)}]"
    if isinstance(value, dict):
        pairs = (f"{_show(key)}: {_show(item, within)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, str):
        return write_constant(value.encode(errors="surrogateescape"))
    if value is None or isinstance(value, int | float):
        return write_constant(value)
    return _one_line(repr(value))


def _one_line(text: str) -> str:
    return text if text.isprintable() else ascii(text)[1:-1]
