"""Where paths meet: joins, and the headers and back edges of loops."""

from functools import reduce
from typing import cast

from interp.bytecode import ops
from interp.native.state.log import RESULT
from interp.native.types import ANY, FLOATS, INTS, Type
from jit.ir import ops as ir
from jit.ir.graph import (
    BOXED,
    DOUBLE,
    INT,
    TYPES_OF,
    VOID,
    WHOLE,
    WORD,
    WORD_RANGE,
    Block,
    Node,
    Rep,
)
from jit.ir.memory import EVERYTHING, GLOBALS, YOUTH
from jit.records import Bet, Reason
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import boxed, convert, require_whole
from jit.specialise.building.counts import flush
from jit.specialise.building.guards import checkpoint
from jit.specialise.building.objects import is_virtual
from jit.specialise.building.state import LastingVariable, Loop, PhiHint, State, Variable

ALL_SLOTS = -1
UNBOXED = (WHOLE, DOUBLE, INT)


def common_rep(first: Rep, second: Rep) -> Rep:
    return first if first is second else DOUBLE if {first, second} == {WHOLE, DOUBLE} else BOXED


def _known_rep(state: State, key: Variable) -> Rep:
    """How a variable could be held, with no guard."""
    node = state.variables[key]
    types = state.facts.types.get(node, node.types)
    if node.rep is not BOXED or types & ~FLOATS and types & ~INTS:
        return node.rep
    return INT if types & INTS else DOUBLE


def _live(state: State, live: int) -> dict[Variable, Node]:
    return {
        key: it for key, it in state.variables.items() if type(key) is not int or live >> key & 1
    }


def join(b: Builder, states: list[State], live: int = ALL_SLOTS) -> None:
    """Go on from several states, in a new block."""
    first, others = states[0], states[1:]
    merged, phis = State(Block(), first.facts, {}), {}
    for key, node in _live(first, live).items():
        nodes = [state.variables.get(key) for state in others]
        if nodes.count(node) == len(nodes):
            merged.variables[key] = node
        elif None not in nodes and node.rep is not WORD:  # objects of different shapes don't merge
            rep = reduce(common_rep, (each.rep for each in nodes if each), node.rep)
            if rep is BOXED and any(each and each.rep in UNBOXED for each in (node, *nodes)):
                rep = reduce(common_rep, (_known_rep(state, key) for state in states))
            phis[key] = phi = Node(ir.PHI, rep, stamp=b.clock)
            phi.types, phi.bounds = 0, WORD_RANGE[::-1]
    if all(state.deferred == first.deferred for state in others):
        merged.deferred = first.deferred
    for state in states:
        b.state = state
        for key, phi in phis.items():
            node = b.state.variables[key]
            b.escape(node)
            phi.args += (convert(b, node, phi.rep),)
            low, high = b.bounds_of(phi.args[-1])
            phi.types |= b.types_of(node)
            phi.bounds = (min(phi.bounds[0], low), max(phi.bounds[1], high))
            b.unshared.discard(node)
        if not merged.deferred:
            flush(b)
        b.jump(merged.block)
    merged.block.phis += phis.values()
    merged.variables.update(phis)
    merged.facts, merged.loops = first.facts, first.loops
    merged.young = first.young.intersection(*(state.young for state in others))
    for state in others:
        merged.facts.keep_shared(state.facts)
    if all(state.checkpoint is first.checkpoint for state in others):
        merged.checkpoint = first.checkpoint
    b.state = merged
    b.blocks.append(merged.block)


def _lasting(key: Variable) -> LastingVariable:
    """Nodes are made anew in each pass, but their places stay."""
    return (key[0].places, key[0].types, key[1]) if isinstance(key, tuple) else key


def _unboxing(key: Variable) -> Reason:
    return Bet.UNBOXED_VARIABLE, f"word {key[1]}" if isinstance(key, tuple) else key


def open_loop(b: Builder, body: set[int], will_call: bool) -> Loop:
    """Unless it calls, assume that the loop changes only what earlier passes saw it change."""
    state, hints, steps = b.state, b.hints.loops[b.at.places], b.at.frame.sub.steps
    variables = state.variables = _live(state, b.at.step.live)
    if will_call or b.hints.cautious:
        hints.writes = EVERYTHING
    if b.hints.cautious:
        hints.phis |= {slot: PhiHint(BOXED, ANY, True) for slot in variables if type(slot) is int}
    flush(b)
    loop = Loop(checkpoint(b, here=True), hints, body, state.block, b.clock + 2)
    _load_globals(b, loop)
    seen = b.planner.statistics.of(b.at.frame.sub)
    for number in body:  # saves a pass
        if (slot := steps[number].dst) in variables:
            if will_call and seen[number].types[RESULT] & ~(FLOATS | INTS):
                hints.phis[slot] = PhiHint(BOXED, ANY)
            hints.phis.setdefault(slot, PhiHint())
    for slot in _counters(b, body):
        first = variables.get(slot)
        if first and first.rep in (BOXED, DOUBLE) and not (first.op.floats or is_virtual(first)):
            if b.may_bet(_unboxing(slot)):
                variables[slot] = require_whole(b, first, _unboxing(slot))
    for key, node in variables.items():
        if (hint := hints.phis.get(_lasting(key))) is not None:
            loop.phis[key] = _loop_phi(b, loop, key, node, hint)
    variables.update(loop.phis)
    b.unshared.clear()  # a later turn may find them changed
    b.clock, loop.variables = loop.opened, dict(variables)
    loop.header.phis, loop.header.loop = list(loop.phis.values()), loop
    loop.header.predecessors.append(loop.before)
    b.blocks.append(loop.header)
    state.block, state.checkpoint, state.loops = loop.header, None, (*state.loops, loop)
    state.facts.forget(loop.writes)
    if loop.writes & YOUTH:
        state.young = frozenset()
    return loop


def _load_globals(b: Builder, loop: Loop) -> None:
    """Those that the loop uses become its variables, unless it calls what may set them."""
    variables = b.state.variables
    if loop.writes & GLOBALS:
        for name in [key for key in variables if type(key) is str]:
            del variables[name]
        return
    for name, whole in loop.hints.globals.items():
        if name not in variables:
            variables[name] = b.emit(ir.LoadGlobal(name))
            if whole and b.may_bet(_unboxing(name)):
                variables[name] = require_whole(b, variables[name], _unboxing(name))


def _counters(b: Builder, body: set[int]) -> list[int]:
    """The slots that the loop only adds to or subtracts from, and that have been whole."""
    sub, verdicts = b.at.frame.sub, dict[int, bool]()
    seen = b.planner.statistics.of(sub)
    for number in sorted(body):
        step, types = sub.steps[number], seen[number].types
        if seen[number].reached:
            adds = step.op in (ops.ADD, ops.SUB, ops.BIG_ADD, ops.BIG_SUB)
            counts = adds and step.inputs[0] == step.dst and step.has_constant
            whole = types[0] == types[RESULT] == 1 << Type.WHOLE
            verdicts[step.dst] = verdicts.get(step.dst, True) and counts and whole
    return [slot for slot, verdict in verdicts.items() if verdict]


def _loop_phi(b: Builder, loop: Loop, key: Variable, first: Node, hint: PhiHint) -> Node:
    rep = hint.rep or first.rep
    possible = rep in UNBOXED and b.types_of(first) & TYPES_OF[rep]
    if not (first.rep is BOXED and possible and b.may_bet(_unboxing(key))):
        rep = common_rep(first.rep, rep)
    b.escape(first)
    phi = Node(ir.PHI, rep, (convert(b, first, rep, _unboxing(key)),), stamp=loop.opened)
    if rep is BOXED:
        phi.types = hint.types | b.types_of(first)
    elif not hint.negative and b.bounds_of(phi.args[0])[0] >= 0:
        phi.bounds = (0, phi.bounds[1])
    return phi


def close_loop(b: Builder, loop: Loop) -> None:
    """Take a back edge, and note each assumption about the loop that it breaks."""
    hints = loop.hints.phis
    for key, expected in loop.variables.items():
        node, phi = b.state.variables.get(key), loop.phis.get(key)
        if node is expected or (node is None and not isinstance(key, tuple)):
            pass
        elif node is None or node.rep is WORD:
            b.escape(cast(tuple[Node, int], key)[0])
        else:
            b.escape(node)
            rep, types, negative = hints.get(_lasting(key), PhiHint())
            negative = negative or (node.rep in (WHOLE, INT) and b.bounds_of(node)[0] < 0)
            hints[_lasting(key)] = PhiHint(
                common_rep(rep or node.rep, node.rep), types | b.types_of(node), negative
            )
            unboxes = phi and phi.rep is BOXED and not rep and node.rep in UNBOXED
            if not phi or unboxes or not _fits(b, node, phi):
                b.hints.changed = True
        if phi:
            fits = node and common_rep(phi.rep, node.rep) is phi.rep
            if node and phi.rep is BOXED:
                node = boxed(b, node, may_leave=False)
            phi.args += (convert(b, node, phi.rep) if node and fits else phi,)
    flush(b)
    b.jump(loop.header)


def _fits(b: Builder, node: Node, phi: Node) -> bool:
    if common_rep(phi.rep, node.rep) is not phi.rep or b.types_of(node) & ~phi.types:
        return False
    return phi.rep not in (WHOLE, INT) or b.bounds_of(node)[0] >= phi.bounds[0]


def seal_loop(loop: Loop) -> None:
    """Nothing more will be hoisted, so the block before the loop can end."""
    loop.before.nodes.append(Node(ir.JUMP, VOID))
    loop.before.successors.append(loop.header)
