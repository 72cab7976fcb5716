"""What only the command line gives a guest: the process's stdin, and its files."""

import os
from collections.abc import Callable
from typing import Any

from interp.errors import GuestError, LimitError

CHUNK = 1 << 16
PATIENCE = 0.02  # seconds between checks for a reason to stop waiting


class Stdin:
    """Waits for input in a way that a time limit or a signal can end."""

    def __init__(self) -> None:
        self.must_stop: Callable[[], object] = bool

    def read1(self) -> bytes:
        from select import select

        try:
            while not self.must_stop():
                if select([0], [], [], PATIENCE)[0]:
                    return os.read(0, CHUNK)
        except OSError:  # stdin is no kind of stream
            pass
        return b""


def read_file(path: Any, largest: int) -> bytearray:
    if not isinstance(path, str):
        raise GuestError("read_file() expects a path.")
    data = bytearray()
    try:
        with open(path, "rb") as file:
            while chunk := file.read(CHUNK):
                data += chunk
                if len(data) > largest:
                    raise LimitError("Out of memory.", "max_heap")
    except (OSError, ValueError) as error:
        raise GuestError(f"Can't read '{path}': {reason(error)}.") from error
    return data


def write_file(path: Any, text: Any) -> None:
    if not (isinstance(path, str) and isinstance(text, str)):
        raise GuestError("write_file() expects a path and a string.")
    try:
        with open(path, "wb") as file:
            file.write(text.encode(errors="surrogateescape"))
    except (OSError, ValueError) as error:
        raise GuestError(f"Can't write '{path}': {reason(error)}.") from error


def reason(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
