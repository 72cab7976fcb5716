"""Chooses what to compile next: of what is still running, whatever has been interpreted most."""

from collections import Counter

from interp.bytecode import ops
from jit.feedback.statistics import Statistics
from jit.plan.planner import loop_extent
from jit.records import Place

TINY = 12  # steps. A sub this small is inlined wherever it is called.
PATIENCE = 200  # looks at an entry that isn't running, before it is dropped


def heat_of(entry: Place) -> int:
    return entry.native.info.heat


def is_compiled(entry: Place) -> bool:
    step = entry.native
    return bool(step.unit or step.info.pending)


class Scheduler:
    def __init__(self, statistics: Statistics, osr: bool) -> None:
        self.statistics, self.osr = statistics, osr
        self.waiting: dict[Place, int] = {}  # and for how many looks each has been idle
        self.refused: set[Place] = set()
        self._outer: dict[Place, list[Place]] = {}
        self._sizes: dict[Place, int] = {}

    def request(self, entry: Place) -> None:
        if entry not in self.refused and (self.osr or not entry.step):
            self.waiting[entry] = 0
            first, last = loop_extent(entry) if entry.step else (0, len(entry.sub.steps))
            seen = self.statistics.of(entry.sub)[first : last + 1]
            self._sizes[entry] = sum(each.reached for each in seen)

    def around(self, entry: Place) -> list[Place]:
        """The loops around a loop, innermost first, and then the sub itself."""
        if entry not in self._outer:
            sub, first = entry.sub, entry.sub.steps[entry.step].target
            later = enumerate(sub.steps[entry.step + 1 :], entry.step + 1)
            loops = [Place(sub, n) for n, it in later if it.op is ops.LOOP and it.target < first]
            self._outer[entry] = [*loops, Place(sub, 0)] if entry.step else []
        return self._outer[entry]

    def look(self) -> dict[Place, int]:
        """The heat of each waiting entry, and of all around it."""
        return {each: heat_of(each) for it in self.waiting for each in (it, *self.around(it))}

    def take(self, before: dict[Place, int]) -> Place | None:
        """Prefer the outermost code that is being entered often, since it covers the rest."""
        now, scores = self.look(), Counter[Place]()
        for entry in list(self.waiting):
            step = entry.native
            if step.info.pending:
                del self.waiting[entry]
            elif step.unit:  # its guards keep failing
                scores[entry] = 1 << 62
            elif now[entry] != before[entry]:
                outer = [each for each in self.around(entry) if now[each] != before[each]]
                usable = [it for it in outer if it not in self.refused and not is_compiled(it)]
                size = self._sizes[entry]
                soon_inlined = not entry.step and size <= TINY + 4
                scores[usable[-1] if usable else entry] += now[entry] * (
                    1 if soon_inlined else size
                )
                self.waiting[entry] = 0
            elif self.waiting[entry] < PATIENCE:
                self.waiting[entry] += 1
            else:  # it may ask again, but only when it has run for as long once more
                del self.waiting[entry]
                step.info.requested, step.info.patience = 0, 2 * now[entry]
        best = max(scores, key=scores.__getitem__, default=None)
        if best:
            self.waiting.pop(best, None)
        return best
