"""A running sub, as a hook in Python sees it."""

from collections import Counter
from typing import Any

from interp.bytecode import ops
from interp.bytecode.disassembler import describe
from interp.bytecode.steps import NEVER_STOP, slot_of_local
from interp.lowering import Ptr, Value
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.heap import objects
from interp.native.heap.state import Frame
from interp.native.heap.values import NIL, PAYLOAD
from runcores.stepping.values import Copier


class Pause:
    """Whether the program is standing still, and in which frame."""

    def __init__(self, machine: Machine, most_items: int) -> None:
        self.machine, self.most_items = machine, most_items
        self.frame: GuestFrame | None = None


class GuestFrame:
    """One activation. Its values can be read only during a hook, and are copies that last."""

    def __init__(self, pause: Pause, sub: LoadedSub, header: Frame, caller: "GuestFrame | None"):
        self._pause, self._sub, self._header = pause, sub, header
        self.caller = caller
        self.depth: int = caller.depth + 1 if caller else 0
        self.name, self.qualified_name = sub.sub.name, sub.sub.qualified_name
        self.file, self.line = sub.sub.file, sub.sub.line
        self.index = -1  # of the op that is about to run or, in a caller, of the call
        self.ended = False
        self.thread = pause.machine.thread_name
        self._is_resumed = False  # and so it is still in its call

    def _move_to(self, index: int) -> bool:
        """The frame is at another op. Has it begun a line, or begun the same one again?"""
        afresh, before = self.index < 0 or index <= self.index, (self.file, self.line)
        self.index, self._is_resumed = index, False
        self.file, self.line = self._sub.position(index)
        return afresh or (self.file, self.line) != before

    def _resume_at(self, index: int) -> None:
        self._move_to(index)
        self._is_resumed = True

    @property
    def column(self) -> int:
        """0 if it is unknown."""
        return self._sub.column(self.index) if self.index >= 0 else 0

    @property
    def op(self) -> str:
        """As assembly, or "" before the first op."""
        return describe(self._sub.sub, self.index) if self.index >= 0 else ""

    @property
    def stack(self) -> list[Any]:
        """The operands, deepest first. A caller has given up those of its call."""
        slots, base = self._slots(), len(self._sub.sub.locals) + 1
        depth = self._sub.flow.depths[self.index] if self.index >= 0 else 0
        if (self is not self._pause.frame or self._is_resumed) and self.index >= 0:
            depth -= self._sub.sub.code[self.index].pops
        return [self._copier().copy(slots[base + position]) for position in range(depth)]

    @property
    def locals(self) -> dict[str, Any]:
        """Parameters, locals and captured variables. Namesakes are `x`, `x@2`, and so on."""
        sub, slots = self._sub.sub, self._slots()
        named: list[tuple[str, Value]] = []
        for number, name in enumerate(sub.locals):
            is_set = self.index >= 0 or number < sub.arity  # the others are cleared after the call
            named.append((name, slots[slot_of_local(sub, number)] if is_set else NIL))
        for number, name in enumerate(sub.captures):
            named.append((name, objects.Closure(slots[sub.arity] & PAYLOAD).captures[number]))
        uses, found = Counter[str](), {}
        for name, value in named:
            uses[name] += 1
            found[name + f"@{uses[name]}" * (uses[name] > 1)] = self._copier().variable(value)
        return found

    def _slots(self) -> Ptr[Value]:
        if self.ended or self._pause.frame is None:
            raise RuntimeError("a frame's values can be read only in a hook, and before it ends")
        return self._header.slots

    def _copier(self) -> Copier:
        return Copier(self._pause.machine.thread, self._pause.most_items)


def keep_everything_alive(machine: Machine, sub: LoadedSub) -> None:
    """Add the whole stack and the closure to the reference maps, which hold all locals already.

    The collector neglects a value that the program won't read again, but a hook may still look.
    """
    base = len(sub.sub.locals) + 1
    for number, step in enumerate(sub.steps):
        if step.op not in NEVER_STOP:
            op = sub.steps[step.target].first if step.op is ops.LOOP else step.index
            live = step.live | 1 << sub.sub.arity | (1 << sub.flow.depths[op]) - 1 << base
            info = sub.step(number).info
            info.live, info.size = Ptr[int](machine.bitmap(live)), live.bit_length()
            if step.op.is_call:
                info.kept = sub.step(number).a
