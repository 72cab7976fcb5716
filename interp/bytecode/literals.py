"""How assembly spells constants and names, in both directions.

The readers raise ValueError with a message for the program's writer.
"""

import re
from typing import SupportsInt


class Symbol:
    """A name as a value. It equals only the symbol of the same name, and never a string."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __eq__(self, other: object) -> bool:
        return type(other) is Symbol and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"Symbol({self.name!r})"


Constant = bool | int | float | bytes | Symbol | None

_WORDS: dict[str, Constant] = {"nil": None, "true": True, "false": False}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "0": "\0", "\\": "\\", '"': '"'}
_ESCAPED = {character: "\\" + letter for letter, character in _ESCAPES.items()}
_ESCAPE = r"\\(x[0-9a-fA-F]{2}|u\{[0-9a-fA-F]{1,6}\}|.)"
_NUMBER = (
    r"[-+]?(?:(?P<hex>0x[0-9a-f]+)n?|(?P<decimal>[0-9]+)n?"
    r"|(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|nan)"
)


def read_constant(word: str) -> Constant:
    if word.startswith('"'):
        return read_string(word)
    if word.startswith("'") and len(word) > 1:
        return Symbol(read_name(word[1:]))
    lower = word.lower()
    if lower in _WORDS:
        return _WORDS[lower]
    number = re.fullmatch(_NUMBER, lower)
    if not number:
        raise ValueError(f"'{word}' is not a number, a string in double quotes, nil, true or false")
    if not number.lastgroup:
        return float(word)
    if lower.endswith("n"):
        return int(word[:-1], 16) if number["hex"] else int(_decimal(word[:-1]))
    if len(word) < 100:  # Python refuses to convert very long ones
        value = int(word, 16 if number["hex"] else 10)
        if number["hex"] and 2**63 <= value < 2**64:
            return value - 2**64  # masks and hash constants are written as bit patterns
        if fits_word(value):
            return value
    raise ValueError(
        "this integer doesn't fit 64 bits; add 'n' for a big one, or '.0' for a double"
    )


def fits_word(integer: int) -> bool:
    return -(2**63) <= integer < 2**63


def _decimal(integer: int | str) -> SupportsInt:
    """By way of this, `int` and `str` have no limit on the digits."""
    from decimal import Decimal

    return Decimal(integer)


def read_string(word: str) -> bytes:
    if not word.endswith('"'):
        raise ValueError("only the name of a local, capture or sub can have an '@' number")
    pieces = re.split(_ESCAPE, word[1:-1])  # plain text and escapes, by turns
    try:
        return b"".join(_unescape(p) if i % 2 else p.encode() for i, p in enumerate(pieces))
    except UnicodeError:
        raise ValueError("this string holds a surrogate, which UTF-8 can't encode") from None


def _unescape(escape: str) -> bytes:
    if escape in _ESCAPES:
        return _ESCAPES[escape].encode()
    if len(escape) == 1:
        known = r"\n \t \r \0 \\ \" \xHH \u{H...}"
        raise ValueError(f"unknown escape '\\{escape}'; the escapes are {known}")
    if escape[0] == "x":
        return bytes.fromhex(escape[1:])
    if (code := int(escape[2:-1], 16)) > 0x10FFFF:
        raise ValueError(f"'\\{escape}' is past the end of Unicode")
    return chr(code).encode()


def read_name(word: str) -> str:
    try:
        return (read_string(word) if word.startswith('"') else word.encode()).decode()
    except UnicodeError:
        raise ValueError("a name must be valid UTF-8") from None


def read_numbered_name(word: str) -> tuple[str, str]:
    """Split `x@2` into the name that reports show and the number that tells namesakes apart."""
    name, _, number = word.rpartition("@")
    if name and number.isdecimal():
        return read_name(name), number
    return read_name(word), ""


def write_constant(value: Constant) -> str:
    if isinstance(value, bytes):
        return '"' + "".join(map(_escape, value.decode(errors="surrogateescape"))) + '"'
    if isinstance(value, Symbol):
        return "'" + write_name(value.name)
    if isinstance(value, int) and not fits_word(value):
        return f"{_decimal(value)}n"
    return "nil" if value is None else repr(value).lower()


def _escape(character: str) -> str:
    if character in _ESCAPED:
        return _ESCAPED[character]
    if character.isprintable():
        return character
    return "".join(f"\\x{byte:02x}" for byte in character.encode(errors="surrogateescape"))


def write_name(name: str) -> str:
    return name if name.isidentifier() else write_constant(name.encode())
