"""The half of the parser that reads expressions, by precedence climbing."""

from interp.bytecode.program import MAX_ARGUMENTS
from interp.lox.cursor import Cursor
from interp.lox.scopes import Scopes
from interp.lox.tree import Apply, Assign, Logical, LongList, Node, Read, constant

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
_LITERALS = {"nil": None, "true": True, "false": False}
EXPRESSION_STARTS = frozenset(
    ("name", "number", "string", "this", "super", "(", "[", "-", "!", *_LITERALS)
)


class ExpressionParser(Cursor):
    def __init__(self, source: str, file: str) -> None:
        super().__init__(source, file)
        self.scopes = Scopes()
        self.classes: list[bool] = []  # for each open class, whether it has a superclass
        self.has_long_list = False

    def expression(self, lowest: int = ASSIGNMENT) -> Node:
        """Read an expression whose operators bind at least as tightly as `lowest`."""
        kind = self.kind
        if kind not in EXPRESSION_STARTS:
            self.advance()
            self.error("Expect expression.")
            return constant(self.line, None)
        self.descend()
        self.advance()
        can_assign = lowest == ASSIGNMENT
        node = self.prefix(kind, can_assign)
        while (kind := self.kind) in _INFIX:
            precedence, op = _INFIX[kind]
            if precedence < lowest:
                break
            self.advance()
            if op:
                right = self.expression(precedence + 1)
                node = Apply(self.line, op, (node, right))
            elif precedence == CALL:
                node = self.postfix(kind, node, can_assign)
            else:
                if type(node) is not Logical or node.stops_at != (kind == "or"):
                    node = Logical(self.line, kind == "or", [node])
                node.terms.append(self.expression(precedence + 1))
        if can_assign and self.match("="):
            self.error("Invalid assignment target.")
        self.nesting -= 1
        return node

    def prefix(self, kind: str, can_assign: bool) -> Node:
        if kind == "name":
            return self.place(self.variable(self.text), can_assign)
        if kind == "number":
            return constant(self.line, float(self.text))
        if kind == "string":
            return constant(self.line, self.text[1:-1])
        if kind in _LITERALS:
            return constant(self.line, _LITERALS[kind])
        if kind == "this":
            if not self.classes:
                self.error("Can't use 'this' outside of a class.")
            return self.variable("this")
        if kind == "(":
            node = self.expression()
            self.expect(")", "Expect ')' after expression.")
            return node
        if kind == "[":
            return self.list_literal()
        if kind == "super":
            return self.super_access()
        node = self.expression(UNARY)
        if kind == "-" and type(node) is Apply and node.op == "push":
            if isinstance(number := node.operands[0], float):
                return constant(self.line, -number)
        return Apply(self.line, "neg" if kind == "-" else "not", (node,))

    def postfix(self, kind: str, left: Node, can_assign: bool) -> Node:
        if kind == "(":
            arguments = self.arguments()
            return Apply(self.line, "call", (left, *arguments), len(arguments))
        if kind == "[":
            key = self.expression()
            self.expect("]", "Expect ']' after index.")
            return self.place(Apply(self.line, "get_index", (left, key)), can_assign)
        self.expect("name", "Expect property name after '.'.")
        name = self.text
        if self.match("("):
            arguments = self.arguments()
            return Apply(self.line, "invoke", (left, *arguments), name, len(arguments))
        return self.place(Apply(self.line, "get_field", (left,), name), can_assign)

    def variable(self, name: str) -> Read | Apply:
        variable = self.scopes.resolve(name)
        if variable is None:
            return Apply(self.line, "load_global", (), name)
        if not variable.ready:
            self.error("Can't read local variable in its own initializer.")
        return Read(self.line, variable)

    def place(self, node: Read | Apply, can_assign: bool) -> Node:
        """A variable, field or item has been read. If `=` follows, it is a target instead."""
        if not (can_assign and self.match("=")):
            return node
        if isinstance(node, Read):
            node.variable.assigned = True
        value = self.expression()
        return Assign(self.line, node, value)

    def arguments(self) -> list[Node]:
        arguments: list[Node] = []
        more = self.kind != ")"
        while more:
            arguments.append(self.expression())
            if len(arguments) == MAX_ARGUMENTS + 1:
                self.error(f"Can't have more than {MAX_ARGUMENTS} arguments.")
            more = self.match(",")
        self.expect(")", "Expect ')' after arguments.")
        return arguments

    def list_literal(self) -> Node:
        items: list[Node] = []
        more = self.kind != "]"
        while more:
            items.append(self.expression())
            more = self.match(",")
        self.expect("]", "Expect ']' after list items.")
        first, rest = items[:MAX_STACKED_ITEMS], items[MAX_STACKED_ITEMS:]
        start = Apply(self.line, "list", first, len(first))
        if not rest:
            return start
        self.has_long_list = True
        return LongList(self.line, start, rest)

    def super_access(self) -> Node:
        if not self.classes:
            self.error("Can't use 'super' outside of a class.")
        elif not self.classes[-1]:
            self.error("Can't use 'super' in a class with no superclass.")
        self.expect(".", "Expect '.' after 'super'.")
        self.expect("name", "Expect superclass method name.")
        name = self.text
        this = self.variable("this")
        if not self.match("("):
            return Apply(self.line, "get_super", (this, self.variable("super")), name)
        arguments = self.arguments()
        inputs = (this, *arguments, self.variable("super"))
        return Apply(self.line, "invoke_super", inputs, name, len(arguments))
