"""Gives a spill slot, in the VM's frame, to each value that must be there at some safepoint."""

from jit.ir import ops
from jit.ir.graph import Block, Node


class SpillSlots:
    def __init__(self, blocks: list[Block]) -> None:
        self.live_in: dict[Block, set[Node]] = {block: set() for block in blocks}
        self.across: dict[Node, set[Node]] = {}  # for each safepoint, what must be in the frame
        self.slots: dict[Node, int] = {}
        self.size = 0
        if any(node.op.is_safepoint for block in blocks for node in block.nodes):
            self._find_live(blocks)
            self._assign(blocks)

    def _live_out(self, block: Block) -> set[Node]:
        live: set[Node] = set()
        for successor in block.successors:
            way = successor.predecessors.index(block)
            live |= self.live_in[successor]
            live.update(phi.args[way] for phi in successor.phis if not phi.args[way].op.floats)
        return live

    def _find_live(self, blocks: list[Block]) -> None:
        reads, writes = {}, {}
        for block in blocks:
            writes[block] = {*block.phis, *block.nodes}
            reads[block] = {used for node in block.nodes for used in node.uses} - writes[block]
        changed = True
        while changed:
            changed = False
            for block in reversed(blocks):
                live = self._live_out(block) - writes[block] | reads[block]
                if len(live) != len(self.live_in[block]):
                    self.live_in[block], changed = live, True

    def _assign(self, blocks: list[Block]) -> None:
        """Two values share a slot unless one is live where the other is defined."""
        for block in blocks:
            live = self._live_out(block)
            for node in reversed(block.nodes):
                live.discard(node)
                if node.op.is_safepoint and node.exit:
                    self.across[node] = {each for each in live if each.moves} | {*node.exit.values}
                live.update(node.uses)
        spilt = set().union(*self.across.values())
        for block in blocks:
            if block.loop and block.loop.has_safepoint:
                spilt.update(node for node in self.live_in[block] if node.moves)
        neighbours: dict[Node, set[Node]] = {}
        for block in blocks:
            live = self._live_out(block) & spilt
            for node in reversed((*block.phis, *block.nodes)):
                if node in spilt:
                    neighbours[node] = live - {node} | spilt.intersection(
                        block.phis if node.op is ops.PHI else ()
                    )
                live.discard(node)
                if node.op is not ops.PHI:
                    live.update(spilt.intersection(node.uses))
        for node in sorted(neighbours, key=lambda node: node.number):
            taken = {self.slots.get(other) for other in neighbours[node]}
            self.slots[node] = next(slot for slot in range(len(taken) + 1) if slot not in taken)
        self.size = max(self.slots.values(), default=-1) + 1
