"""Strings that share bytes behave as if they didn't, and the usual loops copy little."""

import io
import random

import pytest

from interp import VM, GuestError, LimitError
from tests.support import engines

SIZES = [0, 1, 2, 3, 7, 8, 9, 16, 17, 60, 127, 128, 129, 255, 256, 257, 400]
TURNS = 20_000
LOOPS = {  # `s` starts with 6 * TURNS bytes. Each has what `len(s)` is afterwards.
    "append": ('s = s + "ab";', 8 * TURNS),
    "prepend": ('s = "ab" + s;', 8 * TURNS),
    "wrap": ('s = "(" + s + ")";', 8 * TURNS),
    "lopsided wrap": ('s = "(" + (s + "a long way round)");', 24 * TURNS),
    "in a map": ('m["k"] = "a" + (m["k"] or s) + "b"; s = m["k"];', 8 * TURNS),
    "two from one": ('m[0] = (m[0] or s) + "x"; s = s + "y";', 7 * TURNS),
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


FORKS = {  # `s` and `w` start long. Each has what is added to `len(s)` in a turn.
    "drop the fork": ('var t = s + "!"; s = s + "x";', 1),
    "keep the fork": ('push(kept, s + "!"); s = s + "x";', 1),
    "the same join twice": ('var t = s + "x"; s = s + "x";', 1),
    "fork at the front": ('var t = "!" + s; s = "x" + s;', 1),
    "fork at both ends": ('var t = "[" + s + "]"; s = "(" + s + ")";', 2),
    "read the fork": ('var t = s + "!"; if (t[len(s)] == "!" and t[i] != "!") s = s + "x";', 1),
    "fork one string": ("push(kept, s + str(i));", 0),
    "change the end": ('s = substr(s, 0, -1) + str(i % 10) + ",";', 1),
    "change the start": ('s = "," + str(i % 10) + substr(s, 1, len(s));', 1),
    "two long ones": ("push(kept, s + w);", 0),
    "add a long one": ("s = s + substr(w, 0, 5000);", 5000),
    "insert": ('var k = i * 7919 % len(s); s = substr(s, 0, k) + "x" + substr(s, k, len(s));', 1),
}


@pytest.mark.parametrize("name", FORKS)
def test_a_loop_that_forks_a_long_string_does_not_copy_it(name):
    (body, growth), start = FORKS[name], "words " * 40_000
    with VM() as vm:
        vm["s"] = vm["w"] = start
        vm.run(f'var kept = []; s = s + "."; for (var i = 0; i < {TURNS}; i = i + 1) {{ {body} }}')
        vm.run("var length = len(s);")
        assert vm["length"] == len(start) + 1 + growth * TURNS
        assert vm.heap_statistics().allocated_bytes < 2000 * TURNS


def test_a_recursion_that_extends_a_long_prefix_does_not_copy_it():
    with VM() as vm:
        vm.run("""fun count(prefix, n) {
          if (n == 0) return len(prefix);
          return count(prefix + "a", n - 1) + count(prefix + "b", n - 1);
        }""")
        assert vm.call("count", "x" * 100_000, 12) == 100_012 * 2**12
        assert vm.heap_statistics().allocated_bytes < 100_000 + 200 * 2**13


@pytest.mark.parametrize("jit", ["no-jit", "eager"])
@pytest.mark.parametrize(("reads", "copies"), [(100, 0), (100_000, 1)])
def test_a_rope_is_flattened_once_it_has_been_read_enough(reads, copies, jit):
    with VM(jit=engines.JITS[jit]) as vm:
        vm["s"] = "ab" * 100_000
        vm.run("""fun sum(n) {
          var rope = s + s; var total = 0;
          for (var i = 0; i < n; i = i + 1) total = total + ord(rope[4 * i + 1]);
          return total;
        }""")
        before = vm.heap_statistics().allocated_bytes
        assert vm.call("sum", reads) == ord("b") * reads
        assert (vm.heap_statistics().allocated_bytes - before) // 400_000 == copies


@pytest.mark.parametrize("jit", ["no-jit", "eager"])
def test_a_rope_that_there_is_no_room_to_flatten_is_read_but_not_searched(jit):
    with VM(jit=engines.JITS[jit], max_heap=1 << 20) as vm:
        vm["s"] = "abc" * 100_000
        vm.run("""var rope = s + s + s; var m = Map(); m[s + (s + s)] = "found";
        fun count() {
          var total = 0;
          for (var i = 0; i < len(rope); i = i + 7) if (rope[i] == "a") total = total + 1;
          return [total, m[rope]];
        }""")
        assert vm.call("count") == [len(range(0, 900_000, 21)), "found"]
        for search in 'find(rope, "x");', 'split(rope, "x");', "num(rope);":
            with pytest.raises(LimitError, match="Out of memory"):
                vm.run(search)
        assert vm["rope"] == "abc" * 300_000


@pytest.mark.parametrize(("limit", "longest"), [(1 << 20, 1 << 20), (1 << 33, 1 << 30)])
def test_a_rope_that_could_never_be_flattened_is_refused(limit, longest):
    with VM(max_heap=limit) as vm:
        with pytest.raises(LimitError, match="Out of memory"):
            vm.run('var s = "x"; for (var i = 0; i < 40; i = i + 1) s = s + s;')
        vm.run("var length = len(s);")
        assert vm["length"] == longest


@pytest.mark.parametrize("join", ["s + piece", "piece + s", "piece + s + piece"])
def test_a_rope_of_many_pieces_is_shallow_and_survives_collections(join):
    with VM() as vm:
        vm["s"] = vm["piece"] = piece = "0123456789" * 26
        vm.run(f"for (var i = 0; i < 30000; i = i + 1) s = {join};")
        vm.collect()
        assert vm["s"] == piece * (1 + 30_000 * join.count("piece"))
        assert vm.heap_statistics().allocated_bytes < 1000 * 30_000 * join.count("piece")


def test_every_reader_of_text_takes_a_rope():
    a, b, out = " " * 300 + "1", "2" + " " * 300, io.BytesIO()
    with VM(stdout=out) as vm:
        vm["a"], vm["b"] = a, b
        vm.run("""print a + b;
        var got = [num(a + b), split(a + b, "12"), split(a + b + a, a + b), find(b + a + b, a + b),
                   join([a + b, b + a], a + a), str([a + b]), a + b < "!", "!" < a + b];""")
        joined = (a + a).join([a + b, b + a])
        assert vm["got"] == [12, [" " * 300] * 2, ["", a], 301, joined, f"[{a + b}]", True, False]
        with pytest.raises(GuestError) as thrown:
            vm.run("throw a + b;")
        assert thrown.value.message == a + b
    assert out.getvalue().decode() == a + b + "\n"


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
    var byte = len(made) > 0 and made[i * 7919 % len(made)];
    var found = i % 8 == 0 and find(made, b);  // which flattens
    var flat = join([made], "");
    push(notes, [seen[flat], made == a, made < a, b <= made, made < "b", found, byte]);
  }
  return [pool, notes];
}
"""


@pytest.mark.parametrize("mode", ["no-jit", "eager", "gcdebug"])
@pytest.mark.parametrize("seed", range(4))
def test_random_joins_and_parts_are_pythons(seed, mode):
    runcore, jit = engines.MODES[mode]
    chance = random.Random(seed)
    first = ["".join(chance.choices("ab", k=size)) for size in SIZES + [1, 1, 2]]
    pool, moves, notes, seen = list(first), [], [], {}
    while len(moves) < (200 if mode == "gcdebug" else 1500):
        recent = max(len(pool) - 1 - int(chance.expovariate(1)), 0)
        move = [recent, chance.randrange(len(first) if chance.random() < 0.9 else len(pool))]
        if chance.random() < 0.3 or len(pool[recent]) > 8000:
            size = len(pool[recent])
            cuts = [0, 0, 1, 2, chance.randint(0, size)]
            move += [chance.choice(cuts), size - chance.choice(cuts)]
        else:
            chance.shuffle(move)
        a, b = pool[move[0]], pool[move[1]]
        made = a[move[2] : max(move[3], 0)] if move[2:] else a + b
        turn = len(moves)
        moves.append([max(each, 0) for each in move])
        pool.append(made)
        seen[made] = seen.get(made, 0) + 1
        found, byte = turn % 8 == 0 and made.find(b), bool(made) and made[turn * 7919 % len(made)]
        notes.append([seen[made], made == a, made < a, b <= made, made < "b", found, byte])
    with VM(runcore=runcore, jit=engines.JITS[jit], max_heap=16 << 20) as vm:
        vm.run(SHUFFLE)
        assert vm.call("play", first, moves) == [pool, notes]
