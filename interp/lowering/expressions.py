"""Lowers the subset's expressions to LLVM IR text."""

import ast
import builtins
import struct
from typing import Any, NamedTuple, NoReturn, Protocol

from interp.lowering import pointer_to
from interp.lowering.functions import Parameter, SubsetError, marks_of, signature_of
from interp.lowering.intrinsics import address, indirect
from interp.lowering.types import (
    BOOL,
    FLOAT,
    INT,
    TEXT,
    VOID,
    NativeType,
    Ptr,
    Table,
    Value,
    fields_of,
    native_type,
    size_of,
)

INT_OPERATORS = {"Add": "add", "Sub": "sub", "Mult": "mul", "FloorDiv": "sdiv", "Mod": "srem"}
INT_OPERATORS |= {"LShift": "shl", "RShift": "ashr"}
INT_OPERATORS |= {"BitAnd": "and", "BitOr": "or", "BitXor": "xor"}
FLOAT_OPERATORS = {"Add": "fadd", "Sub": "fsub", "Mult": "fmul", "Div": "fdiv"}
COMPARISONS = {  # for words, and for doubles
    "Eq": ("eq", "oeq"),
    "NotEq": ("ne", "une"),
    "Lt": ("slt", "olt"),
    "LtE": ("sle", "ole"),
    "Gt": ("sgt", "ogt"),
    "GtE": ("sge", "oge"),
}
CASTS = {
    ("i64", "double"): "sitofp",
    ("double", "i64"): "fptosi",
    ("i1", "i64"): "zext",
    ("i64", "ptr"): "inttoptr",
    ("ptr", "i64"): "ptrtoint",
}
NOT_CONSTANT = object()


class Register(NamedTuple):
    name: str
    kind: NativeType

    def __str__(self) -> str:
        return f"{self.kind.llvm} {self.name}"


class Symbols(Protocol):
    arguments: dict[str, Any]  # what each `Parameter` stands for

    def function(self, function: Any) -> str: ...
    def data(self, data: bytes) -> str: ...


class Expressions:
    def __init__(self, function: Any, symbols: Symbols) -> None:
        code = function.__code__
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        self.scope = {**function.__globals__, **dict(zip(code.co_freevars, cells, strict=True))}
        for name in code.co_names:
            if isinstance(parameter := self.scope.get(name), Parameter):
                self.scope[name] = symbols.arguments[parameter.name]
        self.local_names = {*code.co_varnames, *code.co_cellvars}
        self.function = function
        self.symbols = symbols
        self.lines: list[str] = []
        self.block = "start"
        self.count = 0
        self.locals: dict[str, NativeType] = {}
        self.stale: set[str] = set()  # locals that a collection may have left pointing nowhere
        self.collections = 0

    def refuse(self, node: ast.AST, reason: str) -> NoReturn:
        file = self.function.__code__.co_filename
        raise SubsetError(f"{file}:{getattr(node, 'lineno', 0)}: {reason}")

    def fresh(self) -> str:
        self.count += 1
        return f"t{self.count}"

    def emit(self, kind: NativeType, text: str) -> Register:
        name = "%" + self.fresh()
        self.lines.append(text if kind is VOID else f"{name} = {text}")
        return Register(name, kind)

    def start(self, block: str) -> None:
        self.lines.append(f"{block}:")
        self.block = block

    def constant(self, node: ast.expr) -> Any:
        """The Python value of an expression that mentions no local and no native function."""
        for part in ast.walk(node):
            if isinstance(part, ast.Name) and part.id in self.local_names:
                return NOT_CONSTANT
            if isinstance(part, ast.Call) and ast.unparse(part.func) not in ("ord", "size_of"):
                return NOT_CONSTANT
        if isinstance(node, ast.Constant):
            return node.value
        try:
            return eval(compile(ast.Expression(node), "", "eval"), self.scope)
        except (NameError, AttributeError, TypeError, ArithmeticError) as error:
            self.refuse(node, str(error))

    def literal(self, node: ast.AST, value: Any) -> Register:
        if isinstance(value, bool):
            return Register(str(value).lower(), BOOL)
        if isinstance(value, int):
            return Register(str((value + 2**63) % 2**64 - 2**63), INT)
        if isinstance(value, float):
            return Register("0x" + struct.pack(">d", value).hex(), FLOAT)
        if isinstance(value, str):
            return Register(self.symbols.data(value.encode() + b"\0"), TEXT)
        if isinstance(value, Table):
            return Register(self.symbols.data(value.data()), native_type(Ptr[int]))
        if marks_of(value):
            return Register(self.symbols.function(value), TEXT)
        self.refuse(node, f"a {type(value).__name__} is not a native value")

    def expression(self, node: ast.expr, expected: NativeType | None = None) -> Register:
        value = self.constant(node)
        if value is not NOT_CONSTANT:
            return self.checked(node, self.literal(node, value), expected)
        lower = getattr(self, "on_" + type(node).__name__, None)
        if lower is None:
            self.refuse(node, f"`{ast.unparse(node)}` is outside the native subset")
        return self.checked(node, lower(node), expected)

    def checked(self, node: ast.AST, value: Register, expected: NativeType | None) -> Register:
        if expected and value.kind.llvm != expected.llvm:
            self.refuse(node, f"expected {expected.python}, found {value.kind.python}")
        if expected and expected.python is Value and value.kind is INT:
            if value.name.isdigit() and 0 < int(value.name) < 2**32:  # boxed constants lie outside
                self.refuse(node, f"expected a Value, found the plain number {value.name}")
        return value

    def operands(self, nodes: list[ast.expr]) -> list[Register]:
        values: list[Register] = []
        for node in nodes:
            before = self.collections
            value = self.expression(node)
            if self.collections > before and any(earlier.kind.traced for earlier in values):
                self.refuse(node, "a reference is held across a call that may collect")
            values.append(value)
        return values

    def spread(self, nodes: list[ast.expr]) -> list[Register]:
        """A call's arguments. `*` takes the caller's `*rest`, or a generator over a constant."""
        if not nodes or not isinstance(nodes[-1], ast.Starred):
            return self.operands(nodes)
        values, rest = self.operands(nodes[:-1]), nodes[-1].value
        if isinstance(rest, ast.Name):
            names = list(signature_of(self.function)[0])[self.function.__code__.co_argcount :]
            return values + [self.on_Name(ast.Name(name)) for name in names]
        if not isinstance(rest, ast.GeneratorExp):
            self.refuse(rest, f"`*{ast.unparse(rest)}` is outside the native subset")
        (loop,) = rest.generators
        for item in self.constant(loop.iter):
            self.scope[ast.unparse(loop.target)] = item
            values.append(self.expression(rest.elt))
        return values

    def condition(self, node: ast.expr) -> Register:
        known = self.constant(node)
        value = self.expression(node) if known is NOT_CONSTANT else self.literal(node, bool(known))
        if value.kind.llvm == "i1":
            return value
        if value.kind is FLOAT:
            self.refuse(node, "a float is not a condition")
        return self.emit(BOOL, f"icmp ne {value}, zeroinitializer")

    def place(self, node: ast.expr) -> tuple[str, NativeType]:
        """The address and type of a field or an item."""
        if isinstance(node, ast.Attribute):
            base = self.expression(node.value)
            if not base.kind.is_struct or node.attr not in fields_of(base.kind.python):
                self.refuse(node, f"{base.kind.python} has no field `{node.attr}`")
            offset, kind = fields_of(base.kind.python)[node.attr]
            if kind.is_inline and base.kind.traced:
                kind = kind._replace(traced=True)
            return self.emit(TEXT, f"getelementptr i8, {base}, i64 {offset}").name, kind
        if isinstance(node, ast.Subscript):
            base, index = self.operands([node.value, node.slice])
            if base.kind.item:
                return self.advance(base, self.checked(node, index, INT)).name, base.kind.item
        self.refuse(node, f"`{ast.unparse(node)}` is neither a field nor an item")

    def advance(self, pointer: Register, count: Register) -> Register:
        kind = pointer.kind
        stride = kind.item.size if kind.item else size_of(kind.python)
        return self.emit(kind, f"getelementptr [{stride} x i8], {pointer}, {count}")

    def widen(self, value: str, kind: NativeType) -> Register:
        if kind.stored == kind.llvm:
            return Register(value, kind)
        cast = "trunc" if kind is BOOL else "zext"
        wide = BOOL if kind is BOOL else INT
        return self.emit(wide, f"{cast} {kind.stored} {value} to {kind.llvm}")

    def narrow(self, value: Register, kind: NativeType) -> str:
        if kind.stored == kind.llvm:
            return str(value)
        cast = "zext" if kind is BOOL else "trunc"
        return f"{kind.stored} {self.emit(kind, f'{cast} {value} to {kind.stored}').name}"

    def load(self, at: str, kind: NativeType) -> Register:
        if kind.is_inline:
            return Register(at, kind)
        return self.widen(self.emit(kind, f"load {kind.stored}, ptr {at}, align 1").name, kind)

    def on_Name(self, node: ast.Name) -> Register:
        if node.id not in self.locals:
            self.refuse(node, f"`{node.id}` is read before it is set")
        if node.id in self.stale:
            self.refuse(node, f"`{node.id}` is held across a call that may collect")
        kind = self.locals[node.id]
        return self.emit(kind, f"load {kind.llvm}, ptr %{node.id}.local")

    def on_Attribute(self, node: ast.expr) -> Register:
        return self.load(*self.place(node))

    on_Subscript = on_Attribute

    def on_BinOp(self, node: ast.BinOp) -> Register:
        return self.binary(node, node.op, *self.operands([node.left, node.right]))

    def binary(self, node: ast.AST, op: ast.operator, left: Register, right: Register) -> Register:
        name = type(op).__name__
        if left.kind.llvm == "ptr" and right.kind.llvm == "i64" and name in ("Add", "Sub"):
            count = right if name == "Add" else self.emit(INT, f"sub i64 0, {right.name}")
            return self.advance(left, count)
        kind, operators = (FLOAT, FLOAT_OPERATORS) if left.kind is FLOAT else (INT, INT_OPERATORS)
        if name not in operators or not left.kind.llvm == right.kind.llvm == kind.llvm:
            self.refuse(node, f"no {name} for {left.kind.python} and {right.kind.python}")
        return self.emit(kind, f"{operators[name]} {left}, {right.name}")

    def on_UnaryOp(self, node: ast.UnaryOp) -> Register:
        if isinstance(node.op, ast.Not):
            return self.emit(BOOL, f"xor {self.condition(node.operand)}, true")
        value = self.expression(node.operand)
        if isinstance(node.op, ast.USub) and value.kind is FLOAT:
            return self.emit(FLOAT, f"fneg {value}")
        left = {"USub": "sub i64 0", "Invert": "xor i64 -1", "UAdd": "add i64 0"}
        operand = self.checked(node, value, INT).name
        return self.emit(INT, f"{left[type(node.op).__name__]}, {operand}")

    def on_Compare(self, node: ast.Compare) -> Register:
        values = self.operands([node.left, *node.comparators])
        result = Register("true", BOOL)
        for op, left, right in zip(node.ops, values, values[1:], strict=False):
            if type(op).__name__ not in COMPARISONS:
                self.refuse(node, f"`{ast.unparse(node)}` is outside the native subset")
            words, doubles = COMPARISONS[type(op).__name__]
            test = f"fcmp {doubles}" if left.kind is FLOAT else f"icmp {words}"
            holds = self.emit(BOOL, f"{test} {left}, {self.checked(node, right, left.kind).name}")
            result = self.emit(BOOL, f"and {result}, {holds.name}")
        return result

    def on_BoolOp(self, node: ast.BoolOp) -> Register:
        is_and, end, incoming = isinstance(node.op, ast.And), self.fresh(), []
        for part in node.values:
            value = self.constant(part)
            if value is NOT_CONSTANT:
                test, rest = self.condition(part), self.fresh()
                yes, no = (rest, end) if is_and else (end, rest)
                self.lines.append(f"br {test}, label %{yes}, label %{no}")
                incoming.append(f"[{int(not is_and)}, %{self.block}]")
                self.start(rest)
            elif bool(value) != is_and:
                is_and = not is_and
                break
        incoming.append(f"[{int(is_and)}, %{self.block}]")
        self.lines.append(f"br label %{end}")
        self.start(end)
        return self.emit(BOOL, "phi i1 " + ", ".join(incoming))

    def on_IfExp(self, node: ast.IfExp) -> Register:
        known = self.constant(node.test)
        if known is not NOT_CONSTANT:
            return self.expression(node.body if known else node.orelse)
        yes, no, end, incoming, kind = self.fresh(), self.fresh(), self.fresh(), [], None
        self.lines.append(f"br {self.condition(node.test)}, label %{yes}, label %{no}")
        for block, arm in ((yes, node.body), (no, node.orelse)):
            self.start(block)
            value = self.expression(arm, kind)
            kind = kind if kind and kind.traced else value.kind
            incoming.append(f"[{value.name}, %{self.block}]")
            self.lines.append(f"br label %{end}")
        self.start(end)
        return self.emit(kind or VOID, f"phi {value.kind.llvm} " + ", ".join(incoming))

    def on_Call(self, node: ast.Call, tail: bool = False) -> Register:
        if node.keywords:
            self.refuse(node, "native calls take no keyword arguments")
        if isinstance(node.func, ast.Call) and self.constant(node.func.func) is indirect:
            prototype, at = node.func.args
            target = self.cast(self.expression(at, INT), TEXT).name
            return self.call(node, self.constant(prototype), target, tail)
        callee = self.constant(node.func)
        if marks_of(callee):
            return self.call(node, callee, "", tail)
        if callee is pointer_to:
            field, item = self.place(node.args[0])
            return Register(field, TEXT._replace(item=item, traced=True))
        if callee in (builtins.min, builtins.max) and len(node.args) == 2:
            left, right = (self.checked(node, value, INT) for value in self.operands(node.args))
            return self.emit(INT, f"call i64 @llvm.s{callee.__name__}.i64({left}, {right})")
        try:
            kind = INT if callee is address else native_type(callee)
            (argument,) = node.args
            return self.cast(self.expression(argument), kind)
        except (TypeError, ValueError, KeyError):
            self.refuse(node, f"`{ast.unparse(node.func)}` is not a native function or a cast")

    def cast(self, value: Register, kind: NativeType) -> Register:
        if value.kind.llvm == kind.llvm:
            return Register(value.name, kind)
        result = self.emit(kind, f"{CASTS[value.kind.llvm, kind.llvm]} {value} to {kind.llvm}")
        # Out of range, `int(x)` is some arbitrary word rather than undefined behaviour.
        return self.emit(kind, f"freeze {result}") if value.kind is FLOAT else result

    def call(self, node: ast.Call, callee: Any, target: str, tail: bool) -> Register:
        marks, (parameters, result) = callee.marks, signature_of(callee)
        values = self.spread(node.args)
        if missing := len(parameters) - len(values):
            defaults = callee.__defaults__ or ()
            if not 0 < missing <= len(defaults):
                self.refuse(node, f"`{callee.__name__}` takes {len(parameters)} arguments")
            values += [self.literal(node, default) for default in defaults[-missing:]]
        pairs = [
            (self.checked(node, value, kind), kind)
            for value, kind in zip(values, parameters.values(), strict=True)
        ]
        if marks.template:
            for line in marks.template:
                values.append(self.emit(result, line.format(*(value.name for value in values))))
            return values[-1]
        if marks.collects:
            self.collects(node)
        arguments = ", ".join(self.narrow(value, kind) for value, kind in pairs)
        returns = result.stored
        if marks.fixed_arguments:
            fixed = [kind.stored for _, kind in pairs[: marks.fixed_arguments]]
            returns += f" ({', '.join(fixed)}, ...)"
        jumps = tail and marks.convention == self.function.marks.convention != "ccc"
        target = target or self.symbols.function(callee)
        text = f"{'musttail ' * jumps}call {marks.convention} {returns} {target}({arguments})"
        if result.item and any(kind.traced for kind in parameters.values()):
            result = result._replace(traced=True)  # it may well point into that argument
        return self.widen(self.emit(result, text).name, result)

    def collects(self, node: ast.AST) -> None:
        if not self.function.marks.collects:
            self.refuse(node, "this call may collect, so its caller must be marked `collects`")
        self.collections += 1
        self.stale = {name for name, kind in self.locals.items() if kind.traced}
