"""Writes the tables that describe compiled frames to the collector and to the deoptimiser."""

from collections.abc import Iterable

from interp.lowering import address
from interp.lowering.types import packer
from interp.machine.machine import Machine, bits_of
from interp.native.heap import values
from interp.native.state.thread import Site
from interp.native.tiering import deopt
from jit.ir import counts
from jit.ir import graph as ir
from jit.ir.graph import FrameState, Node
from jit.plan.planner import FORMS
from jit.records import Place

SITE = packer(Site, "live size kept inlined unit steps recipe guard hooks_ran in_builtin owed")


class Sites:
    def __init__(self, machine: Machine, unit: int) -> None:
        self.machine, self.unit = machine, unit

    def site(
        self,
        places: tuple[Place, ...],
        recipe: list[int] | None = None,
        references: Iterable[int] = (),
        guard: int = deopt.NO_GUARD,
        hooks_ran: bool = False,
        owed: tuple[counts.Debt, ...] = (),
        in_builtin: bool = False,
    ) -> int:
        live = sum(1 << slot for slot in references)
        size, words = live.bit_length(), self.machine.words
        steps = words([address(place.sub.step(place.step)) for place in places])
        safepoint = self.machine.bitmap(live), size, size, len(places) - 1
        to_pay = words(counts.as_words(owed)) if owed else 0
        own = self.unit, steps, words(recipe or [0]), guard, hooks_ran, in_builtin, to_pay
        return self.machine.store(SITE.pack(*safepoint, *own))


def recipe_for(state: FrameState, slots: dict[Node, int]) -> list[int]:
    """`slots` says where each of the state's values is. The format is in runtime.deopt."""
    numbers = {node: number for number, node in enumerate(state.objects)}

    def source(node: Node) -> tuple[int, int]:
        if node.op == "virtual":
            return deopt.REBUILT, numbers[node]
        if node.op != "constant":
            return FORMS.get(node.rep, FORMS[ir.BOXED]), slots[node]
        if node.rep == ir.INT:
            return deopt.LITERAL_INT, node.data
        if node.rep == ir.BOOL:
            return deopt.LITERAL, values.from_bool(node.data)
        is_double = node.rep in (ir.WHOLE, ir.DOUBLE)
        return deopt.LITERAL, bits_of(float(node.data)) if is_double else node.data

    words = [len(numbers)]
    for tag, header, contents in state.objects.values():
        words += tag, header, len(contents)
        for node in contents:
            words += source(node)
    for offset, live in state.frames:
        words += offset, len(live)
        for slot, node in live.items():
            words += slot, *source(node)
    return words
