"""A Lox prompt. Each entry is a program of its own, which sees the globals of those before it."""

import sys
from contextlib import suppress
from itertools import count

from interp.bytecode.errors import CompileError
from interp.bytecode.program import Program
from interp.errors import GuestExit, RunError
from interp.lox import compile_lox
from interp.vm import VM


def repl(vm: VM) -> None:
    """Ends at the end of the input, or with GuestExit."""
    with suppress(ImportError):
        import readline  # noqa: F401  (importing it gives `input` editing and history)
    print("Lox. Ctrl-D leaves.", file=sys.stderr)
    for number in count(1):
        try:
            vm.run(read_entry(f"<entry {number}>"), lang="lox")
        except EOFError:
            print(file=sys.stderr)
            return
        except KeyboardInterrupt as stop:
            if stop.args and stop.args[0] != vm.signals[0]:  # SIGTERM ends the session too
                raise
            print("\nInterrupted.", file=sys.stderr)
        except CompileError as error:
            print(error.pretty(), file=sys.stderr)
        except GuestExit:
            raise
        except RunError as error:
            print(error, file=sys.stderr)


def read_entry(file: str) -> Program:
    """Read lines until they make a program. The last semicolon may be left out."""
    text = input("> ")
    while True:
        try:
            return compile_lox(text, file, echo=True)
        except CompileError as error:
            with suppress(CompileError):
                return compile_lox(text + "\n;", file, echo=True)
            if not is_unfinished(error) or text.endswith("\n\n"):
                raise
        text += "\n" + input("... ")


def is_unfinished(error: CompileError) -> bool:
    first = error.diagnostics[0]
    return first.heading.endswith(" at end") or first.message == "Unterminated string."
