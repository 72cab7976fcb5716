"""Which slots may still be read at each step. This is the source of every reference map."""

from functools import lru_cache

from interp.bytecode import ops
from interp.bytecode.steps import StepSpec


def find_live_slots(steps: list[StepSpec], always: int = 0) -> None:
    """Set each step's `live`. The slots in the mask `always` never die."""
    backwards, has_loops = [], False
    for step in reversed(steps):
        read = always
        for source in step.inputs:
            if type(source) is int:
                read |= 1 << source
        kept = ~(1 << step.dst) if step.dst >= 0 else -1
        may_leave = step.target >= 0 or step.catch >= 0 or not step.op.falls_through
        if may_leave and (step.op is ops.LOOP or step.catch >= 0):
            has_loops = True
        backwards.append((step, read, kept, may_leave))
    changed = True
    while changed:
        changed, live = False, 0
        for step, read, kept, may_leave in backwards:
            if may_leave:
                if not step.falls_through:
                    live = 0
                if step.target >= 0:
                    live |= steps[step.target].live
                if step.catch >= 0:  # a step that throws writes nothing
                    read |= steps[step.catch].live & ~(1 << steps[step.catch].operand)
            live = live & kept | read
            if live != step.live:
                step.live, changed = live, has_loops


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
        moves[0].first, moves[0].charge = 0, steps[1].charge
        steps[1:1] = moves
        steps[0].live = moves[0].live


@lru_cache(1024)
def slots_in(mask: int) -> tuple[int, ...]:
    return tuple(slot for slot, bit in enumerate(reversed(bin(mask))) if bit == "1")
