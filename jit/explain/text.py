"""A log as text. Names and source come from the guest, so every line is made printable."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from jit.explain import costs
from jit.explain.findings import Finding, Findings, entry_name, grouped, payback, rough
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
    Step,
    Sub,
)
from jit.explain.words import either, failure, shares, short_names, type_of
from profiler.support.invocation import command_for
from profiler.support.wording import clip, duration, place, plural, printable, size, terminal_width

TOP = 5  # rows in each of the opening's lists
MOST_THREADS = 3  # in a summary, beside the main one
LISTINGS = {"specialised": "after specialisation", "llvm": "LLVM IR", "assembly": "machine code"}
ORDER = {"callee": -2, "receiver": -2, "target": -1, "result": 1}  # of what one op has seen
FATES = {
    "install": "installed{at}",
    "discard": "discarded before it ran{at}, on a change to {value}",
    "invalidate": "invalidated{at} by a change to {value}",
}
VERSION_1 = (
    "This log is of version 1. It has no classes, variable names, counts or times, "
    "so its findings are in order of kind, and not of cost."
)


def summary(log: Log, saved_to: str | None) -> str:
    """What the runcore prints. Its last line is the command to type next."""
    main, *others = log.by_thread()
    lines = list(_Report(main, ()).opening(None, TOP))
    others.sort(key=lambda each: -each.header.cpu_seconds)
    for each in [it for it in others if it.all(Plan)][:MOST_THREADS]:
        lines += ["", *_Report(each, ()).opening(None, TOP)]
    if others:
        lines += ["", f"The log has {len(others) + 1:,} threads: --thread NAME picks one."]
    path = saved_to or "run.spesh"
    path = shlex.quote("./" * path.startswith("-") + path)
    if saved_to is None:
        advice = f"For each sub, line by line, run again with --output {path}, then:"
    else:
        advice = f"Saved {path}. For each sub, line by line:"
    return _joined([*lines, "", advice, f"  {command_for('jit')} {path}"])


def report(
    log: Log,
    subs: Collection[int] | None = None,
    shown: Collection[str] = (),
    top: int | None = TOP,
) -> str:
    """`shown` may hold "entries", "events", "bytecode", and the keys of LISTINGS.

    `subs` are the main thread's ids. Without them, the other threads follow it.
    """
    threads = log.by_thread()[: None if subs is None else 1]
    return "\n".join(_joined(_Report(it, shown).whole(subs, top)) for it in threads)


def inlinings(log: Log, subs: Collection[int]) -> list[Inline]:
    """The calls to these subs that were inlined. Version 1 knows a callee only by its name."""
    names = {sub.sub for sub in log.all(Sub) if sub.sub_id in subs}
    calls = (call for call in log.all(Inline, builtin=False, refusal="") if call.callee in names)
    return [call for call in calls if log.header.version == 1 or call.callee_id in subs]


def _joined(lines: Iterable[str]) -> str:
    return "".join(printable(line) + "\n" for line in lines)


def _listing(title: str, text: str) -> Iterator[str]:
    yield f"    {title}:"
    yield from (f"      {line.expandtabs()}".rstrip() for line in text.rstrip().split("\n"))


class _Report:
    def __init__(self, log: Log, shown: Collection[str]) -> None:
        self.log, self.shown, self.sources = log, shown, log.sources()
        self.width = max(terminal_width(), 20)
        self.entries = grouped(log.all(Entry), lambda entry: entry.sub_id)
        self.steps = grouped(log.all(Step), lambda step: step.sub_id)
        self.plans = grouped(log.all(Plan), lambda plan: plan.sub_id)
        self.found = Findings(log)
        self.numbered = {plan.unit: plan for plan in log.all(Plan)}
        self.decisions = grouped(log.all(Decision), lambda decision: decision.unit)

    @cached_property
    def inlined(self) -> dict[str, list[Inline]]:
        return grouped(self.log.all(Inline, builtin=False, refusal=""), lambda call: call.callee)

    def whole(self, subs: Collection[int] | None, top: int | None) -> Iterator[str]:
        yield from self.opening(subs, top)
        if "events" in self.shown:
            yield from self.events(subs)
        wanted = {*self.entries, *self.plans} if subs is None else subs
        for sub in sorted(self.log.all(Sub), key=lambda sub: sub.sub_id not in self.plans):
            if sub.sub_id in wanted:
                yield from ["", *self.sub(sub, with_callers=subs is not None)]

    def source(self, where: Located) -> str:
        lines = self.sources.get(where.file, [])
        text = lines[where.line - 1].expandtabs(4).strip() if 0 < where.line <= len(lines) else ""
        line = f"{where.line:5} | {printable(text)}"
        return clip(line, self.width) if 2 * len(line) > self.width else line

    def opening(self, subs: Collection[int] | None, top: int | None) -> Iterator[str]:
        log, header, found = self.log, self.log.header, self.found
        name = f"{header.thread} of {header.program}" if header.thread else header.program
        switches = f" ({header.switches})" if header.switches else ""
        yield f"Specialization log of {name}{switches}: {header.ending}{_at(header.seconds)}"
        compiles = log.all(Compile)
        cost = f" in {duration(sum(each.seconds for each in compiles))}"
        cost += f", {size(sum(each.size for each in compiles))} of code"
        counts = f"Compiles: {len(compiles):,}{cost if compiles else ''}."
        counts += f" Deopts: {sum(deopt.count for deopt in log.all(Deopt)):,}."
        cpu = f" The compiler's CPU time, with loading it: {duration(header.cpu_seconds)}."
        yield counts + cpu * bool(header.cpu_seconds)
        if header.version == 1:
            yield VERSION_1
        if header.dropped:
            yield f"Logging paused when its quota was spent: {header.dropped:,} entries dropped."

        def chosen(rows: list[Finding]) -> list[Finding]:
            return [each for each in rows if subs is None or each.where.sub_id in subs]

        yield ""
        if not (problems := chosen(found.problems())):
            yield "No findings." if self.plans else "No findings: nothing ran enough to be hot."
        for number, (where, text, seconds) in enumerate(problems[:top], 1):
            yield f"{number}. {_place(where)}: {text}" + f" [~{rough(seconds)}]" * bool(seconds)
            yield self.source(where)
        yield from _more(problems, top)
        if rows := chosen(found.interpreted()):
            yield from ["", f"Hot, but left to the interpreter: {plural(len(rows), 'sub')}"]
            for where, text, seconds in rows[:top]:
                yield f"  {_place(where)}: {text}" + f" [~{rough(seconds)}]" * bool(seconds)
            yield from _more(rows, top)
        if rows := chosen(found.unpaid()):
            lost = rough(sum(each.cost for each in rows))
            yield from ["", f"Didn't pay back: {plural(len(rows), 'compile')} [~{lost}]"]
            yield from (f"  {_place(where)}: {text}" for where, text, _ in rows[:top])
            yield from _more(rows, top)

    def events(self, subs: Collection[int] | None) -> Iterator[str]:
        """What the JIT did and what undid it, in order of time."""
        rows: list[tuple[float, Located, str]] = []
        for each in self.log.all(Located):
            if isinstance(each, Entry) and each.kind in ("hot", "osr"):
                rows.append((each.time, each, "asks to be compiled"))
            elif isinstance(each, Entry) and each.kind in FATES:
                fate = FATES[each.kind].format(at="", value=each.value)
                rows.append((each.time, each, f"plan {each.unit} is {fate}"))
            elif isinstance(each, Plan) and not each.skipped:
                rows.append((each.time, each, f"plan {each.unit} starts to compile: {each.reason}"))
            elif isinstance(each, Deopt):
                rows.append((each.time, each, f"plan {each.unit}: {_note(each)}"))
        yield from ["", "Events:"]
        for time, where, text in sorted(rows, key=lambda row: row[0]):
            if subs is None or where.sub_id in subs:
                yield f"  {_clock(time)} {_place(where)}: {text}"

    def sub(self, sub: Sub, with_callers: bool) -> Iterator[str]:
        entries = self.entries.get(sub.sub_id, [])
        yield f"== {sub.sub} ({place(sub.file, sub.line)})"
        if sub.steps:
            yield f"  {self.extent(sub)}"
        signatures = [entry for entry in entries if entry.kind == "entry"]
        for entry in signatures:
            yield f"  arguments #{entry.signature}: ({_arguments(entry, entries)}){_at(entry.time)}"
        yield from self.seen(sub, {entry.signature for entry in signatures[1:]})
        if "bytecode" in self.shown:
            yield from _listing("before specialisation", sub.bytecode)
        for plan in self.plans.get(sub.sub_id, ()):
            yield from self.unit(plan)
        calls = self.inlined.get(sub.sub, [])
        calls = [it for it in calls if self.log.header.version == 1 or it.callee_id == sub.sub_id]
        units = dict.fromkeys(call.unit for call in calls if call.unit in self.numbered)
        callers = [
            plan for plan in map(self.numbered.__getitem__, units) if plan.sub_id != sub.sub_id
        ]
        if callers and with_callers:
            for plan in callers:
                yield from self.unit(plan, sub)
        elif callers:
            yield "  inlined in " + ", ".join(f"{it.sub} (plan {it.unit})" for it in callers)
        elif sub.sub_id not in self.plans:
            yield "  never hot enough to compile"
        if "entries" in self.shown:
            yield "  entries (line, step, activation, arguments, time, kind, op):"
            for e in entries:
                numbers = f"{e.line:5} {e.step:5} {e.activation:7} #{e.signature} {_clock(e.time)}"
                yield f"  {numbers} {e.kind:11} {e.op}: {e.name} {e.detail or e.value}".rstrip(": ")

    def extent(self, sub: Sub) -> str:
        """How much of a sub's running its counts cover."""
        counts = {"call": sub.calls, "loop turn": sub.turns}.items()
        parts = ["~" * sub.sampled + plural(count, noun) for noun, count in counts if count]
        text = f"counted in the interpreter: {' and '.join(parts) or 'a part of one call'}"
        if more := round(self.found.runs.calls[sub.sub_id] + self.found.runs.turns[sub.sub_id]):
            text += f"; not counted: roughly {float(f'{more:.0e}'):,.0f} more in compiled code"
        return text

    def seen(self, sub: Sub, later: set[int]) -> Iterator[str]:
        """Each line that has seen anything, and then a row for each of its steps."""
        records: list[Step | Entry] = list(self.steps.get(sub.sub_id, ()))
        records += (
            e
            for e in self.entries.get(sub.sub_id, ())
            if e.name and not e.unit and (e.step or e.kind == "parameter")
        )
        for _, on_line in sorted(grouped(records, lambda it: (it.file, it.line)).items()):
            yield self.source(on_line[0])
            for _, at_step in sorted(grouped(on_line, lambda it: it.step).items()):
                first, facts = at_step[0], ", ".join(_facts(at_step, sub.sampled, later))
                runs = f" [{'~' * sub.sampled}{first.runs:,}]" if isinstance(first, Step) else ""
                yield f"      :   {first.op}{_column(first)}{runs}: {facts}"

    def unit(self, plan: Plan, inlined: Sub | None = None) -> Iterator[str]:
        """If it is shown for a sub that it has `inlined`, only that sub's lines and calls are."""
        what = entry_name(plan) + ", entered by OSR" * plan.loop
        head = f"inlined in plan {plan.unit} of {plan.sub}" if inlined else f"plan {plan.unit}"
        types = ", ".join(f"{name}: {self.kind(plan, name)}" for name in plan.types)
        yield f"  {head}, for {what}: {plan.specialisation}" + f" ({types})" * bool(types)
        yield f"    reason: {plan.reason}"
        if plan.skipped:
            yield f"    not compiled: {plan.skipped}"
        decisions = self.decisions[plan.unit]
        compiles = [each for each in decisions if isinstance(each, Compile)]
        for each in compiles:
            yield from self.outcome(plan, each)
        if inlined:
            decisions = [it for it in decisions if _concerns(it, inlined)]
        in_order = sorted(decisions, key=lambda each: (each.sub_id != plan.sub_id, each.line))
        notes = Counter((_where(each, plan), _note(each)) for each in in_order)
        for (where, note), count in notes.items():
            if note:
                yield f"    {where}: {note}" + f" (x{count})" * (count > 1)
        for each in compiles:
            for name, title in LISTINGS.items():
                if name in self.shown and not each.error:
                    yield from _listing(title, getattr(each, name))

    def kind(self, plan: Plan, name: str) -> str:
        """A plan fixes only that a parameter is an instance. This adds its class, if it had one."""
        steps, kind = self.steps.get(plan.sub_id, []), plan.types[name]
        is_whole = not (plan.loop or plan.resumes)
        things = steps[0].counts.get(name, {}) if is_whole and steps and not steps[0].step else {}
        classes = {it.rpartition("{")[0] for it in things if type_of(it) == "instance"}
        return f"{kind} of {min(classes)}" if kind == "instance" and len(classes) == 1 else kind

    def outcome(self, plan: Plan, compile: Compile) -> Iterator[str]:
        events = (e for e in self.entries.get(plan.sub_id, ()) if e.unit == plan.unit)
        fates = [
            FATES[e.kind].format(at=_at(e.time), value=e.value) for e in events if e.kind in FATES
        ]
        made = f"{size(compile.size)} of code; {'; '.join(fates) or 'never installed'}"
        made += f"; OSR entries: {compile.entered:,}" * plan.loop
        cpu = f" ({duration(compile.cpu_seconds)} of CPU)" * bool(compile.cpu_seconds)
        ending = f"failed: {compile.error}" if compile.error else made
        yield f"    compile{_at(plan.time)}: {duration(compile.seconds)}{cpu}, {ending}"
        if compile.runs:
            turns = f", with {plural(compile.turns, 'turn')} of loops" * bool(compile.turns)
            yield f"    ran {plural(compile.runs, 'time')}{turns}"
        if costs.has_lost(compile):
            yield f"    didn't pay back: it {payback(compile)}"


def _facts(records: list[Step | Entry], is_sampled: bool, later: set[int]) -> Iterator[str]:
    """What one step has seen: all that was counted, and then what only its entries know of."""
    step = records[0] if isinstance(records[0], Step) else None
    counts = step.counts if step else {}
    entries = grouped((it for it in records if isinstance(it, Entry)), lambda entry: entry.name)
    names = list(dict.fromkeys([*counts, *entries]))
    if records[0].step and step:
        names.sort(key=lambda name: (ORDER.get(name, 0), name))
    elif not any(isinstance(it, Entry) and it.kind == "parameter" for it in records):
        names.sort(key=lambda name: (ORDER.get(name, 0), name) if records[0].step else (0, ""))
    targets = next(iter(counts.values()), {}) if "shape" in entries or "target" in entries else {}
    for name in names:
        counted, logged = counts.get(name, {}), entries.get(name, [])
        things = shares(counted, is_sampled, whole_shapes=counted is targets and "shape" in entries)
        if name in ("shape", "target"):
            known = {it.removeprefix("closure ") for it in targets}
        else:
            known = set(map(type_of, counted))
        for first, *_ in grouped((e for e in logged if e.value not in known), _value).values():
            mark = f" #{first.signature}" * (first.signature in later)
            things.append(_value(first) + mark + f" (also{_at(first.time)})" * bool(counted))
        if things:
            held_in = step.variables.get(name) if step else None
            held_in = held_in or next((e.variable for e in logged if e.variable), "")
            yield f"{name}{f' ({held_in})' * bool(held_in)} = {either(things)}"


def _value(entry: Entry) -> str:
    return short_names([entry.detail])[entry.detail] or entry.value


def _arguments(entry: Entry, entries: list[Entry]) -> str:
    """With the classes that its first call had."""
    same = (e for e in entries if e.kind == "parameter" and e.activation == entry.activation)
    found = [_value(e) for e in same if not e.step]
    return ", ".join(found) if len(found) == entry.value.count(",") + 1 else entry.value


def _more(rows: list[Finding], top: int | None) -> Iterator[str]:
    if top is not None and len(rows) > top:
        yield f"...and {len(rows) - top:,} more, which --top N or --all shows."


def _at(time: float) -> str:
    return f" at {duration(time)}" if time else ""


def _clock(time: float) -> str:
    return f"{time * 1000:10.3f} ms" if time else f"{'-':>13}"


def _place(where: Located) -> str:
    return f"{place(where.file, where.line, where.column)} in {where.sub}"


def _concerns(decision: Decision, sub: Sub) -> bool:
    is_call = isinstance(decision, Inline) and decision.callee == sub.sub
    return is_call or decision.sub_id == sub.sub_id


def _where(decision: Decision, plan: Plan) -> str:
    line = f"line {decision.line}{_column(decision)}"
    return line + f" in {decision.sub}" * (decision.sub_id != plan.sub_id)


def _column(where: Located) -> str:
    return f" (column {where.column})" if where.column else ""


def _note(each: Decision) -> str:
    if isinstance(each, Guard):
        subject = f" ({each.variable})" * bool(each.variable)
        return f"guard {'removed' if each.removed else 'kept'}: {each.expected}{subject}"
    if isinstance(each, Inline):
        callee = "built-in " * each.builtin + each.callee
        return f"did not inline {callee}: {each.refusal}" if each.refusal else f"inlined {callee}"
    if isinstance(each, Allocation):
        return f"allocation removed: {each.op}"
    if isinstance(each, Deopt):
        first, last = duration(each.time), duration(each.last_time)
        when = _at(each.time) if first == last else f" from {first} to {last}"
        return f"DEOPT {plural(each.count, 'time')}{when}: {failure(each)}"
    return ""
