"""Reads source files, in the same way for every language."""

import io
import os
from typing import BinaryIO

from interp.bytecode.errors import CompileError, Diagnostic
from interp.bytecode.source_text import clean_file_name

MAX_SOURCE = 64 << 20  # bytes


def read_source(path: str | os.PathLike[str]) -> str:
    """A file's text, with no byte-order mark and with LF line ends. Or else raise CompileError."""
    file = os.fspath(path)
    try:
        with open(file, "rb") as stream:
            return read_stream(stream, file)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise refusal(file, 0, f"can't read the file: {reason}") from error


def read_stream(stream: BinaryIO, file: str) -> str:
    data = stream.read(MAX_SOURCE + 1)
    check_size(len(data), file)
    try:
        return io.StringIO(data.decode(), newline=None).read().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = len(data[: error.start + 1].splitlines())
        raise refusal(file, line, "the text is not UTF-8; save it as UTF-8") from None


def check_size(size: int, file: str) -> None:
    if size > MAX_SOURCE:
        raise refusal(file, 0, f"the text is longer than the limit of {MAX_SOURCE >> 20} MiB")


def refusal(file: str, line: int, message: str) -> CompileError:
    return CompileError([Diagnostic(clean_file_name(file), line, 0, message)])
