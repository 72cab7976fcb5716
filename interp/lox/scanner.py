"""Lox source to tokens."""

import re
from functools import cache, cached_property
from itertools import accumulate
from operator import sub
from sys import intern

_FIXED = {
    text: intern(text)  # so that the parser's comparisons go by identity
    for text in (
        "and class else false for fun if nil or print return super this true var while "
        "( ) { } [ ] , . : ; + - * / % ! != = == < <= > >= += -= *= /= %="
    ).split()
}
_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
_BY_FIRST_CHARACTER = (
    dict.fromkeys(_LETTERS, "name") | dict.fromkeys("0123456789", "number") | {'"': "string"}
)
_SPACES = " \t\r\n"
_GAP = r"[ \t\r\n]*+(?://[^\n]*+[ \t\r\n]*+)*+"
_NAME = r'(?!e")[A-Za-z_][A-Za-z_0-9]*'
_NUMBER = r"[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_ESCAPED = r'e"(?:[^"\\]++|\\[\s\S]?)*+'  # without its closing quote
_PIECE = re.compile(rf'{_GAP}(?:{_NAME}|{_NUMBER}|"[^"]*"?|[-+*/%!=<>]=|{_ESCAPED}"?|.|\Z)')


class Tokens:
    """A token is an index into `all`, which holds what `_read` gives. Token 0 precedes the text.

    A keyword's or operator's kind is its text. The other kinds are "name", "number", "string",
    "escaped" for a string with escapes, "end" and "error", whose text is the message. As in clox, a
    string is on the line where it ends.
    """

    def __init__(self, source: str) -> None:
        self._source = source
        # A piece is a token with the gap before it. Few differ, so each is read only once.
        self.all = [("start", "", 0), *map(cache(_read), _PIECE.findall(source))]

    @cached_property
    def _offsets(self) -> list[int]:
        """Only errors need these, and the pieces would take more memory than the tree."""
        pieces = _PIECE.findall(self._source)
        ends = accumulate(map(len, pieces))
        return [0, *map(sub, ends, map(len, map(cache(_without_gap), pieces)))]

    def offset(self, token: int) -> int:
        """Where it starts in the source."""
        return self._offsets[token]


def _without_gap(piece: str) -> str:
    text = piece.lstrip(_SPACES)
    return re.sub(_GAP, "", text, count=1) if text[:2] == "//" else text


def _read(piece: str) -> tuple[str, str, int]:
    """A token's kind and text, and how many lines it is past the one before."""
    text, lines = piece.lstrip(_SPACES), piece.count("\n")
    if "//" in text:
        text = _without_gap(text)
    if text in _FIXED:
        return _FIXED[text], text, lines
    kind = _BY_FIRST_CHARACTER.get(text[0]) if text else "end"
    if kind is None:
        return "error", "Unexpected character.", lines
    if text[:2] == 'e"':
        kind = "escaped"
    if (
        kind == "string"
        and text.count('"') < 2
        or kind == "escaped"
        and re.fullmatch(_ESCAPED, text)
    ):
        return "error", "Unterminated string.", lines
    return kind, text, lines
