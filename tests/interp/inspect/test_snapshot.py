"""Heap snapshots, read back by what their own header says of the format."""

import json
import re
from itertools import islice

import pytest

from interp import VM, GuestExit, HeapOptions
from interp.native.heap.state import SCANNED
from jit.options import JitOptions

TIERS = pytest.mark.parametrize(
    "jit", [False, JitOptions(eager=True, blocking=True)], ids=["interpreted", "compiled"]
)


def read(path):
    """Gives the threads by name. A node's `edges` are (type, label, node)."""
    file = json.loads(path.read_text())
    meta, strings = file["snapshot"]["meta"], file["strings"]
    width, flat = len(meta["node_fields"]), file["nodes"]
    nodes = {
        at: dict(zip(meta["node_fields"], flat[at : at + width], strict=True))
        for at in range(0, len(flat), width)
    }
    edges = zip(*[iter(file["edges"])] * 3, strict=True)
    for node in nodes.values():
        node["name"], node["edges"] = strings[node["name"]], []
        for kind, label, to in islice(edges, node["edge_count"]):
            kind = meta["edge_types"][0][kind]
            node["edges"].append((kind, label if kind == "element" else strings[label], nodes[to]))
    assert next(edges, None) is None
    assert len({node["id"] for node in nodes.values()}) == file["snapshot"]["node_count"]
    assert len(file["edges"]) == 3 * file["snapshot"]["edge_count"]
    return {node["name"]: node for _, _, node in nodes[0]["edges"]}


def follow(node, *labels):
    for label in labels:
        node = next(to for _, name, to in node["edges"] if name == label)
    return node


def held(node):
    return [to["name"] for _, _, to in node["edges"]]


@pytest.fixture
def snapshot_of(tmp_path):
    """Runs a program that calls `look()`, and gives the threads as they were then."""

    def run(source, **options):
        with VM(**options) as vm:
            vm.register("look", lambda: vm.heap_snapshot().save(tmp_path / "a"))
            vm.run(source, file="p")
        return read(tmp_path / "a")

    return run


def test_every_reference_is_labelled_by_what_holds_it(tmp_path):
    with VM() as vm:
        vm.run("""
            class Box { open() {} }
            class Garbage {}
            var box = Box();
            box.a = "first"; box.b = 2; box.c = box; box.d = 4; box.e = "outside";
            fun make(fixed) {
              var moving; moving = "in a cell"; fun f() { fixed; moving; } return f;
            }
            var table = Map();
            table["gone"] = box; table["key"] = make("copied"); table[7] = box.open;
            table[box] = box; table[-1.5] = box; table[0] = box; table[nil] = box;
            remove(table, "gone");
            var items = List(2, 1); items[1] = "é" + str(12) + chr(255) + chr(0) + chr(34);
            var long = ""; for (var i = 0; i < 100; i = i + 1) long = long + "ten bytes.";
            var rope = "<" + long + long;
            Garbage();
        """)
        handle = vm.call("Box")
        vm.call("Garbage")
        snapshot = vm.heap_snapshot()
        del handle
    snapshot.save(tmp_path / "a")
    main = read(tmp_path / "a")["main"]
    top = follow(main, "(globals)")
    assert {label for _, label, _ in follow(top, "box")["edges"]} == {"a", "c", "e", "class"}
    assert follow(top, "box", "c", "e")["name"] == "outside"
    assert follow(top, "box", "class", "open")["name"] == "open"
    assert follow(top, "table", "['key']", "fixed")["name"] == "copied"
    assert follow(top, "table", "['key']", "moving", "value")["name"] == "in a cell"
    assert follow(top, "table", "[7]", "receiver") is follow(top, "box")
    for label in "[<Box instance>]", "[-1.5]", "[0]", "[nil]":
        assert follow(top, "table", label) is follow(top, "box")
    keys = [to["name"] for _, label, to in follow(top, "table")["edges"] if label == "key"]
    assert keys == ["key", "Box"]
    assert follow(top, "items", 1)["name"] == 'é12\ufffd\ufffd"'
    assert follow(top, "items")["self_size"] == 16 + 24
    assert follow(top, "long", "buffer")["self_size"] >= 1000
    assert follow(top, "rope")["name"] == ("<" + "ten bytes." * 10)[:100] + "..."
    assert follow(top, "rope", "part")["edges"][1][2] is follow(top, "long")
    assert held(follow(main, "(host)")) == ["Box"]
    assert snapshot.kinds["Box"].objects == 2 and "Garbage" not in snapshot.kinds


@TIERS
def test_frames_show_their_live_locals(snapshot_of, jit):
    threads = snapshot_of(
        "fun inner(dead, n) { var items = [n]; if (n == 1) look(); return items; }\n"
        "fun outer(n) { var kept = Map(); inner(Map(), n); return kept; }\n"
        "outer(0); outer(1);",
        jit=jit,
    )
    frames = [to for _, _, to in follow(threads["main"], "(stack)")["edges"]]
    places = re.findall(r"\w+ \(p:\d\)", " ".join(it["name"] for it in frames))
    assert sorted(places) == ["inner (p:1)", "outer (p:2)", "script (p:3)"]
    slots = [(label, to["name"]) for it in frames for _, label, to in it["edges"]]
    assert ("items", "(list)") in slots
    assert [label for label, name in slots if name == "(map)"] == ["kept"]


@TIERS
def test_a_suspended_coroutine_shows_each_frozen_frame(snapshot_of, jit):
    threads = snapshot_of(
        "fun inner(dead) { var mine = Map(); while (true) yield(len(mine)); }\n"
        "fun outer(kept) { inner([]); return kept; }\n"
        "var c = Coroutine(outer); resume(c, [1]); resume(c); resume(c);\n"
        "var fresh = Coroutine(outer); var done = Coroutine(clock); resume(done); look();",
        jit=jit,
    )
    top = follow(threads["main"], "(globals)")
    assert held(follow(top, "c")) == ["(frame) inner (p:1)", "(frame) outer (p:2)"]
    assert [(label, to["name"]) for _, label, to in follow(top, "c", 0)["edges"]] == [
        ("mine", "(map)")
    ]
    assert follow(top, "c", 1, "kept")["name"] == "(list)"
    assert follow(top, "fresh", "function")["name"] == "outer"
    assert held(follow(top, "done")) == []


def test_a_running_coroutine_keeps_the_frames_that_are_not_thawed_yet(snapshot_of):
    threads = snapshot_of(
        "fun inner() { var mine = Map(); yield(); look(); return mine; }\n"
        "fun outer(kept) { inner(); return kept; }\n"
        "var c = Coroutine(outer); resume(c, [1]); resume(c);"
    )
    assert follow(threads["main"], "(stack)", 0, "mine")["name"] == "(map)"
    assert follow(threads["main"], "(globals)", "c", 0, "kept")["name"] == "(list)"


@TIERS
def test_each_thread_shows_its_stack_and_globals(snapshot_of, jit):
    threads = snapshot_of(
        """var table = Map(); var queue = Channel(9); var ready = Channel(); var gate = Channel();
        fun blocked() { var mine = [len(table)]; send(ready, 1); receive(gate); return mine; }
        fun result() { return ["result"]; }
        send(queue, "taken"); send(queue, ["first"]); send(queue, "second"); receive(queue);
        var thread = spawn(blocked); var ended = spawn(result); wait(ended); receive(ready);
        look(); close(gate);""",
        jit=jit,
    )
    top, other = follow(threads["main"], "(globals)"), threads["thread 1 (blocked)"]
    assert follow(other, "(globals)", "table") is not follow(top, "table")
    assert follow(other, "(globals)", "gate") is follow(top, "gate")
    frames = [to for _, _, to in follow(other, "(stack)")["edges"]]
    (frame,) = (it for it in frames if it["name"].startswith("(frame) blocked (p:2)"))
    assert follow(frame, "mine")["name"] == "(list)"
    assert held(follow(top, "queue")) == ["(list)", "second"]
    assert held(follow(top, "ended", "result")) == ["result"]


def test_a_thread_that_stops_for_one_does_not_take_its_frames_for_collected():
    def look():
        vm.heap_snapshot()
        other = vm.machine.shared.machines[1].thread
        seen.append((other.statistics.frames_prepared > 0, other.stack.first_frame.pc & SCANNED))

    with VM(jit=False) as vm, pytest.raises(GuestExit):
        seen = []
        vm.register("look", look)
        vm.run("""var go = Channel(1); fun spin() { send(go, 1); while (true) {} }
            spawn(spin); receive(go); look(); exit(0);""")
    assert seen == [(True, 0)]


def test_busy_threads_go_on_unharmed():
    source = """
        fun churn(depth) {
          var mine = [depth, str(depth)];
          if (depth > 0) churn(depth - 1);
          else for (var i = 0; i < 3000; i = i + 1) mine[1] = [i];
          if (mine[0] != depth) throw "damaged";
        }
        fun work() { for (var i = 0; i < 150; i = i + 1) churn(20); send(done, 1); }
        var done = Channel(2); var a = spawn(work); var b = spawn(work);
        for (var i = 0; i < 40; i = i + 1) look();
        wait(a); wait(b);
    """
    small, sizes = HeapOptions(nursery=256 << 10, largest_nursery=256 << 10), []
    with VM(heap=small, jit=False) as vm:
        vm.register("look", lambda: sizes.append(vm.heap_snapshot().size))
        vm.run(source)
    assert len(sizes) == 40 and max(sizes) < 20_000


@TIERS
def test_its_size_is_what_the_collector_keeps(jit):
    source = """
        class Wide { init() { this.a = 1; } }
        fun parts() { var text = join(List(400, "0"), ""); while (true) yield(text + text); }
        var all = []; var queue = Channel(999);
        fun add(count) {
          for (var i = 0; i < count; i = i + 1) {
            var wide = Wide(); wide.b = Map(); wide.b[str(i * 1000)] = Coroutine(parts);
            wide.c = resume(wide.b[str(i * 1000)]); push(all, wide); send(queue, [i]);
          }
          push(all, List(5000, nil));
        }
    """
    with VM(jit=jit) as vm:
        vm.run(source)
        figures = []
        for count in 5, 300:
            vm.call("add", count)
            vm.collect()
            heap = vm.machine.thread.heap
            figures.append(heap.old_top - heap.old + heap.large_bytes - vm.heap_snapshot().size)
    assert figures[0] == figures[1]
