"""Chooses what to compile next: of what is still running, whatever will gain most for its cost."""

from collections import Counter
from itertools import pairwise

from interp.bytecode import ops
from interp.machine.subs import LoadedSub
from jit.feedback.statistics import Statistics
from jit.plan.planner import extent_of
from jit.records import Place

TINY = 12  # steps. A sub this small is inlined wherever it is called.
PATIENCE = 100  # looks at an entry that isn't running, before it is dropped
URGENT, LAST = (
    1 << 62,
    1,
)  # scores, for an entry whose unit is failing, and one that isn't hot itself


def heat_of(entry: Place) -> int:
    return entry.native.info.heat


def is_compiled(entry: Place) -> bool:
    info = entry.native.info
    return bool(info.unit or info.pending)


def postpone(entry: Place, heat: int) -> None:
    """It will ask again, once it has reached this heat."""
    info = entry.native.info
    info.patience, info.requested = heat, 0


class Scheduler:
    def __init__(self, statistics: Statistics) -> None:
        self.statistics = statistics
        self.waiting: dict[Place, int] = {}  # and for how many looks each has been idle
        self.refused: set[Place] = set()
        self._scores: dict[Place, int] = {}  # of those that their heat says nothing about
        self._heats: dict[Place, int] = {}  # at the last look
        self._spent: dict[Place, int] = {}  # the heat that an entry's first unit has dealt with
        self._outer: dict[Place, list[Place]] = {}
        self._weights: dict[Place, int] = {}
        self._lenders: dict[LoadedSub, LoadedSub | None] = {}

    def request(self, entry: Place, score: int = 0) -> None:
        if entry in self.refused:
            return
        self.waiting[entry], self._scores[entry] = 0, score
        if is_compiled(entry):
            self._spent.setdefault(entry, heat_of(entry))
        self._heats |= {each: heat_of(each) for each in (entry, *self.around(entry))}
        first, last = extent_of(entry)
        size = sum(each.reached for each in self.statistics.of(entry.sub)[first : last + 1])
        # A larger unit gains more and costs more, so size matters only until it outweighs the cost
        # of any compile. A tiny sub will soon be inlined.
        self._weights[entry] = 3 if not entry.step and size <= TINY else min(size, 2 * TINY)

    def around(self, entry: Place) -> list[Place]:
        """The loops around a loop, innermost first, and then the sub itself."""
        if entry.is_loop and entry not in self._outer:
            sub, first = entry.sub, entry.sub.steps[entry.step].target
            later = enumerate(sub.steps[entry.step + 1 :], entry.step + 1)
            loops = [Place(sub, n) for n, it in later if it.op is ops.LOOP and it.target < first]
            self._outer[entry] = [*loops, Place(sub, 0)]
        return self._outer.get(entry, [])

    def lender_of(self, sub: LoadedSub) -> Place | None:
        """The warm sub that makes closures of this one just to pass them to a call, if any."""
        if sub not in self._lenders:
            first, subs = sub.number - sub.program.subs.index(sub.sub), self.statistics.machine.subs
            loaded = {each.sub: each for each in subs[first : first + len(sub.program.subs)]}
            self._lenders |= dict.fromkeys(loaded.values())
            for each in loaded.values():
                for op, following in pairwise(each.sub.code):
                    if op.op is ops.CLOSURE and following.op.is_call:
                        self._lenders[loaded[op.operand]] = each
        lender = self._lenders[sub]
        return Place(lender, 0) if lender and self.statistics.of(lender)[1].reached else None

    def note_compiled(self, outer: Place) -> None:
        """The loops inside it need units of their own only if they go on being interpreted."""
        for entry in [it for it in self.waiting if outer in self.around(it)]:
            if not self._scores[entry]:
                del self.waiting[entry]
                postpone(entry, heat_of(entry) * 9 // 8)

    def take(self) -> Place | None:
        """Prefer the outermost code that is being entered often, since it covers the rest."""
        before, scores = self._heats, Counter[Place]()
        now = self._heats = {
            at: heat_of(at) for it in self.waiting for at in (it, *self.around(it))
        }
        for entry in list(self.waiting):
            if self._scores[entry]:
                scores[entry] = self._scores[entry]
            elif now[entry] != before[entry]:
                outer = [each for each in self.around(entry) if now[each] != before[each]]
                usable = [it for it in outer if it not in self.refused and not is_compiled(it)]
                gain = (now[entry] - self._spent.get(entry, 0)) * self._weights[entry]
                scores[usable[-1] if usable else entry] += gain
                self.waiting[entry] = 0
            elif self.waiting[entry] < PATIENCE:
                self.waiting[entry] += 1
            else:
                del self.waiting[entry]
                postpone(entry, 2 * now[entry])
        best = max(scores, key=scores.__getitem__, default=None)
        if best:
            self.waiting.pop(best, None)
        return best
