"""Globals, and the assumptions that compiled code makes of them and of classes."""

from enum import IntEnum

from interp.lowering import Embedded, Struct, Value
from interp.native.heap.state import Root
from interp.native.types import Type


class Assumption(Struct):
    """A fact that compiled code may rely on without checking. Once broken, it stays so."""

    broken: bool
    watched: bool  # some installed unit relies on it


class Mutability(IntEnum):
    """How often a global has been written."""

    UNSET = 0
    CONSTANT = 1
    VARIABLE = 2


class Global(Root):
    keeps_first_value: Embedded[Assumption]
    state: Mutability
    name: Value
    type: Type  # of the first value...
    target: int  # ...and its Code, if it is a closure, or else the value unless that can move
