"""The syntax tree.

One pass is not enough: whether a variable needs a cell is known only at the end of its scope.
Most of Lox is "evaluate these, then run one op", so most nodes are an Apply. A block is a list.
"""

from __future__ import annotations

from collections.abc import Sequence

from interp.bytecode.builder import Local, Operand


class Variable:
    """A local variable. Globals are only names."""

    __slots__ = (
        *("assigned", "captured", "function", "local", "name", "ready", "scope", "shadows"),
        "thrown",
    )

    def __init__(self, name: str, function: int = 0, scope: int = 0, shadows: int = 0) -> None:
        self.name = name
        self.function = function  # how many functions enclose the declaration
        self.scope = scope  # how many scopes do
        self.shadows = shadows  # how many variables of the same name it hides
        self.ready = True  # false inside its own initializer
        self.captured = False
        self.assigned = False
        self.thrown = False  # as it stands, by its own function
        self.local: Local | None = None  # the code generator gives it one where it is defined

    @property
    def in_cell(self) -> bool:
        """A copy of a variable that never changes is as good as the variable."""
        return self.captured and self.assigned


class Node:
    __slots__ = ("line",)
    line: int


class Apply(Node):
    """Evaluate the inputs in order, then run an op."""

    __slots__ = ("inputs", "op", "operands")

    def __init__(
        self, line: int, op: str, inputs: Sequence[Node], operands: tuple[Operand, ...] = ()
    ) -> None:
        self.line, self.op = line, op
        self.inputs, self.operands = inputs, operands


class Read(Node):
    __slots__ = ("variable",)

    def __init__(self, line: int, variable: Variable) -> None:
        self.line, self.variable = line, variable


class Assign(Node):
    """The target is the expression that would read the same place."""

    __slots__ = ("target", "value")

    def __init__(self, line: int, target: Read | Apply, value: Node) -> None:
        self.line, self.target, self.value = line, target, value


class OldValue(Node):
    """What `+=` reads from a field or an item, whose object and key are on the stack already."""

    __slots__ = ("target",)

    def __init__(self, line: int, target: Apply) -> None:
        self.line, self.target = line, target


class Logical(Node):
    """A run of `or`, which stops at a truthy term, or of `and`, which stops at a falsy one."""

    __slots__ = ("stops_at", "terms")

    def __init__(self, line: int, stops_at: bool, terms: list[Node]) -> None:
        self.line, self.stops_at, self.terms = line, stops_at, terms


class LongList(Node):
    """A list literal too long for the stack."""

    __slots__ = ("items",)
    APPEND = "(append)"  # a global that no Lox program can name

    def __init__(self, line: int, items: list[Node]) -> None:
        self.line, self.items = line, items


class MapLiteral(Node):
    __slots__ = ("entries",)

    def __init__(self, line: int, entries: list[tuple[Node, Node]]) -> None:
        self.line, self.entries = line, entries


class Function(Node):
    __slots__ = ("body", "name", "owner", "params")

    def __init__(self, line: int, name: str, params: list[Variable], body: list[Node]) -> None:
        self.line, self.name, self.params, self.body = line, name, params, body
        self.owner = ""  # a method's class


class Script(Node):
    """The top-level code of an imported file, as a function."""

    __slots__ = ("body", "file")

    def __init__(self, line: int, file: str, body: list[Node]) -> None:
        self.line, self.file, self.body = line, file, body


class Discard(Node):
    """An expression used as a statement."""

    __slots__ = ("value",)

    def __init__(self, line: int, value: Node) -> None:
        self.line, self.value = line, value


class Define(Node):
    __slots__ = ("value", "variable")

    def __init__(self, line: int, variable: Variable, value: Node) -> None:
        self.line, self.variable, self.value = line, variable, value


class If(Node):
    """A whole chain of `else if`, as conditions and their bodies."""

    __slots__ = ("arms", "otherwise")

    def __init__(
        self, line: int, arms: list[tuple[Node, list[Node]]], otherwise: list[Node]
    ) -> None:
        self.line, self.arms, self.otherwise = line, arms, otherwise


class Loop(Node):
    __slots__ = ("body", "condition", "increment")

    def __init__(self, line: int, condition: Node, body: list[Node], increment: list[Node]) -> None:
        self.line, self.condition, self.body, self.increment = line, condition, body, increment


class Leave(Node):
    """`break` or `continue`."""

    __slots__ = ("keyword",)

    def __init__(self, line: int, keyword: str) -> None:
        self.line, self.keyword = line, keyword


class Try(Node):
    """Its line is that of the word `try`."""

    __slots__ = ("body", "catch_line", "handler", "variable")

    def __init__(
        self, line: int, body: list[Node], catch_line: int, variable: Variable, handler: list[Node]
    ) -> None:
        self.line, self.body = line, body
        self.catch_line, self.variable, self.handler = catch_line, variable, handler


class Finally(Node):
    """Its line is that of the word `try`. A `catch` is a Try in its body."""

    __slots__ = ("body", "cleanup", "cleanup_line")

    def __init__(self, line: int, body: list[Node], cleanup_line: int, cleanup: list[Node]) -> None:
        self.line, self.body = line, body
        self.cleanup_line, self.cleanup = cleanup_line, cleanup


def constant(line: int, value: Operand) -> Apply:
    return Apply(line, "push", (), (value,))


def load_global(line: int, name: str) -> Apply:
    return Apply(line, "load_global", (), (name,))


def runs_on(block: list[Node]) -> bool:
    """False if the block plainly never reaches its end, so that nothing need follow it."""
    last = block[-1] if block else None
    return not (type(last) is Leave or type(last) is Apply and last.op in ("ret", "throw"))
