"""SOM, the Simple Object Machine's dialect of Smalltalk. It uses only the VM's public API.

scanner -> parser -> tree -> methods and classes (the code generator) -> Builder. `runtime` loads
classes while the guest runs, and `primitives.som` has what the library leaves to the VM.
"""

import os
from collections.abc import Iterable
from typing import Any

from interp import VM, Builder, CompileError, Language, RunError, TracebackLine
from interp.som import classes, parser
from interp.som.class_path import ClassPath
from interp.som.runtime import Runtime, describe

__all__ = ["Som"]


class Som(Language):
    """A class, which is run, or else statements, whose last value is the result."""

    name, suffixes = "som", (".som",)
    options = {
        "class_path": {
            "metavar": "DIR:DIR",
            "help": "where to find classes, and among them SOM's standard library (default: .)",
        }
    }
    cacheable = False  # a program depends on what is absent from the path. Its classes are cached.

    def __init__(self, class_path: str | Iterable[str | os.PathLike[str]] = ".") -> None:
        folders = class_path.split(os.pathsep) if isinstance(class_path, str) else class_path
        self.class_path = [os.fspath(each) or "." for each in folders]

    def set_up(self, vm: VM) -> None:
        Runtime(vm, self, ClassPath(self.class_path))

    def compile(self, text: str, file: str) -> Builder:
        return self._compile(text, file, [])

    def compile_file(self, text: str, file: str) -> Builder:
        is_stdin = file.startswith("<")
        return self._compile(text, file, [] if is_stdin else [os.path.dirname(file) or "."])

    def compile_entry(self, text: str, file: str) -> Builder:
        return self._compile(text, file, [], is_entry=True)

    def compile_expression(self, text: str, file: str) -> Builder:
        return self.compile(text, file)  # as an entry would print its value

    def _compile(self, text: str, file: str, folders: list[str], is_entry: bool = False) -> Builder:
        path = ClassPath([*folders, *self.class_path])
        path.check_library()
        with parser.not_too_deep(file):
            if parser.is_class(text) or folders:
                parsed = parser.parse_class(text, file)
                inherited = path.inherited_by(parsed.heading)
                return classes.program(parsed, inherited, folders, runs=not is_entry)
            return classes.script(parser.parse_statements(text, file), file, text, is_entry)

    def is_unfinished(self, text: str, error: CompileError) -> bool:
        return parser.AT_THE_END in error.diagnostics[0].message

    def show(self, vm: VM, value: Any) -> str:
        if type(value) is int:  # which may be too big to pass back
            return super().show(vm, value) if value.bit_length() < 64 else f"{value}"
        return str(vm.call(vm.field(vm.handle("som::system"), "_show:"), value))

    def describe_frame(self, frame: TracebackLine) -> str:
        place = ":".join(map(str, filter(None, (frame.file, frame.line, frame.column))))
        return f"  in {frame.name} ({place})"

    def describe_error(self, error: RunError) -> str:
        return describe(error.message, error.traceback)
