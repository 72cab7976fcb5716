"""Tiny: a Lisp of integers and tail calls, compiled with the Builder. See docs/tutorial.md.

python programs/tutorial/tiny.py PROGRAM [DUMP]
"""

import re
import sys
from pathlib import Path
from typing import NamedTuple

from interp import VM, Builder, Error, Program, SubBuilder

OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "idiv", "%": "mod", "<": "lt", "=": "eq"}


class Form(NamedTuple):
    """An integer, a name, or a list of forms in brackets."""

    value: "int | str | list[Form]"
    line: int


class TinyError(Error):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(f"line {line}: {message}")


def read(text: str) -> list[Form]:
    top: list[Form] = []
    unclosed = [(top, 0)]  # each open list, and the line of its bracket
    for line, code in enumerate(text.split("\n"), 1):
        for token in re.findall(r"[()]|[^\s()]+", code.partition(";")[0]):
            if token == "(":
                unclosed.append(([], line))
            elif token != ")":
                is_integer = re.fullmatch(r"-?\d+", token)
                unclosed[-1][0].append(Form(int(token) if is_integer else token, line))
            elif len(unclosed) > 1:
                form = Form(*unclosed.pop())
                unclosed[-1][0].append(form)
            else:
                raise TinyError(line, "this ) closes nothing")
    if len(unclosed) > 1:
        raise TinyError(unclosed[-1][1], "this ( is never closed")
    return top


def compile_form(sub: SubBuilder, form: Form, is_tail: bool = False) -> None:
    """Leave the form's value on the stack or, in tail position, return it."""
    sub.at(form.line)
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
            sub.at(form.line).emit(OPERATORS[operator])
        case [Form(str(name)), *_] if name in ("if", "define", *OPERATORS):
            raise TinyError(form.line, f"this is not how '{name}' is used")
        case [callee, *arguments]:
            for each in (callee, *arguments):
                compile_form(sub, each)
            sub.at(form.line).emit("tail_call" if is_tail else "call", len(arguments))
            return
        case _:
            raise TinyError(form.line, "() calls nothing")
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


def compile_program(text: str, file: str) -> Program:
    """A definition becomes a global sub. Any other form is evaluated and printed."""
    builder = Builder(file, text)
    for form in read(text):
        match form.value:
            case [Form("define"), Form([Form(str(name)), *parameters]), body]:
                names = [each.value for each in parameters if isinstance(each.value, str)]
                if len(names) < len(parameters):
                    raise TinyError(form.line, "a parameter must be a name")
                sub = builder.sub(name, names, is_global=True, line=form.line)
                compile_form(sub, body, is_tail=True)
            case _:
                compile_form(builder.main, form)
                builder.main.emit("print")
    return builder.build()


def main(path: str, dump: str | None = None) -> None:
    program = compile_program(Path(path).read_text(encoding="utf-8"), path)
    with VM(runcore="subprof" if dump else "plain") as vm:
        vm.run(program)
        sys.stderr.write(vm.runcore.report("finished", dump))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except (Error, OSError) as error:
        sys.exit(str(error))
