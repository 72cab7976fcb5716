"""Checks a graph before it becomes code. The tests run this on every compile.

It shares no analysis with the stages that it checks, so that one mistake can't hide itself.
"""

from collections.abc import Callable, Iterator
from itertools import chain, repeat

from interp.bytecode import ops as bytecode
from interp.bytecode.liveness import slots_in
from jit.ir import ops
from jit.ir.graph import Block, Effect, FrameState, Node
from jit.ir.printer import describe, listing
from jit.ir.spills import SpillSlots


class InvalidGraph(Exception):
    """A bug in the JIT."""


def verify(blocks: list[Block], spills: SpillSlots) -> None:
    checks = (
        _structure(blocks),
        _types(blocks),
        _dominance(blocks),
        _exits(blocks),
        _safepoints(blocks, spills),
    )
    for check in checks:
        for where, fault in check:
            name = f"b{where.number}" if isinstance(where, Block) else f"`{describe(where)}`"
            raise InvalidGraph(f"{name} {fault}, in:\n{listing(blocks)}")


Faults = Iterator[tuple[Block | Node, str]]


def _nodes(blocks: list[Block]) -> Iterator[Node]:
    return (node for block in blocks for node in (*block.phis, *block.nodes))


def _structure(blocks: list[Block]) -> Faults:
    for block in blocks:
        if [node.op.ways for node in block.nodes] != [-1] * (len(block.nodes) - 1) + [
            len(block.successors)
        ]:
            yield block, "doesn't end, once, with a way to each successor"
        if any(block not in each.predecessors for each in block.successors) or any(
            block not in each.successors for each in block.predecessors
        ):
            yield block, "disagrees with a neighbour about an edge"
        if bool(block.predecessors) == (block is blocks[0]):
            yield block, "can't be reached, or is the entry and can"
        for phi in block.phis:
            if len(phi.args) != len(block.predecessors):
                yield phi, "needs an operand for each predecessor"


def _types(blocks: list[Block]) -> Faults:
    for node in _nodes(blocks):
        op = node.op
        rest = (node.rep,) if op is ops.PHI else op.rest
        if len(node.args) < len(op.takes) or (len(node.args) > len(op.takes) and not rest):
            yield node, f"needs {len(op.takes)} operands"
        for arg, allowed in zip(node.args, chain(op.takes, repeat(rest)), strict=False):
            if arg.rep not in allowed:
                yield node, f"takes {' or '.join(allowed)}, and is given {arg.rep}"
        if node.rep not in op.gives:
            yield node, f"can't give {node.rep}"


def _on_all_paths(
    blocks: list[Block], step: Callable[[set[Node], Node], object]
) -> Iterator[tuple[Block, Node, set[Node]]]:
    """Each node, with what holds before it on every path. `step` applies a node's effect."""
    at_end: dict[Block, set[Node]] = {}

    def at_start(block: Block) -> set[Node]:
        known = [at_end[each] for each in block.predecessors if each in at_end]
        return set.intersection(*known) if known else set()

    changed = True
    while changed:
        changed = False
        for block in blocks:
            facts = at_start(block)
            for node in (*block.phis, *block.nodes):
                step(facts, node)
            changed |= at_end.get(block) != facts
            at_end[block] = facts
    for block in blocks:
        facts = at_start(block)
        for node in (*block.phis, *block.nodes):
            yield block, node, facts
            step(facts, node)


def _reads(block: Block, node: Node) -> list[Node]:
    """A phi's operands are read as its predecessors end."""
    used = [] if node.op is ops.PHI else list(node.uses)
    for successor in block.successors if node.op.ways > 0 else ():
        used += (phi.args[successor.predecessors.index(block)] for phi in successor.phis)
    return [each for each in used if not each.op.floats]


def _dominance(blocks: list[Block]) -> Faults:
    for block, node, defined in _on_all_paths(blocks, set.add):
        for used in _reads(block, node):
            if used not in defined:
                yield node, f"uses `{describe(used)}`, which doesn't dominate it"


def _exits(blocks: list[Block]) -> Faults:
    def step(checkpoints: set[Node], node: Node) -> None:
        if node.op.effect is Effect.ONCE:
            checkpoints.clear()
        elif isinstance(node.op, ops.Checkpoint):
            checkpoints.add(node)

    for _, node, checkpoints in _on_all_paths(blocks, step):
        if node.op.exits != (node.exit is not None):
            yield node, "needs a frame state if it can leave, and none otherwise"
        elif node.exit and not node.op.is_safepoint and node.exit.checkpoint not in checkpoints:
            yield node, "would go back past an effect, or to a checkpoint that it hasn't passed"
        elif node.exit and (fault := _frame_state_fault(node.exit, node.op.is_safepoint)):
            yield node, fault


def _frame_state_fault(state: FrameState, at_safepoint: bool) -> str:
    if len(state.frames) != len(state.places):
        return "needs a frame for each place"
    for level, (place, frame) in enumerate(zip(state.places, state.frames, strict=True), 1):
        step = place.sub.steps[place.step]
        is_calling = level < len(state.places) or (
            at_safepoint and step.op.is_call and step.op is not bytecode.TAIL_CALL
        )
        if (
            not set(slots_in(step.kept_by_caller if is_calling else step.live))
            <= frame.slots.keys()
        ):
            return f"lacks a live slot of {place}"
    held = chain(*(frame.slots.values() for frame in state.frames), *state.objects.values())
    if not all(node.op.floats or node in state.values or node in state.objects for node in held):
        return "doesn't keep a value that its frames need"
    return ""


def _safepoints(blocks: list[Block], spills: SpillSlots) -> Faults:
    """A reference that isn't in a safepoint's map is raw: the collector leaves it stale."""

    def step(usable: set[Node], node: Node) -> None:
        if node.op.is_safepoint:
            usable.intersection_update(spills.across[node])
        if node.moves:
            usable.add(node)

    for block, node, usable in _on_all_paths(blocks, step):
        for used in _reads(block, node):
            if used.moves and used not in usable:
                yield node, f"uses `{describe(used)}`, a raw reference, after a safepoint"
        if node.op.is_safepoint and node.exit:
            kept = spills.across[node]
            if (
                len({spills.slots.get(each) for each in kept} - {None}) != len(kept)
                or node.exit.values.keys() - kept
            ):
                yield node, "needs a spill slot of its own for each value that it keeps"
