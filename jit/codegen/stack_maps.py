"""Writes the tables that describe compiled frames to the collector and to the deoptimiser."""

from collections.abc import Iterable

from interp.lowering import address
from interp.lowering.types import packer
from interp.machine.machine import Machine
from interp.machine.words import encode_immediate
from interp.native.heap import values
from interp.native.state.units import NO_GUARD, DeoptPoint, Form, Where
from jit.ir import counts
from jit.ir import graph as ir
from jit.ir.graph import FrameState, Node
from jit.plan.planner import FORMS
from jit.records import Place


class Sites:
    def __init__(self, machine: Machine, unit: int) -> None:
        self.machine, self.unit = machine, unit

    def site(
        self,
        places: tuple[Place, ...],
        recipe: list[int] | None = None,
        references: Iterable[int] = (),
        guard: int = NO_GUARD,
        hooks_ran: bool = False,
        owed: tuple[counts.Debt, ...] = (),
        in_builtin: bool = False,
    ) -> int:
        live = sum(1 << slot for slot in references)
        size, words = live.bit_length(), self.machine.words
        steps = words([address(place.sub.step(place.step)) for place in places])
        data = packer(DeoptPoint)(
            live=self.machine.bitmap(live),
            size=size,
            kept=size,
            inlined=len(places) - 1,
            unit=self.unit,
            steps=steps,
            objects=recipe[0] if recipe else 0,
            metadata=words(recipe[1:]) if recipe else 0,
            guard=guard,
            deferred=words(counts.as_words(owed)) if owed else 0,
            hooks_ran=hooks_ran,
            in_builtin=in_builtin,
        )
        return self.machine.store(data)


def recipe_for(state: FrameState, slots: dict[Node, int]) -> list[int]:
    numbers = {node: number for number, node in enumerate(state.objects)}

    def source(node: Node, to: int) -> tuple[int, int]:
        if node.op == "virtual":
            return Where.OBJECT | to << 32, numbers[node]
        if node.op != "constant":
            return Where.SLOT | FORMS.get(node.rep, Form.BOXED) << 8 | to << 32, slots[node]
        head = Where.CONSTANT | to << 32
        if node.rep == ir.INT:
            return head | Form.INT << 8, node.data
        if node.rep == ir.BOOL:
            return head, values.from_bool(node.data)
        return head, encode_immediate(float(node.data)) if node.rep in (
            ir.WHOLE,
            ir.DOUBLE,
        ) else node.data

    words = [len(numbers)]
    for _, header, contents in state.objects.values():
        words += len(contents), header
        for at, node in enumerate(contents, 1):
            words += source(node, at)
    for offset, live in state.frames:
        words += len(live), offset
        for slot, node in live.items():
            words += source(node, slot)
    return words
