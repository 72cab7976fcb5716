"""The notes that `--stack-maps` adds to a disassembly."""

from functools import cache

from interp.bytecode import ops, steps
from interp.bytecode.disassembler import Notes
from interp.bytecode.liveness import find_live_slots, slots_in
from interp.bytecode.program import Program, Sub
from interp.bytecode.steps import NEVER_STOP, slot_name
from interp.bytecode.verifier import verify


def stack_map_notes(program: Program) -> Notes:
    """For `disassemble`: at each op that is a safepoint, the slots that its map holds live."""
    flows = dict(zip(program.subs, verify(program), strict=True))

    @cache
    def maps(sub: Sub) -> dict[int, int]:
        translated = steps.translate(sub, flows[sub])
        find_live_slots(translated)
        stops = [step for step in translated if step.op not in (*NEVER_STOP, ops.ENTER)]
        return {step.index: step.live for step in reversed(stops)}

    def notes(sub: Sub, index: int) -> str:
        if index not in maps(sub):
            return ""
        names = [slot_name(sub, slot) for slot in slots_in(maps(sub)[index])]
        return "live: " + (", ".join(names) or "none")

    return notes
