"""Assembly text to a program. docs/assembly.md describes the syntax."""

import re
from typing import Any

from interp.bytecode import ops
from interp.bytecode.errors import CompileError, Diagnostic, suggest, wrong_operands
from interp.bytecode.literals import read_constant, read_name, read_numbered_name
from interp.bytecode.operand_checks import MAX_LINE, count_fault
from interp.bytecode.program import MAX_OPS, Instruction, Program, Sub
from interp.bytecode.source_text import clean_file_name, clean_text

MAX_ERRORS = 20

_DIRECTIVES: tuple[str, ...] = (
    ".sub",
    ".closure",
    ".end",
    ".locals",
    ".captures",
    ".file",
    ".line",
)
_DIRECTIVES += (".defaults", ".rest", ".qualified", ".namespace")
_OPERAND_WORDS = {op: op.operand.value.split() for op in ops.OPS.values()}
# A string or a quoted symbol, a comment, a label, a bare word, or a quote that is never closed.
_WORD = re.compile(r'\'?"(?:[^"\\]|\\.)*+"(?:@[0-9]+)?|[#;].*|[^\s"#;:]+:|[^\s"#;]+|"')
_LOOKS_LIKE_LOX = (
    r"\s*(//|\{|(var|fun) \w|(if|for|while) *\("  # by how the line starts,
    r'|("[^"]*"|[^#;"])*((?<!\s);|[{}])\s*(//.*)?$)'  # or by how it ends
)

Key = tuple[str, str]  # a name, and its `@` number if it has one


def assemble(text: str, file: str) -> Program:
    """Raise CompileError for faults of spelling and naming. Stack faults are for the verifier."""
    return _Assembler(clean_text(text), clean_file_name(file)).run()


class _Scope:
    """A sub, and the names that mean something only inside it."""

    def __init__(self, sub: Sub, asm_line: int) -> None:
        self.sub = sub
        self.asm_line = asm_line
        self.labels: dict[Key, int] = {}
        self.locals: dict[Key, int] = {}
        self.captures: dict[Key, int] = {}


class _Assembler:
    """Reads every line, then resolves names, so anything may be used before it is defined.

    A fault in one line is a ValueError. It is noted, and the next line is read.
    """

    def __init__(self, text: str, file: str) -> None:
        self.text = text
        self.file = file
        self.asm_line = 0
        self.source_file = file
        self.source_line: int | None = None  # None until `.file` or `.line`
        self.column = 0
        self.main = self.scope = _Scope(Sub("script", file, 1), 1)
        self.subs: dict[Key, Sub] = {}
        self.references: list[tuple[_Scope, int]] = []  # instructions whose operand is still a Key
        self.op_count = 0
        self.errors: list[Diagnostic] = []

    def run(self) -> Program:
        for line in self.text.split("\n"):
            self.asm_line += 1
            try:
                self.read_line(line)
            except ValueError as fault:
                if not self.errors and re.match(_LOOKS_LIKE_LOX, line[:200]):
                    self.note(f"{fault} (this looks like Lox: use --lang lox, or a .lox file)")
                    raise self.failure() from None
                self.note(str(fault))
        if self.scope is not self.main:
            self.asm_line = self.scope.asm_line
            self.note(f"'{self.scope.sub.name}' has no '.end'")
        if not self.errors:  # a line that was skipped may have defined a name
            for scope, index in self.references:
                self.resolve(scope, index)
        if self.errors:
            raise self.failure()
        main = self.main.sub
        if main.code:
            main.file = main.code[0].file
        return Program(self.file, [main, *self.subs.values()], {self.file: self.text})

    def note(self, message: str) -> None:
        shown = "".join(c if c.isprintable() else "?" for c in message[:300])
        self.errors.append(Diagnostic(self.file, self.asm_line, 0, shown))
        if len(self.errors) == MAX_ERRORS or self.op_count > MAX_OPS:
            raise self.failure() from None

    def failure(self) -> CompileError:
        return CompileError(self.errors, {self.file: self.text})

    def position(self) -> tuple[str, int]:
        return self.source_file, self.asm_line if self.source_line is None else self.source_line

    def read_line(self, line: str) -> None:
        words = _WORD.findall(line)
        if words and words[-1][0] in "#;":
            words.pop()
        if '"' in words:
            raise ValueError("this string has no closing quote")
        for index, word in enumerate(words):
            if word.endswith(":"):
                label = read_numbered_name(word[:-1])
                if label in self.scope.labels:
                    raise ValueError(f"the label '{word[:-1]}' is defined twice")
                self.scope.labels[label] = len(self.scope.sub.code)
            elif word.startswith("."):
                return self.directive(word.lower(), words[index + 1 :])
            else:
                return self.instruction(word, words[index + 1 :])

    def directive(self, name: str, words: list[str]) -> None:
        scope = self.scope
        match name, words:
            case ".sub" | ".closure", _:
                self.begin_sub(name, words)
            case ".end", []:
                if scope is self.main:
                    raise ValueError("'.end' has no '.sub' or '.closure' to close")
                self.scope = self.main
            case ".locals", _:
                _declare(words, scope.locals, scope.sub.locals)
            case ".captures", _:
                if scope is self.main or scope.sub.is_global:
                    raise ValueError("only a sub that begins with '.closure' can have captures")
                _declare(words, scope.captures, scope.sub.captures)
            case ".file", [file]:
                self.source_file = read_name(file)
                if self.source_line is None:
                    self.source_line = 1
            case ".line", [_] | [_, _] if all(0 <= _read_count(it) <= MAX_LINE for it in words):
                self.source_line, self.column, *_ = *map(int, words), 0
            case ".defaults", _:
                scope.sub.defaults += map(read_constant, words)
            case ".rest", []:
                scope.sub.has_rest = True
            case ".qualified", [word]:
                scope.sub.qualified_name = read_name(word)
            case ".namespace", [word]:
                scope.sub.namespace = read_name(word)
            case ".end" | ".rest", _:
                raise ValueError(f"'{name}' takes no operand")
            case ".qualified" | ".namespace", _:
                raise ValueError(f"'{name}' takes one name")
            case ".file", _:
                raise ValueError("'.file' takes one file name")
            case ".line", _:
                raise ValueError(
                    f"'.line' takes one number, from 0 to {MAX_LINE:,}, and perhaps a column"
                )
            case _:
                raise ValueError(f"unknown directive '{name}'{suggest(name, _DIRECTIVES)}")

    def begin_sub(self, directive: str, words: list[str]) -> None:
        # The sub opens even if this line is at fault, so that its `.end` is no second error.
        outer = self.scope
        sub = Sub("?", *self.position())
        sub.is_global, sub.namespace = directive == ".sub", self.main.sub.namespace
        self.scope = _Scope(sub, self.asm_line)
        if not words:
            raise ValueError(f"'{directive}' needs a name")
        key = read_numbered_name(words[0])
        sub.name = sub.qualified_name = key[0]
        if outer is not self.main:
            raise ValueError(f"subs don't nest: '{outer.sub.name}' needs its '.end' first")
        if key in self.subs:
            raise ValueError(f"the sub '{words[0]}' is defined twice")
        self.subs[key] = sub
        _declare(words[1:], self.scope.locals, sub.locals)
        sub.arity = len(sub.locals)

    def instruction(self, mnemonic: str, words: list[str]) -> None:
        op = ops.OPS.get(mnemonic.lower())
        if op is None:
            raise ValueError(f"unknown mnemonic '{mnemonic}'{suggest(mnemonic.lower(), ops.OPS)}")
        kind = op.operand
        wanted = _OPERAND_WORDS[op]
        if len(words) != len(wanted):
            raise ValueError(wrong_operands(op.name, wanted, len(words)))
        self.op_count += 1
        if self.op_count > MAX_OPS:
            raise ValueError(f"the program is too large: the limit is {MAX_OPS:,} ops")
        scope = self.scope
        operand: Any
        if kind is ops.NONE:
            operand = None
        elif kind is ops.CONSTANT:
            operand = read_constant(words[0])
        elif kind is ops.NAME:
            operand = read_name(words[0])
        elif kind is ops.COUNT or kind is ops.NAME_COUNT:
            count = _read_count(words[-1])
            if fault := count_fault(op, count):
                raise ValueError(f"'{op.name}' {fault}")
            operand = count if kind is ops.COUNT else (read_name(words[0]), count)
        else:
            operand = read_numbered_name(words[0])
            if op is ops.STORE and operand not in scope.locals:
                _declare(words, scope.locals, scope.sub.locals)
            self.references.append((scope, len(scope.sub.code)))
        scope.sub.code.append(
            Instruction(op, operand, *self.position(), self.asm_line, self.column)
        )

    def resolve(self, scope: _Scope, index: int) -> None:
        op, key, file, line, self.asm_line, column = scope.sub.code[index]
        kind = op.operand
        table: dict[Key, Any]
        if kind is ops.LOCAL:
            table, fault = scope.locals, "the local '{}' is never stored in {}"
        elif kind is ops.LABEL:
            table, fault = scope.labels, "there is no label '{}' in {}"
        elif kind is ops.CAPTURE:
            table, fault = scope.captures, "'{}' is not among the '.captures' of {}"
        else:
            table, fault = self.subs, "there is no sub named '{}'"
        if key in table:
            scope.sub.code[index] = Instruction(op, table[key], file, line, self.asm_line, column)
            return
        if kind is ops.LOCAL and key in scope.captures:
            hint = "; use 'load_capture' for a capture"
        elif kind is ops.LOCAL and key in self.subs and self.subs[key].is_global:
            hint = "; use 'load_global' for a sub"
        else:
            hint = suggest(_spell(key), map(_spell, table))
        where = "the main program" if scope is self.main else f"'{scope.sub.name}'"
        self.note(fault.format(_spell(key), where) + hint)


def _declare(words: list[str], table: dict[Key, int], names: list[str]) -> None:
    for word in words:
        key = read_numbered_name(word)
        if key in table:
            raise ValueError(f"'{word}' is declared twice")
        table[key] = len(names)
        names.append(key[0])


def _read_count(word: str) -> int:
    """Give -1, which nothing accepts, if the word is no count."""
    return int(word) if word.isascii() and word.isdecimal() and len(word) < 100 else -1


def _spell(key: Key) -> str:
    return "@".join(key) if key[1] else key[0]
