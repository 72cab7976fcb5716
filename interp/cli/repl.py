"""A prompt. Each entry is a program of its own, which sees the globals of those before it."""

import sys
from contextlib import suppress
from itertools import count

from interp.bytecode.errors import CompileError
from interp.bytecode.program import Program
from interp.cli.exits import compile_error_in
from interp.embedding.compiling import compile_source
from interp.embedding.conversion import encode
from interp.embedding.registry import blaming
from interp.errors import GuestExit, RunError
from interp.language import Language
from interp.vm import VM


def repl(vm: VM, lang: str | Language = "lox") -> None:
    """Ends at the end of the input, or with GuestExit."""
    with suppress(ImportError):
        import readline  # noqa: F401  (importing it gives `input` editing and history)
    language = vm.languages.choose(lang)
    vm.languages.enter(language, is_nested=False)
    print(f"{type(language).__name__}. Ctrl-D leaves.", file=sys.stderr)
    for number in count(1):
        try:
            value = vm.run(read_entry(language, f"<entry {number}>"), lang=language)
            if value is not None:
                with vm.interruptible():
                    vm.console.write(encode(vm.text(value)) + b"\n")
        except EOFError:
            print(file=sys.stderr)
            return
        except KeyboardInterrupt as stop:
            if stop.args and stop.args[0] != vm.signals[0]:  # SIGTERM ends the session too
                raise
            print("\nInterrupted.", file=sys.stderr)
        except GuestExit:
            raise
        except CompileError as error:
            print(error.pretty(), file=sys.stderr)
        except RunError as error:
            refusal = compile_error_in(error)
            print(refusal.pretty() if refusal else error.with_notes(), file=sys.stderr)


def read_entry(language: Language, file: str) -> Program:
    """Read lines until they make a program."""
    text = input("> ")
    while True:
        try:
            return compile_source(text, file, language, is_entry=True)
        except CompileError as error:
            with blaming(language, "is_unfinished"):
                if text.endswith("\n\n") or not language.is_unfinished(text, error):
                    raise
        text += "\n" + input("... ")
