"""The half of the parser that reads declarations and statements. Each gives a list of nodes."""

from interp.bytecode.program import MAX_ARGUMENTS
from interp.lox.expressions import EXPRESSION_STARTS, ExpressionParser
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


class Parser(ExpressionParser):
    def __init__(self, source: str, file: str) -> None:
        super().__init__(source, file)
        self.context = "script"  # or "function", "method" or "initializer"
        self.loops = 0  # open in the current function

    def program(self, echo: bool) -> list[Node]:
        body: list[Node] = []
        while self.kind != "end":
            is_block = self.kind == "{"
            nodes = self.declaration()
            if echo and not is_block and len(nodes) == 1 and isinstance(nodes[0], Discard):
                nodes = _echo(nodes[0])
            body += nodes
        if self.errors:
            raise self.failure()
        if self.has_long_list:  # keep the built-in before the program can redefine it
            push = Apply(1, "load_global", (), "push")
            body.insert(0, Apply(1, "store_global", (push,), LongList.APPEND))
        return body

    # Declarations

    def declaration(self) -> list[Node]:
        kind = self.kind
        if kind == "var":
            nodes = self.var_declaration()
        elif kind == "fun":
            nodes = self.fun_declaration()
        elif kind == "class":
            nodes = self.class_declaration()
        else:
            nodes = self.statement()
        if self.panic:
            self.recover()
        return nodes

    def declare(self, message: str) -> Variable | str:
        """Read the name in a declaration. At the top level it stays a name."""
        self.expect("name", message)
        return self.declare_local() if self.scopes.open else self.text

    def declare_local(self) -> Variable:
        if self.scopes.is_taken(self.text):
            self.error("Already a variable with this name in this scope.")
        return self.scopes.declare(self.text)

    def var_declaration(self) -> list[Node]:
        self.advance()
        target = self.declare("Expect variable name.")
        if isinstance(target, Variable):
            target.ready = False
        value = self.expression() if self.match("=") else constant(self.line, None)
        self.expect(";", "Expect ';' after variable declaration.")
        if isinstance(target, Variable):
            target.ready = True
        return [_define(self.line, target, value)]

    def fun_declaration(self) -> list[Node]:
        self.advance()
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
        name, line = self.text, self.line
        self.descend()
        outer = self.context, self.loops
        self.context, self.loops = context, 0
        self.scopes.function += 1
        self.scopes.begin()
        receiver = [] if context == "function" else [self.scopes.declare("this")]
        params = receiver + self.parameters()
        self.expect("{", "Expect '{' before function body.")
        body = self.rest_of_block()
        if context == "initializer":
            body.append(Apply(self.line, "ret", (self.variable("this"),)))
        self.scopes.end()
        self.scopes.function -= 1
        self.context, self.loops = outer
        self.nesting -= 1
        return Function(line, name, params, body)

    def parameters(self) -> list[Variable]:
        self.expect("(", "Expect '(' after function name.")
        params: list[Variable] = []
        more = self.kind != ")"
        while more:
            if len(params) >= MAX_ARGUMENTS:
                self.error(f"Can't have more than {MAX_ARGUMENTS} parameters.", self.current)
            self.expect("name", "Expect parameter name.")
            params.append(self.declare_local())
            more = self.match(",")
        self.expect(")", "Expect ')' after parameters.")
        return params

    def class_declaration(self) -> list[Node]:
        self.advance()
        target = self.declare("Expect class name.")
        name = self.text
        nodes = [_define(self.line, target, Apply(self.line, "class", (), name))]
        has_superclass = self.match("<")
        if has_superclass:
            self.expect("name", "Expect superclass name.")
            superclass = self.variable(self.text)
            if self.text == name:
                self.error("A class can't inherit from itself.")
            self.scopes.begin()  # methods capture `super` like any other variable
            nodes.append(Define(self.line, self.scopes.declare("super"), superclass))
            nodes.append(Apply(self.line, "inherit", (self.variable(name), self.variable("super"))))
        self.classes.append(has_superclass)
        self.expect("{", "Expect '{' before class body.")
        while self.kind != "}" and self.kind != "end":
            self.expect("name", "Expect method name.")
            owner = self.variable(name)
            method = self.function("initializer" if self.text == "init" else "method")
            nodes.append(Apply(method.line, "method", (owner, method), method.name))
        self.expect("}", "Expect '}' after class body.")
        self.classes.pop()
        if has_superclass:
            self.scopes.end()
        return nodes

    # Statements

    def statement(self) -> list[Node]:
        keyword = self.kind
        if keyword == "name":
            word = self.current[1]
            if word in _SOFT_KEYWORDS and self.kind_after_current() in _SOFT_KEYWORDS[word]:
                keyword = word
        if keyword not in _STATEMENTS:
            return self.expression_statement()
        self.descend()
        self.advance()
        nodes = _STATEMENTS[keyword](self)
        self.nesting -= 1
        return nodes

    def expression_statement(self) -> list[Node]:
        value = self.expression()
        self.expect(";", "Expect ';' after expression.")
        return [Discard(self.line, value)]

    def block(self) -> list[Node]:
        self.scopes.begin()
        nodes = self.rest_of_block()
        self.scopes.end()
        return nodes

    def rest_of_block(self) -> list[Node]:
        nodes: list[Node] = []
        while self.kind != "}" and self.kind != "end":
            nodes += self.declaration()
        self.expect("}", "Expect '}' after block.")
        return nodes

    def print_or_throw(self) -> list[Node]:
        op = self.text
        value = self.expression()
        self.expect(";", "Expect ';' after value.")
        return [Apply(self.line, op, (value,))]

    def return_statement(self) -> list[Node]:
        if self.context == "script":
            self.error("Can't return from top-level code.")
        in_initializer = self.context == "initializer"
        value: Node
        if self.match(";"):
            value = self.variable("this") if in_initializer else constant(self.line, None)
        else:
            if in_initializer:
                self.error("Can't return a value from an initializer.")
            value = self.expression()
            self.expect(";", "Expect ';' after return value.")
        return [Apply(self.line, "ret", (value,))]

    def condition(self) -> Node:
        self.expect("(", f"Expect '(' after '{self.text}'.")
        node = self.expression()
        self.expect(")", "Expect ')' after condition.")
        return node

    def if_statement(self) -> list[Node]:
        node = If(self.line, [], [])
        while True:  # a loop, so that a long chain of `else if` is not deep nesting
            node.arms.append((self.condition(), self.statement()))
            if not self.match("else"):
                return [node]
            if not self.match("if"):
                node.otherwise = self.statement()
                return [node]

    def while_statement(self) -> list[Node]:
        return [Loop(self.line, self.condition(), self.loop_body(), [])]

    def for_statement(self) -> list[Node]:
        line = self.line
        self.scopes.begin()
        self.expect("(", "Expect '(' after 'for'.")
        start: list[Node] = []
        if not self.match(";"):
            start = self.var_declaration() if self.kind == "var" else self.expression_statement()
        condition = constant(line, True) if self.kind == ";" else self.expression()
        self.expect(";", "Expect ';' after loop condition.")
        increment: list[Node] = []
        if self.kind != ")":
            value = self.expression()
            increment.append(Discard(self.line, value))
        self.expect(")", "Expect ')' after for clauses.")
        body = self.loop_body()
        self.scopes.end()
        return [*start, Loop(line, condition, body, increment)]

    def loop_body(self) -> list[Node]:
        self.loops += 1
        body = self.statement()
        self.loops -= 1
        return body

    def break_or_continue(self) -> list[Node]:
        node = Leave(self.line, self.text)
        if not self.loops:
            self.error(f"Can't use '{self.text}' outside of a loop.")
        self.advance()  # the `;` that made it a keyword
        return [node]

    def try_statement(self) -> list[Node]:
        line = self.line
        self.advance()  # the `{` that made it a keyword
        body = self.block()
        if self.current[1] != "catch":
            self.error("Expect 'catch' after try block.", self.current)
            return body
        self.advance()
        catch_line = self.line
        self.scopes.begin()
        self.expect("(", "Expect '(' after 'catch'.")
        self.expect("name", "Expect variable name.")
        variable = self.declare_local()
        self.expect(")", "Expect ')' after catch variable.")
        self.expect("{", "Expect '{' before catch body.")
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
        return Apply(line, "store_global", (value,), target)
    return Define(line, target, value)


def _echo(statement: Discard) -> list[Node]:
    line, variable = statement.line, Variable("(echo)")
    value = Read(line, variable)
    is_shown = Apply(line, "ne", (value, constant(line, None)))
    show = Apply(line, "print", (value,))
    return [Define(line, variable, statement.value), If(line, [(is_shown, [show])], [])]
