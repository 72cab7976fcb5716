"""Heap snapshots, read back by what their own header says of the format."""

import json
from itertools import islice

import pytest

from interp import VM, LimitError
from interp.inspect.session import Inspection
from jit.options import JitOptions


def read(path):
    """Gives the root. A node's `edges` are (type, label, node)."""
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


def inspect(vm, path):
    return Inspection(vm.machine, snapshot=str(path))


def test_every_reference_is_labelled_by_what_holds_it(tmp_path):
    path = tmp_path / "a.heapsnapshot"
    with VM() as vm:
        inspection = inspect(vm, path)
        vm.run("""
            class Box { open() {} }
            class Garbage {}
            var box = Box();
            box.a = "first"; box.b = 2; box.c = box; box.d = 4; box.e = "outside";
            fun make(fixed) {
              var moving; moving = "in a cell"; fun f() { fixed; moving; } return f;
            }
            var table = Map();
            table["gone"] = box; table["key"] = make("copied"); table[7] = box.open; table[box] = 1;
            remove(table, "gone");
            var items = List(2, 1); items[1] = "é" + str(12);
            var long = ""; for (var i = 0; i < 100; i = i + 1) long = long + "ten bytes.";
            var rope = "<" + long + long;
            Garbage();
        """)
        handle = vm.call("Box")
        report = inspection.report()
        del handle
    roots = read(path)
    top = roots["(globals)"]
    assert [label for _, label, _ in follow(top, "box")["edges"]] == ["a", "c", "e", "class"]
    assert follow(top, "box", "c", "e")["name"] == "outside"
    assert follow(top, "box", "class", "open")["name"] == "open"
    assert follow(top, "table", "['key']", "fixed")["name"] == "copied"
    assert follow(top, "table", "['key']", "moving", "value")["name"] == "in a cell"
    assert follow(top, "table", "[7.0]", "receiver") is follow(top, "box")
    keys = [to["name"] for _, label, to in follow(top, "table")["edges"] if label == "key"]
    assert keys == ["key", "Box"]
    assert follow(top, "items", 1)["name"] == "é12"
    assert follow(top, "items")["self_size"] == 16 + 24
    assert follow(top, "long", "buffer")["self_size"] >= 1000
    assert follow(top, "rope")["name"].startswith("<ten bytes.")
    assert follow(top, "rope", "part")["edges"][1][2] is follow(top, "long")
    assert "Box" in [to["name"] for _, _, to in roots["(host)"]["edges"]]
    assert report.startswith("Live heap at exit: ")
    assert not any(line.endswith("  Garbage") for line in report.splitlines())


@pytest.mark.parametrize("jit", [False, JitOptions(blocking=True)], ids=["interpreted", "compiled"])
def test_at_the_limit_it_shows_the_locals_that_hold_the_heap(tmp_path, jit):
    path = tmp_path / "a.heapsnapshot"
    with VM(max_heap=512 << 10, jit=jit) as vm:
        inspection = inspect(vm, path)
        with pytest.raises(LimitError):
            vm.run(
                "class Leak { init(next) { this.next = next; } }\n"
                "fun grow(dead) { var head; while (true) head = Leak(head); }\n"
                "fun main() { var kept = Map(); grow(Map()); return kept; } main();",
                file="p",
            )
        first, largest, *_ = inspection.report().splitlines()
    assert first.startswith("Live heap at the heap limit: ")
    assert largest.endswith("  Leak")
    roots = read(path)
    assert follow(roots["(frame) main (p:3)"], "kept")["name"] == "(map)"
    (grow,) = (node for name, node in roots.items() if name.startswith("(frame) grow (p:2)"))
    assert "(map)" not in [to["name"] for _, _, to in grow["edges"]]


def test_a_path_that_cannot_be_written_is_reported(tmp_path):
    with VM() as vm:
        inspection = inspect(vm, tmp_path / "a")
        tmp_path.rmdir()
        assert "No such file or directory" in inspection.report()
