"""Where paths meet: joins, and the headers and back edges of loops."""

from typing import Any

from interp.native.state.log import RESULT
from interp.native.types import Type
from jit.ir import graph as ir
from jit.ir.graph import BOXED, DOUBLE, EVERYTHING, INT, WHOLE, Block, Node
from jit.specialise.builder import Builder
from jit.specialise.conversions import convert, require_whole
from jit.specialise.state import Loop, State


def common_rep(first: str, second: str) -> str:
    return first if first == second else DOUBLE if {first, second} == {WHOLE, DOUBLE} else BOXED


def keep_live(b: Builder, state: State, live: int) -> None:
    depth = b.frame.depth
    state.variables = {
        key: node for key, node in state.variables.items() if key[0] != depth or live >> key[1] & 1
    }


def jump(b: Builder, target: Block) -> None:
    b.finish("jump")
    b.state.block.successors.append(target)
    target.predecessors.append(b.state.block)


def _shared(dicts: list[dict[Any, Any]]) -> dict[Any, Any]:
    shared = dicts[0]
    for other in dicts[1:]:
        shared = {key: fact for key, fact in shared.items() if other.get(key) == fact}
    return shared


def join(b: Builder, states: list[State], live: int) -> None:
    """Go on from several states, in a new block."""
    merged = State(Block())
    keep_live(b, states[0], live)
    differing = {}
    for key, first in states[0].variables.items():
        nodes = [state.variables.get(key) for state in states]
        if all(node == first for node in nodes):
            merged.variables[key] = first
        elif None not in nodes and isinstance(first, Node):
            differing[key] = phi = Node("phi", first.rep)
            for node in nodes:
                phi.rep = common_rep(phi.rep, node.rep)  # type: ignore[union-attr]
            phi.types, phi.bounds, phi.born = 0, ir.WORD_RANGE[::-1], b.clock
    if all(state.owed == states[0].owed for state in states):
        merged.owed = states[0].owed
    for state in states:
        b.state = state
        for key, phi in differing.items():
            node = b.state.variables[key]
            if node.op == "virtual":
                b.escape(node)
            low, high = b.bounds_of(node)
            phi.types |= b.types_of(node)
            phi.bounds = (min(phi.bounds[0], low), max(phi.bounds[1], high))
            phi.args += (convert(b, node, phi.rep),)
            b.unshared.discard(node)
        if not merged.owed:
            b.pay()
        jump(b, merged.block)
    merged.block.phis += differing.values()
    merged.variables.update(differing)
    merged.facts = _shared([state.facts for state in states])
    merged.memory = _shared([state.memory for state in states])
    merged.loops = states[0].loops
    if all(state.checkpoint is states[0].checkpoint for state in states):
        merged.checkpoint = states[0].checkpoint
    b.state = merged
    b.blocks.append(merged.block)


def _hint_key(key: Any) -> Any:
    """Nodes are made anew in each pass, but their places stay."""
    return (key[0].places, key[0].data.kind, key[1]) if isinstance(key[0], Node) else key


def open_loop(b: Builder, body: set[int]) -> Loop:
    """Assume that the loop changes only what earlier passes saw it change."""
    place, hints = b.place, b.hints
    live = place.sub.steps[place.step].live
    loop = Loop(b.places, b.frame.depth, body, b.state.block, hints.kills[b.places])
    keep_live(b, b.state, live)
    b.pay()
    loop.exit = b.checkpoint(here=True)
    variables, phis = b.state.variables, hints.phis[loop.key]
    if b.changes(loop, EVERYTHING):
        for key in [key for key in variables if key[0] == "global"]:
            del variables[key]
    else:
        for at, whole in hints.globals[loop.key].items():
            if ("global", at) not in variables:
                node = variables["global", at] = b.emit("load_at", BOXED, data=at)
                if whole and b.trusts(f"whole global {at}"):
                    variables["global", at] = require_whole(b, node, f"whole global {at}")
    for number in body:  # saves a pass
        key = (loop.depth, place.sub.steps[number].dst)
        if key in variables:
            phis.setdefault(key, ("", 0, False))
    for slot in _counters(b, body):
        first, blame = variables.get((loop.depth, slot)), f"whole counter {slot}"
        if first and first.rep in (BOXED, DOUBLE) and first.op not in ("virtual", "constant"):
            if b.trusts(blame):
                variables[loop.depth, slot] = require_whole(b, first, blame)
    for key, node in variables.items():
        if hints.cautious and key[0] == loop.depth:
            phis[key] = (BOXED, ir.ANY, True)
        if _hint_key(key) in phis and isinstance(node, Node):
            loop.phis[key] = _loop_phi(b, key, node, *phis[_hint_key(key)])
    variables.update(loop.phis)
    b.unshared.clear()  # a later turn may find them changed
    b.clock += 2
    loop.opened = b.clock
    for phi in loop.phis.values():
        phi.born = b.clock
    loop.variables = dict(variables)
    loop.header.phis, loop.header.header = list(loop.phis.values()), loop
    loop.header.predecessors.append(loop.before)
    b.blocks.append(loop.header)
    state = b.state
    state.block, state.checkpoint, state.loops = loop.header, None, (*state.loops, loop)
    state.memory = {key: fact for key, fact in state.memory.items() if not b.changes(loop, key[0])}
    return loop


def _counters(b: Builder, body: set[int]) -> list[int]:
    """The slots that the loop only adds to or subtracts from, and that have been whole."""
    sub, verdicts = b.place.sub, dict[int, bool]()
    seen = b.planner.statistics.of(sub)
    for number in sorted(body):
        step, kinds = sub.steps[number], seen[number].types
        if seen[number].reached:
            counts = step.op.name in ("add", "sub") and step.inputs[0] == step.dst
            counts = counts and type(step.inputs[1]) is tuple
            whole = kinds[0] == kinds[RESULT] == ir.mask(Type.WHOLE)
            verdicts[step.dst] = verdicts.get(step.dst, True) and counts and whole
    return [slot for slot, verdict in verdicts.items() if verdict]


def _loop_phi(b: Builder, key: Any, first: Node, rep: str, kinds: int, negative: bool) -> Node:
    """`rep`, `kinds` and `negative` describe what has come round the back edges."""
    blame = f"{rep} entering {_hint_key(key)[-1]}"
    possible = rep in (WHOLE, DOUBLE, INT) and b.types_of(first) & ir.TYPES_OF[rep]
    if not (first.rep == BOXED and possible and b.trusts(blame)):
        rep = common_rep(first.rep, rep or first.rep)
    if first.op == "virtual":
        b.escape(first)
    phi = Node("phi", rep, (convert(b, first, rep, blame),))
    if rep == BOXED:
        phi.types = kinds | b.types_of(first)
    elif not negative and b.bounds_of(phi.args[0])[0] >= 0:
        phi.bounds = (0, phi.bounds[1])
    return phi


def close_loop(b: Builder, loop: Loop) -> None:
    """Take a back edge, and note each assumption about the loop that it breaks."""
    variables, hints, phis = b.state.variables, b.hints, b.hints.phis[loop.key]
    for key, expected in loop.variables.items():
        node, phi = variables.get(key), loop.phis.get(key)
        if node == expected or (key[0] == "global" and node is None):
            pass
        elif not isinstance(node, Node) or not isinstance(expected, Node):
            if isinstance(key[0], Node):
                b.escape(key[0])
        else:
            if node.op == "virtual":
                b.escape(node)
            rep, kinds, negative = phis.get(_hint_key(key), ("", 0, False))
            negative = negative or (node.rep in (WHOLE, INT) and b.bounds_of(node)[0] < 0)
            hint = (common_rep(rep or node.rep, node.rep), kinds | b.types_of(node), negative)
            unboxes = phi and phi.rep == BOXED and not rep and node.rep in (WHOLE, DOUBLE, INT)
            if not phi or unboxes or not _fits(b, node, phi):
                hints.changed = True
            phis[_hint_key(key)] = hint
        if phi:
            fits = isinstance(node, Node) and common_rep(phi.rep, node.rep) == phi.rep
            phi.args += (convert(b, node, phi.rep) if fits and node else phi,)
    b.pay()
    jump(b, loop.header)


def _fits(b: Builder, node: Node, phi: Node) -> bool:
    if common_rep(phi.rep, node.rep) != phi.rep or b.types_of(node) & ~phi.types:
        return False
    return phi.rep not in (WHOLE, INT) or b.bounds_of(node)[0] >= phi.bounds[0]


def seal_loop(b: Builder, loop: Loop) -> None:
    """Nothing more will be hoisted, so the block before the loop can end."""
    end = Node("jump", ir.VOID)
    end.effect = True
    loop.before.nodes.append(end)
    loop.before.successors.append(loop.header)
