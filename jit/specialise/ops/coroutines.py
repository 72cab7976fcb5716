"""A yield ends its unit, as a return does. What follows it is the entry of another."""

from interp.bytecode import ops
from interp.native.calls.switching import yield_compiled
from interp.native.heap.values import FAIL, PAYLOAD
from interp.native.state.units import NO_GUARD
from interp.native.types import Type
from jit.ir import ops as ir
from jit.ir.graph import Node
from jit.ir.memory import EVERYTHING
from jit.ir.refs import RefKind
from jit.records import Bet, Place
from jit.specialise.building.builder import Builder
from jit.specialise.building.conversions import boxed
from jit.specialise.building.counts import flush
from jit.specialise.building.guards import checkpoint, deoptimise, guard, live_slots

LONGEST_ROW = 128  # words of frozen frames


def yields(b: Builder, place: Place) -> bool:
    """Whether a call step has only ever yielded."""
    step = place.sub.steps[place.step]
    if step.op is not ops.CALL or len(step.inputs) > 2:
        return step.op is ops.YIELD
    builtin = b.machine.builtins["yield"] & PAYLOAD
    return b.planner.statistics.at(place).callees == [(Type.BUILTIN, builtin)]


def suspend(b: Builder, row: list[Node]) -> None:
    """Freeze the unit's frames. If they aren't all that there are, the interpreter yields."""
    at = b.at
    if at.step.op is ops.CALL:
        callee, *row = row
        builtin = b.address(RefKind.BUILTIN, "yield", 1 << Type.BUILTIN)
        if callee is not builtin:
            guard(b, b.compare(ir.EQ, boxed(b, callee), builtin), Bet.TARGET, "yield", callee)
    frames, frozen = (*at.frame.waiting, live_slots(b, at.step.kept_by_caller)), []
    kept = [place.native.info.kept for place in at.places]
    if b.hooks.watches_frames or sum(kept) > LONGEST_ROW:
        return deoptimise(b)
    for place, frame, count in zip(at.places, frames, kept, strict=True):
        frozen += [boxed(b, frame.slots.get(slot, b.nil)) for slot in range(count)]
        frozen.append(b.address(RefKind.STEP, place))
    value = boxed(b, row[0]) if row else b.nil
    flush(b)
    state, size = checkpoint(b, here=True), sum(place.sub.size for place in at.places)
    facts = [b.emit(ir.DeepestFrame()), *map(b.word, (len(frames), size, len(frozen)))]
    call = ir.CallRuntime(yield_compiled, NO_GUARD, EVERYTHING, False, len(facts))
    b.emit(call, *[*facts, *frozen, value]).exit = state
    b.emit(ir.RETURN, b.word(FAIL))
    return None
