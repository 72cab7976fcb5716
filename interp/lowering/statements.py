"""Lowers the body of a native function to LLVM IR text."""

import ast
from functools import cache
from pathlib import Path
from typing import Any

from interp.lowering.expressions import NOT_CONSTANT, Expressions, Register, Symbols
from interp.lowering.functions import marks_of, signature_of
from interp.lowering.types import BOOL, INT, VOID


@cache
def _definitions(source: bytes) -> dict[int, ast.FunctionDef]:
    tree = ast.parse(source)
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return {
        node.decorator_list[0].lineno if node.decorator_list else node.lineno: node
        for node in functions
    }


class Statements:
    """Locals live in stack slots, which LLVM turns into registers."""

    def __init__(self, function: Any, symbols: Symbols) -> None:
        self.code = Expressions(function, symbols)
        self.parameters, self.result = signature_of(function)
        self.loops: list[tuple[str, str]] = []  # where `continue` and `break` go

    def lower(self, head: str) -> str:
        python = self.code.function.__code__
        node = _definitions(Path(python.co_filename).read_bytes())[python.co_firstlineno]
        for name, kind in self.parameters.items():
            self.assign_local(node, name, self.code.widen(f"%{name}.in", kind))
        if self.body(node.body):
            if self.result is not VOID:
                self.code.refuse(node, f"`{node.name}` can end without returning a value")
            self.code.lines.append("ret void")
        slots = [f"%{name}.local = alloca {kind.llvm}" for name, kind in self.code.locals.items()]
        return "\n".join([head + " {", "start:", *slots, *self.code.lines, "}"])

    def body(self, statements: list[ast.stmt]) -> bool:
        """Lower the statements, and say whether control can reach their end."""
        for node in statements:
            lower = getattr(self, "do_" + type(node).__name__, None)
            if lower is None:
                self.code.refuse(
                    node, f"a {type(node).__name__} statement is outside the native subset"
                )
            if lower(node) is False:
                return False
        return True

    def jump(self, block: str) -> bool:
        self.code.lines.append(f"br label %{block}")
        return False

    def assign_local(self, node: ast.AST, name: str, value: Register) -> None:
        kind = self.code.locals.setdefault(name, value.kind)
        if value.kind.traced:
            self.code.locals[name] = value.kind
        self.code.stale.discard(name)
        self.code.lines.append(f"store {self.code.checked(node, value, kind)}, ptr %{name}.local")

    def assign(self, target: ast.expr, value: Register) -> None:
        if isinstance(target, ast.Name):
            self.assign_local(target, target.id, value)
        else:
            at, kind = self.code.place(target)
            stored = self.code.narrow(self.code.checked(target, value, kind), kind)
            self.code.lines.append(f"store {stored}, ptr {at}, align 1")

    def do_Pass(self, node: ast.Pass) -> None:
        pass

    def do_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.code.expression(node.value)

    def do_Assign(self, node: ast.Assign) -> None:
        target, source = node.targets[0], node.value
        if isinstance(target, ast.Tuple) and isinstance(source, ast.Tuple):
            if len(target.elts) != len(source.elts):
                self.code.refuse(node, "the two sides differ in length")
            for each, value in zip(target.elts, self.code.operands(source.elts), strict=True):
                self.assign(each, value)
        else:
            value = self.code.expression(source)
            for each in node.targets:
                self.assign(each, value)

    def do_AugAssign(self, node: ast.AugAssign) -> None:
        current = ast.parse(ast.unparse(node.target), mode="eval").body
        ast.increment_lineno(current, node.lineno - 1)
        self.assign(
            node.target, self.code.binary(node, node.op, *self.code.operands([current, node.value]))
        )

    def do_Return(self, node: ast.Return) -> bool:
        if node.value is None:
            self.code.checked(node, Register("", VOID), self.result)
            self.code.lines.append("ret void")
            return False
        if isinstance(node.value, ast.Call) and self.code.constant(node.value) is NOT_CONSTANT:
            value = self.code.on_Call(node.value, tail=True)
        else:
            value = self.code.expression(node.value)
        self.code.lines.append(
            f"ret {self.code.narrow(self.code.checked(node, value, self.result), self.result)}"
        )
        return False

    def do_If(self, node: ast.If) -> bool:
        known = self.code.constant(node.test)
        if isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And):
            known = known if self.code.constant(node.test.values[0]) else False
        if known is not NOT_CONSTANT:
            return self.body(node.body if known else node.orelse)
        yes, no, end = self.code.fresh(), self.code.fresh(), self.code.fresh()
        self.code.lines.append(f"br {self.code.condition(node.test)}, label %{yes}, label %{no}")
        before, after = self.code.stale, []
        for block, arm in ((yes, node.body), (no, node.orelse)):
            self.code.start(block)
            self.code.stale = set(before)
            if self.body(arm):
                self.jump(end)
                after.append(self.code.stale)
        self.code.stale = set().union(*after)
        if after:
            self.code.start(end)
        return bool(after)

    def do_While(self, node: ast.While) -> bool:
        top, inside, end = self.code.fresh(), self.code.fresh(), self.code.fresh()
        self.open_loop(node, top)
        self.code.lines.append(
            f"br {self.code.condition(node.test)}, label %{inside}, label %{end}"
        )
        self.code.start(inside)
        self.close_loop(node, top, end)
        breaks = any(isinstance(part, ast.Break) for part in ast.walk(node))
        if self.code.constant(node.test) is True and not breaks:
            self.code.lines.append("unreachable")
            return False
        return True

    def do_For(self, node: ast.For) -> None:
        call = node.iter
        if not (isinstance(call, ast.Call) and self.code.constant(call.func) is range):
            self.code.refuse(node, "a native `for` runs over a `range`")
        bounds = [self.code.expression(argument, INT) for argument in call.args]
        first, stop = bounds[:2] if len(bounds) > 1 else (Register("0", INT), bounds[0])
        step = self.code.constant(call.args[2]) if len(bounds) > 2 else 1
        if step is NOT_CONSTANT:
            self.code.refuse(node, "the step of a native `range` is a constant")
        top, inside, end = self.code.fresh(), self.code.fresh(), self.code.fresh()
        self.assign_local(node, top, first)
        self.open_loop(node, top)
        index = self.code.emit(INT, f"load i64, ptr %{top}.local")
        more = self.code.emit(BOOL, f"icmp {'slt' if step > 0 else 'sgt'} {index}, {stop.name}")
        self.code.lines.append(f"br {more}, label %{inside}, label %{end}")
        self.code.start(inside)
        self.assign(node.target, index)
        self.assign_local(node, top, self.code.emit(INT, f"add {index}, {step}"))
        self.close_loop(node, top, end)

    def open_loop(self, node: ast.While | ast.For, top: str) -> None:
        if node.orelse:
            self.code.refuse(node, "a native loop has no `else`")
        self.jump(top)
        self.code.start(top)
        if self.may_collect(node):
            self.code.collects(node)

    def close_loop(self, node: ast.While | ast.For, top: str, end: str) -> None:
        self.loops.append((top, end))
        if self.body(node.body):
            self.jump(top)
        self.loops.pop()
        self.code.start(end)
        if self.may_collect(node):
            self.code.collects(node)

    def may_collect(self, loop: ast.AST) -> bool:
        found = (marks_of(self.named(part)) for part in ast.walk(loop))
        return any(marks and marks.collects for marks in found)

    def named(self, node: ast.AST) -> Any:
        """What `name` or `module.name` means, if anything."""
        if isinstance(node, ast.Attribute):
            return getattr(self.named(node.value), node.attr, None)
        return self.code.scope.get(node.id) if isinstance(node, ast.Name) else None

    def do_Continue(self, node: ast.Continue) -> bool:
        return self.jump(self.loops[-1][0])

    def do_Break(self, node: ast.Break) -> bool:
        return self.jump(self.loops[-1][1])
