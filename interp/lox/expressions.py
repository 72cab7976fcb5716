"""Reads expressions, by precedence climbing."""

from collections.abc import Callable
from typing import cast

from interp.bytecode.program import MAX_ARGUMENTS
from interp.lox.cursor import MAX_NESTING, Cursor
from interp.lox.escapes import BadEscape, unescape
from interp.lox.names import Globals, Module
from interp.lox.scopes import Scopes
from interp.lox.tree import (
    Apply,
    Assign,
    Logical,
    LongList,
    MapLiteral,
    Node,
    OldValue,
    Read,
    constant,
)

MAX_STACKED_ITEMS = 10_000  # of one list literal

ASSIGNMENT, OR, AND, EQUALITY, COMPARISON, TERM, FACTOR, UNARY, CALL = range(1, 10)

_INFIX = {
    "or": (OR, ""),
    "and": (AND, ""),
    "==": (EQUALITY, "eq"),
    "!=": (EQUALITY, "ne"),
    "<": (COMPARISON, "lt"),
    "<=": (COMPARISON, "le"),
    ">": (COMPARISON, "gt"),
    ">=": (COMPARISON, "ge"),
    "+": (TERM, "add"),
    "-": (TERM, "sub"),
    "*": (FACTOR, "mul"),
    "/": (FACTOR, "div"),
    "%": (FACTOR, "mod"),
    "(": (CALL, ""),
    ".": (CALL, ""),
    "[": (CALL, ""),
}
_ASSIGNMENTS = {"=": ""} | {sign + "=": _INFIX[sign][1] for sign in "+-*/%"}
_EXPRESSION_ENDS = frozenset(",;)]")
_LITERALS = {"nil": None, "true": True, "false": False}
EXPRESSION_STARTS = frozenset(
    ("name", "number", "string", "escaped", "this", "super", "(", "[", "{", "-", "!", *_LITERALS)
)


class ExpressionParser:
    def __init__(
        self, cursor: Cursor, scopes: Scopes, names: Globals, function: Callable[[], Node]
    ) -> None:
        self.cursor, self.scopes, self.globals = cursor, scopes, names
        self.function = function  # reads what follows `fun`, which has statements in it

    def expression(self, lowest: int = ASSIGNMENT) -> Node:
        """Read an expression whose operators bind at least as tightly as `lowest`."""
        cursor = self.cursor
        kind = cursor.kind
        if kind not in EXPRESSION_STARTS and not self.at_function():
            return self.no_expression()
        if cursor.nesting == MAX_NESTING:
            raise cursor.too_deep()
        cursor.advance()
        can_assign = lowest == ASSIGNMENT
        node: Node
        if kind == "name":
            node = self.variable(cursor.text)
        elif kind == "number":
            node = Apply(cursor.line, "push", (), (float(cursor.text),))
        elif kind == "string":
            node = Apply(cursor.line, "push", (), (cursor.text[1:-1],))
        else:
            cursor.nesting += 1
            node = self.prefix(kind)
            cursor.nesting -= 1
        if cursor.kind in _EXPRESSION_ENDS:  # as it mostly does
            return node
        cursor.nesting += 1
        if kind == "name" and cursor.kind in _ASSIGNMENTS:
            node = self.place(cast("Read | Apply", node), can_assign)
        while (kind := cursor.kind) in _INFIX:
            precedence, op = _INFIX[kind]
            if precedence < lowest:
                break
            cursor.advance()
            if op:
                right = self.expression(precedence + 1)
                node = Apply(cursor.line, op, (node, right))
            elif precedence == CALL:
                node = self.postfix(kind, node, can_assign)
            else:
                if type(node) is not Logical or node.stops_at != (kind == "or"):
                    node = Logical(cursor.line, kind == "or", [node])
                node.terms.append(self.expression(precedence + 1))
        if can_assign and kind in _ASSIGNMENTS:
            cursor.advance()
            cursor.error("Invalid assignment target.")
        cursor.nesting -= 1
        return node

    def at_function(self) -> bool:
        return self.cursor.kind == "fun" and self.cursor.peek()[0] == "("

    def no_expression(self) -> Node:
        self.cursor.advance()
        self.cursor.error("Expect expression.")
        return constant(self.cursor.line, None)

    def clause(self) -> Node:
        """One of a `for` loop's. As in clox, it can't start with a brace."""
        return self.no_expression() if self.cursor.kind == "{" else self.expression()

    def prefix(self, kind: str) -> Node:
        """The rarer ways for an expression to start."""
        cursor = self.cursor
        if kind in _LITERALS:
            return constant(cursor.line, _LITERALS[kind])
        if kind == "this":
            if not self.scopes.classes:
                cursor.error("Can't use 'this' outside of a class.")
            return self.variable("this")
        if kind == "(":
            node = self.expression()
            cursor.expect(")", "Expect ')' after expression.")
            return node
        if kind == "[":
            return self.list_literal()
        if kind == "{":
            return self.map_literal()
        if kind == "fun":
            return self.function()
        if kind == "escaped":
            return self.escaped_string()
        if kind == "super":
            return self.super_access()
        node = self.expression(UNARY)
        if kind == "-" and type(node) is Apply and node.op == "push":
            if isinstance(number := node.operands[0], float):
                return constant(cursor.line, -number)
        return Apply(cursor.line, "neg" if kind == "-" else "not", (node,))

    def postfix(self, kind: str, left: Node, can_assign: bool) -> Node:
        cursor = self.cursor
        if kind == "(":
            arguments = self.arguments()
            return Apply(cursor.line, "call", (left, *arguments), (len(arguments),))
        if kind == "[":
            key = self.expression()
            cursor.expect("]", "Expect ']' after index.")
            return self.place(Apply(cursor.line, "get_index", (left, key)), can_assign)
        cursor.expect("name", "Expect property name after '.'.")
        name = cursor.text
        if cursor.match("("):
            arguments = self.arguments()
            return Apply(cursor.line, "invoke", (left, *arguments), (name, len(arguments)))
        return self.place(Apply(cursor.line, "get_field", (left,), (name,)), can_assign)

    def variable(self, name: str) -> Read | Apply:
        cursor = self.cursor
        variable = self.scopes.resolve(name)
        if variable is None:
            if name in self.globals.modules:
                return self.member(self.globals.modules[name])
            node = Apply(cursor.line, "load_global", (), (name,))
            self.globals.mentions.append((node, cursor.previous, self.scopes.function))
            return node
        if not variable.ready and variable.function == self.scopes.function:
            cursor.error("Can't read local variable in its own initializer.")
        return Read(cursor.line, variable)

    def member(self, module: Module) -> Apply:
        """`util.f` is a global like any other, since which one is known now."""
        cursor = self.cursor
        cursor.expect(".", f"Expect '.' after '{cursor.text}', as a module isn't a value.")
        cursor.expect("name", "Expect a name after '.'.")
        found = module.find(cursor)
        if isinstance(found, Module):
            return self.member(found)
        return Apply(cursor.line, "load_global", (), (found,))

    def place(self, node: Read | Apply, can_assign: bool) -> Node:
        """A variable, field or item has been read. If `=` follows, it is a target instead."""
        cursor = self.cursor
        if not can_assign or cursor.kind not in _ASSIGNMENTS:
            return node
        op = _ASSIGNMENTS[cursor.kind]
        cursor.advance()
        if isinstance(node, Read):
            node.variable.assigned = True
        value = self.expression()
        if op:
            old = OldValue(node.line, node) if isinstance(node, Apply) and node.inputs else node
            value = Apply(cursor.line, op, (old, value))
        return Assign(cursor.line, node, value)

    def arguments(self) -> list[Node]:
        cursor = self.cursor
        arguments: list[Node] = []
        more = cursor.kind != ")"
        while more:
            arguments.append(self.expression())
            if len(arguments) == MAX_ARGUMENTS + 1:
                cursor.error(f"Can't have more than {MAX_ARGUMENTS} arguments.")
            more = cursor.match(",")
        cursor.expect(")", "Expect ')' after arguments.")
        return arguments

    def list_literal(self) -> Node:
        cursor = self.cursor
        items: list[Node] = []
        more = cursor.kind != "]"
        while more:
            items.append(self.expression())
            more = cursor.match(",") and cursor.kind != "]"
        cursor.expect("]", "Expect ']' after list items.")
        if len(items) <= MAX_STACKED_ITEMS:
            return Apply(cursor.line, "list", items, (len(items),))
        self.globals.has_long_list = True
        return LongList(cursor.line, items)

    def map_literal(self) -> Node:
        cursor = self.cursor
        node = MapLiteral(cursor.line, [])
        more = cursor.kind != "}"
        while more:
            key = self.expression()
            cursor.expect(":", "Expect ':' after map key.")
            node.entries.append((key, self.expression()))
            more = cursor.match(",") and cursor.kind != "}"
        cursor.expect("}", "Expect '}' after map entries.")
        return node

    def escaped_string(self) -> Node:
        cursor = self.cursor
        try:
            return constant(cursor.line, unescape(cursor.text[2:-1]))
        except BadEscape as error:
            cursor.error(str(error))
            return constant(cursor.line, None)

    def super_access(self) -> Node:
        cursor = self.cursor
        if not self.scopes.classes:
            cursor.error("Can't use 'super' outside of a class.")
        elif not self.scopes.classes[-1]:
            cursor.error("Can't use 'super' in a class with no superclass.")
        cursor.expect(".", "Expect '.' after 'super'.")
        cursor.expect("name", "Expect superclass method name.")
        name = cursor.text
        this = self.variable("this")
        if not cursor.match("("):
            return Apply(cursor.line, "get_super", (this, self.variable("super")), (name,))
        arguments = self.arguments()
        inputs = (this, *arguments, self.variable("super"))
        return Apply(cursor.line, "invoke_super", inputs, (name, len(arguments)))
