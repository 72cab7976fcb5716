"""Chooses what to compile next: whatever the interpreter is spending most time in right now."""

from jit.planner import loop_extent
from jit.records import Place
from jit.statistics import Statistics

LIKELY_INLINED = 14  # steps


def heat_of(entry: Place) -> int:
    return entry.sub.step(entry.step).info.heat


def is_compiled(entry: Place) -> bool:
    step = entry.sub.step(entry.step)
    return bool(step.cache or step.info.pending)


class Scheduler:
    def __init__(self, statistics: Statistics, osr: bool) -> None:
        self.statistics, self.osr = statistics, osr
        self.waiting: dict[Place, None] = {}
        self.heats: dict[Place, int] = {}  # when they were last looked at
        self.refused: set[Place] = set()
        self._outer: dict[Place, list[Place]] = {}

    def request(self, entry: Place) -> None:
        if entry not in self.refused and (self.osr or not entry.step):
            self.waiting[entry] = None

    def around(self, entry: Place) -> list[Place]:
        """The loops around a loop, innermost first, and then the sub itself."""
        if entry not in self._outer:
            sub, first = entry.sub, entry.sub.steps[entry.step].target
            later = enumerate(sub.steps[entry.step + 1 :], entry.step + 1)
            loops = [
                Place(sub, n) for n, step in later if step.name == "loop" and step.target < first
            ]
            self._outer[entry] = [*loops, Place(sub, 0)] if entry.step else []
        return self._outer[entry]

    def look(self) -> dict[Place, int]:
        """How much hotter each waiting entry, and all around it, has got since the last look."""
        entries = {each for entry in self.waiting for each in (entry, *self.around(entry))}
        before, self.heats = self.heats, {entry: heat_of(entry) for entry in entries}
        return {entry: heat - before.get(entry, heat) for entry, heat in self.heats.items()}

    def size(self, entry: Place) -> int:
        first, last = loop_extent(entry) if entry.step else (0, len(entry.sub.steps))
        return sum(seen.reached for seen in self.statistics.of(entry.sub)[first : last + 1])

    def take(self, growth: dict[Place, int]) -> Place | None:
        """Prefer the outermost code that is still being entered, since it covers the rest."""
        scores: dict[Place, float] = {}
        for entry in list(self.waiting):
            step = entry.sub.step(entry.step)
            if step.info.pending:
                del self.waiting[entry]
            elif step.cache:  # its guards keep failing
                scores[entry] = float("inf")
            elif growth.get(entry):
                active = [each for each in self.around(entry) if growth.get(each)]
                usable = [
                    each for each in active if each not in self.refused and not is_compiled(each)
                ]
                size = self.size(entry)
                discount = 16 if not entry.step and size <= LIKELY_INLINED else 1
                chosen = usable[-1] if usable else entry
                scores[chosen] = scores.get(chosen, 0) + growth[entry] * size / discount
            elif entry in growth:  # it has gone cold, and may ask again
                del self.waiting[entry]
                step.info.requested = 0
        best = max(scores, key=scores.__getitem__, default=None)
        self.waiting.pop(best, None)  # type: ignore[arg-type]
        return best
