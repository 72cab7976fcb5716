"""A log as text. Names and source come from the guest, so every line is made printable."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from jit.explain.findings import either, findings, grouped
from jit.explain.format import (
    Allocation,
    Compile,
    Decision,
    Deopt,
    Entry,
    Guard,
    Inline,
    Located,
    Log,
    Plan,
    Sub,
)
from profiler.support.wording import duration, place, plural, printable, size

MOST_FINDINGS = 5
WIDEST_SOURCE = 100
LISTINGS = {"specialised": "after specialisation", "llvm": "LLVM IR", "assembly": "machine code"}
ORDER = {"callee": -2, "receiver": -2, "target": -1, "result": 1}  # of what one op has seen
FATES = {
    "install": "installed",
    "discard": "discarded before it ran, on a change to",
    "invalidate": "invalidated by a change to",
}


def summary(log: Log, saved_to: str | None) -> str:
    """What the runcore prints. Its last line is the command to type next."""
    path = saved_to or "run.spesh"
    path = shlex.quote("./" * path.startswith("-") + path)
    if saved_to is None:
        advice = f"For each sub, line by line, run again with --output {path}, then:"
    else:
        advice = f"Saved {path}. For each sub, line by line:"
    return _joined([*_Report(log).opening(None), "", advice, f"  python -m jit {path}"])


def report(log: Log, subs: Collection[int] | None = None, shown: Collection[str] = ()) -> str:
    """`shown` may hold "entries", "bytecode", and the keys of LISTINGS."""
    writer = _Report(log, shown)
    lines = list(writer.opening(subs))
    compiled = {plan.sub_id for plan in log.all(Plan)}
    for sub in sorted(log.all(Sub), key=lambda sub: sub.sub_id not in compiled):
        if sub.sub_id in (writer.entries if subs is None else subs):
            lines += ["", *writer.sub(sub)]
    return _joined(lines)


def _joined(lines: Iterable[str]) -> str:
    return "".join(printable(line) + "\n" for line in lines)


def _listing(title: str, text: str) -> Iterator[str]:
    yield f"    {title}:"
    yield from (f"      {line.expandtabs()}".rstrip() for line in text.rstrip().split("\n"))


class _Report:
    def __init__(self, log: Log, shown: Collection[str] = ()) -> None:
        self.log, self.shown, self.sources = log, shown, log.sources()
        self.entries = grouped(log.all(Entry), lambda entry: entry.sub_id)
        self.plans = grouped(log.all(Plan), lambda plan: plan.sub_id)
        self.decisions = grouped(log.all(Decision), lambda decision: decision.unit)
        self.inlined = grouped(log.all(Inline, refusal=""), lambda call: call.callee)

    def source(self, where: Located) -> str:
        lines = self.sources.get(where.file, [])
        text = lines[where.line - 1].expandtabs(4).strip() if 0 < where.line <= len(lines) else ""
        return f"{where.line:5} | {text[:WIDEST_SOURCE]}{'...' * (len(text) > WIDEST_SOURCE)}"

    def opening(self, subs: Collection[int] | None) -> Iterator[str]:
        log, header = self.log, self.log.header
        switches = f" ({header.switches})" if header.switches else ""
        yield f"Specialization log of {header.program}{switches}: {header.ending}"
        compiles, waiting = log.all(Compile), [plan for plan in log.all(Plan) if plan.skipped]
        cost = f" in {duration(sum(each.seconds for each in compiles))}"
        cost += f", {size(sum(each.size for each in compiles))} of code"
        yield (
            f"Entries: {len(log.all(Entry)):,} from {plural(len(self.entries), 'sub')}."
            f" Compiles: {len(compiles):,}{cost if compiles else ''}."
            f" Deopts: {sum(deopt.count for deopt in log.all(Deopt)):,}."
        )
        for reason, plans in grouped(waiting, lambda plan: plan.skipped).items():
            names = list(dict.fromkeys(plan.sub for plan in plans))
            some = ", ".join(names[:MOST_FINDINGS]) + ", ..." * (len(names) > MOST_FINDINGS)
            yield f"{plural(len(plans), 'plan')} not compiled ({some}): {reason}."
        if header.dropped:
            yield f"Logging paused when its quota was spent: {header.dropped:,} entries dropped."
        found = [each for each in findings(log) if subs is None or each.where.sub_id in subs]
        yield ""
        if not found:
            yield "No findings." if log.all(Plan) else "No findings: nothing ran enough to be hot."
        # Whoever asks about one sub wants all that there is to say of it.
        most = MOST_FINDINGS if subs is None else len(found)
        for number, (where, text) in enumerate(found[:most], 1):
            yield f"{number}. {place(where.file, where.line, where.column)} in {where.sub}: {text}"
            yield self.source(where)
        if len(found) > most:
            yield f"...and {len(found) - most:,} more: --sub NAME gives all of a sub's findings."

    def sub(self, sub: Sub) -> Iterator[str]:
        entries = self.entries.get(sub.sub_id, [])
        yield f"== {sub.sub} ({place(sub.file, sub.line)})"
        signatures = [entry for entry in entries if entry.kind == "entry"]
        for entry in signatures:
            yield f"  arguments #{entry.signature}: ({entry.value})"
        yield from self.seen(entries, {e.signature for e in signatures[1:]})
        if "bytecode" in self.shown:
            yield from _listing("before specialisation", sub.bytecode)
        for plan in self.plans.get(sub.sub_id, ()):
            yield from self.unit(plan, [entry for entry in entries if entry.unit == plan.unit])
        if sub.sub_id not in self.plans:
            callers = ", ".join(dict.fromkeys(call.sub for call in self.inlined.get(sub.sub, ())))
            yield (
                f"  compiled only as a part of {callers}"
                if callers
                else "  never hot enough to compile"
            )
        if "entries" in self.shown:
            yield "  entries (line, step, activation, arguments, kind, op):"
            for e in entries:
                numbers = f"{e.line:5} {e.step:5} {e.activation:7} #{e.signature}"
                yield f"  {numbers} {e.kind:11} {e.op}: {e.name} {e.value}".rstrip(": ")

    def seen(self, entries: list[Entry], later: set[int]) -> Iterator[str]:
        """What first came with `later` argument types is marked with their number."""
        observations = [
            e for e in entries if e.name and not e.unit and (e.step or e.kind == "parameter")
        ]
        lines = grouped(observations, lambda entry: (entry.file, entry.line))
        for _, on_line in sorted(lines.items()):
            yield self.source(on_line[0])
            for _, at_step in sorted(grouped(on_line, lambda entry: entry.step).items()):
                facts = []
                if at_step[0].kind != "parameter":
                    at_step.sort(key=lambda entry: (ORDER.get(entry.name, 0), entry.name))
                for name, same in grouped(at_step, lambda entry: entry.name).items():
                    firsts = [each[0] for each in grouped(same, lambda e: e.value).values()]
                    marked = (e.value + f" #{e.signature}" * (e.signature in later) for e in firsts)
                    facts.append(f"{name} = {either(marked)}")
                yield f"      :   {at_step[0].op}{_column(at_step[0])}: {', '.join(facts)}"

    def unit(self, plan: Plan, events: list[Entry]) -> Iterator[str]:
        what = f"the loop at line {plan.line}, entered by OSR" if plan.loop else "the whole sub"
        types = ", ".join(f"{name}: {kind}" for name, kind in plan.types.items())
        yield f"  plan {plan.unit}, for {what}: {plan.specialisation}" + f" ({types})" * bool(types)
        yield f"    reason: {plan.reason}"
        if plan.skipped:
            yield f"    not compiled: {plan.skipped}"
        decisions = self.decisions[plan.unit]
        compiles = [each for each in decisions if isinstance(each, Compile)]
        for each in compiles:
            fates = [f"{FATES[e.kind]} {e.value}".strip() for e in events if e.kind in FATES]
            made = f"{size(each.size)} of code; {'; '.join(fates) or 'never installed'}"
            made += f"; OSR entries: {each.entered:,}" * plan.loop
            outcome = f"failed: {each.error}" if each.error else made
            yield f"    compile: {duration(each.seconds)}, {outcome}"
        in_order = sorted(decisions, key=lambda each: (each.sub_id != plan.sub_id, each.line))
        notes = Counter((_where(each, plan), _note(each)) for each in in_order)
        for (where, note), count in notes.items():
            if note:
                yield f"    {where}: {note}" + f" (x{count})" * (count > 1)
        for each in compiles:
            for name, title in LISTINGS.items():
                if name in self.shown and not each.error:
                    yield from _listing(title, getattr(each, name))


def _where(decision: Decision, plan: Plan) -> str:
    line = f"line {decision.line}{_column(decision)}"
    return line + f" in {decision.sub}" * (decision.sub_id != plan.sub_id)


def _column(where: Located) -> str:
    return f" (column {where.column})" if where.column else ""


def _note(each: Decision) -> str:
    if isinstance(each, Guard):
        return f"guard {'removed' if each.removed else 'kept'}: {each.expected}".rstrip(": ")
    if isinstance(each, Inline):
        callee = "built-in " * each.builtin + each.callee
        return f"did not inline {callee}: {each.refusal}" if each.refusal else f"inlined {callee}"
    if isinstance(each, Allocation):
        return f"allocation removed: {each.op}"
    if isinstance(each, Deopt):
        return f"DEOPT {plural(each.count, 'time')}: expected {each.expected}, got {each.came}"
    return ""
