"""The parser's place in the tokens, and how it reports errors and recovers from them.

After an error the parser carries on in panic, reporting nothing more until it finds the start of
a statement. This follows clox, so the two report the same errors.
"""

from interp.bytecode.errors import CompileError, Diagnostic
from interp.lox.scanner import Tokens

MAX_NESTING = 500

_STATEMENT_STARTS = frozenset(("class", "fun", "var", "for", "if", "while", "print", "return"))


class Cursor:
    def __init__(self, source: str, file: str) -> None:
        self.source = source
        self.file = file
        self.errors: list[Diagnostic] = []
        self.panic = False
        self.nesting = 0
        self.tokens = tokens = Tokens(source)
        self._kinds, self._texts, self._lines = tokens.kinds, tokens.texts, tokens.lines
        self.current = 0  # the next token to be consumed...
        self.kind = "start"  # ...and its kind
        self.advance()

    def advance(self) -> None:
        self.previous = token = self.current
        self.text = self._texts[token]
        self.line = self._lines[token]  # an op has the line of its last token
        while self.kind != "end":
            self.current = token = token + 1
            self.kind = kind = self._kinds[token]
            if kind != "error":
                return
            self.error(self._texts[token], token)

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

    def kind_after_current(self) -> str:
        return self._kinds[self.current + 1]

    def current_text(self) -> str:
        return self._texts[self.current]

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
        kind, text, line = self._kinds[token], self._texts[token], self._lines[token]
        offset = self.tokens.offset(token)
        where = {"end": " at end", "error": ""}.get(kind, f" at '{text}'")
        heading = f"[line {line}] Error{where}"
        # The caret goes where the token starts, which for a string may be an earlier line.
        if self.source.startswith('"', offset):
            line -= self.source.count("\n", offset, offset + len(text) if where else None)
        column = offset - self.source.rfind("\n", 0, offset)
        self.errors.append(Diagnostic(self.file, line, column, message, heading))

    def recover(self) -> None:
        self.panic = False
        while self.kind != "end" and self.kind not in _STATEMENT_STARTS:
            if self._kinds[self.previous] == ";":
                return
            self.advance()

    def failure(self) -> CompileError:
        return CompileError(self.errors, {self.file: self.source})
