"""Several profiles as one: the runs of a program, or the threads of a run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count

from attrs import astuple, evolve

from profiler.model import Call, Deopt, Profile, StackNode, Sub, Thread
from profiler.terms import CUT, ROOT, Ticks, no_ticks


class MergeError(ValueError):
    """The profile at `index` measured something other than the first did."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


def of_threads(threads: Sequence[Thread]) -> Profile:
    """The profile of a whole run, from those of its threads.

    Give a `Thread(name, profile, waiting_seconds)` for each, the main thread first. `profile` is
    what that thread's own runcore gives, with subs numbered in its own way. The result is their
    sum, with the main thread's program, ending and wall time, and it lists them in `threads`, where
    a repeated name gets a number. Save it with `dump.save`. `formats.text.closing_summary` gives
    what to print when the run ends. The arguments are not changed.
    """
    main, whole = threads[0].profile, merge([thread.profile for thread in threads])
    taken = set[str]()
    whole.threads = []
    for thread in threads:
        name = next(name for name in _variants(thread.name) if name not in taken)
        taken.add(name)
        own = {f: text for f, text in thread.profile.sources.items() if whole.sources[f] != text}
        whole.threads.append(evolve(thread, name=name, profile=evolve(thread.profile, sources=own)))
    return evolve(whole, program=main.program, ending=main.ending, wall_seconds=main.wall_seconds)


def just_thread(whole: Profile, thread: Thread) -> Profile:
    return evolve(thread.profile, sources=whole.sources | thread.profile.sources)


def merge(profiles: Sequence[Profile]) -> Profile:
    """The sum of one or more profiles, which are not changed.

    Subs are the same if their names, positions and ops are, and threads if their names are. A file
    whose text differs from an earlier profile's is kept apart, as `name (2)`.
    """
    first = profiles[0]
    for index, profile in enumerate(profiles):
        if profile.counted != first.counted:
            raise MergeError(index, "only one of them has counts")
        if profile.tick_method != first.tick_method:
            raise MergeError(index, "one has exact ticks, and the other sampled ticks")
    samples = sum(each.samples for each in profiles)
    sampled_for = sum(each.samples / each.rate for each in profiles if each.rate)
    one_rate = len({each.rate for each in profiles}) == 1
    total = _Sum(
        Profile(
            runcore=_listed(each.runcore for each in profiles),
            program=first.program,
            ending=_listed(each.ending for each in profiles),
            counted=first.counted,
            wall_seconds=sum(each.wall_seconds for each in profiles),
            tick_method=first.tick_method,
            seconds_per_tick=first.seconds_per_tick,
            rate=first.rate if one_rate or not sampled_for else samples / sampled_for,
            samples=samples,
            lost_samples=sum(each.lost_samples for each in profiles),
            threads=_merged_threads(profiles),
        )
    )
    for profile in profiles:
        total.add(profile)
    return total.profile


def _merged_threads(profiles: Sequence[Profile]) -> list[Thread]:
    if not any(profile.threads for profile in profiles):
        return []
    named: dict[str, list[Thread]] = {}
    for whole in profiles:
        for thread in whole.threads or [Thread("main", whole)]:
            own = evolve(thread, profile=just_thread(whole, thread))
            named.setdefault(thread.name, []).append(own)
    return [
        Thread(name, merge([t.profile for t in same]), sum(t.waiting_seconds for t in same))
        for name, same in named.items()
    ]


class _Sum:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._subs: dict[object, int] = {}
        self._nodes: dict[tuple[int, int, int], int] = {}
        self._calls: dict[tuple[int, ...], Call] = {}
        self._deopts: dict[tuple[object, ...], Deopt] = {}

    def add(self, part: Profile) -> None:
        tick = self.profile.seconds_per_tick
        self._scale = part.seconds_per_tick / tick if tick else 1
        subs = {ROOT: ROOT, CUT: CUT} | dict(enumerate(self._add_subs(part)))
        for call in part.calls:
            self._add_call(evolve(call, caller=subs[call.caller], callee=subs[call.callee]))
        nodes = {ROOT: ROOT}
        for index, node in enumerate(part.stacks):
            nodes[index] = self._add_node(nodes[node.parent], subs[node.sub], node)
        self.profile.compiles += (
            evolve(event, sub=subs[event.sub], inlined=[subs[each] for each in event.inlined])
            for event in part.compiles
        )
        for deopt in part.deopts:
            self._add_deopt(evolve(deopt, sub=subs[deopt.sub]))

    def _add_subs(self, part: Profile) -> Iterable[int]:
        files = {file: self._add_source(file, text) for file, text in part.sources.items()}
        seen = Counter[object]()
        for sub in part.subs:
            blank = _without_costs(sub, files)
            identity = repr(astuple(blank))
            seen[identity] += 1  # twins in one profile stay apart
            index = self._subs.setdefault((identity, seen[identity]), len(self._subs))
            if index == len(self.profile.subs):
                self.profile.subs.append(blank)
            for total, op in zip(self.profile.subs[index].ops, sub.ops, strict=True):
                total.count += op.count
                total.allocated += op.allocated
                self._add_ticks(total.ticks, op.ticks)
            yield index

    def _add_source(self, file: str, text: str) -> str:
        sources = self.profile.sources
        return next(name for name in _variants(file) if sources.setdefault(name, text) == text)

    def _add_call(self, call: Call) -> None:
        key = call.caller, call.caller_level, call.site, call.callee, call.callee_level
        if key not in self._calls:
            self._calls[key] = Call(*key)
            self.profile.calls.append(self._calls[key])
        total = self._calls[key]
        total.calls += call.calls
        total.ops += call.ops
        total.ticks += self._scaled(call.ticks)

    def _add_node(self, parent: int, sub: int, node: StackNode) -> int:
        index = self._nodes.setdefault((parent, sub, node.op), len(self._nodes))
        if index == len(self.profile.stacks):
            self.profile.stacks.append(StackNode(parent, sub, node.op))
        self._add_ticks(self.profile.stacks[index].ticks, node.ticks)
        return index

    def _add_deopt(self, deopt: Deopt) -> None:
        total = self._deopts.setdefault(astuple(evolve(deopt, count=0)), deopt)
        if total is deopt:
            self.profile.deopts.append(deopt)
        else:
            total.count += deopt.count

    def _add_ticks(self, total: Ticks, more: Ticks) -> None:
        for tier, ticks in enumerate(more):
            total[tier] += self._scaled(ticks)

    def _scaled(self, ticks: int) -> int:
        """In the first profile's ticks. Exact ones are cycles, whose length differs."""
        return ticks if self._scale == 1 else round(ticks * self._scale)


def _without_costs(sub: Sub, files: dict[str, str]) -> Sub:
    ops = [
        evolve(op, file=files.get(op.file, op.file), count=0, ticks=no_ticks(), allocated=0)
        for op in sub.ops
    ]
    return evolve(sub, file=files.get(sub.file, sub.file), ops=ops)


def _variants(name: str) -> Iterable[str]:
    return (f"{name} ({number})" if number > 1 else name for number in count(1))


def _listed(words: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(words))
