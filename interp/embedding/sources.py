"""Turns a file or a text into a program, importing only the front end that it needs."""

import io
import os
from typing import BinaryIO

from interp.bytecode.errors import CompileError, Diagnostic
from interp.bytecode.program import Program
from interp.bytecode.source_text import clean_file_name

MAX_SOURCE = 64 << 20  # bytes


def language_of(path: str | os.PathLike[str]) -> str:
    return "lox" if os.fspath(path).lower().endswith(".lox") else "asm"


def read_source(stream: BinaryIO, file: str) -> str:
    data = stream.read(MAX_SOURCE + 1)
    _check_size(len(data), file)
    try:
        return io.StringIO(data.decode(), newline=None).read()
    except UnicodeDecodeError as error:
        line = len(data[: error.start + 1].splitlines())
        raise _refusal(file, line, "the text is not UTF-8; save it as UTF-8") from None


def compile_source(text: str, file: str, lang: str, cache: bool = False) -> Program:
    _check_size(len(text), file)
    if cache:
        from interp.embedding.stored_programs import remembered

        return remembered(lambda: compile_source(text, file, lang), text, file, str(lang))
    if lang == "lox":
        from interp.lox import compile_lox

        return compile_lox(text, file)
    if lang == "asm":
        from interp.bytecode.assembler import assemble

        return assemble(text, file)
    raise ValueError(f"lang must be 'lox' or 'asm', not {lang!r}")


def _check_size(size: int, file: str) -> None:
    if size > MAX_SOURCE:
        raise _refusal(file, 0, f"the text is longer than the limit of {MAX_SOURCE >> 20} MiB")


def _refusal(file: str, line: int, message: str) -> CompileError:
    return CompileError([Diagnostic(clean_file_name(file), line, 0, message)])
