"""Names for what differs from run to run. Code holds no address until it is linked."""

from enum import StrEnum, auto
from typing import Any, NamedTuple

UNIT_NAME = "unit"  # the symbol that each unit's code defines


class RefKind(StrEnum):
    """What a ref's target is, and the word that it stands for."""

    STEP = auto()  # a Place: the address of its Step
    CODE = auto()  # a LoadedSub: the address of its Code
    LINK = auto()  # a LoadedSub and a Signature: the address of their Link
    GLOBAL = auto()  # a name: the address of its Global
    ASSUMPTION = auto()  # a global's name, or a KnownTable: the address of its Assumption
    STRING = auto()  # bytes: the interned string
    BIG = auto()  # an int: the big integer
    SYMBOL = auto()  # a name: the symbol
    BUILTIN = auto()  # a name: the built-in that the VM started with
    TABLE = auto()  # a KnownTable: the address of its MethodTable
    SHAPE = auto()  # a KnownShape: its key
    HEADER = auto()  # a KnownShape: the header of an instance that has it
    FUNCTION = auto()  # the symbol of a native function: its address
    THREAD = auto()  # nothing: the address of the Thread
    CHARACTERS = auto()  # nothing: the address of the one-byte strings
    DATA = auto()  # nothing: the address of the unit's own tables


class Ref(NamedTuple):
    kind: RefKind
    target: Any = None

    def __str__(self) -> str:
        if self.kind is RefKind.BIG:
            return f"{self.kind}({self.target:#x})"  # decimal has a limit on its digits
        target = self.target[0] if self.kind is RefKind.LINK else self.target
        text = repr(target)[1:] if isinstance(target, bytes) else "" if target is None else target
        return f"{self.kind}({text})"
