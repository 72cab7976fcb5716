"""Gives a slot of the VM frame to each value that must be there at some safepoint."""

from jit.ir.graph import Block, Node, uses

SAFEPOINTS = ("call_sub", "call_any", "poll")


class Homes:
    def __init__(self, blocks: list[Block]) -> None:
        self.live_in: dict[Block, set[Node]] = {block: set() for block in blocks}
        self.across: dict[Node, set[Node]] = {}  # for each safepoint, what must be in the frame
        self.slots: dict[Node, int] = {}
        self.size = 0
        if any(node.op in SAFEPOINTS for block in blocks for node in block.nodes):
            self._find_live(blocks)
            self._assign(blocks)

    def _live_out(self, block: Block) -> set[Node]:
        live: set[Node] = set()
        for successor in block.successors:
            way = successor.predecessors.index(block)
            live |= self.live_in[successor]
            live.update(phi.args[way] for phi in successor.phis)
        return live

    def _find_live(self, blocks: list[Block]) -> None:
        reads, writes = {}, {}
        for block in blocks:
            writes[block] = {*block.phis, *block.nodes}
            reads[block] = {used for node in block.nodes for used in uses(node)} - writes[block]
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
                if node.op in SAFEPOINTS:
                    self.across[node] = {each for each in live if each.moves} | {*node.exit.values}
                live.update(uses(node))
        housed = set().union(*self.across.values())
        for block in blocks:
            if block.header and block.header.has_safepoint:
                housed.update(node for node in self.live_in[block] if node.moves)
        neighbours: dict[Node, set[Node]] = {}
        for block in blocks:
            live = self._live_out(block) & housed
            for node in reversed((*block.phis, *block.nodes)):
                if node in housed:
                    neighbours[node] = live - {node} | housed.intersection(
                        block.phis if node.op == "phi" else ()
                    )
                live.discard(node)
                if node.op != "phi":
                    live.update(housed.intersection(uses(node)))
        for node in sorted(neighbours, key=lambda node: node.number):
            taken = {self.slots.get(other) for other in neighbours[node]}
            self.slots[node] = next(slot for slot in range(len(taken) + 1) if slot not in taken)
        self.size = max(self.slots.values(), default=-1) + 1
