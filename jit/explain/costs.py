"""Estimates of how often code ran, and of what that cost. They are good for ranking, no more."""

from collections import defaultdict

from jit.explain.format import Compile, Inline, Log, Plan, Step, Sub

# Seconds, to the order of magnitude
STEP = 3e-9  # of the interpreter
DEOPT = 2e-7
LOOK_UP = 4e-9  # of a target that isn't cached at its site
CALL = 2e-9  # that could have been inlined
TYPE_TEST = 5e-10

Site = tuple[int, int]  # a sub's id, and a step's number


def most_saved(compile: Compile) -> float:
    """As if each run and each turn went through all of the unit, and that took no time."""
    return (compile.runs + compile.turns) * compile.steps * STEP


def has_lost(compile: Compile) -> bool:
    return not compile.error and most_saved(compile) < compile.cpu_seconds


class Runs:
    """Compiled code counts only its runs and turns. Each is taken to be like an interpreted one."""

    def __init__(self, log: Log) -> None:
        self.subs = {sub.sub_id: sub for sub in log.all(Sub)}
        self.steps = {(step.sub_id, step.step): step for step in log.all(Step)}
        self.calls = defaultdict[int, float](float)  # of each sub, in compiled code
        self.turns = defaultdict[int, float](float)
        self._callees = defaultdict[Site, set[str]](set)
        inlined = defaultdict[int, list[Inline]](list)
        for call in log.all(Inline, builtin=False):
            self._callees[call.sub_id, call.step].add(call.callee)
            inlined[call.unit] += [] if call.refusal else [call]
        inner = {plan.unit for plan in log.all(Plan) if plan.loop or plan.resumes}
        for each in log.all(Compile):
            self._add(each, 0 if each.unit in inner else each.runs, inlined[each.unit])

    def _add(self, compile: Compile, own_calls: int, inlined: list[Inline]) -> None:
        calls, done = defaultdict[int, float](float, {compile.sub_id: own_calls}), set()
        turns = defaultdict[int, float](float)
        turns |= {int(sub): n for sub, n in compile.turns_by_sub.items() if sub.isdecimal()}
        for call in inlined:  # a caller comes before its callees, but may be there many times
            site = call.sub_id, call.step
            if (site, call.callee_id) not in done and call.callee_id != compile.sub_id:
                done.add((site, call.callee_id))
                runs = self._compiled(site, calls[call.sub_id], turns[call.sub_id])
                calls[call.callee_id] += runs * self.share(site, call.callee)
        for totals, own in (self.calls, calls), (self.turns, turns):
            for sub_id, count in own.items():
                totals[sub_id] += count

    def _compiled(self, site: Site, calls: float, turns: float) -> float:
        """A step that ran more often than its sub is in a loop."""
        sub, step = self.subs.get(site[0]), self.steps.get(site)
        if not sub or not step:
            return 0
        if sub.turns and step.runs > 1.1 * sub.calls:
            return step.runs * turns / sub.turns
        return step.runs * calls / max(sub.calls, 1)

    def of(self, sub_id: int, step: int) -> float:
        """In both tiers."""
        site = sub_id, step
        interpreted = self.steps[site].runs if site in self.steps else 0
        return interpreted + self._compiled(site, self.calls[sub_id], self.turns[sub_id])

    def share(self, site: Site, callee: str) -> float:
        """Of a site's calls. Those that can't be placed, as of inherited methods, are split."""
        callees, step = self._callees[site], self.steps.get(site)
        counts = next(iter(step.counts.values()), {}) if step else {}
        if len(callees) < 2 or not any(counts.values()):
            return 1 / max(len(callees), 1)
        own = {it: sum(n for thing, n in counts.items() if _calls(thing, it)) for it in callees}
        total, unplaced = sum(counts.values()), [it for it in callees if not own[it]]
        rest = sum(n for thing, n in counts.items() if not thing.startswith(("closure ", "bound ")))
        rest = max(rest - sum(own.values()), 0)
        return (own[callee] or rest / len(unplaced)) / total

    def interpreting(self, sub_id: int) -> float:
        """The seconds that the interpreter spent in a sub's own steps."""
        return self.subs[sub_id].steps * STEP if sub_id in self.subs else 0

    def is_sampled(self, sub_id: int) -> bool:
        return sub_id in self.subs and self.subs[sub_id].sampled


def _calls(thing: str, callee: str) -> bool:
    """Whether a callee or a receiver is known to lead to this sub."""
    owner = thing.rpartition("{")[0] or thing.removeprefix("class ")
    is_itself = thing in (f"closure {callee}", f"bound {callee}")
    return is_itself or callee.startswith((f"{owner}.", f"{owner}>>"))
