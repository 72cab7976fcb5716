"""Random programs against the reference interpreter. `python -m tests.fuzz` runs more of them."""

import math
import re

import pytest

from interp import VM
from interp.bytecode.ops import OPS
from interp.lox.library import EXPORTS
from tests.fuzz import fuzzer, reference
from tests.fuzz.generator import Generator
from tests.fuzz.generator.tangles import Tangle
from tests.support import engines

SEEDS = 10


@pytest.mark.parametrize("mode", fuzzer.DEFAULT_MODES)
def test_random_programs(mode, tmp_path):
    first = SEEDS * fuzzer.DEFAULT_MODES.index(mode)
    seeds = range(first, first + (SEEDS // 2 if "cached" in mode else SEEDS))
    assert list(fuzzer.fuzz(seeds, [mode], tmp_path, shrink_seconds=0)) == []


def test_edits_change_a_program_and_what_it_does():
    generator = Generator(4)
    case, expected = fuzzer.make_case(generator, 4)
    edited = list(fuzzer.edits(generator, case, 4))
    assert len({case.text, *(each.text for each, _ in edited)}) == 1 + fuzzer.EDITS
    assert generator.text() == case.text and any(outcome != expected for _, outcome in edited)


def test_tangles(tmp_path):
    ran = []
    reports = fuzzer.fuzz(range(8), ["no-jit", "eager"], tmp_path, 60, 0, Tangle, ran)
    assert list(reports) == [] and len(ran) > 3


def test_the_generator_uses_every_op():
    text = "".join(Generator(seed).text() for seed in range(1, 60, 2))
    assert set(OPS) - set(re.findall(r"(?m)^ +(\w+)", text)) == set()


def test_the_generator_uses_every_builtin_and_addition_to_lox():
    text = "".join(Generator(seed).text() for seed in range(0, 120, 2))
    native = reference.Run(engines.compile_text("", "empty.txt")).builtins
    with VM(jit=False) as vm:
        assert set(native) == set(vm.machine.builtin_names)
    calls = [f"{name}(" for name in (*native, *EXPORTS) if name.isidentifier()]
    forms = [" in ", "finally", "(fun (", "({", 'e"', "e+21", "+=", "-=", "*=", "/=", "%="]
    assert [each for each in (*calls, *forms) if each not in text] == []


@pytest.mark.parametrize("seed", [2, 3])
def test_shrinking_keeps_the_failure_and_little_else(seed):
    generator = Generator(seed)

    def fails(text):
        return "print" in text

    text = fuzzer.shrink(generator, fails, math.inf)
    assert fails(text)
    assert len(text.splitlines()) < 10


def test_a_difference_and_a_hang_are_reported():
    wrong = reference.Outcome(b"1\n3\n", None, [], None)
    with fuzzer.Worker(patience=120) as worker:
        fault = worker.check(fuzzer.Case("print 1; print 2;", "a.lox", None), "no-jit", wrong)
        assert fault == ("no-jit", "output", "line 2: expected b'3', got b'2'")
        worker.patience = 0.1
        assert (
            worker.check(fuzzer.Case("for (;;) {}", "a.lox", None), "no-jit", wrong).kind == "hang"
        )
