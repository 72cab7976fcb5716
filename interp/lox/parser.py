"""Reads declarations and statements. Each gives a list of nodes."""

from interp.bytecode.program import MAX_ARGUMENTS
from interp.lox.cursor import Cursor
from interp.lox.expressions import EXPRESSION_STARTS, ExpressionParser
from interp.lox.scopes import Scopes
from interp.lox.tree import (
    Apply,
    Assign,
    Define,
    Discard,
    Function,
    If,
    Leave,
    LongList,
    Loop,
    Node,
    Read,
    Try,
    Variable,
    constant,
)

# These words are keywords only at the start of a statement, and only before these tokens.
_SOFT_KEYWORDS = {"break": {";"}, "continue": {";"}, "try": {"{"}, "throw": EXPRESSION_STARTS}


class Parser:
    def __init__(self, source: str, file: str) -> None:
        self.cursor, self.scopes = Cursor(source, file), Scopes()
        self.expressions = ExpressionParser(self.cursor, self.scopes)
        self.context = "script"  # or "function", "method" or "initializer"
        self.loops = 0  # open in the current function

    def program(self, echo: bool) -> list[Node]:
        cursor = self.cursor
        body: list[Node] = []
        while cursor.kind != "end":
            is_block = cursor.kind == "{"
            nodes = self.declaration()
            if echo and not is_block and len(nodes) == 1 and isinstance(nodes[0], Discard):
                nodes = _echo(nodes[0])
            body += nodes
        if cursor.errors:
            raise cursor.failure()
        if self.expressions.has_long_list:  # keep the built-in before the program can redefine it
            push = Apply(1, "load_global", (), ("push",))
            body.insert(0, Apply(1, "store_global", (push,), (LongList.APPEND,)))
        return body

    # Declarations

    def declaration(self) -> list[Node]:
        cursor = self.cursor
        kind = cursor.kind
        if kind == "var":
            nodes = self.var_declaration()
        elif kind == "fun":
            nodes = self.fun_declaration()
        elif kind == "class":
            nodes = self.class_declaration()
        else:
            nodes = self.statement()
        if cursor.panic:
            cursor.recover()
        return nodes

    def declare(self, message: str) -> Variable | str:
        """Read the name in a declaration. At the top level it stays a name."""
        self.cursor.expect("name", message)
        return self.declare_local() if self.scopes.open else self.cursor.text

    def declare_local(self) -> Variable:
        cursor = self.cursor
        if self.scopes.is_taken(cursor.text):
            cursor.error("Already a variable with this name in this scope.")
        return self.scopes.declare(cursor.text)

    def var_declaration(self) -> list[Node]:
        cursor = self.cursor
        cursor.advance()
        target = self.declare("Expect variable name.")
        if isinstance(target, Variable):
            target.ready = False
        value = self.expressions.expression() if cursor.match("=") else constant(cursor.line, None)
        cursor.expect(";", "Expect ';' after variable declaration.")
        if isinstance(target, Variable):
            target.ready = True
        return [_define(cursor.line, target, value)]

    def fun_declaration(self) -> list[Node]:
        self.cursor.advance()
        target = self.declare("Expect function name.")
        function = self.function("function")
        line = function.line
        if isinstance(target, Variable) and target.captured:
            # It refers to itself, so its variable must exist before its closure does.
            target.assigned = True
            assign = Assign(line, Read(line, target), function)
            return [Define(line, target, constant(line, None)), Discard(line, assign)]
        return [_define(line, target, function)]

    def function(self, context: str) -> Function:
        """Read the parameters and body that follow a name."""
        cursor = self.cursor
        name, line = cursor.text, cursor.line
        cursor.descend()
        outer = self.context, self.loops
        self.context, self.loops = context, 0
        self.scopes.function += 1
        self.scopes.begin()
        receiver = [] if context == "function" else [self.scopes.declare("this")]
        params = receiver + self.parameters()
        cursor.expect("{", "Expect '{' before function body.")
        body = self.rest_of_block()
        if context == "initializer":
            body.append(Apply(cursor.line, "ret", (self.expressions.variable("this"),)))
        self.scopes.end()
        self.scopes.function -= 1
        self.context, self.loops = outer
        cursor.nesting -= 1
        return Function(line, name, params, body)

    def parameters(self) -> list[Variable]:
        cursor = self.cursor
        cursor.expect("(", "Expect '(' after function name.")
        params: list[Variable] = []
        more = cursor.kind != ")"
        while more:
            if len(params) >= MAX_ARGUMENTS:
                cursor.error(f"Can't have more than {MAX_ARGUMENTS} parameters.", cursor.current)
            cursor.expect("name", "Expect parameter name.")
            params.append(self.declare_local())
            more = cursor.match(",")
        cursor.expect(")", "Expect ')' after parameters.")
        return params

    def class_declaration(self) -> list[Node]:
        cursor = self.cursor
        cursor.advance()
        target = self.declare("Expect class name.")
        name = cursor.text
        nodes = [_define(cursor.line, target, Apply(cursor.line, "class", (), (name,)))]
        has_superclass = cursor.match("<")
        if has_superclass:
            cursor.expect("name", "Expect superclass name.")
            superclass = self.expressions.variable(cursor.text)
            if cursor.text == name:
                cursor.error("A class can't inherit from itself.")
            self.scopes.begin()  # methods capture `super` like any other variable
            nodes.append(Define(cursor.line, self.scopes.declare("super"), superclass))
            nodes.append(
                Apply(
                    cursor.line,
                    "inherit",
                    (self.expressions.variable(name), self.expressions.variable("super")),
                )
            )
        self.scopes.classes.append(has_superclass)
        cursor.expect("{", "Expect '{' before class body.")
        while cursor.kind != "}" and cursor.kind != "end":
            cursor.expect("name", "Expect method name.")
            owner = self.expressions.variable(name)
            method = self.function("initializer" if cursor.text == "init" else "method")
            nodes.append(Apply(method.line, "method", (owner, method), (method.name,)))
        cursor.expect("}", "Expect '}' after class body.")
        self.scopes.classes.pop()
        if has_superclass:
            self.scopes.end()
        return nodes

    # Statements

    def statement(self) -> list[Node]:
        cursor = self.cursor
        keyword = cursor.kind
        if keyword == "name":
            word = cursor.current_text
            if word in _SOFT_KEYWORDS and cursor.kind_after_current() in _SOFT_KEYWORDS[word]:
                keyword = word
        if keyword not in _STATEMENTS:
            return self.expression_statement()
        cursor.descend()
        cursor.advance()
        nodes = _STATEMENTS[keyword](self)
        cursor.nesting -= 1
        return nodes

    def expression_statement(self) -> list[Node]:
        value = self.expressions.expression()
        self.cursor.expect(";", "Expect ';' after expression.")
        return [Discard(self.cursor.line, value)]

    def block(self) -> list[Node]:
        self.scopes.begin()
        nodes = self.rest_of_block()
        self.scopes.end()
        return nodes

    def rest_of_block(self) -> list[Node]:
        cursor = self.cursor
        nodes: list[Node] = []
        while cursor.kind != "}" and cursor.kind != "end":
            nodes += self.declaration()
        cursor.expect("}", "Expect '}' after block.")
        return nodes

    def print_or_throw(self) -> list[Node]:
        cursor = self.cursor
        op = cursor.text
        value = self.expressions.expression()
        cursor.expect(";", "Expect ';' after value.")
        return [Apply(cursor.line, op, (value,))]

    def return_statement(self) -> list[Node]:
        cursor = self.cursor
        if self.context == "script":
            cursor.error("Can't return from top-level code.")
        in_initializer = self.context == "initializer"
        value: Node
        if cursor.match(";"):
            value = (
                self.expressions.variable("this") if in_initializer else constant(cursor.line, None)
            )
        else:
            if in_initializer:
                cursor.error("Can't return a value from an initializer.")
            value = self.expressions.expression()
            cursor.expect(";", "Expect ';' after return value.")
        return [Apply(cursor.line, "ret", (value,))]

    def condition(self) -> Node:
        cursor = self.cursor
        cursor.expect("(", f"Expect '(' after '{cursor.text}'.")
        node = self.expressions.expression()
        cursor.expect(")", "Expect ')' after condition.")
        return node

    def if_statement(self) -> list[Node]:
        cursor = self.cursor
        node = If(cursor.line, [], [])
        while True:  # a loop, so that a long chain of `else if` is not deep nesting
            node.arms.append((self.condition(), self.statement()))
            if not cursor.match("else"):
                return [node]
            if not cursor.match("if"):
                node.otherwise = self.statement()
                return [node]

    def while_statement(self) -> list[Node]:
        return [Loop(self.cursor.line, self.condition(), self.loop_body(), [])]

    def for_statement(self) -> list[Node]:
        cursor = self.cursor
        line = cursor.line
        self.scopes.begin()
        cursor.expect("(", "Expect '(' after 'for'.")
        start: list[Node] = []
        if not cursor.match(";"):
            start = self.var_declaration() if cursor.kind == "var" else self.expression_statement()
        condition = constant(line, True) if cursor.kind == ";" else self.expressions.expression()
        cursor.expect(";", "Expect ';' after loop condition.")
        increment: list[Node] = []
        if cursor.kind != ")":
            value = self.expressions.expression()
            increment.append(Discard(cursor.line, value))
        cursor.expect(")", "Expect ')' after for clauses.")
        body = self.loop_body()
        self.scopes.end()
        return [*start, Loop(line, condition, body, increment)]

    def loop_body(self) -> list[Node]:
        self.loops += 1
        body = self.statement()
        self.loops -= 1
        return body

    def break_or_continue(self) -> list[Node]:
        cursor = self.cursor
        node = Leave(cursor.line, cursor.text)
        if not self.loops:
            cursor.error(f"Can't use '{cursor.text}' outside of a loop.")
        cursor.advance()  # the `;` that made it a keyword
        return [node]

    def try_statement(self) -> list[Node]:
        cursor = self.cursor
        line = cursor.line
        cursor.advance()  # the `{` that made it a keyword
        body = self.block()
        if cursor.current_text != "catch":
            cursor.error("Expect 'catch' after try block.", cursor.current)
            return body
        cursor.advance()
        catch_line = cursor.line
        self.scopes.begin()
        cursor.expect("(", "Expect '(' after 'catch'.")
        cursor.expect("name", "Expect variable name.")
        variable = self.declare_local()
        cursor.expect(")", "Expect ')' after catch variable.")
        cursor.expect("{", "Expect '{' before catch body.")
        handler = self.rest_of_block()
        self.scopes.end()
        return [Try(line, body, catch_line, variable, handler)]


_STATEMENTS = {
    "{": Parser.block,
    "print": Parser.print_or_throw,
    "throw": Parser.print_or_throw,
    "return": Parser.return_statement,
    "if": Parser.if_statement,
    "while": Parser.while_statement,
    "for": Parser.for_statement,
    "break": Parser.break_or_continue,
    "continue": Parser.break_or_continue,
    "try": Parser.try_statement,
}


def _define(line: int, target: Variable | str, value: Node) -> Node:
    if isinstance(target, str):
        return Apply(line, "store_global", (value,), (target,))
    return Define(line, target, value)


def _echo(statement: Discard) -> list[Node]:
    line, variable = statement.line, Variable("(echo)")
    value = Read(line, variable)
    is_shown = Apply(line, "ne", (value, constant(line, None)))
    show = Apply(line, "print", (value,))
    return [Define(line, variable, statement.value), If(line, [(is_shown, [show])], [])]
