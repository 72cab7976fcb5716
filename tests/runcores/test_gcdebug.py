"""`gcdebug` leaves a correct program alone, and catches a broken VM."""

import io
import subprocess
import sys

import pytest

from interp import VM
from jit.options import JitOptions
from runcores.gcdebug import GcDebug

PROGRAM = """
class Tree {
  init(l, r) { this.l = l; this.r = r; }
  size() { return 1 + size(this.l) + size(this.r); }
}
fun size(tree) { if (tree == nil) return 0; return tree.size(); }
fun build(depth) { if (depth == 0) return nil; return Tree(build(depth - 1), build(depth - 1)); }
var sizes = Map();
var text = "";
for (var i = 0; i < 60; i = i + 1) {
  var tree = build(i % 5);
  var big = List(5000, tree);
  sizes[List(1, i)] = size(big[4999]);
  text = text + str(i) + ", ";
}
print sizes;
print text;
"""


def run(**options):
    out = io.StringIO()
    with VM(stdout=out, **options) as vm:
        vm.run(PROGRAM)
        return out.getvalue(), vm.heap_statistics()


@pytest.mark.parametrize(("every", "jit"), [(1, False), (7, False), (1, JitOptions(eager=True))])
def test_a_program_gives_the_same_output(every, jit):
    output, statistics = run(runcore=GcDebug(every), jit=jit)
    assert output == run(jit=False)[0]
    assert statistics.tlab_refills == 0
    # An op that allocates twice collects once.
    assert statistics.slow_paths / every / 2 < statistics.minor_collections
    assert statistics.minor_collections <= statistics.slow_paths / every
    assert 0.4 < statistics.major_collections / statistics.minor_collections < 0.6


def test_every_must_be_positive():
    with pytest.raises(ValueError, match="N can't be 0"):
        GcDebug(0)


def test_a_major_collection_moves_even_the_oldest_object():
    with VM(runcore="gcdebug") as vm:
        vm.run("var kept = Map();")
        places = set()
        for _ in range(20):
            vm.collect()
            places.add(vm.machine.globals["kept"].value)
        assert len(places) == 20


PREAMBLE = """
from interp import VM
from interp.native.heap.allocation import remember
from interp.native.heap.objects import object_at, words_of
from interp.inspect.session import Inspection
from interp.lowering import Ptr
from interp.native.ops.lists import list_items
vm = VM(runcore="gcdebug", jit=False)
machine, tc = vm.machine, vm.machine.thread
def value(name): return machine.globals[name].value
"""


def sabotage(script):
    """In a process of its own, since a fault is fatal."""
    command = [sys.executable, "-c", PREAMBLE + script]
    result = subprocess.run(command, text=True, capture_output=True)
    return result.returncode, result.stderr


CLEAR_A_BIT = """
main = vm.load('''
    fun other() {{ Map(); Map(); Map(); }}
    fun f(kept) {{ other(); {use}; }}
    f(List(1, 0));
''')
f = next(each for each in machine.subs if each.sub.name == "f")
call = next(number for number, step in enumerate(f.steps) if step.op.name == "call")
assert f.steps[call].live & 1
f.step(call).info.live = Ptr[int](machine.bitmap(f.steps[call].live & ~{bit}))
main()
"""


def test_a_cleared_map_bit_is_caught_when_the_slot_is_used():
    assert sabotage(CLEAR_A_BIT.format(use="kept[0]", bit=0)) == (0, "")
    code, message = sabotage(CLEAR_A_BIT.format(use="kept[0]", bit=1))
    assert code == 70
    assert message.startswith("interp: fatal: a value in use points to poisoned memory (0x")
    assert message.endswith("Is a bit missing from a stack map?\n")


def test_a_cleared_map_bit_is_caught_when_the_slot_is_next_scanned():
    code, message = sabotage(CLEAR_A_BIT.format(use="other(); kept[0]", bit=1))
    assert code == 70
    assert message.startswith("interp: fatal: a root points to poisoned memory")


SKIP_THE_BARRIER = """
def put():
    slot = list_items(value("old"))
    slot[0] = value("young")
    if {barrier}:
        machine.library[remember](tc, slot)
vm.register("put", put)
vm.run("var old = List(1, nil);")
vm.collect()
vm.run("var young; for (var i = 0; i < 20; i = i + 1) {{ young = Map(); put(); }}")
"""


def test_a_skipped_barrier_is_caught_although_a_collection_came_before_the_store():
    assert sabotage(SKIP_THE_BARRIER.format(barrier=True)) == (0, "")
    code, message = sabotage(SKIP_THE_BARRIER.format(barrier=False))
    assert code == 70
    assert message.startswith("interp: fatal: a field points to poisoned memory (0x")
    assert message.endswith("Was a write barrier skipped?\n")


def test_a_damaged_header_is_caught_and_the_log_is_dumped_first():
    code, message = sabotage("""
Inspection(machine, vm_log="gc", dumps=True)
vm.run("var a = Map();")
vm.collect()
words_of(object_at(value("a")))[0] = 2
vm.collect()
""")
    *log, last = message.splitlines()
    assert code == 70
    assert last.startswith("interp: fatal: an object has a damaged header (0x2, at 0x")
    assert "gc.major" in log[-1]
