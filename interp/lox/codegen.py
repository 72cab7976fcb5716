"""The syntax tree to bytecode, through the Builder.

An expression is compiled for its value, for its effect alone, or as a branch. The last two need
fewer ops: an assignment keeps no copy, and `and`, `or` and `!` become jumps.
"""

from interp.bytecode import ops
from interp.bytecode.builder import Builder, Capture, Label, Local, SubBuilder
from interp.lox.exits import Exits
from interp.lox.tree import (
    Apply,
    Assign,
    Define,
    Discard,
    Finally,
    Function,
    If,
    Leave,
    Logical,
    LongList,
    Loop,
    MapLiteral,
    Node,
    OldValue,
    Read,
    Script,
    Try,
    Variable,
    constant,
    load_global,
    runs_on,
)

PIECE = 250  # items of a long list literal that are on the stack at once
_WRITE_OPS = {"load_global": "assign_global", "get_field": "set_field", "get_index": "set_index"}
_JUMP_IF = {True: "jump_if_true", False: "jump_if_false"}


def generate(body: list[Node], builder: Builder) -> None:
    _Generator(builder, builder.main, 0).block(body)


def generate_function(node: Function, builder: Builder, sub: SubBuilder) -> None:
    """For a top-level function, whose sub the caller has made."""
    _Generator(builder, sub, 1).function(node)


class _Generator:
    """Compiles one function."""

    def __init__(self, builder: Builder, sub: SubBuilder, level: int) -> None:
        self.builder = builder
        self.sub = sub
        self.level = level  # as Variable.function counts
        self.locals: dict[tuple[str, int], Local] = {}
        self.captures: dict[Variable, Capture] = {}
        self.pending: dict[Variable, Local] = {}  # what to throw in place of a `catch` variable
        self.exits = Exits(sub, self.local)

    # Variables

    def local(self, name: str, shadows: int = 0) -> Local:
        """Namesakes whose scopes don't overlap share a slot, which keeps frames small."""
        key = name, shadows
        if key not in self.locals:
            self.locals[key] = self.sub.local(name)
        return self.locals[key]

    def load_slot(self, variable: Variable) -> None:
        """Push a variable's cell if it has one, or else its value."""
        if variable.function == self.level and variable.local:
            self.sub.append(ops.LOAD, variable.local.index, self.sub.line)
            return
        if variable not in self.captures:
            self.captures[variable] = self.sub.capture(variable.name)
        self.sub.append(ops.LOAD_CAPTURE, self.captures[variable].index, self.sub.line)

    def define(self, variable: Variable) -> None:
        if variable.in_cell:
            self.sub.emit("new_cell")
        variable.local = variable.local or self.local(variable.name, variable.shadows)
        self.sub.append(ops.STORE, variable.local.index, self.sub.line)

    # Statements

    def block(self, nodes: list[Node]) -> None:
        sub = self.sub
        for node in nodes:
            if type(node) is Discard:
                self.effect(node.value)
            elif type(node) is Apply:
                if node.op == "ret" and self.exits.open:
                    self.value(node.inputs[0])
                    self.exits.leave("return", node.line)
                elif node.op == "throw":
                    self.throw(node)
                else:
                    self.value(node)
            elif type(node) is Define:
                self.value(node.value)
                sub.line = node.line
                self.define(node.variable)
            elif type(node) is If:
                self.conditional(node)
            elif type(node) is Loop:
                self.loop(node)
            elif type(node) is Try:
                self.try_catch(node)
            elif type(node) is Finally:
                self.exits.try_finally(node, self.block)
            elif type(node) is Leave:
                self.exits.leave(node.keyword, node.line)

    def conditional(self, node: If) -> None:
        sub = self.sub
        end = sub.label()
        for arm in node.arms:
            condition, body = arm
            if len(body) == 1 and type(body[0]) is Leave and (loop := self.exits.bare_loop()):
                self.branch(condition, True, loop[body[0].keyword])
                continue
            skip = sub.label()
            self.branch(condition, False, skip)
            self.block(body)
            if (node.otherwise or arm is not node.arms[-1]) and runs_on(body):
                sub.emit("jump", end)
            sub.place(skip)
        self.block(node.otherwise)
        sub.place(end)

    def loop(self, node: Loop) -> None:
        sub = self.sub
        start, next_turn, end = sub.label(), sub.label(), sub.label()
        self.exits.open.append({"break": end, "continue": next_turn})
        sub.place(start)
        self.branch(node.condition, False, end)
        self.block(node.body)
        sub.place(next_turn)
        self.block(node.increment)
        sub.at(node.line).emit("jump", start)
        sub.place(end)
        self.exits.open.pop()

    def try_catch(self, node: Try) -> None:
        sub, variable = self.sub, node.variable
        handler, end = sub.label(), sub.label()
        rethrows = variable.thrown and not variable.assigned
        sub.at(node.line).emit("finally" if rethrows else "try", handler)
        self.exits.open.append(None)
        self.block(node.body)
        self.exits.open.pop()
        if runs_on(node.body):
            sub.emit("end_try")
            sub.emit("jump", end)
        sub.at(node.catch_line).place(handler)
        if rethrows:  # keep the pending throw, which has the first traceback
            self.pending[variable] = self.local(f"(caught {variable.name})", variable.shadows)
            sub.emit("dup")
            sub.emit("store", self.pending[variable])
            sub.emit("push", None)
            sub.emit("caught")
        self.define(variable)
        self.block(node.handler)
        sub.place(end)

    def throw(self, node: Apply) -> None:
        value = node.inputs[0]
        if type(value) is Read and value.variable in self.pending:
            self.sub.at(node.line).emit("load", self.pending[value.variable])
        else:
            self.value(value)
        self.run_op(node)

    # Expressions

    def value(self, node: Node) -> None:
        sub = self.sub
        if type(node) is Apply:
            inputs = node.inputs
            if inputs:
                first = inputs[0]
                if type(first) is Apply and first.inputs:
                    return self.chain(node)
                for each in inputs:
                    self.value(each)
            return self.run_op(node)
        sub.line = node.line
        if type(node) is Read:
            variable = node.variable
            self.load_slot(variable)
            if variable.captured and variable.in_cell:
                sub.append(ops.LOAD_CELL, None, node.line)
        elif type(node) is Assign:
            self.assign(node, keep=True)
        elif type(node) is Logical:
            self.logical(node)
        elif type(node) is Function:
            self.closure(node)
        elif type(node) is LongList:
            self.long_list(node)
        elif type(node) is MapLiteral:
            self.map_literal(node)
        elif type(node) is OldValue:
            for _ in node.target.inputs:
                sub.emit("dup" if len(node.target.inputs) == 1 else "over")
            self.run_op(node.target)
        elif type(node) is Script:
            script = self.builder.sub("import", file=node.file)
            _Generator(self.builder, script, 0).block(node.body)
            sub.emit("closure", script)

    def chain(self, node: Node) -> None:
        """`a + b + c` and `a.b().c()` lean left. A loop walks down that side, however long."""
        pending = []
        while type(node) is Apply and node.inputs:
            pending.append(node)
            node = node.inputs[0]
        self.value(node)
        for apply in reversed(pending):
            for later in apply.inputs[1:]:
                self.value(later)
            self.run_op(apply)

    def run_op(self, node: Apply) -> None:
        """The parser has checked every operand but a string."""
        op, operands = ops.OPS[node.op], node.operands
        operand = operands[0] if len(operands) == 1 else operands or None
        if op is ops.PUSH and type(operand) is str:
            self.sub.at(node.line).emit("push", operand)
        else:
            self.sub.append(op, operand, node.line)

    def effect(self, node: Node) -> None:
        if type(node) is Assign:
            self.assign(node, keep=False)
        elif type(node) is Logical:
            end = self.sub.label()
            for term in node.terms[:-1]:
                self.branch(term, node.stops_at, end)
            self.effect(node.terms[-1])
            self.sub.place(end)
        else:
            self.value(node)
            self.sub.append(ops.POP, None, self.sub.line)

    def branch(self, node: Node, when: bool, target: Label) -> None:
        """Jump to `target` if the node's truth is `when`, and otherwise run on."""
        sub = self.sub
        if type(node) is Apply and node.op == "not":
            self.branch(node.inputs[0], not when, target)
        elif type(node) is Apply and node.op == "push":
            value = node.operands[0]
            if (value is not None and value is not False) == when:
                sub.at(node.line).emit("jump", target)
        elif type(node) is Logical:
            after = sub.label()
            for term in node.terms[:-1]:
                self.branch(term, node.stops_at, target if node.stops_at == when else after)
            self.branch(node.terms[-1], when, target)
            sub.place(after)
        else:
            self.value(node)
            sub.emit(_JUMP_IF[when], target)

    def logical(self, node: Logical) -> None:
        sub = self.sub
        end = sub.label()
        for term in node.terms[:-1]:
            self.value(term)
            sub.emit("dup")
            sub.emit(_JUMP_IF[node.stops_at], end)
            sub.emit("pop")
        self.value(node.terms[-1])
        sub.place(end)

    def assign(self, node: Assign, keep: bool) -> None:
        """With `keep`, the value stays on the stack."""
        sub, target = self.sub, node.target
        inputs = target.inputs if isinstance(target, Apply) else ()
        for part in (*inputs, node.value):
            self.value(part)
        sub.line = node.line
        if keep and len(inputs) == 1:
            sub.emit("swap")
            sub.emit("over")
        elif keep:
            sub.emit("dup")
        parked = keep and len(inputs) == 2  # no op can move the copy under two other values
        if parked:
            sub.emit("store", self.local("(assigned)"))
        if isinstance(target, Apply):
            sub.emit(_WRITE_OPS[target.op], *target.operands)
        elif target.variable.in_cell:
            self.load_slot(target.variable)
            sub.emit("store_cell")
        else:
            self.define(target.variable)
        if parked:
            sub.emit("load", self.local("(assigned)"))

    def closure(self, node: Function) -> None:
        params = [param.name for param in node.params]
        qualified = f"{node.owner}.{node.name}" if node.owner else None
        sub = self.builder.sub(
            node.name, params, line=node.line, file=self.sub.file, qualified_name=qualified
        )
        inner = _Generator(self.builder, sub, self.level + 1)
        inner.function(node)
        # Only now are the captures known. Loading one may make this function capture it in turn.
        for variable in inner.captures:
            self.load_slot(variable)
        self.sub.emit("closure", sub)

    def function(self, node: Function) -> None:
        for param, local in zip(node.params, self.sub.params, strict=True):
            self.locals[param.name, param.shadows] = param.local = local
            if param.in_cell:
                self.load_slot(param)
                self.define(param)
        self.block(node.body)
        node.body.clear()  # the next function's code can use this memory

    def map_literal(self, node: MapLiteral) -> None:
        self.sub.emit("map")
        for key, value in node.entries:
            self.sub.emit("dup")
            self.value(key)
            self.value(value)
            self.sub.at(key.line).emit("set_index")

    def long_list(self, node: LongList) -> None:
        """Make it a piece at a time, and append each piece's items in a loop."""
        sub, line = self.sub, node.line
        piece, at = (
            Read(line, Variable("(piece)", self.level)),
            Read(line, Variable("(at)", self.level)),
        )
        whole = Read(line, Variable("(list)", self.level))
        append = load_global(line, LongList.APPEND)
        item = Apply(line, "get_index", (piece, at))
        loop = Loop(
            line,
            Apply(line, "lt", (at, Apply(line, "length", (piece,)))),
            [Discard(line, Apply(line, "call", (append, whole, item), (2,)))],
            [Define(line, at.variable, Apply(line, "add", (at, constant(line, 1))))],
        )
        sub.emit("list", 0)
        for start in range(0, len(node.items), PIECE):
            items = node.items[start : start + PIECE]
            self.value(Apply(line, "list", items, (len(items),)))
            # Only now, as an item may be a long list that uses the same locals.
            self.define(piece.variable)
            self.define(whole.variable)
            self.block([Define(line, at.variable, constant(line, 0)), loop])
            self.value(whole)
