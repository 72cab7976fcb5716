"""Assembly and Lox, as languages. A run from the cache imports neither front end."""

from functools import cached_property
from typing import TYPE_CHECKING

from interp.bytecode.errors import CompileError
from interp.bytecode.program import Program
from interp.errors import TracebackLine
from interp.language import Language

if TYPE_CHECKING:
    from interp.lox import Session


class Assembly(Language):
    """The VM's ops, as text. A file that no other language claims is this."""

    name, suffixes = "asm", (".txt",)

    def compile(self, text: str, file: str) -> Program:
        from interp.bytecode.assembler import assemble

        return assemble(text, file)


class Lox(Language):
    """The language of Crafting Interpreters, with extensions."""

    name, suffixes = "lox", (".lox",)
    explains_errors = True

    def compile(self, text: str, file: str) -> Program:
        from interp.lox import compile_lox

        return compile_lox(text, file)

    def compile_file(self, text: str, file: str) -> Program:
        from interp.lox import compile_lox

        return compile_lox(text, file, imports=True)

    @cached_property
    def _session(self) -> "Session":
        from interp.lox import Session

        return Session()

    def compile_entry(self, text: str, file: str) -> Program:
        """The last semicolon may be left out."""
        from interp.lox import compile_lox

        try:
            return compile_lox(text, file, echo=True, imports=True, session=self._session)
        except CompileError as error:
            try:
                return compile_lox(
                    text + "\n;", file, echo=True, imports=True, session=self._session
                )
            except CompileError:
                raise error from None

    def compile_expression(self, text: str, file: str) -> Program:
        from interp.lox import compile_lox

        return compile_lox(text, file, is_expression=True)

    def is_unfinished(self, text: str, error: CompileError) -> bool:
        first = error.diagnostics[0]
        is_cut = first.heading.endswith(" at end") or first.message == "Unterminated string."
        return is_cut and " Error in " not in first.heading  # as for an imported file

    def describe_frame(self, frame: TracebackLine) -> str:
        text = f"[line {frame.line}] in {frame.name}" + ("" if frame.is_main else "()")
        return f"{text} ({frame.file})" if frame.is_imported else text
