"""What the commands that read a saved file have in common: how they write, and how they fail."""

import os
import sys
from collections.abc import Callable

from profiler.support.invocation import name_of
from profiler.support.wording import printable

USAGE, BAD_FILE, NO_FILE, CANNOT_WRITE, INTERRUPTED = 2, 65, 66, 70, 130


class Failure(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


def exit_code(command: str, work: Callable[[], None]) -> int:
    try:
        work()
    except Failure as failure:
        say(command, str(failure))
        return failure.code
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def say(command: str, message: str) -> None:
    print(f"{name_of(command)}: {printable(message)}", file=sys.stderr)


def write_report(content: str | bytes, encoding: str | None = None) -> None:
    """To stdout, by default in its own encoding. A reader that has gone away is no failure."""
    if sys.stdout is None:
        raise Failure(CANNOT_WRITE, "can't write the report: stdout is closed")
    try:
        if isinstance(content, str):
            content = content.encode(encoding or sys.stdout.encoding, "backslashreplace")
        sys.stdout.buffer.write(content)
        sys.stdout.flush()
    except OSError as error:
        # Python flushes stdout again as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise Failure(CANNOT_WRITE, f"can't write the report: {error.strerror}") from None
