"""SOM's text to tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

OPERATOR = r"[-~&|*/\\+=><,@%]+"
_TOKEN = r"""(?:\s+|"[^"]*")*+(?:
      (?P<keyword>NAME:(?!=))
    | (?P<name>NAME)
    | (?P<number>[0-9]+(?:\.[0-9]+)?)
    | (?P<string>STRING)
    | (?P<symbol>\#(?:STRING|(?:NAME:)+|NAME|OPERATOR))
    | (?P<separator>-{4,})
    | (?P<operator>OPERATOR)
    | (?P<mark>:=|\#\s*\(|[][(){}:^.])
    | (?P<end>\Z)
    | (?P<unknown>.)
)""".replace("STRING", r"'(?:[^'\\]|\\.)*+'").replace("OPERATOR", OPERATOR)
_PATTERNS = {  # only the primitives may have names that start with `_`
    is_trusted: re.compile(_TOKEN.replace("NAME", start + r"\w*+"), re.VERBOSE | re.DOTALL)
    for is_trusted, start in ((False, r"[^\W\d_]"), (True, r"[^\W\d]"))
}


class Token(NamedTuple):
    kind: str  # a mark's is its own text
    text: str
    line: int
    column: int


def scan(text: str, is_trusted: bool = False) -> Iterator[Token]:
    """Ends with a token of the kind `end`."""
    line, line_start, counted = 1, 0, 0
    for match in _PATTERNS[is_trusted].finditer(text):
        kind = match.lastgroup or ""
        start, word = match.start(kind), match[kind]
        if newlines := text.count("\n", counted, start):
            line, line_start = line + newlines, text.rindex("\n", counted, start) + 1
        counted = start
        yield Token(
            "".join(word.split()) if kind == "mark" else kind, word, line, start - line_start + 1
        )
