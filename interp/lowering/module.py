"""Lowers native functions, and all that they reach, to one module of LLVM IR text."""

from collections.abc import Collection, Iterable
from typing import Any

from interp.lowering.functions import signature_of, symbol_of
from interp.lowering.statements import Statements


class Module:
    """`provided` names the functions that another module has already compiled."""

    def __init__(self, provided: Collection[str], **arguments: Any) -> None:
        self.provided, self.arguments = provided, arguments
        self.functions: dict[str, Any] = {}
        self.waiting: list[Any] = []
        self.constants: dict[bytes, str] = {}
        self.defined: list[str] = []

    def function(self, function: Any) -> str:
        symbol = symbol_of(function)
        while self.functions.get(symbol, function) is not function and not function.marks.is_extern:
            symbol += "'"  # one factory made both
        if symbol not in self.functions:
            self.functions[symbol] = function
            self.waiting.append(function)
        return f'@"{symbol}"'

    def data(self, data: bytes) -> str:
        return self.constants.setdefault(data, f"@bytes.{len(self.constants)}")

    def lower(self, roots: Iterable[Any]) -> str:
        """A root is finished before the next, so modules that begin alike use the same symbols."""
        exported, parts = dict.fromkeys(roots), []
        for root in exported:
            self.function(root)
            while self.waiting:
                parts.append(self.define(self.waiting.pop(), exported))
        for data, name in self.constants.items():
            escaped = "".join(f"\\{byte:02x}" for byte in data)
            parts.append(f'{name} = private constant [{len(data)} x i8] c"{escaped}"')
        return "\n".join(parts)

    def define(self, function: Any, exported: Collection[Any]) -> str:
        marks, (parameters, result) = function.marks, signature_of(function)
        declared = [f"{kind.stored} %{name}.in" for name, kind in parameters.items()]
        if marks.fixed_arguments:
            declared[marks.fixed_arguments :] = ["..."]
        name, inlined = self.function(function), marks.attributes == "alwaysinline"
        head = f"{marks.convention} {result.stored} {name}({', '.join(declared)})"
        head += f" nounwind {marks.attributes}"
        if marks.is_extern or (name[2:-1] in self.provided and not inlined):
            return f"declare {head}"
        if inlined and function not in exported:
            return Statements(function, self).lower(f"define internal {head}")
        self.defined.append(name[2:-1])
        return Statements(function, self).lower(f"define {head}")
