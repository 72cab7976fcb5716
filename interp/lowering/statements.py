"""Lowers native functions, and all that they reach, to one module of LLVM IR text."""

import ast
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from interp.lowering.expressions import NOT_CONSTANT, Expressions, Register
from interp.lowering.functions import marks_of, signature_of, symbol_of
from interp.lowering.types import BOOL, INT, VOID


@cache
def _definitions(source: bytes) -> dict[int, ast.FunctionDef]:
    tree = ast.parse(source)
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    return {
        node.decorator_list[0].lineno if node.decorator_list else node.lineno: node
        for node in functions
    }


class Statements(Expressions):
    """Locals live in stack slots, which LLVM turns into registers."""

    def lower(self, head: str) -> str:
        code = self.function.__code__
        node = _definitions(Path(code.co_filename).read_bytes())[code.co_firstlineno]
        parameters, self.result = signature_of(self.function)
        self.loops: list[tuple[str, str]] = []
        for name, kind in parameters.items():
            self.assign_local(node, name, self.widen(f"%{name}.in", kind))
        if self.body(node.body):
            if self.result is not VOID:
                self.refuse(node, f"`{node.name}` can end without returning a value")
            self.lines.append("ret void")
        slots = [f"%{name}.local = alloca {kind.llvm}" for name, kind in self.locals.items()]
        return "\n".join([head + " {", "start:", *slots, *self.lines, "}"])

    def body(self, statements: list[ast.stmt]) -> bool:
        """Lower the statements, and say whether control can reach their end."""
        for node in statements:
            lower = getattr(self, "do_" + type(node).__name__, None)
            if lower is None:
                self.refuse(node, f"a {type(node).__name__} statement is outside the native subset")
            if lower(node) is False:
                return False
        return True

    def jump(self, block: str) -> bool:
        self.lines.append(f"br label %{block}")
        return False

    def assign_local(self, node: ast.AST, name: str, value: Register) -> None:
        kind = self.locals.setdefault(name, value.kind)
        if value.kind.traced:
            self.locals[name] = value.kind
        self.stale.discard(name)
        self.lines.append(f"store {self.checked(node, value, kind)}, ptr %{name}.local")

    def assign(self, target: ast.expr, value: Register) -> None:
        if isinstance(target, ast.Name):
            self.assign_local(target, target.id, value)
        else:
            at, kind = self.place(target)
            stored = self.narrow(self.checked(target, value, kind), kind)
            self.lines.append(f"store {stored}, ptr {at}, align 1")

    def do_Pass(self, node: ast.Pass) -> None:
        pass

    def do_Expr(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.expression(node.value)

    def do_Assign(self, node: ast.Assign) -> None:
        target, source = node.targets[0], node.value
        if isinstance(target, ast.Tuple) and isinstance(source, ast.Tuple):
            if len(target.elts) != len(source.elts):
                self.refuse(node, "the two sides differ in length")
            for each, value in zip(target.elts, self.operands(source.elts), strict=True):
                self.assign(each, value)
        else:
            value = self.expression(source)
            for each in node.targets:
                self.assign(each, value)

    def do_AugAssign(self, node: ast.AugAssign) -> None:
        current = ast.parse(ast.unparse(node.target), mode="eval").body
        ast.increment_lineno(current, node.lineno - 1)
        self.assign(node.target, self.binary(node, node.op, *self.operands([current, node.value])))

    def do_Return(self, node: ast.Return) -> bool:
        if node.value is None:
            self.checked(node, Register("", VOID), self.result)
            self.lines.append("ret void")
            return False
        if isinstance(node.value, ast.Call) and self.constant(node.value) is NOT_CONSTANT:
            value = self.on_Call(node.value, tail=True)
        else:
            value = self.expression(node.value)
        self.lines.append(f"ret {self.narrow(self.checked(node, value, self.result), self.result)}")
        return False

    def do_If(self, node: ast.If) -> bool:
        known = self.constant(node.test)
        if isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And):
            known = known if self.constant(node.test.values[0]) else False
        if known is not NOT_CONSTANT:
            return self.body(node.body if known else node.orelse)
        yes, no, end = self.fresh(), self.fresh(), self.fresh()
        self.lines.append(f"br {self.condition(node.test)}, label %{yes}, label %{no}")
        before, after = self.stale, []
        for block, arm in ((yes, node.body), (no, node.orelse)):
            self.start(block)
            self.stale = set(before)
            if self.body(arm):
                self.jump(end)
                after.append(self.stale)
        self.stale = set().union(*after)
        if after:
            self.start(end)
        return bool(after)

    def do_While(self, node: ast.While) -> bool:
        top, inside, end = self.fresh(), self.fresh(), self.fresh()
        self.open_loop(node, top)
        self.lines.append(f"br {self.condition(node.test)}, label %{inside}, label %{end}")
        self.start(inside)
        self.close_loop(node, top, end)
        breaks = any(isinstance(part, ast.Break) for part in ast.walk(node))
        if self.constant(node.test) is True and not breaks:
            self.lines.append("unreachable")
            return False
        return True

    def do_For(self, node: ast.For) -> None:
        call = node.iter
        if not (isinstance(call, ast.Call) and self.constant(call.func) is range):
            self.refuse(node, "a native `for` runs over a `range`")
        bounds = [self.expression(argument, INT) for argument in call.args]
        first, stop = bounds[:2] if len(bounds) > 1 else (Register("0", INT), bounds[0])
        step = self.constant(call.args[2]) if len(bounds) > 2 else 1
        if step is NOT_CONSTANT:
            self.refuse(node, "the step of a native `range` is a constant")
        top, inside, end = self.fresh(), self.fresh(), self.fresh()
        self.assign_local(node, top, first)
        self.open_loop(node, top)
        index = self.emit(INT, f"load i64, ptr %{top}.local")
        more = self.emit(BOOL, f"icmp {'slt' if step > 0 else 'sgt'} {index}, {stop.name}")
        self.lines.append(f"br {more}, label %{inside}, label %{end}")
        self.start(inside)
        self.assign(node.target, index)
        self.assign_local(node, top, self.emit(INT, f"add {index}, {step}"))
        self.close_loop(node, top, end)

    def open_loop(self, node: ast.While | ast.For, top: str) -> None:
        if node.orelse:
            self.refuse(node, "a native loop has no `else`")
        self.jump(top)
        self.start(top)
        if self.may_collect(node):
            self.collects(node)

    def close_loop(self, node: ast.While | ast.For, top: str, end: str) -> None:
        self.loops.append((top, end))
        if self.body(node.body):
            self.jump(top)
        self.loops.pop()
        self.start(end)
        if self.may_collect(node):
            self.collects(node)

    def may_collect(self, loop: ast.AST) -> bool:
        found = (marks_of(self.named(part)) for part in ast.walk(loop))
        return any(marks and marks.collects for marks in found)

    def named(self, node: ast.AST) -> Any:
        """What `name` or `module.name` means, if anything."""
        if isinstance(node, ast.Attribute):
            return getattr(self.named(node.value), node.attr, None)
        return self.scope.get(node.id) if isinstance(node, ast.Name) else None

    def do_Continue(self, node: ast.Continue) -> bool:
        return self.jump(self.loops[-1][0])

    def do_Break(self, node: ast.Break) -> bool:
        return self.jump(self.loops[-1][1])


class Module:
    """`provided` names the functions that another module has already compiled."""

    def __init__(self, provided: Collection[str]) -> None:
        self.provided = provided
        self.functions: dict[str, Any] = {}
        self.waiting: list[Any] = []
        self.texts: dict[str, str] = {}
        self.defined: list[str] = []

    def function(self, function: Any) -> str:
        symbol = symbol_of(function)
        if symbol not in self.functions:
            self.functions[symbol] = function
            self.waiting.append(function)
        return f'@"{symbol}"'

    def text(self, text: str) -> str:
        return self.texts.setdefault(text, f"@text.{len(self.texts)}")

    def lower(self, roots: Iterable[Any]) -> str:
        exported = {self.function(root) for root in roots}
        parts = []
        while self.waiting:
            parts.append(self.define(self.waiting.pop(), exported))
        for text, name in self.texts.items():
            data = text.encode() + b"\0"
            escaped = "".join(f"\\{byte:02x}" for byte in data)
            parts.append(f'{name} = private constant [{len(data)} x i8] c"{escaped}"')
        return "\n".join(parts)

    def define(self, function: Any, exported: set[str]) -> str:
        marks, (parameters, result) = function.marks, signature_of(function)
        declared = [f"{kind.stored} %{name}.in" for name, kind in parameters.items()]
        if marks.fixed_arguments:
            declared[marks.fixed_arguments :] = ["..."]
        name, inlined = self.function(function), marks.attributes == "alwaysinline"
        head = f"{marks.convention} {result.stored} {name}({', '.join(declared)})"
        head += f" nounwind {marks.attributes}"
        if marks.symbol or (symbol_of(function) in self.provided and not inlined):
            return f"declare {head}"
        if inlined and name not in exported:
            return Statements(function, self).lower(f"define internal {head}")
        self.defined.append(symbol_of(function))
        return Statements(function, self).lower(f"define {head}")
