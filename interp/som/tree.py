"""SOM's syntax tree. The parser has bound each name to its variable, if it is one."""

from __future__ import annotations

from typing import NamedTuple

from interp import Symbol
from interp.som.scanner import Token


class Block:
    """A method's body, or a block's. One that is *inlined* is code of the function around it."""

    def __init__(self, at: Token, outer: Block | None) -> None:
        self.at, self.outer = at, outer
        self.parameters: list[Variable] = []  # a method's start with `self`
        self.locals: list[Variable] = []
        self.statements: list[Node] = []
        self.is_inlined = self.repeats = False
        self.returns: list[Block] = []  # of a method: the block of each `^` in it

    @property
    def function(self) -> Block:
        block = self
        while block.is_inlined and block.outer:
            block = block.outer
        return block

    def repeats_within(self, outer: Block | None) -> bool:
        block: Block | None = self
        while block and block is not outer and not block.repeats:
            block = block.outer
        return block is not outer


class Variable:
    def __init__(self, name: str, block: Block) -> None:
        self.name, self.block = name, block
        self.uses: list[tuple[Block, bool]] = []  # in order, and whether each sets it

    @property
    def is_shared(self) -> bool:
        """Whether it needs a cell: a closure can copy one that won't change any more."""
        is_captured = may_change = False
        for block, sets in self.uses:
            is_captured |= block.function is not self.block.function
            may_change |= sets and (is_captured or block.repeats_within(self.block))
        return is_captured and may_change


class Literal(NamedTuple):
    at: Token
    value: None | bool | int | float | str | Symbol | list[Literal]


class Name(NamedTuple):
    """A variable, or else a field or a global."""

    at: Token
    variable: Variable | None


class Assignment(NamedTuple):
    at: Token
    target: Name
    value: Node


class Send(NamedTuple):
    at: Token
    receiver: Node
    selector: str
    arguments: list[Node]
    is_inlined: bool  # it is control flow, whose blocks are literal


class Return(NamedTuple):
    at: Token
    value: Node


class Intrinsic(NamedTuple):
    """Only in the primitives: `{op #operand input...}` or `{'global' argument...}`.

    After an op's inputs, `| expression` gives the value if the op fails.
    """

    at: Token
    operands: list[str]
    inputs: list[Node]
    fallback: Node | None


Node = Literal | Name | Assignment | Send | Return | Intrinsic | Block


class Method(NamedTuple):
    at: Token
    selector: str
    body: Block | None  # None for `primitive`


class Side(NamedTuple):
    """What a class says of its instances, or of itself."""

    fields: list[str]
    methods: dict[str, Method]


class Heading(NamedTuple):
    name: Token
    superclass: Token | None
    file: str
    text: str

    @property
    def parent(self) -> str | None:
        name = self.superclass.text if self.superclass else "Object"
        return None if name == "nil" or name == self.name.text == "Object" else name


class Class(NamedTuple):
    heading: Heading
    sides: tuple[Side, Side]  # the instances', and the class's own
