"""The parser's place in the tokens, and how it reports errors and recovers from them.

After an error the parser carries on in panic, reporting nothing more until it finds the start of
a statement. This follows clox, so the two report the same errors.
"""

from interp.bytecode.errors import CompileError, Diagnostic
from interp.lox.scanner import Token, scan

MAX_NESTING = 500

_STATEMENT_STARTS = frozenset(("class", "fun", "var", "for", "if", "while", "print", "return"))


class Cursor:
    def __init__(self, source: str, file: str) -> None:
        self.source = source
        self.file = file
        self.errors: list[Diagnostic] = []
        self.panic = False
        self.nesting = 0
        self.tokens = scan(source)
        self.index = -1
        self.current: Token = ("start", "", 1, 0)
        self.kind = "start"  # of the current token, which is the next to be consumed
        self.advance()

    def advance(self) -> None:
        self.previous = self.current
        _, self.text, self.line, _ = self.previous  # an op has the line of its last token
        while self.kind != "end":
            self.index += 1
            self.current = self.tokens[self.index]
            self.kind = self.current[0]
            if self.kind != "error":
                break
            self.error(self.current[1], self.current)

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
        return self.tokens[self.index + 1][0]

    def descend(self) -> None:
        """Count a level of nesting. The caller takes it off again."""
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            self.error(f"Can't nest more than {MAX_NESTING} levels deep.", self.current)
            raise self.failure()

    def error(self, message: str, token: Token | None = None) -> None:
        """Report an error at a token, by default the one just consumed."""
        if self.panic:
            return
        self.panic = True
        kind, text, line, offset = token or self.previous
        where = {"end": " at end", "error": ""}.get(kind, f" at '{text}'")
        heading = f"[line {line}] Error{where}"
        # The caret goes where the token starts, which for a string may be an earlier line.
        if self.source.startswith('"', offset):
            line -= self.source.count("\n", offset, offset + len(text) if where else None)
        column = offset - self.source.rfind("\n", 0, offset)
        self.errors.append(Diagnostic(self.file, line, column, message, heading))

    def recover(self) -> None:
        self.panic = False
        while self.kind != "end" and self.previous[0] != ";" and self.kind not in _STATEMENT_STARTS:
            self.advance()

    def failure(self) -> CompileError:
        return CompileError(self.errors, {self.file: self.source})
