"""What only the command line gives a guest: the process's stdin, and its files."""

import errno
import os
import stat
import time
from collections.abc import Callable
from typing import Any

from interp.embedding.waiting import READABLE, WRITABLE, Check, wait_until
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


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)


def read_file(path: Any, largest: int, check: Check) -> bytearray:
    if not isinstance(path, str):
        raise GuestError("read_file() expects a path.")
    data, chunk = bytearray(), None
    try:
        with open(path, "rb", buffering=0, opener=_without_waiting) as file:
            while chunk != b"":
                check()
                wait_until(READABLE, file.fileno(), check)
                data += (chunk := file.read(CHUNK)) or b""
                if len(data) > largest:
                    raise LimitError("Out of memory.", "max_heap")
    except (OSError, ValueError) as error:
        raise GuestError(f"Can't read '{path}': {reason(error)}.") from error
    return data


def write_file(path: Any, text: Any, check: Check) -> None:
    from profiler.support.files import check_writable, is_special, replace_file

    if not (isinstance(path, str) and isinstance(text, str)):
        raise GuestError("write_file() expects a path and a string.")
    try:
        data = text.encode(errors="surrogateescape")
        if is_special(path):
            _write_stream(path, memoryview(data), check)
        else:
            check_writable(path)
            replace_file(os.path.realpath(path), data, durable=False)
    except (OSError, ValueError) as error:
        raise GuestError(f"Can't write '{path}': {reason(error)}.") from error


def _write_stream(path: str, data: memoryview, check: Check) -> None:
    """To a device or a pipe, which may have no reader yet."""
    while True:
        try:
            file = open(path, "ab", buffering=0, opener=_without_waiting)
            break
        except OSError as error:
            if error.errno != errno.ENXIO or not stat.S_ISFIFO(os.stat(path).st_mode):
                raise
        check()
        time.sleep(PATIENCE)
    with file:
        while data:
            wait_until(WRITABLE, file.fileno(), check)
            data = data[file.write(data) or 0 :]


def reason(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
