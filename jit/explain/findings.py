"""Picks out of a log what most likely makes the program slow."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from jit.explain.format import Compile, Decision, Deopt, Entry, Inline, Located, Log, Plan
from profiler.support.wording import plural

MEGAMORPHIC = 9  # shapes and callees at one site
MANY_CALLEES = 5
MANY_DEOPTS = 10  # fewer cost next to nothing
MANY_COMPILES = 4
SAME_FAMILY = {"whole": "double", "wide": "integer"}
T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


class Finding(NamedTuple):
    where: Located
    text: str


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def either(names: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(names))


def findings(log: Log) -> list[Finding]:
    """The gravest first."""
    # A site that is seldom run may be as varied as it likes.
    hot = {decision.sub_id for decision in log.all(Decision)}
    entries = [entry for entry in log.all(Entry) if entry.sub_id in hot]
    return [
        *_failed_compiles(log),
        *_recompiles(log),
        *_varied_sites(entries),
        *_deopts(log),
        *_invalidations(entries),
        *_mixed_parameters(entries),
        *_refusals(log),
    ]


def _failed_compiles(log: Log) -> Iterator[Finding]:
    for each in log.all(Compile):
        if each.error:
            yield Finding(each, f"stays interpreted, as its compile failed: {each.error}")


def _recompiles(log: Log) -> Iterator[Finding]:
    deopts = grouped(log.all(Deopt), lambda deopt: deopt.unit)
    entries = grouped(log.all(Plan, skipped=""), lambda plan: (plan.sub_id, plan.line, plan.loop))
    for plans in sorted(entries.values(), key=len, reverse=True):
        failed = [deopt for plan in plans for deopt in deopts.get(plan.unit, ())]
        if len(plans) >= MANY_COMPILES and sum(deopt.count for deopt in failed) >= MANY_DEOPTS:
            where = ", ".join(map(str, sorted({deopt.line for deopt in failed})))
            text = f"keeps deoptimising, and was compiled {len(plans)} times (see line {where})"
            yield Finding(plans[0], text)


def _varied_sites(entries: list[Entry]) -> Iterator[Finding]:
    targets = (entry for entry in entries if entry.kind in ("shape", "invoke"))
    for seen in grouped(targets, lambda entry: (entry.sub_id, entry.step)).values():
        first, some = seen[0], ", ".join(entry.value for entry in seen[:3])
        if len(seen) >= MEGAMORPHIC:
            what = "shapes" if first.kind == "shape" else "callees"
            text = f"is megamorphic: it saw {len(seen)} {what} or more ({some}, ...)"
            yield Finding(first, f"`{first.op}` {text}, so its target takes long to find")
        elif (count := sum(entry.kind == "invoke" for entry in seen)) >= MANY_CALLEES:
            yield Finding(first, f"`{first.op}` has {count} callees ({some}, ...): few are inlined")


def _deopts(log: Log) -> Iterator[Finding]:
    lines = grouped(log.all(Deopt), lambda deopt: (deopt.sub_id, deopt.line)).values()
    counted = [(sum(deopt.count for deopt in line), line) for line in lines]
    for count, line in sorted(counted, key=lambda pair: -pair[0]):
        if count >= MANY_DEOPTS:
            worst = max(line, key=lambda deopt: deopt.count)
            text = f"deoptimised {count:,} times: expected {worst.expected}, got {worst.came}"
            yield Finding(worst, text)


def _invalidations(entries: list[Entry]) -> Iterator[Finding]:
    dropped = (entry for entry in entries if entry.kind == "invalidate")
    for same in grouped(dropped, lambda entry: entry.value).values():
        units = plural(len(same), "compiled unit")
        yield Finding(same[0], f"lost its code ({units} in all) on a change to {same[0].value}")


def _mixed_parameters(entries: list[Entry]) -> Iterator[Finding]:
    parameters = (e for e in entries if e.kind == "parameter" and not e.step and e.value != "nil")
    for seen in grouped(parameters, lambda entry: (entry.sub_id, entry.name)).values():
        if len({SAME_FAMILY.get(entry.value, entry.value) for entry in seen}) > 1:
            kinds = either(entry.value for entry in seen)
            yield Finding(seen[0], f"parameter {seen[0].name} has no one type: {kinds}")


def _refusals(log: Log) -> Iterator[Finding]:
    """Only of calls that no unit inlined: a recursive one is often inlined once and no more."""
    if "--no-inline" not in log.header.switches:
        calls = log.all(Inline, builtin=False)
        for same in grouped(calls, lambda call: (call.sub_id, call.line, call.callee)).values():
            if all(call.refusal for call in same):
                yield Finding(same[-1], f"{same[-1].callee} is not inlined: {same[-1].refusal}")
