"""Each program in tests/corpus and programs does what its comments say, however it is run."""

from functools import cache

import pytest

import runcores
from interp.bytecode.assembler import assemble
from interp.bytecode.disassembler import disassemble
from interp.bytecode.ops import OPS
from tests.fuzz import reference
from tests.support import engines, expectations

CORPUS = expectations.programs_in("tests/corpus")
PROGRAMS = CORPUS + expectations.programs_in("programs")
each_program = pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.name)
TRACED_OPS = 700  # hooks in Python are slow, so those runcores run only the start of a program


def jits_for(runcore):
    if runcore == "trace":  # it turns the JIT off
        return ["no-jit"]
    if runcore == "heapprof":  # its one hook is among subprof's
        return []
    return list(engines.JITS) if runcore == "plain" else ["no-jit", "eager", "blocking"]


def matrix():
    for runcore in runcores.available():
        for path in PROGRAMS:
            for jit in jits_for(runcore):
                yield pytest.param(path, runcore, jit, id=f"{path.name}-{runcore}-{jit}")


@cache
def by_reference(path, max_ops):
    sample = expectations.read(path)
    return reference.run(sample.program, max_ops, sample.input)


def assert_same(actual, expected):
    assert actual.output.split(b"\n") == expected.output.split(b"\n")
    assert (actual.error, actual.stderr) == (expected.error, expected.stderr)
    assert actual.trace[:50] == expected.trace[:50]  # pytest would take minutes over a deep one
    assert hash(tuple(actual.trace)) == hash(tuple(expected.trace))


@each_program
def test_reference(path):
    _, max_ops, _, expected = expectations.read(path)
    assert_same(by_reference(path, max_ops), expected)


@pytest.mark.parametrize(("path", "runcore", "jit"), list(matrix()))
def test_vm(path, runcore, jit):
    program, max_ops, input, expected = expectations.read(path)
    hooks = runcores.find(runcore).hooks
    if hooks.op:
        max_ops, expected = TRACED_OPS, by_reference(path, TRACED_OPS)
    actual = engines.run_under(program, runcore, jit, max_ops, input)
    assert_same(actual, expected)
    if max_ops or hooks.counts:
        assert actual.ops == by_reference(path, max_ops).ops


@each_program
def test_disassembled_and_assembled(path):
    program, max_ops, input, expected = expectations.read(path)
    again = assemble(disassemble(program), "again.txt")
    actual = engines.run(again, "no-jit", max_ops or 10**9, input)
    assert_same(actual, expected)
    assert actual.ops == by_reference(path, max_ops).ops


def test_the_corpus_has_every_op_and_builtin():
    programs = [expectations.read(path).program for path in CORPUS]
    code = [each for program in programs for sub in program.subs for each in sub.code]
    assert {each.op.name for each in code} == set(OPS)
    with engines.VM(jit=False) as vm:
        builtins = set(vm.machine.builtin_names)
    assert builtins <= {each.operand for each in code if each.op.name == "load_global"}
