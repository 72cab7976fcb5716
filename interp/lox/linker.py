"""Makes one program of a file, the files that it imports, and what they need of the library.

The main file's globals are the VM's own. An imported file's are named `REAL PATH::name`, which
is the same for every program that imports it, so they share its state. A VM runs it again
only if it has changed, or a file that it imports has.
"""

import os
import stat
from functools import partial
from importlib.util import source_hash

from interp.bytecode.builder import Builder
from interp.bytecode.errors import CompileError
from interp.bytecode.program import BUILTIN, Program
from interp.bytecode.source_files import read_stream
from interp.bytecode.source_text import clean_file_name
from interp.lox import desugar, library
from interp.lox.codegen import generate
from interp.lox.imports import CannotImport
from interp.lox.names import Module, Session
from interp.lox.parser import Parser
from interp.lox.tree import Apply, LongList, Node, Script, load_global

SUFFIX = ".lox"  # nothing else is opened, so no error can quote a file that isn't a program


class Linker:
    def __init__(self, text: str, file: str) -> None:
        self.text, self.file = text, file
        self.builder = Builder(file, text)
        self.modules: dict[str, Module] = {}  # by real path
        self.reading: dict[str, Parser] = {}  # the same, outermost first
        self.versions: dict[str, bytes] = {}  # the same
        self.imports: dict[str, list[str]] = {}  # the real paths of what each file imports
        self.free: list[Apply] = []  # in imported files
        self.has_long_list = False

    def program(
        self, echo: bool, imports: bool, session: Session | None, is_expression: bool
    ) -> Program:
        importer = partial(self.load, self.file) if imports else None
        parser = Parser(self.text, self.builder.file, importer)
        names = parser.globals
        if session:
            names.modules, names.imported = dict(session.modules), dict(session.imported)
        if imports:
            self.reading[os.path.realpath(self.file)] = parser
        body = parser.lone_expression() if is_expression else parser.program(echo)
        wanted = {node.operands[0] for node in names.resolve(parser.cursor, "") + self.free}
        for node in self.free:  # the main file's names, and later entries', mustn't hide built-ins
            if session or node.operands[0] in names.declared:
                node.operands = (f"{BUILTIN}::{node.operands[0]!s}",)
        if self.has_long_list or names.has_long_list:
            push = load_global(1, f"{BUILTIN}::push")
            body.insert(0, Apply(1, "store_global", (push,), (LongList.APPEND,)))
        self.reading.clear()
        del parser, names.mentions[:]  # the code can use their memory
        generate(body, self.builder)
        library.add(self.builder, wanted)
        if session:
            session.modules = names.modules
            session.imported = {k: v for k, v in names.imported.items() if k not in names.declared}
        return self.builder.build()

    def load(self, importer: str, written: str, nesting: int) -> tuple[Module, list[Node]]:
        path, real = _locate(importer, written)
        self.imports.setdefault(importer, []).append(real)
        if real in self.modules:
            return self.modules[real], []
        file = clean_file_name(path)
        cursors = [parser.cursor for parser in self.reading.values()]
        if real in self.reading:
            circle = [each.file for each in cursors[list(self.reading).index(real) :]]
            raise CannotImport(f"Import cycle: {' -> '.join([*circle, circle[0]])}.")
        text, prefix = _read(path, file), clean_file_name(real) + "::"
        self.builder.add_source(file, text)
        parser = self.reading[real] = Parser(text, file, partial(self.load, path), nesting)
        outer = cursors[-1]
        try:
            body = parser.program(echo=False)
            self.free += parser.globals.resolve(parser.cursor, prefix)
        except CompileError as error:
            sources = error.sources | {outer.file: outer.source}
            raise CompileError(outer.errors + error.diagnostics, sources) from None
        del self.reading[real]
        self.has_long_list |= parser.globals.has_long_list
        module = self.modules[real] = parser.globals.exports(file, prefix)
        run = Apply(outer.line, "call", (Script(outer.line, file, body),), (0,))
        inner = b"".join(self.versions[each] for each in self.imports.get(path, ()))
        version = self.versions[real] = source_hash(text.encode(errors="surrogatepass") + inner)
        return module, [
            desugar.run_unless_done(outer.line, prefix + "#version", version.hex(), run)
        ]


def _locate(importer: str, written: str) -> tuple[str, str]:
    """The plainest path to the file, for messages, and its real path."""
    if "\0" in written:
        raise CannotImport("A path can't hold a null character.")
    if not written.lower().endswith(SUFFIX):
        written += SUFFIX
    real = os.path.realpath(os.path.join(os.path.dirname(os.path.realpath(importer)), written))
    beside = os.path.join(os.path.dirname(importer), written)
    paths = os.path.normpath(beside), beside, real  # they differ only if there are symbolic links
    return next(path for path in paths if os.path.realpath(path) == real), real


def _read(path: str, file: str) -> str:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe could wait for ever
            raise OSError(0, "Not a regular file")
        with open(path, "rb") as stream:
            return read_stream(stream, file)
    except OSError as error:
        raise CannotImport(f"Can't read '{file}': {error.strerror}.") from None
    except CompileError as error:
        raise CannotImport(f"Can't read {error}.") from None
