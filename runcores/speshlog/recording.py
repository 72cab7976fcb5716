"""Turns the JIT's records, which point into the VM, into those of a log, which are text."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import IntEnum
from functools import cache
from typing import Any

from interp.bytecode.disassembler import describe
from interp.bytecode.steps import slot_name
from interp.lowering import Ptr, address, size_of
from interp.lowering.types import read_rows
from interp.machine.subs import LoadedSub
from interp.native.state.code import SIGNATURE_WIDTH, TYPE_BITS, Step
from interp.native.state.globals import Global, Mutability
from interp.native.state.log import RESULT, RUNS, Event
from interp.native.state.units import Unit
from interp.native.types import TYPE_NAMES
from jit.driver.pipeline import PAYBACK
from jit.driver.worker import Jit
from jit.explain import format
from jit.explain.findings import MANY_CALLEES
from jit.feedback.statistics import LoggedEvent
from jit.plan.scheduler import heat_of
from jit.records import Compilation, Place
from runcores.speshlog.names import Values, input_name, op_name, tested, variable

# A unit has a guard record for each parameter register and each call, checked or not.
NO_CHECK = ("", "boxed", "a result that is boxed")
STEP_SIZE = size_of(Step)
REQUESTS, FIRST_DEOPT = {Event.HOT, Event.OSR}, Event.FIRST_DEOPT
TARGETS, FATES = {Event.SHAPE, Event.INVOKE}, {Event.INSTALL, Event.DISCARD, Event.INVALIDATE}
TELLING = {Event.PARAMETER} | TARGETS | FATES


class Detail(IntEnum):
    SUMMARY = 0  # only what the findings and the lists that follow them need
    WHOLE = 1
    MACHINE_CODE = 2


class Recording:
    def __init__(self, jit: Jit, origin: int, detail: Detail) -> None:
        self.jit, self.machine, self.pipeline = jit, jit.machine, jit.pipeline
        self.origin, self.detail, self.values = origin, detail, Values(jit.machine)
        self.units = {each.unit: n for n, each in enumerate(jit.compilations, 1) if each.unit}
        self.at, self.op, self.runs = cache(_at), cache(op_name), cache(self._runs)
        self.tallies: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by site
        self.totals: dict[int, int] = defaultdict(int)
        log = self.machine.thread.log
        for site, what, count in read_rows(log.tallies, log.tally_count, "site what count"):
            self.tallies[site].append((what, count))
            self.totals[site] += count
        self.first_failures: dict[int, int] = {}  # by the guard's address
        self.requests: dict[Place, LoggedEvent] = {}  # each entry's first
        for record in self.pipeline.records:
            if record.kind in REQUESTS:
                self.requests.setdefault(record.place, record)
            elif record.kind == FIRST_DEOPT:
                self.first_failures[record.detail] = record.time

    def time(self, nanoseconds: int) -> float:
        return (nanoseconds - self.origin) // 1000 / 1e6

    def records(self, first: format.Log | None) -> Iterator[format.Record]:
        """Decisions come before entries, as they are what a cut-off log would miss most.

        Given the `first` thread's log, it leaves out that one's sources, and subs that stayed cold.
        """
        sources: dict[str, str] = {}
        for program in {id(each.program): each.program for each in self.machine.subs}.values():
            sources |= program.sources
        known = {each.file: each.text for each in first.all(format.Source)} if first else {}
        new = {file: text for file, text in sources.items() if known.get(file) != text}
        yield from (format.Source("source", *each) for each in new.items())
        subs, entries = self.machine.subs, self.pipeline.records
        if first:
            subs = [each for each in subs if each.code.signatures]
        wanted = None
        if self.detail is Detail.SUMMARY:
            hot = {place.sub for place in self.requests}
            hot.update(*(each.subs for each in self.jit.compilations))
            subs = [each for each in subs if each in hot]
            entries, wanted = self.for_findings(hot)
        yield from map(self.sub, subs)
        for unit, compilation in enumerate(self.jit.compilations, 1):
            yield from self.decisions(unit, compilation)
        yield from self.unused_plans()
        for each in subs:
            yield from self.steps(each, wanted)
        yield from map(self.entry, entries)

    def for_findings(self, hot: set[LoadedSub]) -> tuple[list[LoggedEvent], set[Place]]:
        """The few entries and steps that a finding can rest on."""
        records = [it for it in self.pipeline.records if it.kind in TELLING and it.place.sub in hot]
        targets = Counter(each.place for each in records if each.kind in TARGETS)
        steps = {place for place, count in targets.items() if count >= MANY_CALLEES}
        steps |= {Place(sub, 0) for sub in hot}
        entries = [each for each in records if each.kind in FATES or each.place in steps]
        calls = (call for each in self.jit.compilations for call in each.inlinings if call.sub)
        return entries, steps | {call.place for call in calls}

    def _runs(self, sub: LoadedSub) -> dict[int, int]:
        """Of each step that was counted, by number. It counts its first input, or its result."""
        found, totals = {}, self.totals
        for number in range(len(sub.steps) if sub.code.signatures else 0):
            site = sub.first + number * STEP_SIZE
            if count := totals.get(site + RUNS) or totals.get(site) or totals.get(site + RESULT):
                found[number] = count
        return found

    def sub(self, each: LoadedSub) -> format.Sub:
        sub, runs = each.sub, self.runs(each)
        code = enumerate(sub.code if self.detail else ())
        listing = "\n".join(f"{at:5}  line {op.line:<5} {describe(sub, at)}" for at, op in code)
        return format.Sub(
            "sub",
            *self.at(Place(each, 0)),
            listing,
            "" if sub.name == str(each) else sub.name,
            calls=runs.get(0, 0),
            turns=sum(count for number, count in runs.items() if Place(each, number).is_loop),
            steps=sum(runs.values()),
            sampled=each.code.is_sampled,
        )

    def steps(self, sub: LoadedSub, wanted: set[Place] | None) -> Iterator[format.Step]:
        for number, runs in self.runs(sub).items():
            place = Place(sub, number)
            if wanted is not None and place not in wanted:
                continue
            positions = range(RESULT + 1 if number else SIGNATURE_WIDTH)
            counts, variables, site = {}, {}, sub.first + number * STEP_SIZE
            for position in positions:
                if tallies := self.tallies.get(site + position):
                    name, seen = input_name(place, position), Counter[str]()
                    for what, count in tallies:
                        seen[self.values.thing(what)] += count
                    counts[name] = dict(seen.most_common())
                    if self.detail and (held_in := variable(place, position)):
                        variables[name] = held_in
            if counts:
                where = *self.at(place), number, self.op(place)
                yield format.Step("step", *where, runs, counts, variables)

    def decisions(self, number: int, c: Compilation) -> Iterator[format.Record]:
        head = *self.at(c.entry), number
        facts = c.entry.is_loop, c.kind, c.reason, c.parameters, ""
        yield format.Plan("plan", *head, *facts, _resumes(c.entry), self.time(c.started))
        unit = Unit(c.unit)
        entered, runs = (unit.entered, unit.runs) if unit else (0, 0)
        turns = {str(sub.number): Ptr[int](c.unit + at)[0] for sub, at in c.turns.items() if unit}
        cost = c.error, c.seconds, c.size, entered
        yield format.Compile(
            "compile", *head, *cost, *self.listings(c), c.cpu_seconds, c.steps, runs, turns
        )
        for place, callee, sub, refusal in c.inlinings:
            call = callee, sub is None, refusal, sub.number if sub else 0, place.step
            yield format.Inline("inline", *self.at(place), number, *call)
        yield from self.deopts(number, c)
        if self.detail:
            for removed, guards in (False, c.guards), (True, c.removed_guards):
                for guard in (each for each in guards if each.expected not in NO_CHECK):
                    test = guard.expected, removed, tested(guard)
                    yield format.Guard("guard", *self.at(guard.place), number, *test)
            for place in c.removed_allocations:
                yield format.Allocation("allocation", *self.at(place), number, self.op(place))

    def listings(self, c: Compilation) -> tuple[str, str, str]:
        if not self.detail or c.error:
            return "", "", ""
        from jit.backend.passes import generate  # a run that compiles nothing needn't load LLVM
        from jit.ir.printer import listing

        wanted = self.detail is Detail.MACHINE_CODE
        assembly = generate(c.llvm, self.machine.hooks, c.quick, "assembly") if wanted else ""
        return listing(c.blocks), c.llvm, assembly

    def deopts(self, number: int, c: Compilation) -> Iterator[format.Deopt]:
        unit = Unit(c.unit)
        for at, record in enumerate(c.guards if unit and unit.failures else ()):
            if (guard := unit.guards + at).failures:
                causes = Counter[str]()
                for what, count in self.tallies[address(guard)]:
                    causes[self.values.cause(record, what)] += count
                ordered = dict(causes.most_common())
                yield format.Deopt(
                    "deopt",
                    *self.at(record.place),
                    number,
                    record.expected,
                    " or ".join(ordered) or record.cause(guard.actual),
                    guard.failures,
                    variable=tested(record),
                    counts=ordered,
                    time=self.time(self.first_failures.get(address(guard), guard.last)),
                    last_time=self.time(guard.last),
                )

    def unused_plans(self) -> Iterator[format.Plan]:
        """What would have been compiled, of the hot code that had none when the run ended."""
        done = self.jit.compilations
        served = {each.entry: not each.unit or not Unit(each.unit).dead for each in done}
        waiting = [
            it
            for it in self.requests
            if it not in served or (it.native.info.requested and not served[it])
        ]
        inlined = {call.sub for each in done for call in each.inlinings if not call.refusal}
        for unit, place in enumerate(waiting, len(done) + 1):
            request = self.requests[place]
            cause = f"hot after {request.detail:,} {place.counts}"
            plan = self.pipeline.planner.plan(place, cause) if self.detail else None
            choice = (plan.kind, plan.reason, plan.parameters) if plan else ("", cause, {})
            why = self.excuse(place, place in served, place.sub in inlined)
            facts = place.is_loop, *choice, why
            when = self.time(request.time)
            yield format.Plan("plan", *self.at(place), unit, *facts, _resumes(place), when)

    def excuse(self, place: Place, had_code: bool, is_inlined: bool) -> str:
        options, info = self.jit.options, place.native.info
        if not options.compiles:
            return "the JIT is off"
        if any(it in self.pipeline.latest for it in self.pipeline.scheduler.around(place)):
            return format.COVERED
        if place.step and not options.osr:
            return "OSR is off"
        if options.limit is not None and len(self.jit.compilations) >= options.limit:
            return "the limit on compiles was reached"
        if had_code:
            return "it lost its code, and the run ended before it had more"
        if is_inlined:
            return format.INLINED
        if place == self.pipeline.given_up:
            return "the run ended during its compile"
        if info.requested:
            return "the run ended before the compiler came to it"
        if info.patience == PAYBACK:
            had = f"{heat_of(place):,}"
            return f"much else was hot, so it needed {PAYBACK:,} {place.counts}, and had {had}"
        return "it had stopped running when the compiler came to it"

    def entry(self, record: LoggedEvent) -> format.Entry:
        place = record.place
        unit = self.units.get(record.detail, 0) if record.kind >= Event.INSTALL else 0
        name, value = self.observation(record)
        more: dict[str, Any] = {"time": self.time(record.time)}
        if record.kind in (Event.PARAMETER, Event.TYPE, Event.RETURN):
            thing = self.values.thing(record.detail)
            more["detail"] = "" if thing == value else thing
        if record.kind in (Event.TYPE, Event.RETURN):
            more["variable"] = variable(place, record.position)
        facts = *self.at(place), place.step, self.op(place), name, value
        kind = format.ENTRY_KINDS[record.kind]
        return format.Entry(kind, *facts, record.activation, record.signature, unit, **more)

    def observation(self, record: LoggedEvent) -> tuple[str, str]:
        """What was looked at, and what was found there."""
        sub, detail, kind = record.place.sub, record.detail, TYPE_NAMES[record.type]
        match record.kind:
            case Event.TYPE | Event.RETURN:
                return input_name(record.place, record.position), kind
            case Event.ENTRY:
                count = min(sub.sub.arity, SIGNATURE_WIDTH)
                types = (detail >> TYPE_BITS * at for at in range(count))
                return "", ", ".join(TYPE_NAMES[each % 2**TYPE_BITS] for each in types)
            case Event.PARAMETER:
                return slot_name(sub.sub, record.position), kind
            case Event.STATIC if record.position == Mutability.CONSTANT:
                return "constant", self.values.constant(record.type, Global(detail).target)
            case Event.STATIC:
                return "variable", f"{kind} at first"
            case Event.SHAPE:
                return "shape", self.values.target(record.type, detail)
            case Event.INVOKE:
                return "target", self.values.target(record.type, detail)
            case Event.DISCARD | Event.INVALIDATE:
                return "", self.values.broken(Unit(detail))
        return "", ""


def _at(place: Place) -> tuple[str, int, str, int, int]:
    sub = place.sub.sub
    file, line = place.sub.position(place.index) if place.step else (sub.file, sub.line)
    column = place.sub.column(place.index) if place.step else 0
    return sub.qualified_name, place.sub.number, file, line, column


def _resumes(entry: Place) -> bool:
    return entry.step != 0 and not entry.is_loop
