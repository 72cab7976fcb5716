"""Strings that share bytes behave as if they didn't, and the usual loops copy little."""

import random

import pytest

from interp import VM, LimitError
from tests.support import engines

SIZES = [0, 1, 2, 3, 7, 8, 9, 16, 17, 60, 127, 128, 129, 400]
TURNS = 20_000
LOOPS = {  # `s` starts with 6 * TURNS bytes. Each has what `len(s)` is afterwards.
    "append": ('s = s + "ab";', 8 * TURNS),
    "prepend": ('s = "ab" + s;', 8 * TURNS),
    "wrap": ('s = "(" + s + ")";', 8 * TURNS),
    "lopsided wrap": ('s = "(" + (s + "a long way round)");', 24 * TURNS),
    "in a map": ('m["k"] = "a" + (m["k"] or s) + "b"; s = m["k"];', 8 * TURNS),
    "two from one": ('m[0] = (m[0] or s) + "x"; s = s + "y";', 7 * TURNS),
    "the same join twice": ('m[0] = s + "x"; s = s + "x";', 7 * TURNS),
    "read meanwhile": ('var t = s + "x"; if (t[len(s)] == "x" and s < t) s = t;', 7 * TURNS),
    "eat the front": ('s = substr(s, find(s, " ") + 1, len(s));', 0),
    "eat the back": ("s = substr(s, 0, -6);", 0),
    "eat both ends": ("s = substr(s, 3, -3);", 0),
    "every tail": ("m[0] = substr(s, 6 * i, len(s));", 6 * TURNS),
    "rotate": ("s = substr(s, 1, len(s)) + s[0];", 6 * TURNS),
    "rotate back": ("s = s[len(s) - 1] + substr(s, 0, -1);", 6 * TURNS),
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_usual_loop_allocates_in_proportion_to_its_turns(name):
    body, length = LOOPS[name]
    with VM() as vm:
        vm["s"] = "words " * TURNS
        vm.run(f"var m = Map(); for (var i = 0; i < {TURNS}; i = i + 1) {{ {body} }}")
        assert len(vm["s"]) == length
        assert vm.heap_statistics().allocated_bytes < 400 * TURNS


def test_joining_in_a_recursion_allocates_in_proportion_to_its_depth():
    with VM() as vm:
        vm.run('fun show(n) { if (n == 0) return "."; return "(" + str(n) + show(n - 1) + ")"; }')
        opening = "".join(f"({n}" for n in range(TURNS, 0, -1))
        assert vm.call("show", TURNS) == opening + "." + ")" * TURNS
        assert vm.heap_statistics().allocated_bytes < 400 * TURNS


@pytest.mark.parametrize("length", [100, 1000, 4000, 16_000])
def test_a_part_keeps_alive_at_most_its_square_over_64(length):
    with VM() as vm:
        vm["s"] = "x" * 1_000_000
        vm.run(f"s = s + s; while (len(s) > {length}) s = substr(s, 50, -50);")
        vm.collect()
        assert vm["s"] == "x" * length
        assert vm.heap_statistics().tenured_bytes < length * length // 64 + 100


def test_a_string_is_whole_after_a_join_has_run_out_of_memory():
    with VM(max_heap=1 << 20) as vm:
        with pytest.raises(LimitError):
            vm.run('var s = ""; while (true) s = "<" + s + ">";')
        half = len(vm["s"]) // 2
        assert half > 50_000 and vm["s"] == "<" * half + ">" * half


SHUFFLE = """
fun play(pool, moves) {
  var seen = Map();
  var notes = [];
  for (var i = 0; i < len(moves); i = i + 1) {
    var move = moves[i];
    var a = pool[move[0]];
    var b = pool[move[1]];
    var made = a + b;
    if (len(move) > 2) made = substr(a, move[2], move[3]);
    push(pool, made);
    seen[made] = (seen[made] or 0) + 1;
    var last = len(made) > 0 and made[len(made) - 1];
    push(notes, [seen[made], made == a, made < a, b <= made, find(made, b), last]);
  }
  return [pool, notes];
}
"""


@pytest.mark.parametrize("jit", ["no-jit", "eager"])
@pytest.mark.parametrize("seed", range(6))
def test_random_joins_and_parts_are_pythons(seed, jit):
    chance = random.Random(seed)
    first = ["".join(chance.choices("ab", k=size)) for size in SIZES + [1, 1, 2]]
    pool, moves, notes, seen = list(first), [], [], {}
    while len(moves) < 1500:
        recent = max(len(pool) - 1 - int(chance.expovariate(1)), 0)
        move = [recent, chance.randrange(len(first) if chance.random() < 0.9 else len(pool))]
        if chance.random() < 0.3 or len(pool[recent]) > 3000:
            size = len(pool[recent])
            cuts = [0, 0, 1, 2, chance.randint(0, size)]
            move += [chance.choice(cuts), size - chance.choice(cuts)]
        else:
            chance.shuffle(move)
        a, b = pool[move[0]], pool[move[1]]
        made = a[move[2] : max(move[3], 0)] if move[2:] else a + b
        moves.append([max(each, 0) for each in move])
        pool.append(made)
        seen[made] = seen.get(made, 0) + 1
        notes.append([seen[made], made == a, made < a, b <= made, made.find(b), made[-1:] or False])
    with VM(jit=engines.JITS[jit], max_heap=8 << 20) as vm:
        vm.run(SHUFFLE)
        assert vm.call("play", first, moves) == [pool, notes]
