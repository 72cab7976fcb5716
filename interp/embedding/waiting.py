"""Waits for a pipe, a socket or a terminal in a way that a time limit or an interrupt can end."""

import ctypes
import io
import os
import stat
from collections.abc import Callable
from typing import Any

from interp.lowering.engine import process

Check = Callable[[], object]  # it raises once the guest has been told to stop
READABLE, WRITABLE = 1, 4
NAP = 20  # milliseconds between checks
PIECE = 4096  # bytes that a writable pipe takes without blocking
UNREAD_BYTES, PIPE_SIZE = 0x541B, 1032  # FIONREAD and F_GETPIPE_SZ


def wait_until(event: int, file: int, check: Check) -> None:
    """`select` is a shared library, which a short run need not load."""
    wanted = ctypes.c_int64(file | event << 32)
    is_ready = process.poll(ctypes.byref(wanted), 1, 0) > 0
    while not is_ready:  # it checks at every wait, however short, as there may be no end to them
        check()
        is_ready = process.poll(ctypes.byref(wanted), 1, NAP) > 0


def may_block(file: int) -> bool:
    mode = os.fstat(file).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or (stat.S_ISCHR(mode) and os.isatty(file))


def room_in(file: int) -> int:
    """How much a file that is writable takes without blocking."""
    unread = ctypes.c_int(1)
    process.ioctl(file, UNREAD_BYTES, ctypes.byref(unread))
    return PIECE if unread.value else int(max(process.fcntl(file, PIPE_SIZE), PIECE))


def raw_file(stream: Any) -> Any:
    """What does the system calls of an ordinary stream, if they may block. Or else None."""
    if type(stream) is io.TextIOWrapper:
        stream = stream.buffer
    if type(stream) in (io.BufferedReader, io.BufferedWriter, io.BufferedRandom):
        stream = stream.raw
    socket = getattr(stream, "_sock", None)  # one that decrypts, or has a timeout, waits by itself
    is_socket = type(socket).__name__ == "socket" and stream._sock.gettimeout() is None
    return (
        stream if (is_socket or type(stream) is io.FileIO) and may_block(stream.fileno()) else None
    )


def read_patiently(read: Callable[[], Any], raw: Any, check: Check) -> Any:
    """Only a stream knows if it has buffered anything, so the wait goes underneath it meanwhile."""
    name = "read" if getattr(read, "__self__", None) is raw else "readinto"

    def wait_and_read(*arguments: Any) -> Any:
        wait_until(READABLE, raw.fileno(), check)
        return getattr(type(raw), name)(raw, *arguments)

    setattr(raw, name, wait_and_read)
    try:
        return read()
    finally:
        vars(raw).pop(name, None)
