"""The Lox front end, and the worked example of how to target the VM.

scanner -> parser (with scopes) -> tree -> codegen -> Builder

The linker takes each file through these, and names its globals between the parser and codegen.
"""

import gc
import sys
from _thread import allocate_lock

from interp.bytecode.program import Program
from interp.bytecode.source_text import clean_text
from interp.lox.cursor import MAX_NESTING
from interp.lox.linker import Linker
from interp.lox.names import Session

__all__ = ["Session", "compile_lox"]

_FRAMES_PER_LEVEL = 16  # more than the parser or the code generator ever needs
_recursion_limit_lock = allocate_lock()


def compile_lox(
    text: str,
    file: str,
    *,
    echo: bool = False,
    imports: bool = False,
    session: Session | None = None,
    is_expression: bool = False,
) -> Program:
    """Compile a program, or raise CompileError.

    With `echo`, a top-level expression statement prints its value unless that is nil. Only with
    `imports` may the program read other files, which it finds by their paths from `file`. It starts
    with what a `session` has imported, and adds to that. If the text `is_expression`, the
    program returns its value.
    """
    try:
        return _compile(text, file, echo, imports, session, is_expression)
    except RecursionError:
        pass
    # What nests too deeply must not depend on the caller's stack, so try again with room for the
    # most that we allow. The limit belongs to the whole process, so this is a last resort.
    with _recursion_limit_lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + MAX_NESTING * _FRAMES_PER_LEVEL)
        try:
            return _compile(text, file, echo, imports, session, is_expression)
        finally:
            sys.setrecursionlimit(limit)


def _compile(
    text: str, file: str, echo: bool, imports: bool, session: Session | None, is_expression: bool
) -> Program:
    # Nothing made here is garbage yet, and looking for some would nearly double the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return Linker(clean_text(text), file).program(echo, imports, session, is_expression)
    finally:
        if was_collecting:
            gc.enable()
