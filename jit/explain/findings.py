"""Picks out of a log what most likely makes the program slow."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from jit.explain import costs
from jit.explain.format import (
    COVERED,
    INLINED,
    Compile,
    Decision,
    Deopt,
    Entry,
    Inline,
    Located,
    Log,
    Plan,
)
from jit.explain.words import either, failure, shares, short_names, type_of
from profiler.support.wording import duration, plural

MEGAMORPHIC = 9  # shapes and callees at one site
MANY_CALLEES = 5
MANY_DEOPTS = 10  # fewer cost next to nothing
MANY_COMPILES = 4
EXAMPLES = 3
SAME_FAMILY = {"whole": "double", "wide": "integer"}
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


class Finding(NamedTuple):
    where: Located
    text: str
    cost: float  # in seconds: a rough estimate, or 0 if the log is of version 1


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def findings(log: Log) -> list[Finding]:
    """The costliest first."""
    return Findings(log).problems()


def entry_name(plan: Plan) -> str:
    if plan.resumes:
        return f"the rest of the sub, where a coroutine goes on at line {plan.line}"
    return f"the loop at line {plan.line}" if plan.loop else "the whole sub"


class Findings:
    def __init__(self, log: Log) -> None:
        self.log, self.runs = log, costs.Runs(log)
        self.compiles = {each.unit: each for each in log.all(Compile)}
        self.plans, self.deopts = log.all(Plan), log.all(Deopt)
        # A site that is seldom run may be as varied as it likes.
        hot = {plan.sub_id for plan in self.plans}
        hot |= {call.callee_id for call in log.all(Inline, builtin=False, refusal="")}
        if log.header.version == 1:
            hot = {decision.sub_id for decision in log.all(Decision)}
        self.hot, self.entries = hot, [entry for entry in log.all(Entry) if entry.sub_id in hot]

    def problems(self) -> list[Finding]:
        return self._ranked(
            [
                *self._failed_compiles(),
                *self._recompiles(),
                *self._varied_sites(),
                *self._deopts(),
                *self._invalidations(),
                *self._mixed_parameters(),
                *self._refusals(),
            ]
        )

    def interpreted(self) -> list[Finding]:
        """A finding for each hot sub that was left to the interpreter, or had a loop that was."""
        used = {it.unit for it in self.log.all(Entry) if it.kind in ("install", "discard")}
        latest = {_entry(plan): plan for plan in self.plans}
        served = {_entry(plan) for plan in self.plans if plan.unit in used}
        found: dict[int, Finding] = {}
        for entry, plan in latest.items():
            why, made = plan.skipped, self.compiles.get(plan.unit)
            if made and made.error:
                why = f"its compile failed: {made.error}"
            elif made and entry not in served:
                why = "it had stopped running when its code was ready"
            if why not in ("", INLINED, COVERED):
                text = f"{entry_name(plan)}: {why}" if plan.loop or plan.resumes else why
                cost = self.runs.interpreting(plan.sub_id)
                found.setdefault(plan.sub_id, Finding(plan, text, cost))
        return self._ranked(found.values())

    def unpaid(self) -> list[Finding]:
        return self._ranked(
            Finding(it, f"plan {it.unit} {payback(it)}", it.cpu_seconds - costs.most_saved(it))
            for it in self.compiles.values()
            if costs.has_lost(it)
        )

    def _ranked(self, found: Iterable[Finding]) -> list[Finding]:
        if self.log.header.version == 1:
            return [each._replace(cost=0) for each in found]
        return sorted(found, key=lambda each: -each.cost)

    def _compiling(self, units: Iterable[int]) -> float:
        return sum(self.compiles[unit].cpu_seconds for unit in units if unit in self.compiles)

    def _failed_compiles(self) -> Iterator[Finding]:
        for each in self.compiles.values():
            if each.error:
                text = f"stays interpreted, as its compile failed: {each.error}"
                yield Finding(each, text, each.cpu_seconds + self.runs.interpreting(each.sub_id))

    def _recompiles(self) -> Iterator[Finding]:
        deopts = grouped(self.deopts, lambda deopt: deopt.unit)
        entries = grouped((plan for plan in self.plans if not plan.skipped), _entry)
        for plans in sorted(entries.values(), key=len, reverse=True):
            failed = [deopt for plan in plans for deopt in deopts.get(plan.unit, ())]
            count = sum(deopt.count for deopt in failed)
            if len(plans) >= MANY_COMPILES and count >= MANY_DEOPTS:
                where = ", ".join(map(str, sorted({deopt.line for deopt in failed})))
                text = f"keeps deoptimising, and was compiled {len(plans)} times (see line {where})"
                cost = self._compiling(plan.unit for plan in plans[1:]) + count * costs.DEOPT
                yield Finding(plans[0], text, cost)

    def _varied_sites(self) -> Iterator[Finding]:
        targets = (entry for entry in self.entries if entry.kind in ("shape", "invoke"))
        for site, seen in grouped(targets, lambda entry: (entry.sub_id, entry.step)).items():
            callees = sum(entry.kind == "invoke" for entry in seen)
            if len(seen) < MEGAMORPHIC and callees < MANY_CALLEES:
                continue
            first, runs = seen[0], self.runs.of(*site)
            names = short_names(entry.value for entry in seen).values()
            some = ", ".join((self._commonest(*site) or list(names))[:EXAMPLES])
            if len(seen) >= MEGAMORPHIC:
                what = "shapes" if first.kind == "shape" else "callees"
                text = f"is megamorphic: it saw {len(seen)} {what} or more ({some}, ...)"
                text += ", so its target takes long to find"
                yield Finding(first, f"`{first.op}` {text}", runs * costs.LOOK_UP)
            else:
                text = f"has {callees} callees ({some}, ...): few are inlined"
                yield Finding(first, f"`{first.op}` {text}", runs * costs.CALL)

    def _commonest(self, sub_id: int, number: int) -> list[str]:
        """Of a step's first input, unless that is only what holds the callee."""
        step = self.runs.steps.get((sub_id, number))
        counts = next(iter(step.counts.values()), {}) if step else {}
        return shares(counts, self.runs.is_sampled(sub_id)) if len(counts) >= EXAMPLES else []

    def _deopts(self) -> Iterator[Finding]:
        """Those that ended a unit also bear their part of the next one's cost."""
        failures, followers = defaultdict[int, int](int), {}
        for deopt in self.deopts:
            failures[deopt.unit] += deopt.count
        for plans in grouped(self.plans, _entry).values():
            for plan, following in zip(plans, plans[1:], strict=False):
                if "guards failed" in following.reason:
                    followers[plan.unit] = self._compiling([following.unit])
        lines = grouped(self.deopts, lambda deopt: (deopt.sub_id, deopt.line)).values()
        counted = [(sum(deopt.count for deopt in line), line) for line in lines]
        for count, line in sorted(counted, key=lambda pair: -pair[0]):
            if count >= MANY_DEOPTS:
                worst = max(line, key=lambda deopt: deopt.count)
                cost = count * costs.DEOPT + sum(
                    followers.get(it.unit, 0) * it.count / max(failures[it.unit], 1) for it in line
                )
                yield Finding(worst, f"deoptimised {count:,} times: {failure(worst)}", cost)

    def _invalidations(self) -> Iterator[Finding]:
        dropped = (entry for entry in self.entries if entry.kind == "invalidate")
        for same in grouped(dropped, lambda entry: entry.value).values():
            units = plural(len(same), "compiled unit")
            text = f"lost its code ({units} in all) on a change to {same[0].value}"
            yield Finding(same[0], text, self._compiling(entry.unit for entry in same))

    def _mixed_parameters(self) -> Iterator[Finding]:
        parameters = (e for e in self.entries if e.kind == "parameter" and not e.step)
        for (sub_id, name), seen in grouped(parameters, lambda e: (e.sub_id, e.name)).items():
            enter = self.runs.steps.get((sub_id, 0))
            counts = enter.counts.get(name, {}) if enter else {}
            types = {*map(type_of, counts), *(entry.value for entry in seen)} - {"nil"}
            if len({SAME_FAMILY.get(each, each) for each in types}) > 1:
                rare = types - set(map(type_of, counts))
                kinds = shares(counts, self.runs.is_sampled(sub_id))
                kinds += (entry.value for entry in seen if entry.value in rare)
                text = f"parameter {name} has no one type: {either(kinds[:MEGAMORPHIC])}"
                text += f" or {len(kinds) - MEGAMORPHIC} more" * (len(kinds) > MEGAMORPHIC)
                yield Finding(seen[0], text, self.runs.of(sub_id, 0) * costs.TYPE_TEST)

    def _refusals(self) -> Iterator[Finding]:
        """Only of calls that no unit inlined: a recursive one is often inlined once and no more."""
        if "--no-inline" in self.log.header.switches:
            return
        calls = self.log.all(Inline, builtin=False)
        for same in grouped(calls, lambda call: (call.sub_id, call.line, call.callee)).values():
            if all(call.refusal for call in same):
                sites = {(call.sub_id, call.step) for call in same}
                runs = sum(self.runs.of(*it) * self.runs.share(it, same[0].callee) for it in sites)
                text = f"{same[-1].callee} is not inlined: {same[-1].refusal}"
                yield Finding(same[-1], text, runs * costs.CALL)


def payback(compile: Compile) -> str:
    """Of one that has lost."""
    took = f"took {duration(compile.cpu_seconds)}"
    if not compile.runs:
        return f"{took}, and its code never ran"
    return f"{took}, and saved about {rough(costs.most_saved(compile))} at most"


def rough(seconds: float) -> str:
    """To one significant figure."""
    return duration(float(f"{seconds:.0e}"))


def _entry(plan: Plan) -> tuple[int, int, int, bool, bool]:
    return plan.sub_id, plan.line, plan.column, plan.loop, plan.resumes
