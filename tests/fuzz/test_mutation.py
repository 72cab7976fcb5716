"""Damaged programs are refused or run safely, and so are ops and built-ins given wrong types."""

import re
from random import Random

import pytest

from interp import CompileError
from interp.bytecode.ops import OPS, TYPES
from tests.fuzz import fuzzer, reference
from tests.fuzz.reference.library import builtins
from tests.support import engines, expectations

MUTANTS = 24  # of each program
MAX_OPS = 3000
TOKEN = re.compile(r'"[^"\n]*"|[\w.]+|\s+|.')
STRANGERS = [*'"\\(){}[];:@#.,=-\0\n\r\ufeffé', "1e999", "9" * 30, "-1", "256", "nil", ".end"]


def mutate(text, random, comments="(//|#).*"):
    text = re.sub(comments, "", text)
    by_line = random.random() < 0.4
    parts = text.splitlines(keepends=True) if by_line else TOKEN.findall(text)
    for _ in range(random.choice([1, 1, 2, 5])):
        at, other = random.randrange(len(parts)), random.choice(parts)
        alike = random.choice([p for p in parts if p[:1].isalpha() == parts[at][:1].isalpha()])
        stranger = random.choice([*STRANGERS, *OPS])
        parts[at] = random.choice(["", alike, alike, parts[at] + other, stranger])
    return "".join(parts[: random.randrange(len(parts))] if random.random() < 0.05 else parts)


@pytest.fixture(scope="module")
def worker():
    with fuzzer.Worker(patience=120) as worker:
        yield worker


@pytest.mark.parametrize("suffix", [".txt", ".lox"])
def test_mutated_text(worker, suffix):
    random, refused, ran = Random(1), 0, 0
    for path in expectations.programs_in("tests/corpus"):
        for _ in range(MUTANTS if path.suffix == suffix else 0):
            case = fuzzer.Case(mutate(path.read_text(encoding="utf-8"), random), path.name, MAX_OPS)
            try:
                expected = fuzzer.expect(case)
            except CompileError as error:
                assert error.diagnostics[0].message in error.pretty()
                refused += 1
                continue
            if expected and "clock" not in case.text:
                ran += 1
                mode = "eager" if ran % 8 == 0 else "no-jit"
                assert worker.check(case, mode, expected) is None, case.text
    assert refused > 50 and ran > 30


# A value of every kind.
CONSTANTS = ["nil", "true", "0", "-1", "0x7fffffffffffffff", "1.0", "0.5", "nan", '""', '"m"']
CONSTANTS += ["-0x10000000000000001n"]
VALUES = [f"push {constant}" for constant in CONSTANTS] + [
    *("push 2\npush 1\nlist 2", "map", "push 1\nnew_cell", "closure method", "load_global len"),
    *("load_global Class", "load_global Class\ncall 0", "load_global Class\ncall 0\nget_field m"),
    "closure method\ncoroutine",
]
PRELUDE = """
.closure method this
load this
ret
.end
class Class
dup
store_global Class
closure method
method m
"""
OPERANDS = {"name": " m", "count": " 1", "name count": " m 0"}
SPECIAL = {
    "is_type": ["".join(f"is_type {each}\nload a\n" for each in TYPES) + f"list {len(TYPES) + 1}"],
    "hash": ["hash\nload a\nhash\neq"],  # the reference has other numbers
    "rule": [f"rule {each}" for each in ("integer", "call", "messages")],
    "jump_table": ["jump_table 1\njump first\npush 7\nret\nfirst:"],
}


def with_every_value(arity, action):
    """A program that runs `action` on each combination of values, and prints what comes of it."""
    lines = [".sub act a b c", *action, ".end", PRELUDE, *VALUES, f"list {len(VALUES)}"]
    lines += ["store values", "push 0", "store i", "loop:", "try caught", "load_global act"]
    for place in range(3):
        lines += ["load values", "load i", f"push {len(VALUES) ** place}", "idiv"]
        lines += [f"push {len(VALUES)}", "mod", "get_index"]
    lines += ["call 3", "end_try", "caught:", "print", "load i", "push 1", "add", "dup", "store i"]
    return "\n".join([*lines, f"push {len(VALUES) ** arity}", "lt", "jump_if_true loop"])


def actions():
    loads = ["load a", "load b", "load c"]
    for name, op in OPS.items():
        if op.pops and (op.operand.value in OPERANDS or not op.operand.value):
            arity = op.pops + (op.operand.value == "count")
            ending = ["ret"] if op.pushes else ["load a", "ret"]
            for instruction in SPECIAL.get(name, [name + OPERANDS.get(op.operand.value, "")]):
                action = [*loads[:arity], instruction, *ending]
                yield pytest.param(arity, action, id=instruction.split("\n")[0])
    for name, builtin in builtins(reference.Run(engines.compile_text("", "empty.txt"))).items():
        most = 2 if name == "spawn" else len(builtin.tests)
        for arity in range(len(builtin.tests) - builtin.optional, most + 1):
            call = [f"load_global {name}", *loads[:arity], f"call {arity}"]
            if name == "spawn":
                call = ["load_global wait", *call, "call 1"]
            if name != "clock":
                yield pytest.param(arity, [*call, "load a", "list 2", "ret"], id=f"{name}({arity})")


@pytest.mark.parametrize(("arity", "action"), list(actions()))
def test_every_type(worker, arity, action):
    text = with_every_value(arity, action)
    if {"load_global List", "big_shl"} & {*action}:  # too large a result would end the run
        text = text.replace("0x7fffffffffffffff", "0x8000000000000000")
    expected = reference.run(engines.compile_text(text, "types.txt"))
    for mode in ("no-jit", "eager"):
        assert worker.check(fuzzer.Case(text, "types.txt", None), mode, expected) is None
