"""A list or a map costs what it holds, and not what it once held."""

import random

import pytest

from interp import VM, JitOptions
from interp.lowering.types import offset_of
from interp.machine.words import word_at
from interp.native.heap.objects import Map

DRAINS = {
    "list": "var c = []; for (var i = 0; i < n; i = i + 1) push(c, i); while (len(c) > 3) pop(c);",
    "map": """var c = Map(); for (var i = 0; i < n; i = i + 1) c[i] = i;
        for (var i = 3; i < n; i = i + 1) remove(c, i);""",
    "queue": """var c = Map(); for (var i = -n; i < 3; i = i + 1) c[i] = i;
        for (var i = -n; i < 0; i = i + 1) remove(c, i);""",
}


@pytest.mark.parametrize("jit", [False, JitOptions(eager=True)], ids=["no-jit", "eager"])
@pytest.mark.parametrize("size", [1000, 20_000])  # the second makes large objects
@pytest.mark.parametrize("name", DRAINS)
def test_drained_containers_fit_a_heap_that_full_ones_would_not(name, size, jit):
    count = 2_000_000 // size
    with VM(jit=jit, max_heap=4 << 20) as vm:
        vm.run(f"""
            fun drained(n) {{ {DRAINS[name]} return c; }}
            var all = [];
            while (len(all) < {count}) push(all, drained({size}));
        """)
        vm.collect()
        assert vm["all"] == [[0, 1, 2] if name == "list" else {0: 0, 1: 1, 2: 2}] * count
        assert vm.heap_statistics().tenured_bytes < 1200 * count


def test_a_drained_map_has_few_entries_to_walk():
    with VM() as vm:
        vm.run(f"var n = 50000; {DRAINS['map']}")
        assert word_at(vm.machine.globals["c"].value, offset_of(Map, "used")) <= 32


@pytest.mark.parametrize("size", [3, 4, 16, 21, 32, 42, 64, 85, 128, 1024])
def test_a_map_that_hovers_at_one_size_allocates_little(size):
    with VM() as vm:
        vm.run(f"""
            var m = Map();
            for (var i = 0; i < 2048; i = i + 1) m[i] = i;
            while (len(m) > {size}) remove(m, len(m) - 1);
            for (var i = 0; i < 50000; i = i + 1) m[0] = remove(m, 0);
        """)
        assert vm.heap_statistics().allocated_bytes < 120 * 50_000


def test_removing_needs_no_memory():
    with VM(max_heap=4 << 20) as vm:
        vm.run("var m = Map(); for (var i = 0; i < 30000; i = i + 1) m[i] = i;")
        vm.run("fun drain() { for (var i = 2; i < 30000; i = i + 1) remove(m, i); }")
        vm.collect()
        vm.machine.thread.heap.limit = vm.heap_statistics().tenured_bytes
        vm.call("drain")
        assert vm["m"] == {0: 0, 1: 1}


@pytest.mark.parametrize("jit", [False, JitOptions(eager=True)], ids=["no-jit", "eager"])
def test_a_list_that_is_trimmed_under_a_running_loop_keeps_its_items(jit):
    chance = random.Random(1)
    sizes = [int(chance.choice([10, 300, 9000]) * chance.random()) for _ in range(60)]
    expected = []
    for turn, size in enumerate(sizes):
        expected = expected[:size] + [[turn]] * (size - len(expected))
    with VM(jit=jit) as vm:
        vm.register("collect", vm.collect)
        vm.run("""
            fun resize(sizes) {
              var items = [];
              for (var turn = 0; turn < len(sizes); turn = turn + 1) {
                while (len(items) > sizes[turn]) pop(items);
                if (turn % 2 == 0) collect(); else List(600000, 0);
                while (len(items) < sizes[turn]) push(items, [turn]);
              }
              return items;
            }
        """)
        assert vm.call("resize", sizes) == expected
