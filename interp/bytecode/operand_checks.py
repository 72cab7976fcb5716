"""The verifier's first half: is each field of a sub, and each operand, of the right type and range?

Subs can be made by hand, so nothing is assumed. Types must match exactly: `True` is no index.
Each function returns what is wrong, or None.
"""

from collections.abc import Container
from typing import Any

from interp.bytecode import ops
from interp.bytecode.errors import plural, suggest
from interp.bytecode.literals import Symbol
from interp.bytecode.program import MAX_ARGUMENTS, MAX_SLOTS, Sub

MAX_LINE = 2**31 - 1
_ANY_VALUE = (int, float, bytes, bool, type(None))  # types of which every value is a constant


def is_name(name: object) -> bool:
    """Is this a str that UTF-8 can encode? Only a lone surrogate prevents that."""
    return type(name) is str and (
        name.isascii() or not any("\ud800" <= c <= "\udfff" for c in name)
    )


def is_line(line: object) -> bool:
    return type(line) is int and 0 <= line <= MAX_LINE


def header_fault(sub: Sub, is_main: bool) -> str | None:
    if {type(sub.locals), type(sub.captures), type(sub.defaults), type(sub.code)} != {list}:
        return "a sub's locals, captures, defaults and code must be lists"
    names = sub.name, sub.qualified_name, sub.namespace, sub.file
    if not all(map(is_name, (*names, *sub.locals, *sub.captures))):
        return "the names of a sub, its file, locals and captures must be text that fits UTF-8"
    if not is_line(sub.line):
        return f"the line of '{sub.name}' must be from 0 to {MAX_LINE:,}"
    if type(sub.arity) is not int or not 0 <= sub.arity <= len(sub.locals):
        return f"the arity of '{sub.name}' must be from 0 to the number of its locals"
    if sub.arity > MAX_ARGUMENTS + 1:
        return f"'{sub.name}' has too many parameters: the limit is {MAX_ARGUMENTS} and a receiver"
    if type(sub.has_rest) is not bool or sub.required < 0:
        return (
            f"'{sub.name}' needs a parameter for each default, and one for the rest if it has that"
        )
    for default in sub.defaults:
        if fault := constant_fault(default):
            return f"a default of '{sub.name}' {fault}"
    if len(sub.captures) > MAX_SLOTS:
        return f"'{sub.name}' has too many captures: the limit is {MAX_SLOTS:,}"
    if is_main and (sub.arity or sub.captures or sub.is_global):
        return "the main program can't have parameters or captures, or be a global"
    if sub.is_global and sub.captures:
        return f"'{sub.name}' is a global sub, so it can't have captures"
    return None


def operand_fault(op: ops.Op, operand: Any, sub: Sub, others: Container[Sub]) -> str | None:
    """`others` holds the program's subs but for the main one."""
    kind = op.operand
    if kind is ops.NONE:
        return None if operand is None else "takes no operand"
    if kind is ops.LOCAL:
        if type(operand) is int and 0 <= operand < len(sub.locals):
            return None
        return f"needs the index of a local, and '{sub.name}' has {len(sub.locals)}"
    if kind is ops.CONSTANT:
        return constant_fault(operand)
    if kind is ops.NAME:
        return name_fault(op, operand)
    if kind is ops.LABEL:
        if type(operand) is int and 0 <= operand <= len(sub.code):
            return None
        return f"needs a label within '{sub.name}'"
    if kind is ops.COUNT:
        return count_fault(op, operand)
    if kind is ops.CAPTURE:
        if type(operand) is int and 0 <= operand < len(sub.captures):
            return None
        return f"needs the index of a capture, and '{sub.name}' has {len(sub.captures)}"
    if kind is ops.NAME_COUNT:
        if type(operand) is tuple and len(operand) == 2 and is_name(operand[0]):
            return count_fault(op, operand[1])
        return "needs a name and a count"
    if type(operand) is not Sub or operand not in others:
        return "needs a sub of this program, other than the main one"
    if op is ops.ONCE and (operand.arity or operand.captures):
        return "needs a sub with no parameters or captures"
    return None


def name_fault(op: ops.Op, name: Any) -> str | None:
    if not is_name(name):
        return "needs a name that fits UTF-8"
    if op.choices and name not in op.choices:
        return f"needs one of {', '.join(op.choices)}{suggest(name, op.choices)}"
    return None


def constant_fault(value: object) -> str | None:
    if type(value) in _ANY_VALUE:
        return None
    if type(value) is Symbol:
        return None if is_name(value.name) else "needs a symbol whose name fits UTF-8"
    return f"needs nil, a boolean, a number or a byte string, not {type(value).__name__}"


def count_fault(op: ops.Op, count: object) -> str | None:
    if type(count) is not int or count < 0:
        return "needs a count of 0 or more"
    limit, noun = (MAX_ARGUMENTS, "argument") if op.is_call else (MAX_SLOTS, "item")
    return f"takes at most {plural(limit, noun)}" if count > limit else None
