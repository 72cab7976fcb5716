"""Has a language make a program, unless the cache has it."""

import marshal
from collections.abc import Callable
from typing import Any, NamedTuple

from interp.bytecode.builder import Builder
from interp.bytecode.errors import CompileError
from interp.bytecode.program import Program
from interp.bytecode.source_files import check_size, refusal
from interp.bytecode.source_text import clean_file_name, clean_text
from interp.bytecode.verifier import verify
from interp.embedding import registry
from interp.embedding.registry import blaming
from interp.language import Language


class Recipe:
    """A program that is yet to be made, with all that it depends on besides its language."""

    def __init__(self, make: Callable[[], Builder | Program], *inputs: Any) -> None:
        if not callable(make):
            raise TypeError(f"{make!r} is not callable")
        try:
            self.key = marshal.dumps(inputs, 2)  # later versions also record what is shared
        except ValueError:
            kinds = "None, numbers, strings or bytes, or lists, tuples or dicts of those"
            raise TypeError(f"the inputs of a cached program must be {kinds}") from None
        self.make, self.inputs = make, inputs
        self.given_file: str | None = None  # one whose text is known to be among the inputs
        self.checked: set[bytes] = set()  # lists of modules that are known to be unchanged

    def covers(self, program: Program, file: str) -> bool:
        """Whether the inputs stand for one of the program's sources, so it needn't be read."""
        is_quoted = file == program.file and program.sources[file] in self.inputs
        return is_quoted or file == self.given_file or file.startswith("<")

    def program(self, language: Language, cache: bool) -> Program:
        if not (cache and language.cacheable):
            return self._make(language)
        from interp.embedding.stored_programs import remembered

        return remembered(lambda: self._make(language), language, self)

    def _make(self, language: Language) -> Program:
        with blaming(language, "compile"):
            made = self.make()
            program = made.build() if isinstance(made, Builder) else made
            if not isinstance(program, Program):
                raise TypeError(f"it gave {made!r:.60}, not a Builder or a Program")
            return program


class Compiled(NamedTuple):
    """A program and its language, which any number of VMs can load."""

    program: Program
    lang: str | Language


def precompile(text: str, *, lang: str | Language = "lox", file: str = "<string>") -> Compiled:
    """Compile and verify source text, without a VM."""
    if not isinstance(text, str):
        raise TypeError(f"the text must be a str, not {type(text).__name__}")
    program = compile_source(
        text, file, registry.make(registry.find(lang)) if isinstance(lang, str) else lang
    )
    verify(program)
    return Compiled(program, lang)


def compile_source(
    text: str,
    file: str,
    language: Language,
    cache: bool = False,
    is_entry: bool = False,
    is_file: bool = False,
    is_expression: bool = False,
) -> Program:
    check_size(len(text), file)
    text, front_end = clean_text(text), language.compile_file if is_file else language.compile
    if is_entry or is_expression:
        front_end = language.compile_entry if is_entry else language.compile_expression

    def make() -> Builder | Program:
        try:
            return front_end(text, file)
        except CompileError as error:
            error.sources.setdefault(clean_file_name(file), text)  # for `pretty` to quote
            raise
        except RecursionError as error:
            raise refusal(file, 0, "the program is nested too deeply to compile") from error

    recipe = Recipe(make, text, file, is_entry, is_file, is_expression)
    recipe.given_file = clean_file_name(file)
    return recipe.program(language, cache)
