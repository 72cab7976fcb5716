"""The escapes of an `e"..."` string."""

import re

_SIMPLE = {"n": "\n", "t": "\t", "r": "\r", "0": "\0", "e": "\x1b", "\n": ""}
_SIMPLE |= {mark: mark for mark in "\\\"'"}
_ESCAPE = r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,6})\}|(0[0-9]|[\s\S]))"
_HELP = {
    "x": r"Expect two hex digits after '\x'.",
    "u": r"Expect four hex digits after '\u', or up to six in braces.",
    "0": r"There are no octal escapes; use '\x'.",
}


class BadEscape(Exception):
    pass


def unescape(text: str) -> bytes:
    try:
        return re.sub(_ESCAPE, _meaning, text).encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise BadEscape("A string must fit UTF-8.") from None


def _meaning(escape: re.Match[str]) -> str:
    byte, short, braced, other = escape.groups()
    if byte:
        return bytes.fromhex(byte).decode(errors="surrogateescape")
    if other in _SIMPLE:
        return _SIMPLE[other]
    if other:
        raise BadEscape(_HELP.get(other[0], f"Unknown escape '{escape[0]}'."))
    code = int(short or braced, 16)
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        raise BadEscape(f"'{escape[0]}' is not a Unicode character.")
    return chr(code)
