"""The parser's place in the tokens, and how it reports errors and recovers from them.

After an error the parser carries on in panic, reporting nothing more until it finds the start of
a statement. This follows clox, so the two report the same errors.
"""

from interp.bytecode.errors import CompileError, Diagnostic
from interp.lox.scanner import Tokens

MAX_NESTING = 500

_STATEMENT_STARTS = frozenset(("class", "fun", "var", "for", "if", "while", "print", "return"))


class Cursor:
    def __init__(self, source: str, file: str, nesting: int = 0) -> None:
        """An imported file starts with the nesting of its `import`."""
        self.source = source
        self.file = file
        self.is_imported = nesting > 0
        self.errors: list[Diagnostic] = []
        self.panic = False
        self.nesting = nesting
        self.tokens = Tokens(source)
        self._all = self.tokens.all
        self.current = 0  # the next token to be consumed
        self.kind, self.current_text, self._current_line = "start", "", 1
        self.advance()

    def advance(self) -> None:
        self.previous = token = self.current
        self.text = self.current_text
        self.line = self._current_line  # an op has the line of its last token
        while self.kind != "end":
            self.current = token = token + 1
            self.kind, self.current_text, lines = self._all[token]
            if lines:
                self._current_line += lines
            if self.kind != "error":
                return
            self.error(self.current_text, token)

    def match(self, kind: str) -> bool:
        if self.kind != kind:
            return False
        self.advance()
        return True

    def expect(self, kind: str, message: str) -> None:
        if self.kind == kind:
            self.advance()
        else:
            self.error(message, self.current)

    def match_word(self, word: str) -> bool:
        """For a word that is a keyword only here."""
        return self.current_text == word and self.match("name")

    def peek(self, distance: int = 1) -> tuple[str, str, int]:
        """A token after the current one."""
        return self._all[min(self.current + distance, len(self._all) - 1)]

    def descend(self) -> None:
        """Count a level of nesting. The caller takes it off again."""
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise self.too_deep()

    def too_deep(self) -> CompileError:
        self.error(f"Can't nest more than {MAX_NESTING} levels deep.", self.current)
        return self.failure()

    def error(self, message: str, token: int | None = None) -> None:
        """Report an error at a token, by default the one just consumed."""
        if self.panic:
            return
        self.panic = True
        token = token or self.previous
        kind, text, _ = self._all[token]
        line = self._current_line - sum(it[2] for it in self._all[token + 1 : self.current + 1])
        offset = self.tokens.offset(token)
        where = {"end": " at end", "error": ""}.get(kind, f" at '{text}'")
        heading = f"[line {line}] Error" + f" in {self.file}" * self.is_imported + where
        # The caret goes where the token starts, which for a string may be an earlier line.
        if self.source.startswith(('"', 'e"'), offset):
            line -= self.source.count("\n", offset, offset + len(text) if where else None)
        column = offset - self.source.rfind("\n", 0, offset)
        self.errors.append(Diagnostic(self.file, line, column, message, heading))

    def recover(self) -> None:
        self.panic = False
        while self.kind != "end" and self.kind not in _STATEMENT_STARTS:
            if self._all[self.previous][0] == ";":
                return
            self.advance()

    def failure(self) -> CompileError:
        return CompileError(self.errors, {self.file: self.source})
