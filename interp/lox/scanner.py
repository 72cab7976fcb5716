"""Lox source to tokens."""

import re

# Kind, text, line and offset. A keyword's or operator's kind is its text. The other kinds are
# "name", "number", "string", "end" and "error", whose text is the message.
Token = tuple[str, str, int, int]


_FIXED = frozenset(
    "and class else false for fun if nil or print return super this true var while "
    "( ) { } [ ] , . ; + - * / % ! != = == < <= > >=".split()
)
_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
_BY_FIRST_CHARACTER = (
    dict.fromkeys(_LETTERS, "name") | dict.fromkeys("0123456789", "number") | {'"': "string"}
)
_GAP_AND_TOKEN = re.compile(
    r"""
    ( (?: [ \t\r\n]+ | //[^\n]* )*+ )
    ( [A-Za-z_][A-Za-z_0-9]* | [0-9]+(?:\.[0-9]+)? | "[^"]*"? | [!=<>]= | . | \Z )
    """,
    re.VERBOSE,
)


def scan(source: str) -> list[Token]:
    tokens: list[Token] = []
    line, offset = 1, 0
    for gap, text in _GAP_AND_TOKEN.findall(source):
        if gap:
            line += gap.count("\n")
            offset += len(gap)
        if text in _FIXED:
            tokens.append((text, text, line, offset))
        elif not text:
            break
        elif (kind := _BY_FIRST_CHARACTER.get(text[0])) is None:
            tokens.append(("error", "Unexpected character.", line, offset))
        elif kind == "string":
            line += text.count("\n")  # as in clox, a string is on the line where it ends
            if text.count('"') == 2:
                tokens.append((kind, text, line, offset))
            else:
                tokens.append(("error", "Unterminated string.", line, offset))
        else:
            tokens.append((kind, text, line, offset))
        offset += len(text)
    tokens.append(("end", "", line, offset))
    return tokens
