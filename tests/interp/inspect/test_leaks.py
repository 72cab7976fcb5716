"""Retained sizes, owners and their paths, comparisons, and bytes by line."""

import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interp import VM, HeapOptions
from interp.inspect import v8_format
from interp.inspect.__main__ import main
from interp.inspect.leaks import load
from interp.inspect.owners import Retention
from jit.options import JitOptions
from tests import ROOT

NODE = "class Node { init(next) { this.next = next; } }\n"


def snapshot_of(source, **options):
    with VM(stdout=io.BytesIO(), **options) as vm:
        found = []
        vm.register("look", lambda: found.append(vm.heap_snapshot()))
        vm.run(source, file="p")
        return found[0] if found else vm.heap_snapshot()


def file_of(targets):
    """In the first release's layout. Node n takes 2 ** n bytes."""
    meta = v8_format.META | {"node_fields": v8_format.NODE_FIELDS[:5]}
    nodes = [word for n, row in enumerate(targets) for word in (3, 0, n, 2**n, len(row))]
    edges = [word for row in targets for to in row for word in (1, 0, to % len(targets) * 5)]
    return {"snapshot": {"meta": meta}, "nodes": nodes, "edges": edges, "strings": ["Thing"]}


@settings(max_examples=150)
@given(st.lists(st.lists(st.integers(0, 99), min_size=1, max_size=3), min_size=1, max_size=14))
def test_a_node_retains_what_could_not_be_reached_without_it(targets):
    def distances(without=None):
        found, queue = {0: 0}, [0]
        for node in queue:
            for to in {each % len(targets) for each in targets[node]} - {without, *found}:
                found[to] = found[node] + 1
                queue.append(to)
        return found

    retention = Retention(v8_format.decode(json.dumps(file_of(targets)).encode()))
    for node, distance in distances().items():
        lost = distances().keys() - (distances(node).keys() if node else ())
        assert retention.retained[node] == sum(2**each for each in lost)
        assert len(retention.route(node)) == distance


@pytest.mark.parametrize(
    ("source", "path", "kind"),
    [
        ("var a = Node(Map()); a.next['k'] = [1, big()];", "a.next['k'][1]", "(list)"),
        ("fun f(x) { fun g() { x = x; } return g; } var h = f(big());", "h.x", "(list)"),
        ("fun f() { var x = big(); look(); return x; } f();", "f (p:3): x", "(list)"),
        (
            "fun g(x) { look(); return x; } fun f(a) { g(a.next); return a; } f(Node(big()));",
            "f (p:3): a.next",
            "(list)",
        ),
        ("fun f(a) { return [a.next, look(), a]; } f(Node(big()));", "f (p:3): a.next", "(list)"),
        ("fun f() { return [big(), look()]; } f();", "f (p:3): (stack 0)", "(list)"),
        ("var a; for (var i = 0; i < 5000; i = i + 1) a = Node([a]);", "a", "Node"),
        ("fun t(n) { if (n > 0) return [t(n - 1), t(n - 1)]; } var a = t(12);", "a", "(list)"),
        (
            "fun f(x) { yield(); return x; } var c = Coroutine(f); resume(c, big());",
            "c in f (p:3): x",
            "(list)",
        ),
        (
            "var go = Channel(); fun f() { var x = big(); send(go, 1); send(go, 2); return x; }"
            "var t = spawn(f); receive(go); look(); receive(go);",
            "thread 1 (f): f (p:3): x",
            "(list)",
        ),
        (
            "var a = Node(Node(Node(Node(Node(big()))))); var b = [[[[[[a.next.next]]]]]];",
            "a.next (5 times)",
            "(list)",
        ),
    ],
)
def test_the_largest_owner_and_its_path(source, path, kind):
    big = "fun big() { return List(50000, 0); }\n"
    snapshot = snapshot_of(NODE + big + source.replace("'", '"'), jit=False)
    (owner,) = (each for each in snapshot.owners if each.kind)
    assert (owner.path, owner.kind) == (path, kind)
    assert 0.97 * snapshot.size < owner.retained == sum(it.size for it in owner.holds.values())


def test_what_two_containers_share_belongs_to_neither():
    snapshot = snapshot_of(
        NODE + "var a = []; var b = [];"
        "for (var i = 0; i < 4096; i = i + 1) { push(a, Node(str(i))); push(b, a[i]); }"
    )
    shared, *lists = snapshot.owners
    assert (shared.kind, shared.holds["Node"].objects) == ("", 4096)
    assert shared.example in ("a[0]", "b[0]")
    assert {each.path: each.retained for each in lists} == dict.fromkeys("ab", 24 + 8 * 4096)


@pytest.mark.parametrize("jit", [False, JitOptions(blocking=True)], ids=["interpreted", "compiled"])
def test_each_line_has_exactly_the_bytes_that_are_left_of_it(jit):
    source = """class Pair { init(a, b) { this.a = a; this.b = b; } }
        var kept = [];
        fun fill(kept, count) { for (var i = 0; i < count; i = i + 1) {
          var pair = Pair(i, i);
          var cell = [i];
          if (i % 2 == 0) push(kept, pair);
          if (i % 4 == 1) kept[len(kept) - 1].b = cell;
        } return kept; }
        fun other() { var mine = fill([], 4000); send(go, 1); send(go, 2); return len(mine); }
        var go = Channel(); var thread = spawn(other);
        var large = List(9000, 0); large = List(5000, 0);
        fill(kept, 4000); collect(); receive(go); fill(kept, 8000); collect(); fill(kept, 40);
        look(); receive(go);
    """
    small = HeapOptions(nursery=32 << 10, largest_nursery=32 << 10)
    with VM(runcore="heapprof", jit=jit, heap=small) as vm:
        found = []
        vm.register("collect", vm.collect)
        vm.register("look", lambda: found.append(vm.heap_snapshot()))
        vm["outside"] = [[1], [2]]
        vm.run(source, file="p")
    lines = found[0].lines
    assert lines["fill", "p", 4] == (8020, 8020 * 32)
    assert lines["fill", "p", 5] == (4010, 4010 * 32)
    assert lines["fill", "p", 6] == (0, 8 * (8192 + 2048) + 16)  # the room that `push` made
    assert lines["script", "p", 11] == (1, 24 + 8 * 5000)
    assert sum(each.size for each in lines.values()) == found[0].size
    assert "3 (list)" in found[0].report(rows=99).split("(no line): ")[1].partition("\n")[0]


def test_the_command_compares_saved_files(tmp_path, capsys):
    source = (
        (ROOT / "programs/leaks/server.lox")
        .read_text()
        .replace("print sent", "look(); print server")
    )
    old, new = str(tmp_path / "old"), str(tmp_path / "new")
    before = snapshot_of("\n" + source, runcore="heapprof", jit=False, args=["1200"])
    after = snapshot_of(source, runcore="heapprof", jit=False, args=["2400"])
    before.save(old)
    after.save(new)
    assert (load(new).owners, load(new).lines) == (after.owners, after.lines)
    assert main([new]) == 0 and capsys.readouterr().out == f"{after}\n"
    assert main([new, "--compare", old]) == 0
    head, owners, kinds, lines = capsys.readouterr().out.split("\n\n")
    assert [row.split()[0][0] + row.split(": ")[1] for row in owners.splitlines()[2:]] == [
        "+server.sessions, (map)",
        "+server.listeners, (list)",
    ]
    assert "+800" in next(row for row in kinds.splitlines() if row.endswith("Session"))
    assert "Server.handle (p:" in lines
    assert after.compare(after).endswith("(+0 B, +0 objects)")


def test_an_owner_that_was_small_or_is_gone_is_still_compared():
    start = "var big = List(90000, 0); var grows = [1];"
    old = snapshot_of(start + "var gone = List(4096, 0);")
    new = snapshot_of(start + "grows = List(8192, 0);")
    rows = [" ".join(row.split()) for row in new.compare(old).split("\n\n")[1].splitlines()[2:]]
    assert rows == ["+64.0 KiB 32 B 64.0 KiB grows, (list)", "-32.0 KiB 32.0 KiB 0 B gone, (list)"]


def test_the_frames_of_a_recursion_are_compared_together():
    source = "fun f(n) { var x = List(8189, 0); if (n > 1) f(n - 1); else look(); return x; }"
    old, new = (snapshot_of(f"{source} f({depth});", jit=False) for depth in (2, 5))
    (row,) = new.compare(old).split("\n\n")[1].splitlines()[2:]
    assert " ".join(row.split()) == "+192.0 KiB 128.0 KiB 320.0 KiB f (p:1): x, (list)"


def test_a_guests_text_cannot_drive_the_terminal():
    report = str(snapshot_of("var m = Map(); m[chr(27) + chr(10)] = List(9000, 0);"))
    assert r"m['\x1b\n']" in report


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"edges": [1, 0, 10, 1, 0, 0]}, "an edge leads nowhere"),
        ({"edges": [1, 0, -5, 1, 0, 0]}, "laid out"),
        ({"edges": [1, 0, 5]}, "don't match"),
        ({"edges": [2, 7, 5, 1, 0, 0]}, "a label is missing"),
        ({"edges": [1, 0]}, "cut short"),
        ({"nodes": [], "edges": []}, "don't match"),
        ({"strings": []}, "a name is missing"),
        ({"strings": [1]}, "isn't text"),
        ({"snapshot": 1}, "laid out"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, capsys, change, reason):
    (tmp_path / "a").write_text(json.dumps(file_of([[1], [0]]) | change))
    assert main([str(tmp_path / "a")]) == 65
    error = capsys.readouterr().err
    assert f"{tmp_path / 'a'} is not a heap snapshot" in error and reason in error


def test_other_files(tmp_path, capsys):
    (tmp_path / "marked").write_text("\ufeff" + json.dumps(file_of([[1], [0]])) + "\r\n")
    (tmp_path / "cut").write_text('{"snapshot":\n{')
    assert [main([str(tmp_path / name)]) for name in ("marked", "cut", "none")] == [0, 65, 66]
    assert "line 2, column 2" in capsys.readouterr().err
