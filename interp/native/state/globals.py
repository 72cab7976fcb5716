"""Globals, and the assumptions that compiled code makes of them and of classes."""

from enum import IntEnum, auto

from interp.lowering import Embedded, Struct, Value
from interp.native.heap.state import Root
from interp.native.types import TESTED_TYPES, Type


class Assumption(Struct):
    """A fact that compiled code may rely on without checking. Once broken, it stays so."""

    broken: bool
    watched: bool  # some installed unit relies on it


class Mutability(IntEnum):
    """How often a global has been written."""

    UNSET = 0
    CONSTANT = 1
    VARIABLE = 2


class Rule(IntEnum):
    """A language's rules are globals. Before these, each Type has one, which holds its stand-in."""

    TRUE = len(Type)  # Type.BOOLEAN's is for false
    CALL = auto()
    MISSING_METHOD = auto()
    MESSAGES = auto()


def rule_numbers(name: str) -> list[int]:
    """Where the rule that `ops.RULES` calls this is among a language's."""
    if name.upper() in Rule.__members__:
        return [Rule[name.upper()]]
    return [each for each in Type if TESTED_TYPES[name.replace("false", "boolean")] >> each & 1]


def rule_global(namespace: str, name: str) -> str:
    return f"{namespace.partition('::')[0]}::(rule {name})"


class Global(Root):
    keeps_first_value: Embedded[Assumption]
    state: Mutability
    name: Value
    type: Type  # of the first value...
    target: int  # ...and its Code, if it is a closure, or else the value unless that can move
    table: int  # in a rule, its stand-in's MethodTable when that was last looked at
