"""Estimates of how often code ran, and of what that cost. They are good for ranking, no more."""

from collections import Counter, defaultdict

from jit.explain.format import Compile, Inline, Log, Plan, Step, Sub

# Seconds, to the order of magnitude
STEP = 3e-9  # of the interpreter
DEOPT = 2e-7
LOOK_UP = 4e-9  # of a target that isn't cached at its site
CALL = 2e-9  # that could have been inlined
TYPE_TEST = 5e-10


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
        self.compiled = defaultdict[int, float](float)
        inlined: dict[int, list[Inline]] = {}
        for call in log.all(Inline, builtin=False, refusal=""):
            inlined.setdefault(call.unit, []).append(call)
        inner = {plan.unit for plan in log.all(Plan) if plan.loop or plan.resumes}
        for each in log.all(Compile):
            heat = (each.turns or each.runs) if each.unit in inner else each.runs + each.turns
            self._add(each.sub_id, heat, inlined.get(each.unit, []))

    def _add(self, sub_id: int, heat: int, inlined: list[Inline]) -> None:
        """For each of the unit's subs, how many compiled runs there were to an interpreted one."""
        scales = {sub_id: heat / self._heat(sub_id)}
        self.compiled[sub_id] += scales[sub_id]
        callees = Counter(site[:2] for site in {(c.sub_id, c.step, c.callee_id) for c in inlined})
        for call in inlined:  # a caller comes before its callees
            site = call.sub_id, call.step
            calls = scales.get(call.sub_id, 0) * self._interpreted(*site) / callees[site]
            callee = self.subs.get(call.callee_id)
            scales[call.callee_id] = calls / max(callee.calls if callee else 0, 1)
            self.compiled[call.callee_id] += scales[call.callee_id]

    def _heat(self, sub_id: int) -> int:
        sub = self.subs.get(sub_id)
        return max(sub.calls + sub.turns if sub else 0, 1)

    def _interpreted(self, sub_id: int, step: int) -> int:
        found = self.steps.get((sub_id, step))
        return found.runs if found else 0

    def of(self, sub_id: int, step: int) -> float:
        """In both tiers."""
        return self._interpreted(sub_id, step) * (1 + self.compiled[sub_id])

    def interpreting(self, sub_id: int) -> float:
        """The seconds that the interpreter spent in a sub's own steps."""
        return self.subs[sub_id].steps * STEP if sub_id in self.subs else 0

    def is_sampled(self, sub_id: int) -> bool:
        return sub_id in self.subs and self.subs[sub_id].sampled
