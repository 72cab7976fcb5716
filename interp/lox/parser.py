"""Reads declarations and statements. Each gives a list of nodes."""

from interp.bytecode.program import MAX_ARGUMENTS
from interp.lox import desugar
from interp.lox.cursor import Cursor
from interp.lox.expressions import EXPRESSION_STARTS, ExpressionParser
from interp.lox.imports import Importer, import_statement
from interp.lox.names import Globals
from interp.lox.scopes import Scopes
from interp.lox.tree import (
    Apply,
    Assign,
    Define,
    Discard,
    Finally,
    Function,
    If,
    Leave,
    Loop,
    Node,
    Read,
    Try,
    Variable,
    constant,
)

# These words are keywords only at the start of a statement, and only before these tokens.
_SOFT_KEYWORDS = {
    "break": {";"},
    "continue": {";"},
    "try": {"{"},
    "throw": EXPRESSION_STARTS | {"fun"},
    "import": {"string"},
}
ANONYMOUS = "anonymous"


class Parser:
    def __init__(
        self, source: str, file: str, importer: Importer | None = None, nesting: int = 0
    ) -> None:
        self.cursor, self.scopes, self.globals = Cursor(source, file, nesting), Scopes(), Globals()
        self.expressions = ExpressionParser(self.cursor, self.scopes, self.globals, self.anonymous)
        self.importer = importer
        self.context = "script"  # or "function", "method" or "initializer"
        self.loops = 0  # open in the current function

    def program(self, echo: bool) -> list[Node]:
        cursor = self.cursor
        body: list[Node] = []
        while cursor.kind != "end":
            is_map = echo and cursor.kind == "{" and cursor.peek(2)[0] == ":"
            is_block = cursor.kind == "{" and not is_map
            if cursor.current_text == "import" and cursor.peek()[0] == "string":
                nodes = import_statement(cursor, self.globals, self.importer)
            else:
                nodes = self.expression_statement() if is_map else self.declaration()
            if cursor.panic:
                cursor.recover()
            if echo and not is_block and len(nodes) == 1 and isinstance(nodes[0], Discard):
                nodes = desugar.echo(nodes[0])
            body += nodes
        if cursor.errors:
            raise cursor.failure()
        del self.expressions  # it refers back, so only a collection could free the tokens
        return body

    def lone_expression(self) -> list[Node]:
        cursor, value = self.cursor, self.expressions.expression()
        cursor.match(";")
        if cursor.kind != "end":
            cursor.expect("end", "Expect end of expression.")
        if cursor.errors:
            raise cursor.failure()
        return [Apply(cursor.line, "ret", (value,))]

    # Declarations

    def declaration(self) -> list[Node]:
        cursor = self.cursor
        kind = cursor.kind
        if kind == "var":
            nodes = self.var_declaration()
        elif kind == "fun" and not self.expressions.at_function():
            nodes = self.fun_declaration()
        elif kind == "class":
            nodes = self.class_declaration()
        else:
            nodes = self.statement()
        if cursor.panic:
            cursor.recover()
        return nodes

    def declare(self, message: str) -> Variable | int:
        """Read the name in a declaration. At the top level it stays a token."""
        self.cursor.expect("name", message)
        return self.declare_local() if self.scopes.open else self.cursor.previous

    def define(self, line: int, target: Variable | int, value: Node) -> list[Node]:
        if isinstance(target, int):
            node = Apply(line, "store_global", (value,), (self.cursor.tokens.all[target][1],))
            self.globals.declare(node, self.cursor, target)
            return [node]
        if not target.captured:
            return [Define(line, target, value)]
        # A function in the value refers to it, so the variable must exist before the closure does.
        target.assigned = True
        assign = Assign(line, Read(line, target), value)
        return [Define(line, target, constant(line, None)), Discard(line, assign)]

    def declare_local(self) -> Variable:
        cursor = self.cursor
        if self.scopes.is_taken(cursor.text):
            cursor.error("Already a variable with this name in this scope.")
        return self.scopes.declare(cursor.text)

    def var_declaration(self) -> list[Node]:
        cursor = self.cursor
        cursor.advance()
        target = self.declare("Expect variable name.")
        name = cursor.text
        if isinstance(target, Variable):
            target.ready = False
        value = self.expressions.expression() if cursor.match("=") else constant(cursor.line, None)
        cursor.expect(";", "Expect ';' after variable declaration.")
        if isinstance(target, Variable):
            target.ready = True
        if type(value) is Function:
            value.name = name
        return self.define(cursor.line, target, value)

    def fun_declaration(self) -> list[Node]:
        self.cursor.advance()
        target = self.declare("Expect function name.")
        function = self.function("function")
        return self.define(function.line, target, function)

    def anonymous(self) -> Function:
        function = self.function("function")
        function.name = ANONYMOUS
        return function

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
        nodes = self.define(cursor.line, target, Apply(cursor.line, "class", (), (name,)))
        has_superclass = cursor.match("<")
        if has_superclass:
            cursor.expect("name", "Expect superclass name.")
            if cursor.text == name:
                cursor.error("A class can't inherit from itself.")
            superclass = self.expressions.variable(cursor.text)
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
            method.owner = name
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
            if word in _SOFT_KEYWORDS and cursor.peek()[0] in _SOFT_KEYWORDS[word]:
                keyword = word
        if keyword not in _STATEMENTS:
            return self.expression_statement()
        cursor.descend()
        cursor.advance()
        nodes = _STATEMENTS[keyword](self)
        cursor.nesting -= 1
        return nodes

    def expression_statement(self, is_clause: bool = False) -> list[Node]:
        value = (self.expressions.clause if is_clause else self.expressions.expression)()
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
        if op == "throw" and type(value) is Read:
            value.variable.thrown |= value.variable.function == self.scopes.function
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
        is_each = cursor.peek(2 if cursor.kind == "var" else 1)[1] == "in"
        is_each = is_each and cursor.kind in ("var", "name")
        nodes = self.for_each(line) if is_each else self.for_clauses(line)
        self.scopes.end()
        return nodes

    def for_each(self, line: int) -> list[Node]:
        cursor = self.cursor
        if not cursor.match("var"):
            cursor.error("Expect 'var' before the loop variable.", cursor.current)
        cursor.expect("name", "Expect variable name.")
        name = cursor.text
        cursor.advance()  # `in`
        source = self.expressions.expression()
        cursor.expect(")", "Expect ')' after for clauses.")
        variable = self.scopes.declare(name)  # only now, so that `for (var x in x)` works
        state = [self.scopes.declare(each) for each in desugar.LOOP_STATE]
        return desugar.for_each(line, variable, source, self.loop_body(), state)

    def for_clauses(self, line: int) -> list[Node]:
        cursor = self.cursor
        start: list[Node] = []
        if cursor.kind == "var":
            start = self.var_declaration()
        elif not cursor.match(";"):
            start = self.expression_statement(is_clause=True)
        condition = constant(line, True) if cursor.kind == ";" else self.expressions.clause()
        cursor.expect(";", "Expect ';' after loop condition.")
        increment: list[Node] = []
        if cursor.kind != ")":
            value = self.expressions.clause()
            increment.append(Discard(cursor.line, value))
        cursor.expect(")", "Expect ')' after for clauses.")
        return [*start, Loop(line, condition, self.loop_body(), increment)]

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
        nodes = self.block()
        if cursor.match_word("catch"):
            nodes = [self.catch_clause(line, nodes)]
            if cursor.kind != "name" or cursor.peek()[0] != "{":  # `finally` may be a variable
                return nodes
        elif cursor.current_text != "finally":
            cursor.error("Expect 'catch' after try block.", cursor.current)
        if not cursor.match_word("finally"):
            return nodes
        cleanup_line = cursor.line
        cursor.expect("{", "Expect '{' after 'finally'.")
        return [Finally(line, nodes, cleanup_line, self.block())]

    def catch_clause(self, line: int, body: list[Node]) -> Try:
        cursor = self.cursor
        catch_line = cursor.line
        self.scopes.begin()
        cursor.expect("(", "Expect '(' after 'catch'.")
        cursor.expect("name", "Expect variable name.")
        variable = self.declare_local()
        cursor.expect(")", "Expect ')' after catch variable.")
        cursor.expect("{", "Expect '{' before catch body.")
        handler = self.rest_of_block()
        self.scopes.end()
        return Try(line, body, catch_line, variable, handler)

    def misplaced_import(self) -> list[Node]:
        self.cursor.error("Can't import except at the top level.")
        return []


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
    "import": Parser.misplaced_import,
}
