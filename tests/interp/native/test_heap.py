"""The collector keeps what is reachable, and only that."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interp import VM
from interp.lowering import address
from interp.machine.machine import HeapOptions
from interp.native.gc import collector, verify
from interp.native.heap import allocation
from interp.native.heap.objects import object_at, size_in_words, words_of
from interp.native.heap.values import PAYLOAD

SMALL = HeapOptions(nursery=16 << 10, largest_nursery=16 << 10, tlab=1 << 10)


def collect(vm, major=False):
    tc, library = vm.machine.thread, vm.machine.library
    assert library[collector.collect](tc, major)
    library[verify.verify_heap](tc, True)


def place(vm, name):
    return vm.machine.globals[name].value & PAYLOAD


def is_young(vm, name):
    tc = vm.machine.thread
    return 0 <= place(vm, name) - tc.young < tc.young_size


# A node has a number and two links, and each kind keeps them in another sort of object.
GRAPH = """
class Pair { init(id) { this.id = id; this.a = nil; this.b = nil; } }
class Wide {}
fun make(kind, id) {
  id = "node " + str(id);
  if (kind == 0 or kind == 1) { var l = List(3 + kind * 5000, nil); l[2] = id; return l; }
  if (kind == 2) { var m = Map(); m[2] = id; return m; }
  if (kind == 3) return Pair(id);
  if (kind == 4) {
    var w = Wide(); w.p = 1; w.q = 2; w.r = 3; w.s = 4; w.id = id; w.a = nil; w.b = nil; return w;
  }
  var a; var b;
  fun node(link, write, to) {
    if (write) { if (link == 0) a = to; else b = to; }
    if (link == 0) return a;
    if (link == 1) return b;
    return id;
  }
  return node;
}
fun get(node, link) {
  if (type(node) == "list" or type(node) == "map") return node[link];
  if (type(node) != "instance") return node(link, false, nil);
  if (link == 0) return node.a;
  if (link == 1) return node.b;
  return node.id;
}
fun set(node, link, to) {
  if (type(node) == "list" or type(node) == "map") node[link] = to;
  else if (type(node) != "instance") node(link, true, to);
  else if (link == 0) node.a = to;
  else node.b = to;
}
var roots = List(4, nil);
fun create(root, kind, id) { roots[root] = make(kind, id); }
fun attach(root, link, kind, id) { set(roots[root], link, make(kind, id)); }
fun connect(root, link, other) { set(roots[root], link, roots[other]); }
fun follow(root, link, other) { roots[other] = get(roots[root], link); }
fun churn() { for (var i = 0; i < 300; i = i + 1) List(6, i); }
fun walk() {
  var queue = slice(roots, 0, 4); var seen = Map(); var out = List(0, nil);
  for (var i = 0; i < len(queue); i = i + 1) {
    var node = queue[i];
    if (node == nil) push(out, nil); else push(out, get(node, 2));
    if (node != nil and !has(seen, node)) {
      seen[node] = true; push(queue, get(node, 0)); push(queue, get(node, 1));
    }
  }
  return out;
}
"""
ROOT, LINK, KIND = st.integers(0, 3), st.integers(0, 1), st.integers(0, 5)
ACTIONS = st.one_of(
    st.tuples(st.just("create"), ROOT, KIND),
    st.tuples(st.just("attach"), ROOT, LINK, KIND),
    st.tuples(st.sampled_from(["connect", "follow"]), ROOT, LINK, ROOT),
    st.tuples(st.sampled_from(["churn", "minor", "major"])),
)


def walk(roots, links):
    queue, seen = list(roots), {None}
    for node in queue:
        if node not in seen:
            seen.add(node)
            queue += links[node]
    return [node if node is None else f"node {node}" for node in queue]


@pytest.mark.parametrize(
    "options",
    [{"heap": SMALL}, {"heap": SMALL._replace(tlab=0)}, {"runcore": "gcdebug"}],
    ids=["tlab", "no tlab", "gcdebug"],
)
@settings(max_examples=25)
@given(actions=st.lists(ACTIONS, min_size=30, max_size=80))
def test_random_graphs_match_a_model(options, actions):
    roots, links = [None] * 4, {}
    with VM(jit=False, **options) as vm:
        vm.run(GRAPH)
        for number, (action, *operands) in enumerate(actions):
            if action in ("minor", "major"):
                collect(vm, action == "major")
                assert vm.call("walk") == walk(roots, links)
            elif action == "churn":
                vm.call("churn")
            elif action == "create" or roots[operands[0]] is None:
                vm.call("create", operands[0], operands[-1], number)
                roots[operands[0]], links[number] = number, [None, None]
            elif action == "attach":
                vm.call(action, *operands, number)
                links[roots[operands[0]]][operands[1]], links[number] = number, [None, None]
            else:
                root, link, other = operands
                vm.call(action, *operands)
                if action == "connect":
                    links[roots[root]][link] = roots[other]
                else:
                    roots[other] = links[roots[root]][link]
        collect(vm, True)
        assert vm.call("walk") == walk(roots, links)


CONTAINERS = {  # how to make it, to store `v` in it, and to read that back
    "list": ("List(1, nil)", "old[0] = v;", "old[0]"),
    "list with room": ("List(2, nil); pop(old)", "push(old, v);", "old[1]"),
    "list that grows": ("List(1, nil)", "push(old, v);", "old[1]"),
    "large list": ("List(10000, nil)", "old[9999] = v;", "old[9999]"),
    "map value": ("Map(); old[1] = 1", "old[1] = v;", "old[1]"),
    "map key": ("Map(); old[1] = 1", "old[v] = 1;", "keys(old)[1]"),
    "map that grows": ("Map()", "old[1] = v;", "old[1]"),
    "field": ("Box(); old.a = nil", "old.a = v;", "old.a"),
    "new field": ("Box()", "old.a = v;", "old.a"),
    "overflow": ("Box(); fill(old)", "old.e = v;", "old.e"),
    "overflowed field": ("Box(); fill(old); old.e = nil", "old.e = v;", "old.e"),
    "cell": ("cell()", "old(v);", "old(nil)"),
}
PRELUDE = """
class Box {}
fun fill(box) { box.a = 1; box.b = 2; box.c = 3; box.d = 4; }
fun cell() { var held; fun swap(v) { var was = held; held = v; return was; } return swap; }
fun churn() { for (var i = 0; i < 100; i = i + 1) List(20, i); }
"""


@pytest.mark.parametrize("forgets", [False, True], ids=["remembered", "forgotten"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_an_old_object_keeps_a_young_one_alive(container, forgets):
    make, put, get = CONTAINERS[container]
    with VM() as vm:
        vm.run(f"{PRELUDE} var old = {make}; fun put(v) {{ {put} }} fun get() {{ return {get}; }}")
        collect(vm)
        assert not is_young(vm, "old")
        vm.run('put("young " + str(12));')
        heap = vm.machine.thread.heap
        assert vm.machine.thread.remembered.used
        if forgets:  # as when the system refuses to let the remembered set grow
            vm.machine.thread.remembered.used, heap.remset_overflowed = 0, True
        collect(vm)
        vm.call("churn")
        assert vm.call("get") == "young 12"


def test_an_old_class_keeps_a_young_method_alive():
    with VM() as vm:
        vm.run("class Box\nstore_global old", lang="asm")
        collect(vm)
        method = ".closure get this\n.captures v\nload_capture v\nret\n.end\n"
        vm.run(f"{method}load_global old\npush 7\nlist 1\nclosure get\nmethod get", lang="asm")
        collect(vm)
        vm.run(PRELUDE + "churn(); var got = old().get();")
        assert vm["got"] == [7]


def test_a_new_large_list_keeps_its_young_items_alive():
    with VM() as vm:
        vm.run(PRELUDE + 'var big = List(10000, "young " + str(12));')
        collect(vm)
        vm.call("churn")
        assert vm["big"] == ["young 12"] * 10000


def test_a_list_of_five_million_nodes_survives_a_major_collection():
    with VM() as vm:
        vm.run("""
            class Node { init(next) { this.next = next; } }
            var head;
            for (var i = 0; i < 5000000; i = i + 1) head = Node(head);
            fun length() { var n = 0; for (var at = head; at; at = at.next) n = n + 1; return n; }
        """)
        vm.collect()
        assert vm.call("length") == 5_000_000


def resident():
    with open("/proc/self/statm") as statm:
        return int(statm.read().split()[1]) * 4096


def test_a_major_collection_compacts_and_gives_memory_back():
    with VM(heap=HeapOptions(largest_nursery=2 << 20)) as vm:
        vm.run("""
            var all = List(40000, nil);
            for (var i = 0; i < len(all); i = i + 1) all[i] = List(200, i);
        """)
        vm.collect()
        full = resident()
        vm.run("for (var i = 0; i < len(all); i = i + 1) if (i % 100 != 0) all[i] = nil;")
        vm.collect()
        assert vm.heap_statistics().tenured_bytes < 1 << 20
        assert resident() < full - (40 << 20)
        assert vm["all"][39900] == [39900] * 200


def test_large_objects_and_constants_do_not_move():
    with VM() as vm:
        vm.run('var small = str(12); var large = join(List(40000, "x"), ""); var constant = "c";')
        before = [place(vm, name) for name in ("small", "large", "constant")]
        collect(vm, True)
        assert place(vm, "small") != before[0]
        assert [place(vm, "large"), place(vm, "constant")] == before[1:]


def test_built_strings_are_collected():
    with VM(max_heap=1 << 20) as vm:
        vm.run(
            'var s; for (var i = 0; i < 200000; i = i + 1) s = "a long enough prefix " + str(i);'
        )
        assert vm["s"].endswith("199999")
        assert vm.heap_statistics().allocated_bytes > 5 << 20


def test_a_dead_local_keeps_nothing_alive():
    with VM() as vm:
        vm.register("live", lambda: vm.collect() or vm.heap_statistics().tenured_bytes)
        vm.run("""
            var during; var after;
            fun f() { var big = List(100000, 0); during = live(); len(big); after = live(); }
            f();
        """)
        assert vm["during"] > 800_000 > 10_000 > vm["after"]


def test_frames_that_have_not_run_are_not_prepared_again():
    with VM(heap=SMALL, jit=False) as vm:
        vm.run("""
            fun deep(n) {
              var mine = List(1, n);
              if (n > 0) return deep(n - 1) + mine[0];
              for (var i = 0; i < 100000; i = i + 1) List(6, i);
              return 0;
            }
            var sum = deep(10000);
        """)
        statistics = vm.heap_statistics()
        assert vm["sum"] == 10000 * 10001 / 2
        assert statistics.minor_collections > 300
        assert statistics.frames_prepared < 10000 + 3 * statistics.minor_collections


def test_the_nursery_grows_while_much_survives_and_shrinks_again():
    with VM(heap=HeapOptions(nursery=256 << 10, largest_nursery=1 << 20)) as vm:
        vm.run(
            "var kept = List(0, 0); for (var i = 0; i < 50000; i = i + 1) push(kept, List(6, i));"
        )
        assert vm.heap_statistics().nursery_bytes == 1 << 20
        vm.run("for (var i = 0; i < 50000; i = i + 1) List(60, i);")
        assert vm.heap_statistics().nursery_bytes == 256 << 10


def test_the_refill_policy_keeps_a_tlab_that_has_room_and_pads_one_that_it_retires():
    with VM(heap=HeapOptions(tlab=4096)) as vm:
        tc, library = vm.machine.thread, vm.machine.library
        allocate = library[allocation.allocate_young]
        first = allocate(tc, 3096)
        assert (tc.top, tc.end) == (first + 3096, first + 4096)
        assert allocate(tc, 2000) == first + 4096
        assert tc.end == first + 4096
        for _ in range(40):  # each one that goes outside makes the policy less patient
            allocate(tc, 2000)
            if tc.end != first + 4096:
                break
        assert tc.statistics.wasted == 1000
        padding = object_at(first + 3096)
        assert address(words_of(padding) + size_in_words(padding)) == first + 4096
