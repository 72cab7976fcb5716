"""Tokens to a tree. It stops at the first fault."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

from interp import CompileError, Diagnostic, Symbol
from interp.som.scanner import Token, scan
from interp.som.tree import (
    Assignment,
    Block,
    Class,
    Heading,
    Intrinsic,
    Literal,
    Method,
    Name,
    Node,
    Return,
    Send,
    Side,
    Variable,
)

AT_THE_END = "the end of the text"
MAX_PARAMETERS = 254
TOO_MANY = f"there can be at most {MAX_PARAMETERS} arguments"
CONSTANTS = {"nil": None, "true": True, "false": False}
ESCAPES = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f", "0": "\0", "'": "'", "\\": "\\"}
# The messages that are control flow if these of their operands, the receiver first, are literal
# blocks with this many parameters
CONDITIONALS: dict[str, dict[int, int]] = {
    **dict.fromkeys("ifTrue: ifFalse: and: or: && || ifNil: ifNotNil:".split(), {1: 0}),
    **dict.fromkeys("ifTrue:ifFalse: ifNil:ifNotNil: ifNotNil:ifNil:".split(), {1: 0, 2: 0}),
}
LOOPS: dict[str, dict[int, int]] = {
    **dict.fromkeys(["whileTrue:", "whileFalse:"], {0: 0, 1: 0}),
    **dict.fromkeys(["to:do:", "downTo:do:"], {2: 1}),
    **dict.fromkeys(["to:by:do:", "downTo:by:do:"], {3: 1}),
    "timesRepeat:": {1: 0},
}


def fault(heading: Heading, at: Token, message: str) -> CompileError:
    diagnostic = Diagnostic(heading.file, at.line, at.column, message)
    return CompileError([diagnostic], {heading.file: heading.text})


@contextmanager
def not_too_deep(file: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise CompileError([Diagnostic(file, 0, 0, "the code nests too deeply")]) from None


def is_class(text: str) -> bool:
    """No statement starts `Name = (` or `Name = Name (`, unless it compares a global."""
    words = [each.text for each in islice(scan(text), 4)]
    return words[0][:1].isupper() and words[1:2] == ["="] and "(" in words[2:]


def parse_heading(text: str, file: str) -> Heading:
    return _Parser(text, file).read_heading()


def parse_class(text: str, file: str) -> Class:
    return _Parser(text, file).last_class()


def parse_primitives(text: str, file: str) -> Iterator[Class]:
    parser = _Parser(text, file, is_trusted=True)
    while parser.next.kind != "end":
        yield parser.a_class()


def parse_statements(text: str, file: str) -> Block:
    parser = _Parser(text, file)
    return parser.body(parser.open_method(), "end")


class _Parser:
    def __init__(self, text: str, file: str, is_trusted: bool = False) -> None:
        self.tokens, self.is_trusted = scan(text, is_trusted), is_trusted
        self.next = next(self.tokens)
        self.heading = Heading(self.next, None, file, text)
        self.block = self.method = Block(self.next, None)

    # Tokens

    def take(self) -> Token:
        token = self.next
        self.next = next(self.tokens, token)
        return token

    def accept(self, kind: str) -> Token | None:
        return self.take() if self.next.kind == kind else None

    def expect(self, kind: str, wanted: str = "") -> Token:
        if self.next.kind != kind:
            raise self.unexpected(wanted or f"'{kind}'")
        return self.take()

    def accept_sign(self, sign: str) -> bool:
        """An operator's first character, as in `[:a || b | ...]` or `x=-1`."""
        kind, text, line, column = self.next
        if kind != "operator" or text[0] != sign:
            return False
        self.next = Token(kind, text[1:], line, column + 1) if text[1:] else next(self.tokens)
        return True

    def expect_sign(self, sign: str) -> None:
        if not self.accept_sign(sign):
            raise self.unexpected(f"'{sign}'")

    def unexpected(self, wanted: str) -> CompileError:
        text = self.next.text
        if self.next.kind == "unknown" and text in "'\"":
            what = "string" if text == "'" else "comment"
            return fault(self.heading, self.next, f"this {what} runs to {AT_THE_END}")
        found = repr(text[:40]) if text else AT_THE_END
        return fault(self.heading, self.next, f"expected {wanted}, but found {found}")

    # Classes

    def read_heading(self) -> Heading:
        name = self.expect("name", "the name of a class")
        self.expect_sign("=")
        self.heading = self.heading._replace(name=name, superclass=self.accept("name"))
        return self.heading

    def a_class(self) -> Class:
        heading = self.read_heading()
        self.expect("(")
        sides = self.side(), self.side() if self.accept("separator") else Side([], {})
        self.expect(")", "a method or ')'")
        return Class(heading, sides)

    def last_class(self) -> Class:
        parsed = self.a_class()
        self.expect("end", "nothing after the class")
        return parsed

    def side(self) -> Side:
        fields, methods = [each.text for each in self.names()], {}
        while self.next.kind in ("name", "keyword", "operator"):
            method = self.a_method()
            methods[method.selector] = method
        return Side(fields, methods)

    def names(self) -> list[Token]:
        found = []
        if self.accept_sign("|"):
            while name := self.accept("name"):
                found.append(name)
            self.expect_sign("|")
        return found

    def open_method(self) -> Block:
        block = self.block = self.method = Block(self.next, None)
        block.parameters.append(Variable("self", block))
        return block

    def a_method(self) -> Method:
        block, first = self.open_method(), self.take()
        selector = first.text
        if first.kind != "name":
            self.parameter()
        while first.kind == "keyword" and (keyword := self.accept("keyword")):
            selector += keyword.text
            self.parameter()
        self.expect_sign("=")
        if self.next.text == "primitive":
            self.take()
            return Method(first, selector, None)
        self.expect("(", "'(' or 'primitive'")
        return Method(first, selector, self.body(block, ")"))

    def parameter(self) -> None:
        name = self.expect("name", "the name of a parameter")
        if len(self.block.parameters) > MAX_PARAMETERS:
            raise fault(self.heading, name, TOO_MANY)
        self.block.parameters.append(self.declare(name))

    def declare(self, name: Token) -> Variable:
        if name.text in ("self", "super", *CONSTANTS):
            raise fault(self.heading, name, f"'{name.text}' can't be the name of a variable")
        return Variable(name.text, self.block)

    # Statements and expressions

    def body(self, block: Block, closer: str) -> Block:
        block.locals = [self.declare(each) for each in self.names()]
        while self.next.kind != closer:
            caret = self.accept("^")
            statement = self.expression()
            block.statements.append(Return(caret, statement) if caret else statement)
            if caret:
                self.method.returns.append(block)
            if not self.accept(".") or caret:
                break
        self.expect(closer, AT_THE_END if closer == "end" else f"'.' or '{closer}'")
        return block

    def expression(self) -> Node:
        first = self.primary()
        if type(first) is Name and (sign := self.accept(":=")):
            if first.at.text in ("self", "super"):
                raise fault(self.heading, first.at, f"'{first.at.text}' can't be assigned")
            if first.variable:
                first.variable.uses.pop()
            assignment = Assignment(sign, first, self.expression())
            if first.variable:
                first.variable.uses.append((self.block, True))
            return assignment
        receiver, keywords, arguments = self.formula(first), [], []
        while keyword := self.accept("keyword"):
            keywords.append(keyword)
            arguments.append(self.formula(self.primary()))
            if len(arguments) > MAX_PARAMETERS:
                raise fault(self.heading, keyword, TOO_MANY)
        if not keywords:
            return receiver
        return _send(keywords[0], receiver, "".join(each.text for each in keywords), arguments)

    def formula(self, first: Node) -> Node:
        node = self.unary(first)
        while sign := self.accept("operator"):
            node = _send(sign, node, sign.text, [self.unary(self.primary())])
        return node

    def unary(self, node: Node) -> Node:
        while name := self.accept("name"):
            node = Send(name, node, name.text, [], False)
        return node

    def primary(self) -> Node:
        if name := self.accept("name"):
            return self.bind(name)
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if bracket := self.accept("["):
            return self.a_block(bracket)
        if self.is_trusted and self.accept("{"):
            return self.intrinsic()
        return self.literal("an expression")

    def bind(self, name: Token) -> Name | Literal:
        if name.text in CONSTANTS:
            return Literal(name, CONSTANTS[name.text])
        wanted = "self" if name.text == "super" else name.text
        block: Block | None = self.block
        while block:
            for variable in (*block.locals, *block.parameters):
                if variable.name == wanted:
                    variable.uses.append((self.block, False))
                    return Name(name, variable)
            block = block.outer
        return Name(name, None)

    def a_block(self, bracket: Token) -> Block:
        outer = self.block
        block = self.block = Block(bracket, outer)
        while self.accept(":"):
            self.parameter()
        if block.parameters:
            self.expect_sign("|")
        self.body(block, "]")
        self.block = outer
        return block

    def intrinsic(self) -> Intrinsic:
        what, inputs = self.take(), []
        operands = [self.take().text[1:]] if what.text == "is_type" else []
        while self.next.kind not in ("}", "operator"):
            inputs.append(self.primary())
        fallback = self.expression() if self.accept_sign("|") else None
        self.expect("}")
        return Intrinsic(what, operands, inputs, fallback)

    def literal(self, wanted: str) -> Literal:
        at = self.next
        if self.accept("#("):
            items = []
            while not self.accept(")"):
                items.append(self.literal("a literal or ')'"))
            return Literal(at, items)
        if self.accept("string"):
            return Literal(at, self.unquoted(at, at.text))
        if self.accept("symbol"):
            name = at.text[1:]
            return Literal(at, Symbol(self.unquoted(at, name) if name[0] == "'" else name))
        sign = -1 if at.text == "-" and self.take() else 1
        digits = self.expect("number", wanted if sign > 0 else "a number").text
        if len(digits) > sys.get_int_max_str_digits() > 0:
            raise fault(self.heading, at, "this number has too many digits")
        return Literal(at, sign * (float(digits) if "." in digits else int(digits)))

    def unquoted(self, at: Token, quoted: str) -> str:
        def unescape(match: re.Match[str]) -> str:
            if match[1] not in ESCAPES:
                raise fault(self.heading, at, f"unknown escape sequence '\\{match[1]}'")
            return ESCAPES[match[1]]

        return re.sub(r"(?s)\\(.)", unescape, quoted[1:-1])


def _send(at: Token, receiver: Node, selector: str, arguments: list[Node]) -> Send:
    wanted, operands = CONDITIONALS.get(selector) or LOOPS.get(selector, {}), [receiver, *arguments]
    blocks = [
        block
        for position, count in wanted.items()
        if isinstance(block := operands[position], Block) and len(block.parameters) == count
    ]
    is_super = type(receiver) is Name and receiver.at.text == "super"
    is_inlined = 0 < len(blocks) == len(wanted) and not is_super
    for block in blocks if is_inlined else ():
        block.is_inlined, block.repeats = True, selector in LOOPS
    return Send(at, receiver, selector, arguments, is_inlined)
