"""What a language is to the VM and to the command line. docs/languages.md is the reference."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from interp.bytecode.builder import Builder
    from interp.bytecode.errors import CompileError
    from interp.bytecode.program import Program
    from interp.errors import RunError, TracebackLine
    from interp.vm import VM

STARTED = time.time_ns()  # no subclass is older, so a file that is older holds the code that runs


class Language:
    """A subclass needs only `name`, `suffixes` and `compile`.

    An instance's attributes are its options, and it may serve many VMs. Raising UsageError from
    the constructor, `compile` or `set_up` refuses to start.
    """

    name = ""
    suffixes: Sequence[str] = ()  # each with its dot
    # For each keyword of the constructor that has a flag, what argparse's `add_argument` is given
    options: Mapping[str, Mapping[str, Any]] = {}
    explains_errors = False  # an uncaught runtime error gets a note of what the values were
    cacheable = True  # `compile` reads only its arguments, the options and its program's sources

    def compile(self, text: str, file: str) -> Builder | Program:
        """Or raise CompileError. It isn't called for a program that is in the cache."""
        raise NotImplementedError("it has no compile method")

    def set_up(self, vm: VM) -> None:
        """Called once for each VM, before the first program in this language is loaded."""

    def compile_file(self, text: str, file: str) -> Builder | Program:
        """For the command line's program or a path, which may be trusted to name other files."""
        return self.compile(text, file)

    def compile_entry(self, text: str, file: str) -> Builder | Program:
        """For the REPL, which shows what the program returns unless that is nil."""
        return self.compile(text, file)

    def compile_expression(self, text: str, file: str) -> Builder | Program:
        """For `vm.eval`, which gives what the program returns."""
        return self.compile_entry(text, file)

    def is_unfinished(self, text: str, error: CompileError) -> bool:
        """Whether more lines might mend an entry that was refused."""
        return False

    def show(self, vm: VM, value: Any) -> str:
        """A value's text. In here, `vm.text` gives what the `print` op shows."""
        return vm.text(value)

    def describe_frame(self, frame: TracebackLine) -> str:
        return str(frame)

    def describe_error(self, error: RunError) -> str:
        """All that is said of a run that ends early. Its frames have been described already."""
        return str(error)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.__getstate__() == self.__getstate__()

    def __hash__(self) -> int:
        return hash(type(self))
