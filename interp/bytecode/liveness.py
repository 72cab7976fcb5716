"""Which slots may still be read at each step. This is the source of every reference map."""

from functools import lru_cache

from interp.bytecode import ops
from interp.bytecode.steps import StepSpec


def find_live_slots(steps: list[StepSpec], always: int = 0) -> None:
    """Set each step's `live`. The slots in the mask `always` never die."""
    reads = []
    for step in steps:
        mask = always
        for source in step.inputs:
            if isinstance(source, int):
                mask |= 1 << source
        reads.append(mask)
    has_loops = any(step.op is ops.LOOP or step.catch >= 0 for step in steps)
    changed = True
    while changed:
        changed, live = False, 0
        for step, read in zip(reversed(steps), reversed(reads), strict=True):
            if not step.falls_through:
                live = 0
            if step.target >= 0:
                live |= steps[step.target].live
            if step.dst >= 0:
                live &= ~(1 << step.dst)
            if step.catch >= 0:  # a step that throws writes nothing
                live |= steps[step.catch].live & ~(1 << steps[step.catch].operand)
            live |= read
            if live != step.live:
                step.live, changed = live, has_loops


@lru_cache(1024)
def slots_in(mask: int) -> tuple[int, ...]:
    return tuple(slot for slot, bit in enumerate(reversed(bin(mask))) if bit == "1")
