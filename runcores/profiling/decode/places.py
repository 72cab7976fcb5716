"""Finds the step at an address, and the op that stands for it in a profile."""

from bisect import bisect_right
from functools import cache

from interp.bytecode import ops
from interp.lowering import address, size_of
from interp.machine.subs import LoadedSub
from interp.native.state.code import Step
from jit.records import Place
from profiler.terms import NO_OP


class Places:
    def __init__(self, subs: list[LoadedSub]) -> None:
        self._subs = sorted(subs, key=lambda sub: sub.first)
        self._firsts = [sub.first for sub in self._subs]
        self.numbers = {address(sub.code): sub.number for sub in subs}  # by their Code
        self.at = cache(self._find)  # a few steps make up most stacks

    def _find(self, step: int) -> Place | None:
        """None if the address is not a step's, as in a torn sample."""
        if not self._subs:
            return None
        sub = self._subs[bisect_right(self._firsts, step) - 1]
        number, rest = divmod(step - sub.first, size_of(Step))
        return Place(sub, number) if 0 <= number < len(sub.steps) and not rest else None


def op_of(place: Place) -> int:
    """The return after a sub's last op counts as that op."""
    code = place.sub.sub.code
    return min(place.index, len(code) - 1) if code else NO_OP


def step_op(place: Place) -> ops.Op:
    return place.sub.steps[place.step].op
