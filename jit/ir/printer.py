"""Shows a graph as text."""

from collections.abc import Iterator

from interp.bytecode.literals import write_constant
from interp.bytecode.steps import slot_name
from interp.machine.words import decode_immediate
from jit.ir import ops
from jit.ir.graph import BOXED, VOID, Block, FrameState, Node
from jit.records import Place

Row = tuple[Place | None, str]  # a line of text, and the step that it is for


def rows(blocks: list[Block]) -> Iterator[Row]:
    for block in blocks:
        sources = ", ".join(f"b{each.number}" for each in block.predecessors)
        yield (
            None,
            f"b{block.number}:"
            + f"  ; {'loop, ' * bool(block.loop)}from {sources}" * bool(sources),
        )
        for node in (*block.phis, *block.nodes):
            ways = "".join(f" -> b{each.number}" for each in block.successors if node.op.ways > 0)
            yield node.places[-1] if node.places else None, f"    {describe(node)}{ways}"


def listing(blocks: list[Block]) -> str:
    return "\n".join(
        f"{text:64}; {place.sub}:{place.line}" if place else text for place, text in rows(blocks)
    )


def describe(node: Node) -> str:
    text = f"{node.op.name} {', '.join(map(operand, node.args))}".rstrip()
    if isinstance(node.op, ops.Checkpoint):
        return f"v{node.number} = checkpoint {_state(node.op.state)}"
    if node.exit:
        checkpoint = node.exit.checkpoint
        text += f" else v{checkpoint.number}" if checkpoint else f" keeping {_state(node.exit)}"
    return text if node.rep is VOID else f"v{node.number}: {node.rep} = {text}"


def operand(node: Node) -> str:
    if isinstance(node.op, ops.Address):
        return str(node.op.ref)
    if node.rep is BOXED and node.value is not None:
        return f"boxed({write_constant(decode_immediate(node.value))})"
    return node.op.name if node.op.floats else f"v{node.number}"


def _state(state: FrameState) -> str:
    def value(node: Node, depth: int = 0) -> str:
        if node not in state.objects:
            return operand(node)
        words = (value(word, depth + 1) for word in state.objects[node][1:])
        return f"new({', '.join(words)})" if depth < 3 else "..."  # it may hold itself

    frames = []
    for place, frame in zip(state.places, state.frames, strict=True):
        slots = (
            f"{slot_name(place.sub.sub, slot)}={value(it)}" for slot, it in frame.slots.items()
        )
        frames.append(f"{place}({', '.join(slots)})")
    return " > ".join(frames)
