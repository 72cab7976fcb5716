"""The IR's verifier refuses each kind of bad graph. The other tests show it good ones."""

import io

import pytest

from interp import VM, JitOptions
from jit.ir import ops, verifier
from jit.ir.graph import BOXED, Effect
from jit.ir.spills import SpillSlots
from jit.ir.verifier import InvalidGraph, verify

SOURCE = """
class Box {}
fun work(box, n) {
  var total = 0;
  for (var i = 0; i < n; i = i + 1) {
    var before = box.next;
    box.count = box.count + i;
    sort([]);
    total = total + before.count;
  }
  return total;
}
var box = Box();
box.count = 0;
box.next = box;
for (var i = 0; i < 1100; i = i + 1) work(box, 1);
"""


class Graph:
    def __init__(self, blocks):
        self.blocks, self.spills = blocks, SpillSlots(blocks)

    def find(self, wanted):
        nodes = ((block, node) for block in self.blocks for node in (*block.phis, *block.nodes))
        return next((block, node) for block, node in nodes if wanted(node))

    def of(self, kind):
        return self.find(lambda it: it.op is kind or type(it.op) is kind)


@pytest.fixture
def graph(monkeypatch):
    graphs = []
    monkeypatch.setattr(verifier, "verify", lambda blocks, _: graphs.append(Graph(blocks)))
    with VM(jit=JitOptions(blocking=True, osr=False), stdout=io.BytesIO()) as vm:
        vm.run(SOURCE)
        (only,) = graphs
        verify(only.blocks, only.spills)
        yield only


def drop_a_terminator(graph):
    graph.blocks[0].nodes.pop()


def drop_an_edge(graph):
    graph.blocks[1].predecessors.clear()


def drop_a_phis_operand(graph):
    _, phi = graph.of(ops.PHI)
    phi.args = phi.args[:1]


def add_to_a_reference(graph):
    _, add = graph.of(ops.ADD)
    add.args = (graph.find(lambda it: it.moves)[1], add.args[1])


def drop_an_operand(graph):
    _, add = graph.of(ops.ADD)
    add.args = add.args[:1]


def change_a_result(graph):
    graph.of(ops.Store)[1].rep = BOXED


def use_before_defining(graph):
    block, store = graph.of(ops.Store)
    block.nodes.remove(store)
    block.nodes.insert(0, store)


def drop_a_frame_state(graph):
    graph.of(ops.Guard)[1].exit = None


def drop_a_live_slot(graph):
    graph.of(ops.Guard)[1].exit.frames[0].slots.popitem()


def drop_a_kept_value(graph):
    graph.of(ops.Guard)[1].exit.values.popitem()


def go_back_past_a_store(graph):
    block, store = graph.of(ops.Store)
    before, after = block.nodes[: block.nodes.index(store)], block.nodes[block.nodes.index(store) :]
    assert store.op.effect is Effect.ONCE
    next(it for it in after if it.exit).exit = [it for it in before if it.exit][-1].exit


def leave_a_reference_out_of_the_map(graph):
    _, call = graph.of(ops.CallAny)
    reference = next(it for it in call.exit.values if it.moves)
    graph.spills.across[call].remove(reference)


def use_a_reference_that_no_frame_keeps(graph):
    block, call = graph.of(ops.CallAny)
    load = next(
        it
        for it in block.nodes[block.nodes.index(call) :]
        if it.args and it.args[0].moves and it is not call
    )
    load.args = (call.args[-1], *load.args[1:])


def share_a_spill_slot(graph):
    graph.spills.slots = dict.fromkeys(graph.spills.slots, 0)


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (drop_a_terminator, "doesn't end"),
        (drop_an_edge, "about an edge"),
        (drop_a_phis_operand, "for each predecessor"),
        (add_to_a_reference, "is given boxed"),
        (drop_an_operand, "needs 2 operands"),
        (change_a_result, "can't give boxed"),
        (use_before_defining, "doesn't dominate"),
        (drop_a_frame_state, "needs a frame state"),
        (drop_a_live_slot, "lacks a live slot"),
        (drop_a_kept_value, "doesn't keep a value"),
        (go_back_past_a_store, "back past an effect"),
        (leave_a_reference_out_of_the_map, "a raw reference"),
        (use_a_reference_that_no_frame_keeps, "a raw reference"),
        (share_a_spill_slot, "a spill slot of its own"),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_a_damaged_graph_is_refused(graph, damage, fault):
    damage(graph)
    with pytest.raises(InvalidGraph, match=fault):
        verify(graph.blocks, graph.spills)
