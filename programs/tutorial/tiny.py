"""Tiny: a Lisp of integers and tail calls, compiled with the Builder. See docs/tutorial.md.

python -m interp --lang programs.tutorial.tiny:Tiny PROGRAM
"""

import re
from typing import NamedTuple

from interp import Builder, CompileError, Diagnostic, Language, SubBuilder

OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "idiv", "%": "mod", "<": "lt", "=": "eq"}
UNCLOSED = "this ( is never closed"


class Form(NamedTuple):
    """An integer, a name, or a list of forms in brackets."""

    value: "int | str | list[Form]"
    line: int
    column: int


def fault(file: str, form: Form, message: str) -> CompileError:
    return CompileError([Diagnostic(file, form.line, form.column, message)])


def read(text: str, file: str) -> list[Form]:
    top: list[Form] = []
    unclosed = [(top, 0, 0)]  # each open list, and where its bracket is
    for line, code in enumerate(text.split("\n"), 1):
        for found in re.finditer(r"[()]|[^\s()]+", code.partition(";")[0]):
            token, column = found[0], found.start() + 1
            if token == "(":
                unclosed.append(([], line, column))
            elif token != ")":
                is_integer = re.fullmatch(r"-?\d+", token)
                if is_integer and (len(token) > 20 or not -(2**63) <= int(token) < 2**63):
                    raise fault(file, Form(token, line, column), "this needs more than 64 bits")
                unclosed[-1][0].append(Form(int(token) if is_integer else token, line, column))
            elif len(unclosed) > 1:
                form = Form(*unclosed.pop())
                unclosed[-1][0].append(form)
            else:
                raise fault(file, Form(token, line, column), "this ) closes nothing")
    if len(unclosed) > 1:
        raise fault(file, Form(*unclosed[-1]), UNCLOSED)
    return top


def compile_form(sub: SubBuilder, form: Form, is_tail: bool = False) -> None:
    """Leave the form's value on the stack or, in tail position, return it."""
    sub.at(form.line, column=form.column)
    match form.value:
        case int(integer):
            sub.emit("push", integer)
        case str(name):
            is_parameter = any(name == each.name for each in sub.params)
            sub.emit("load" if is_parameter else "load_global", name)
        case [Form("if"), condition, then, otherwise]:
            compile_if(sub, condition, then, otherwise, is_tail)
            return
        case [Form(str(operator)), left, right] if operator in OPERATORS:
            compile_form(sub, left)
            compile_form(sub, right)
            sub.at(form.line, column=form.column).emit(OPERATORS[operator])
        case [Form(str(name)), *_] if name in ("if", "define", *OPERATORS):
            raise fault(sub.file, form, f"this is not how '{name}' is used")
        case [callee, *arguments]:
            for each in (callee, *arguments):
                compile_form(sub, each)
            sub.at(form.line, column=form.column)
            sub.emit("tail_call" if is_tail else "call", len(arguments))
            return
        case _:
            raise fault(sub.file, form, "() calls nothing")
    if is_tail:
        sub.emit("ret")


def compile_if(sub: SubBuilder, condition: Form, then: Form, other: Form, is_tail: bool) -> None:
    otherwise, end = sub.label(), sub.label()
    compile_form(sub, condition)
    sub.emit("jump_if_false", otherwise)
    compile_form(sub, then, is_tail)
    if not is_tail:
        sub.emit("jump", end)
    sub.place(otherwise)
    compile_form(sub, other, is_tail)
    sub.place(end)


def compile_program(text: str, file: str) -> Builder:
    """A definition becomes a global sub. Any other form is evaluated and printed."""
    builder = Builder(file, text)
    for form in read(text, file):
        match form.value:
            case [Form("define"), Form([Form(str(name)), *parameters]), body]:
                names = [each.value for each in parameters if isinstance(each.value, str)]
                if len(names) < len(parameters):
                    raise fault(file, form, "a parameter must be a name")
                sub = builder.sub(name, names, is_global=True, line=form.line)
                compile_form(sub, body, is_tail=True)
            case _:
                compile_form(builder.main, form)
                builder.main.emit("print")
    return builder


class Tiny(Language):
    """A Lisp of integers and tail calls."""

    name, suffixes = "tiny", [".tiny"]

    def compile(self, text: str, file: str) -> Builder:
        return compile_program(text, file)

    def is_unfinished(self, text: str, error: CompileError) -> bool:
        return error.diagnostics[0].message == UNCLOSED
