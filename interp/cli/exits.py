"""How the command ends: its exit codes, and what it says on stderr."""

import os
import sys
from contextlib import suppress

from interp.bytecode.errors import CompileError
from interp.cli import files
from interp.errors import GuestError

USAGE, BAD_PROGRAM, NO_FILE, FAILED = 2, 65, 66, 70
SIGINT, SIGPIPE, SIGTERM = 2, 13, 15  # a shell reports a signal as 128 more than its number


class Refusal(Exception):
    """The run can't start: an exit code and a message."""


def say(text: str) -> None:
    """Write to stderr, which may be closed. A guest's message may be any bytes."""
    with suppress(OSError), open(2, "wb", closefd=False) as stderr:
        if sys.stderr:
            sys.stderr.flush()
        stderr.write(text.encode(errors="surrogateescape") + b"\n")


def compile_error_in(error: Exception) -> CompileError | None:
    """One from code that a host function was loading counts, if the guest didn't catch it."""
    cause = error.__cause__ if isinstance(error, GuestError) else error
    return cause if isinstance(cause, CompileError) else None


def bad_program(error: CompileError) -> int:
    say(error.pretty() if os.isatty(2) else str(error))
    return BAD_PROGRAM


def output_failed(error: OSError) -> int:
    if isinstance(error, BrokenPipeError):
        return 128 + SIGPIPE
    say(f"interp: can't write {error.filename or 'the output'}: {files.reason(error)}")
    return FAILED
