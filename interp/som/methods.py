"""Compiles a method, and each block in it, to a sub.

Arithmetic is the VM's op, which falls back to a send. Control flow with literal blocks is jumps. A
block's `^` is an escape, whose tag is a cell that its method marks as it returns.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from interp import Builder, SubBuilder, Symbol
from interp.som.parser import LOOPS, fault
from interp.som.scanner import Token
from interp.som.tree import (
    Assignment,
    Block,
    Heading,
    Intrinsic,
    Literal,
    Name,
    Node,
    Return,
    Send,
    Variable,
)

ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "//": "div", "&": "band", "bitXor:": "bxor"}
ORDERINGS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
# These are an op if the receiver has a certain type.
FOR_A_TYPE: dict[str, tuple[str, tuple[Any, ...]]] = {
    "=": ("number", ("eq",)),
    "<>": ("number", ("ne",)),
    "not": ("boolean", ("not",)),
    "value": ("function", ("call", 0)),
    "value:": ("function", ("call", 1)),
    "value:with:": ("function", ("call", 2)),
}
CONJUNCTIONS = {"and:": False, "&&": False, "or:": True, "||": True}  # and what ends each early
TESTS = {"eq", "lt", "is_type"}  # the intrinsics that give booleans...
STATEMENTS = {"set_index", "set_field", "set_named", "throw"}  # ...and those that give nothing
JUMP_IF = {True: "jump_if_true", False: "jump_if_false"}


class Context(NamedTuple):
    """The side of a class that a method is in."""

    builder: Builder
    heading: Heading
    holder: str
    fields: dict[str, str]  # the VM's name for each
    assigns_globals: bool = False


def super_global(holder: str) -> str:
    return f"(above {holder})"


def compile_method(
    context: Context, name: str, body: Block, gives_last: bool = False
) -> SubBuilder:
    """A method gives `self` at its end, unless it `gives_last`."""
    is_left = any(block.function is not body for block in body.returns)
    function = _Function(context, name, body, body, Variable("(home)", body) if is_left else None)
    function.method(gives_last)
    return function.sub


class _Function:
    def __init__(
        self, context: Context, name: str, body: Block, method: Block, home: Variable | None
    ) -> None:
        self.context, self.name, self.body, self.home = context, name, body, home
        self.outermost, self.receiver = method, method.parameters[0]
        names = [each.name for each in body.parameters]
        self.sub = context.builder.sub(
            name if body is method else f"[] in {name}",
            names,
            line=body.at.line,
            file=context.heading.file,
            defaults=[None] * len(names) * (body is not method),  # as `value` fills with nil
        )
        self.emit, self.label, self.place = self.sub.emit, self.sub.label, self.sub.place
        self.locals: dict[Variable, Any] = dict(zip(body.parameters, self.sub.params, strict=True))
        self.captures: dict[Variable, Any] = {}
        self.shared: set[Variable] = set()
        self.start = self.label()

    def at(self, token: Token) -> None:
        self.sub.at(token.line, column=token.column)

    def emit_all(self, *ops: str) -> None:
        for op in ops:
            self.emit(op)

    # Functions

    def method(self, gives_last: bool) -> None:
        emit, landing, mine = self.emit, self.label(), self.label()
        if self.home:
            emit("push", False)
            emit("new_cell")
            self.define(self.home)
            emit("finally", landing)
        self.place(self.start)
        self.inline(self.body, keep=gives_last)
        if not gives_last:
            self.load(self.receiver)
        self.leave()
        if self.home:
            self.place(landing)
            self.mark_returned()
            self.load(self.home)
            emit("caught")
            emit("jump_if_ok", mine)
            self.emit_all("pop", "throw")
            self.place(mine)
            emit("ret")

    def mark_returned(self) -> None:
        if self.home:
            self.emit("push", True)
            self.load(self.home)
            self.emit("store_cell")

    def leave(self) -> None:
        """`^`, with the value on the stack."""
        if self.body is self.outermost or not self.home:
            self.mark_returned()
            return self.emit("ret")
        too_late = self.label()
        self.load(self.home)
        self.emit("load_cell")
        self.emit("jump_if_true", too_late)
        self.emit("store", "(result)")
        self.load(self.home)
        self.emit("load", "(result)")
        self.emit_all("escape", "throw")
        self.place(too_late)
        self.load(self.receiver)
        self.emit("this_closure")
        self.emit("invoke", "escapedBlock:", 1)
        return self.emit("ret")

    def closure(self, block: Block) -> None:
        inner = _Function(self.context, self.name, block, self.outermost, self.home)
        inner.shared = self.shared
        inner.inline(block, keep=True)
        inner.emit("ret")
        for variable in inner.captures:
            self.load_slot(variable)
        self.emit("closure", inner.sub)

    def inline(self, block: Node, keep: bool, branch: Callable[[Node], None] | None = None) -> None:
        """A block's code, once its parameters are set. Its last value is kept, or branched on."""
        assert isinstance(block, Block)
        self.shared.update(each for each in (*block.parameters, *block.locals) if each.is_shared)
        for variable in (*block.parameters, *block.locals):
            is_local = variable in block.locals
            is_set_first = variable.uses[:1] in ([], [(block, True)])
            if variable in self.shared or (is_local and not is_set_first):
                self.emit("push", None) if is_local else self.load_slot(variable)
                self.emit_all(*["new_cell"] * (variable in self.shared))
                self.define(variable)
        *others, last = block.statements or [Literal(block.at, None)]
        for statement in others:
            self.effect(statement)
        (branch or (self.value if keep else self.effect))(last)

    # Variables

    def define(self, variable: Variable) -> None:
        if variable not in self.locals:
            self.locals[variable] = self.sub.local(variable.name)
        self.emit("store", self.locals[variable])

    def load_slot(self, variable: Variable) -> None:
        """Its cell if it has one, or else its value."""
        if variable.block.function is self.body:
            if variable not in self.locals:  # only code that can't be reached would set it
                self.locals[variable] = self.sub.local(variable.name)
            return self.emit("load", self.locals[variable])
        if variable not in self.captures:
            self.captures[variable] = self.sub.capture(variable.name)
        return self.emit("load_capture", self.captures[variable])

    def load(self, variable: Variable) -> None:
        self.load_slot(variable)
        if variable in self.shared:
            self.emit("load_cell")

    def read(self, node: Name) -> None:
        name = node.at.text
        if node.variable:
            self.load(node.variable)
        elif name in self.context.fields:
            self.load(self.receiver)
            self.emit("get_field", self.context.fields[name])
        else:
            found = self.label()
            self.emit("load_global", name)
            self.emit("jump_if_ok", found)
            self.load(self.receiver)
            self.emit("push", Symbol(name))
            self.emit("invoke", "unknownGlobal:", 1)
            self.place(found)

    def assign(self, node: Assignment, keep: bool) -> None:
        (at, variable), fields = node.target, self.context.fields
        is_field = not variable and at.text in fields
        if not (variable or is_field or self.context.assigns_globals):
            message = f"'{at.text}' is no variable or field, so it can't be assigned"
            raise fault(self.context.heading, at, message)
        if is_field and not keep:
            self.load(self.receiver)
        self.value(node.value)
        self.at(node.at)
        if keep:
            self.emit("dup")
        if is_field:
            if keep:
                self.load(self.receiver)
                self.emit("swap")
            self.emit("set_field", fields[at.text])
        elif not variable:
            self.emit("store_global", at.text)
        elif variable in self.shared:
            self.load_slot(variable)
            self.emit("store_cell")
        else:
            self.define(variable)

    # Expressions

    def effect(self, node: Node) -> None:
        if type(node) is Assignment:
            self.assign(node, keep=False)
        elif type(node) is Send and node.is_inlined:
            self.control(node, keep=False)
        else:
            self.value(node)
            self.emit("pop")

    def value(self, node: Node) -> None:
        sends = []
        while type(node) is Send and not node.is_inlined:  # a long chain needs no recursion
            sends.append(node)
            node = node.receiver
        self.at(node.at)
        if type(node) is Literal:
            self.literal(node)
        elif type(node) is Name:
            self.read(node)
        elif type(node) is Assignment:
            self.assign(node, keep=True)
        elif type(node) is Send:
            self.control(node, keep=True)
        elif type(node) is Return:
            self.value(node.value)
            self.at(node.at)
            self.leave()
        elif type(node) is Intrinsic:
            self.intrinsic(node)
        elif type(node) is Block:
            self.closure(node)
        for send in reversed(sends):
            self.send(send)

    def literal(self, node: Literal) -> None:
        if not isinstance(node.value, list):
            return self.emit("push", node.value)
        for item in node.value:
            self.literal(item)
        return self.emit("list", len(node.value))

    def send(self, node: Send, tests_for: str = "") -> None:
        """The receiver is on the stack. If the result is a condition, `tests_for` is its user."""
        selector, count = node.selector, len(node.arguments)
        for argument in node.arguments:
            self.value(argument)
        self.at(node.at)
        if type(node.receiver) is Name and node.receiver.at.text == "super":
            self.emit("load_global", super_global(self.context.holder))
            self.emit("invoke_super", selector, count)
            self.require("boolean", tests_for)
        elif selector == "==":
            self.emit("eq")
        elif selector == "restart" and self.context.holder == "Block":  # the library's one loop
            self.emit("pop")
            self.emit(*(("jump", self.start) if self.body is self.outermost else ("push", None)))
        elif selector in FOR_A_TYPE:
            (kind, op), other, done = FOR_A_TYPE[selector], self.label(), self.label()
            self.emit("pick", count)
            self.emit("is_type", kind)
            self.emit("jump_if_false", other)
            self.emit(*op)
            self.require("boolean", tests_for * (kind == "function"))
            self.emit("jump", done)
            self.place(other)
            self.invoke(selector, count, tests_for)
            self.place(done)
        elif selector in ORDERINGS:
            self.operate(selector, tests_for)
        else:
            self.operate(selector) if selector in ARITHMETIC else self.invoke(selector, count)
            self.require("boolean", tests_for)

    def invoke(self, selector: str, count: int, tests_for: str = "") -> None:
        self.emit("invoke", selector, count)
        self.require("boolean", tests_for)

    def operate(self, selector: str, tests_for: str = "") -> None:
        done = self.label()
        self.emit(ARITHMETIC.get(selector) or ORDERINGS[selector])
        self.emit("jump_if_ok", done)
        self.invoke(selector, 1, tests_for)
        self.place(done)

    def require(self, kind: str, selector: str) -> None:
        """A message that was inlined can't be sent to a value of another type."""
        if selector:
            suits = self.label()
            self.emit("dup")
            self.emit("is_type", kind)
            self.emit("jump_if_true", suits)
            self.emit("push", Symbol(selector))
            self.emit("invoke", "_refuse:", 1)
            self.place(suits)

    def intrinsic(self, node: Intrinsic) -> None:
        op, count = node.at.text, len(node.inputs)
        if node.at.kind == "string":
            self.emit("load_global", op.strip("'"))
        for each in node.inputs:
            self.value(each)
        self.at(node.at)
        if node.at.kind == "string":
            return self.emit("call", count)
        self.emit(op, *([count] if op == "list" else node.operands))
        done = self.label()
        if node.fallback:
            self.emit("jump_if_ok", done)
            self.emit_all(*["pop"] * count)
            (self.effect if op in STATEMENTS else self.value)(node.fallback)
        self.place(done)
        return self.emit("push", None) if op in STATEMENTS else None

    # Control flow

    def branch(self, node: Node, when: bool, target: Any, selector: str) -> None:
        """Jump to the target if the condition is `when`. It is the receiver of `selector`."""
        if type(node) is Send and node.is_inlined and node.selector in CONJUNCTIONS:
            ends_on, after = CONJUNCTIONS[node.selector], self.label()
            self.branch(node.receiver, ends_on, target if ends_on == when else after, node.selector)
            self.inline(node.arguments[0], True, lambda it: self.branch(it, when, target, selector))
            return self.place(after)
        if type(node) is Send and not node.is_inlined:
            self.value(node.receiver)
            self.send(node, selector)
        else:
            self.value(node)
            self.require(
                "boolean", selector * (not (type(node) is Intrinsic and node.at.text in TESTS))
            )
        return self.emit(JUMP_IF[when], target)

    def control(self, node: Send, keep: bool) -> None:
        selector, blocks = node.selector, node.arguments
        if selector.startswith("while"):
            return self.repeat_while(node, keep)
        if selector in LOOPS:
            return self.count(node, keep)
        other, done = self.label(), self.label()
        if "Nil:" in selector:
            self.value(node.receiver)
            self.at(node.at)
            self.emit("store", receiver := self.sub.local("(receiver)"))
            self.emit("load", receiver)
            self.emit("push", None)
            self.emit("eq")
            self.emit(JUMP_IF[selector.startswith("ifNotNil:")], other)
            otherwise: tuple[str, Any] = "load", receiver
        else:
            ends_on = CONJUNCTIONS.get(selector)
            skips_on = selector == "ifFalse:" if ends_on is None else ends_on
            self.branch(node.receiver, skips_on, other, selector)
            otherwise = "push", ends_on
        self.inline(blocks[0], keep)
        if keep or blocks[1:]:
            self.emit("jump", done)
        self.place(other)
        if blocks[1:]:
            self.inline(blocks[1], keep)
        elif keep:
            self.emit(*otherwise)
        return self.place(done)

    def repeat_while(self, node: Send, keep: bool) -> None:
        again, done, ends_on = self.label(), self.label(), node.selector == "whileFalse:"
        self.place(again)
        self.inline(node.receiver, True, lambda it: self.branch(it, ends_on, done, "ifTrue:"))
        self.inline(node.arguments[0], keep=False)
        self.at(node.at)
        self.emit("jump", again)
        self.place(done)
        if keep:
            self.emit("push", None)

    def count(self, node: Send, keep: bool) -> None:
        """`to:do:` and its kin. Each gives its receiver."""
        *bounds, block = node.arguments
        assert isinstance(block, Block)
        one, emit, goes_down = Literal(node.at, 1), self.emit, node.selector.startswith("down")
        first, last, step, *_ = *map(self.keep, [node.receiver, *bounds]), *[self.keep(one)] * 2
        self.at(node.at)
        if type(node.receiver) is not Literal or type(node.receiver.value) is not int:
            emit(*first)
            self.require("number", node.selector)
            emit("pop")
        counter, again, done = self.sub.local("(count)"), self.label(), self.label()
        start, end = (first, last) if bounds else (last, first)
        emit(*start)
        emit("store", counter)
        self.place(again)
        emit("load", counter)
        emit(*end)
        self.operate(">=" if goes_down else "<=", "ifTrue:")
        emit("jump_if_false", done)
        for parameter in block.parameters:
            emit("load", counter)
            self.define(parameter)
        self.inline(block, keep=False)
        self.at(node.at)
        emit("load", counter)
        emit(*step)
        self.operate("-" if goes_down else "+")
        emit("store", counter)
        emit("jump", again)
        self.place(done)
        if keep:
            emit(*first)

    def keep(self, node: Node) -> tuple[str, Any]:
        """Evaluate it now. Gives an op that pushes the value."""
        if type(node) is Literal and not isinstance(node.value, list):
            return "push", node.value
        self.value(node)
        self.emit("store", local := self.sub.local("(bound)"))
        return "load", local
