"""Which slots may still be read at each step. This is the source of every reference map."""

from functools import lru_cache

from interp.bytecode import ops
from interp.bytecode.steps import StepSpec


def find_live_slots(steps: list[StepSpec], always: int = 0) -> None:
    """Set each step's `live`. The slots in the mask `always` never die."""
    # One pass backwards is exact, unless it changes a step that it has already relied on.
    loops = [steps[step.target] for at, step in enumerate(steps) if 0 <= step.target <= at]
    loops += (steps[it.catch] for at, it in enumerate(steps) if 0 <= it.catch <= at)
    relied_on = None
    while (now := [step.live for step in loops]) != relied_on:
        relied_on, live = now, 0
        for step in reversed(steps):
            if not step.op.falls_through and step.op is not ops.TAIL_CALL:
                live = 0
            if step.target >= 0:
                live |= steps[step.target].live
            if step.others:
                for other in step.others:
                    live |= steps[other].live
            if step.dst >= 0:
                live &= ~(1 << step.dst)
            for source in step.inputs:
                if type(source) is int:
                    live |= 1 << source
            if step.fallback >= 0:  # a step that fails writes nothing
                live |= steps[step.fallback].live
            if step.catch >= 0:
                live |= steps[step.catch].live & ~(1 << steps[step.catch].operand)
            if always:
                live |= always
            step.live = live


def start_locals_as_nil(steps: list[StepSpec], arity: int) -> None:
    """Add steps for the locals that may be read before they are written. Only they need it."""
    unset = steps[0].live >> arity + 1 << arity + 1
    moves = []
    for slot in slots_in(unset):
        move = StepSpec(ops.MOVE, 0, [(None,)])
        move.dst, move.live = slot, steps[0].live & ~(unset >> slot << slot)
        moves.append(move)
    if moves:
        for step in steps:
            step.target += len(moves) * (step.target >= 0)
            step.catch += len(moves) * (step.catch >= 0)
            step.fallback += len(moves) * (step.fallback >= 0)
            step.others = [other + len(moves) for other in step.others]
        moves[0].first, moves[0].charge = 0, steps[1].charge
        steps[1:1] = moves
        steps[0].live = moves[0].live


@lru_cache(1024)
def slots_in(mask: int) -> tuple[int, ...]:
    return tuple(slot for slot, bit in enumerate(reversed(bin(mask))) if bit == "1")
