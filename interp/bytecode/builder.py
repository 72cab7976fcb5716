"""Make a program from Python. This is all that a compiler needs to target the VM.

    builder = Builder("double.calc")
    double = builder.sub("double", ["n"], is_global=True)
    double.emit("load", "n")
    double.emit("dup")
    double.emit("add")
    double.emit("ret")

    builder.main.emit("load_global", "double")
    builder.main.emit("push", 21)
    builder.main.emit("call", 1)
    builder.main.emit("print")
    program = builder.build()

Misuse raises CompileError at the current source position. Stack depths are the verifier's
business, and it sees the program when a VM loads it.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

from interp.bytecode import ops
from interp.bytecode.errors import CompileError, Diagnostic, suggest, wrong_operands
from interp.bytecode.literals import Constant, Symbol
from interp.bytecode.operand_checks import constant_fault, count_fault, is_name
from interp.bytecode.program import Program, Sub, new_instruction
from interp.bytecode.source_text import clean_file_name


class _Handle:
    __slots__ = ("index", "name", "owner")

    def __init__(self, owner: SubBuilder, name: str, index: int) -> None:
        self.owner = owner
        self.name = name
        self.index = index

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} '{self.name}' of '{self.owner.name}'>"


class Local(_Handle):
    """A parameter or local variable: the operand of `load` and `store`."""

    __slots__ = ()


class Capture(_Handle):
    """A value that a closure carries: the operand of `load_capture`."""

    __slots__ = ()


class Label(_Handle):
    """A place in a sub's code: the operand of jumps and `try`. Its index is -1 until placed."""

    __slots__ = ()


class Builder:
    """A program under construction. `main` is the code that runs first."""

    def __init__(
        self, file: str = "<builder>", source: str | None = None, *, namespace: str = ""
    ) -> None:
        self.file = clean_file_name(file)
        self._sources = {} if source is None else {self.file: source}
        self._globals: set[str] = set()
        self.main = SubBuilder(self, Sub("script", self.file, 1))
        self.main._sub.namespace = namespace
        self._subs = [self.main]

    def add_source(self, file: str, text: str) -> None:
        """Give the text of another file, for errors and profiles to quote."""
        self._sources[file] = text

    def sub(
        self,
        name: str,
        params: Iterable[str] = (),
        captures: Iterable[str] = (),
        *,
        is_global: bool = False,
        line: int = 1,
        file: str | None = None,
        defaults: Iterable[Literal] = (),
        rest: bool = False,
        qualified_name: str | None = None,
        namespace: str | None = None,
    ) -> SubBuilder:
        """Start a sub. A global one is defined before the program runs; others need `closure`.

        Any number of subs can be under construction at once.
        """
        sub = SubBuilder(self, Sub(name, self.file if file is None else file, line))
        if isinstance(params, str) or isinstance(captures, str):
            raise sub._error("parameters and captures are lists of names, not one string")
        made = sub._sub
        made.namespace = self.main._sub.namespace if namespace is None else namespace
        if is_global:
            if made.global_name(name) in self._globals:
                raise sub._error(f"there is already a global sub named '{name}'")
            self._globals.add(made.global_name(name))
        sub.params = [sub.local(param) for param in params]
        made.arity, made.is_global, made.has_rest = len(sub.params), is_global, bool(rest)
        made.defaults = [cast(Constant, sub._convert(ops.PUSH, each)) for each in defaults]
        made.qualified_name = qualified_name or name
        for capture in captures:
            sub.capture(capture)
        self._subs.append(sub)
        return sub

    def build(self) -> Program:
        """Resolve the labels and give the program. Nothing can be emitted after this."""
        return Program(self.file, [sub._finish() for sub in self._subs], dict(self._sources))


class SubBuilder:
    """One sub under construction. Ops take their source position from what `at` last set."""

    def __init__(self, builder: Builder, sub: Sub) -> None:
        self.name = sub.name
        self.file = sub.file
        self.line, self.column = sub.line, 0
        self.params: list[Local] = []
        self._builder = builder
        self._sub = sub
        self._locals: dict[str, Local] = {}
        self._captures: dict[str, Capture] = {}
        self._jumps: list[tuple[int, Label]] = []
        self._finished = False

    def at(self, line: int, file: str | None = None, *, column: int = 0) -> SubBuilder:
        """Set the position of the ops that follow, as in `sub.at(3).emit("add")`."""
        self.line, self.column = line, column
        if file is not None:
            self.file = file
        return self

    def local(self, name: str) -> Local:
        """Add a local, even if the name is in use. As an operand, a name means the newest."""
        local = self._locals[name] = Local(self, name, len(self._sub.locals))
        self._sub.locals.append(name)
        return local

    def capture(self, name: str) -> Capture:
        """Add a capture. `closure` pops one value for each, the first added deepest."""
        if self._sub.is_global or self is self._builder.main:
            raise self._error(f"'{self.name}' can't capture '{name}': no 'closure' op makes it")
        capture = self._captures[name] = Capture(self, name, len(self._sub.captures))
        self._sub.captures.append(name)
        return capture

    def label(self, name: str = "label") -> Label:
        """Make a label, to use before or after it is placed. The name is only for messages."""
        return Label(self, name, -1)

    def place(self, label: Label) -> None:
        """Put a label before the next op."""
        if type(label) is not Label or label.owner is not self:
            raise self._error(f"'place' needs a label of '{self.name}', not {label!r}")
        if label.index >= 0:
            raise self._error(f"{label!r} is placed twice")
        label.index = len(self._sub.code)

    def emit(self, mnemonic: str, *operands: Operand) -> None:
        """Add an op, with its operands in the order that assembly writes them.

        A constant is None, a bool, an int, a float, bytes, a str or a Symbol. A sub is its
        SubBuilder. A local or capture is a handle or a name. `store` to a new name adds a local.
        """
        op = ops.OPS.get(mnemonic) or self._find_op(mnemonic)
        if self._finished:
            raise self._error("the program is already built")
        kind, code = op.operand, self._sub.code
        operand: object
        if len(operands) == 1 and kind is not ops.NONE and kind is not ops.NAME_COUNT:
            operand = value = operands[0]
            # The first few cases have nothing more to check.
            if type(value) is Local and kind is ops.LOCAL and value.owner is self:
                operand = value.index
            elif type(value) is Label and kind is ops.LABEL and value.owner is self:
                self._jumps.append((len(code), value))
                operand = -1
            elif type(value) is str and kind is ops.CONSTANT and value.isascii():
                operand = value.encode()
            elif not (type(value) is str and kind is ops.NAME and value.isascii()):
                operand = self._convert(op, value)
        elif kind is ops.NONE and not operands:
            operand = None
        elif kind is ops.NAME_COUNT and len(operands) == 2:
            operand = self._convert(op, operands[0], operands[1])
        else:
            raise self._error(wrong_operands(op.name, kind.value.split(), len(operands)))
        code.append(new_instruction((op, operand, self.file, self.line, 0, self.column)))

    def append(self, op: ops.Op, operand: object, line: int) -> None:
        """A quicker `emit` that leaves every check to the verifier. It can't take a label or sub.

        The operand is as an Instruction holds it.
        """
        self.line = line
        self._sub.code.append(new_instruction((op, operand, self.file, line, 0, 0)))

    def _find_op(self, mnemonic: str) -> ops.Op:
        word = str(mnemonic).lower()
        if word not in ops.OPS:
            raise self._error(f"unknown mnemonic '{mnemonic}'{suggest(word, ops.OPS)}")
        return ops.OPS[word]

    def _convert(self, op: ops.Op, value: Operand, count: Operand = None) -> object:
        """Turn what `emit` was given into what an Instruction holds."""
        kind = op.operand
        fault = None
        if kind is ops.LOCAL:
            if isinstance(value, str):
                if op is ops.STORE and value not in self._locals:
                    self.local(value)
                value = self._locals.get(value, value)
            if type(value) is Local and value.owner is self:
                return value.index
        elif kind is ops.CONSTANT:
            if isinstance(value, str):
                if is_name(str(value)):
                    return value.encode()
                fault = "needs a string that fits UTF-8"
            elif not (fault := constant_fault(value)):
                return value
        elif kind is ops.NAME:
            if is_name(value):
                return value
        elif kind is ops.LABEL:
            pass  # `emit` has taken any that is right
        elif kind is ops.COUNT:
            if not (fault := count_fault(op, value)):
                return value
        elif kind is ops.NAME_COUNT:
            fault = count_fault(op, count) if is_name(value) else "needs a name, then a count"
            if not fault:
                return value, count
        elif kind is ops.CAPTURE:
            if isinstance(value, str):
                value = self._captures.get(value, value)
            if type(value) is Capture and value.owner is self:
                return value.index
        elif type(value) is SubBuilder and value._builder is self._builder:
            return value._sub
        else:
            fault = "needs a sub of the same Builder"
        owner = "" if kind is ops.NAME else f" of '{self.name}'"
        raise self._error(
            f"'{op.name}' " + (fault or f"needs a {kind.value}{owner}, not {value!r}")
        )

    def _finish(self) -> Sub:
        code = self._sub.code
        for index, label in self._jumps:
            op, _, file, line, _, column = code[index]
            if label.index < 0:
                raise self.at(line, file)._error(f"{label!r} is used but never placed")
            code[index] = new_instruction((op, label.index, file, line, 0, column))
        self._finished = True
        return self._sub

    def _error(self, message: str) -> CompileError:
        return CompileError(
            [Diagnostic(self.file, self.line, self.column, message)], self._builder._sources
        )


Literal = bool | int | float | str | bytes | Symbol | None
Operand = Literal | Local | Capture | Label | SubBuilder
