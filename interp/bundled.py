"""Assembly and Lox, as languages. A run from the cache imports neither front end."""

from interp.bytecode.errors import CompileError
from interp.bytecode.program import Program
from interp.errors import TracebackLine
from interp.language import Language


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

    def compile_entry(self, text: str, file: str) -> Program:
        """The last semicolon may be left out."""
        from interp.lox import compile_lox

        try:
            return compile_lox(text, file, echo=True)
        except CompileError as error:
            try:
                return compile_lox(text + "\n;", file, echo=True)
            except CompileError:
                raise error from None

    def is_unfinished(self, text: str, error: CompileError) -> bool:
        first = error.diagnostics[0]
        return first.heading.endswith(" at end") or first.message == "Unterminated string."

    def describe_frame(self, frame: TracebackLine) -> str:
        return f"[line {frame.line}] in {frame.name}" + ("" if frame.is_main else "()")
