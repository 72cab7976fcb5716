"""Damaged SOM is refused, or runs the same with the JIT as without it."""

import io
from collections import Counter
from random import Random

from interp import VM, CompileError, RunError
from tests.fuzz.test_mutation import mutate
from tests.interp.som.running import CLASSES, OURS
from tests.support.engines import HOT_AFTER, JITS

WORKOUT = (CLASSES / "Workout.som").read_text()


def outcome(path, jit):
    stdout = io.StringIO()
    with VM(jit=JITS[jit], stdout=stdout, stderr=stdout, max_ops=200_000, max_heap=32 << 20) as vm:
        if vm.jit:
            vm.machine.thread.vm.tiering.hot_after = HOT_AFTER
        try:
            vm.run(path, lang=OURS)
        except (CompileError, RunError) as error:
            return type(error), str(error), stdout.getvalue()
    return None, "", stdout.getvalue()


def endings(seeds, folder):
    path = folder / "Workout.som"
    for seed in seeds:
        path.write_text(mutate(WORKOUT, Random(seed), comments='"[^"]*"'), encoding="utf-8")
        kind, message, _ = expected = outcome(path, "no-jit")
        if kind is CompileError:
            assert "Workout.som:" in message, seed
        elif seed % 4 == 0:
            assert outcome(path, "blocking") == expected, seed
        yield kind


def test_mutated_text(tmp_path):
    counts = Counter(endings(range(40), tmp_path))
    assert 5 < counts[CompileError] < 35
