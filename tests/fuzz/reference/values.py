"""The reference's values, how they print, and the ways that a program stops."""

import re
from dataclasses import dataclass, field
from typing import Any

from interp.bytecode.literals import Symbol
from interp.bytecode.program import Sub

MAX_SIZE = 1_000_000  # of a string or a list


class TooBig(Exception):
    """The program needs more memory than a test should use."""


class Stop(Exception):
    """Ends the program, whatever `try` is open."""

    def __init__(self, value):
        self.value, self.trace = value, []


class Throw(Stop):
    pass


class Error(Throw):
    """An op has failed. Its pattern has `%1` and `%2` for the values."""

    def __init__(self, pattern, values):
        self.pattern, self.values = pattern.encode(), [show(each, brief=True) for each in values]
        super().__init__(self.worded(self.pattern))

    def worded(self, pattern):
        return re.sub(rb"%([12])", lambda it: [*self.values, b"", b""][int(it[1]) - 1], pattern)


def fail(pattern, *values):
    raise Error(pattern, values)


def need(kind, value, complaint):
    return value if type(value) is kind else fail(complaint)


# Values. The rest are None, bool, int, float, bytes and Symbol.


class List(list):
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__


class Map(dict):
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__


@dataclass(eq=False)
class Cell:
    value: Any


@dataclass(eq=False)
class Closure:
    sub: Sub
    captures: list


@dataclass(eq=False)
class Class:
    name: str
    methods: dict = field(default_factory=dict)
    declared: dict = field(default_factory=dict)  # each field's default
    stand_in: Any = None  # an instance of its metaclass
    identity: Any = field(default_factory=object)  # which its copies in other threads share


@dataclass(eq=False)
class Instance:
    owner: Class
    fields: dict = field(default_factory=dict)


@dataclass(eq=False)
class Bound:
    receiver: Any
    method: Closure


@dataclass(eq=False)
class Builtin:
    name: str
    function: Any
    expects: str
    tests: tuple  # one for each argument
    optional: int = 0


@dataclass(eq=False)
class Pending:
    tag: Any  # None, unless it is an escape
    value: Any
    trace: list


@dataclass(eq=False)
class Coroutine:
    function: Any
    status: bytes = b"new"
    frames: list = field(default_factory=list)  # while it is suspended


@dataclass(eq=False)
class Channel:
    capacity: float
    queue: Any
    taken: int = 0
    is_closed: bool = False


@dataclass(eq=False)
class Thread:
    spawner: Any
    parcel: Any = None  # of its result or its error, once it has ended
    threw: bool = False
    is_awaited: bool = False


TYPE_NAMES = {
    **{type(None): "nil", bool: "boolean", int: "number", float: "number", bytes: "string"},
    **{List: "list", Map: "map", Cell: "cell", Class: "class", Instance: "instance"},
    **dict.fromkeys((Closure, Bound, Builtin), "function"),
    **{Symbol: "symbol", Pending: "pending", Coroutine: "coroutine"},
    **{Channel: "channel", Thread: "thread"},
}


def of_type(*types):
    return lambda value: type(value) in types


number, string, a_list, a_map = of_type(int, float), of_type(bytes), of_type(List), of_type(Map)
sized, a_function = of_type(bytes, List, Map), of_type(Closure, Bound, Builtin)
a_channel, a_thread = of_type(Channel), of_type(Thread)


def anything(value):
    return True


def whole(value):
    return number(value) and -(2**63) <= value < 2**63 and value == int(value)


def truthy(value):
    return value is not None and value is not False


def bounded(value):
    if len(value) > MAX_SIZE:
        raise TooBig
    return value


def full_name(sub, name):
    if sub.namespace and name.startswith("::"):
        return name[2:]
    return f"{sub.namespace}::{name}" if sub.namespace and "::" not in name else name


def pending_for(throw, trace):
    """A throw that has come this far, held up."""
    thrown = throw.value
    if type(thrown) is not Pending:
        return Pending(None, thrown, trace)
    if thrown.tag is not None:
        return thrown
    return Pending(None, thrown.value, thrown.trace + trace[1:])  # less the place of the rethrow


def show_double(x):
    mantissa, _, exponent = repr(x).partition("e")
    if exponent and 0 < int(exponent) < 21:
        return mantissa.replace(".", "").ljust(int(exponent) + 1 + (x < 0), "0")
    return repr(x).removesuffix(".0")


def show(value, around=(), brief=False):
    match value:
        case bytes():
            return value
        case List() | Map() if brief or value in around:
            return b"[...]" if a_list(value) else b"{...}"
        case List():
            return bounded(b"[%s]" % b", ".join(show(item, (*around, value)) for item in value))
        case Map():
            pairs = (tuple(show(x, (*around, value)) for x in pair) for pair in value.values())
            return bounded(b"{%s}" % b", ".join(b"%s: %s" % pair for pair in pairs))
        case None:
            text = "nil"
        case bool() | int():
            text = str(value).lower()
        case float():
            text = show_double(value)
        case Closure(sub) | Bound(_, Closure(sub)):
            text = f"<fn {sub.name}>"
        case Class() | Symbol():
            text = value.name
        case Instance(owner):
            text = f"{owner.name} instance"
        case Builtin():
            text = "<native fn>"
        case _:
            text = f"<{TYPE_NAMES[type(value)]}>"
    return text.encode()
