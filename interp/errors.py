"""The ways in which a call into the guest can end without a result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from interp.bytecode.errors import Error

TRACE_ENDS = 10  # frames shown at each end of a very deep traceback


class UsageError(Error):
    """A VM or a language was used in a way that it can't be, or a language is broken."""


class TracebackLine(NamedTuple):
    """Where one of the guest's frames was."""

    name: str
    file: str
    line: int
    is_main: bool = False
    text: str = ""  # as its language words it
    is_imported: bool = False  # its file is not that of its program
    column: int = 0  # if it is known
    qualified_name: str = ""

    def __str__(self) -> str:
        name = (self.qualified_name or self.name) + ("" if self.is_main else "()")
        where = f"{self.file}:{self.line}:{self.column}" if self.column else self.file
        return self.text or f"[line {self.line}] in {name} ({where})"


class RunError(Error):
    """The guest stopped early. `traceback` has its frames, innermost first."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message
        self.traceback: Sequence[TracebackLine] = ()
        self.text = ""  # all of it, as its language words it

    def __str__(self) -> str:
        if self.text:
            return self.text
        frames: Sequence[object] = self.traceback
        if (hidden := len(frames) - 2 * TRACE_ENDS) > TRACE_ENDS:
            frames = [*frames[:TRACE_ENDS], f"... {hidden:,} more frames", *frames[-TRACE_ENDS:]]
        return "\n".join([self.message, *map(str, frames)])

    def with_notes(self) -> str:
        return "\n".join([str(self), *getattr(self, "__notes__", ())])


class GuestError(RunError):
    """The guest threw `value` and didn't catch it. A host function raises this to throw a value."""

    def __init__(self, value: Any, message: str | None = None) -> None:
        super().__init__(str(value) if message is None else message)
        self.value = value
        self.original: Any = None  # a Handle, so that the very same value can be thrown on

    def __reduce__(self) -> tuple[Any, ...]:
        """A value that can't leave the process, such as a handle, goes as its text."""
        import pickle

        try:
            pickle.dumps(value := self.value)
        except (TypeError, AttributeError, RecursionError, pickle.PicklingError):
            value = self.message
        return type(self), (value, self.message), vars(self) | {"original": None, "value": value}


class LimitError(RunError):
    """The guest reached a `limit`: "max_ops", "timeout" or "max_heap"."""

    def __init__(self, message: str, limit: str = "") -> None:
        super().__init__(message)
        self.limit = limit


class Interrupted(RunError):
    """`VM.interrupt` stopped the guest."""


class Deadlock(RunError):
    """Every thread was blocked. The message has the others' stacks, and they have been stopped."""


class GuestExit(RunError):
    """The guest called `exit(code)`."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code
