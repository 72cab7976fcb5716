"""Damaged SOM is refused, or runs the same with the JIT as without it."""

import io
from random import Random

from interp import CompileError, RunError
from tests.fuzz.test_mutation import mutate
from tests.interp.som.running import CLASSES, run

WORKOUT = (CLASSES / "Workout.som").read_text()


def outcome(path, tier):
    printed = io.StringIO()
    try:
        run(path, tier, stdout=printed, stderr=printed, max_ops=200_000, max_heap=32 << 20)
    except (CompileError, RunError) as error:
        return type(error), str(error), printed.getvalue()
    return None, "", printed.getvalue()


def test_mutated_text(tmp_path):
    path, refused = tmp_path / "Workout.som", 0
    for seed in range(40):
        path.write_text(mutate(WORKOUT, Random(seed), comments='"[^"]*"'), encoding="utf-8")
        kind, message, _ = expected = outcome(path, "no-jit")
        if kind is CompileError:
            assert "Workout.som:" in message, seed
            refused += 1
        elif seed % 4 == 0:
            assert outcome(path, "blocking") == expected, seed
    assert 5 < refused < 35
