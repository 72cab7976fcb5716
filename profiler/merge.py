"""Several profiles as one: the runs of a program, or the threads of a run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count

from attrs import astuple, evolve

from profiler.model import Call, Deopt, Profile, StackNode, Sub, Thread
from profiler.stacks import Tree, calls_of, split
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
            error=next((each.error for each in profiles if each.error.message), first.error),
            counted=first.counted,
            folded=all(each.folded for each in profiles),
            last_level=max(each.last_level for each in profiles),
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
        tick, its = first.seconds_per_tick, profile.seconds_per_tick  # cycles differ in length
        total.add(profile, 1, its / tick if 0 < tick != its else 1)
    return total.profile


def without(whole: Profile, part: Profile) -> Profile:
    """What is left of a VM's profile, less some of what it ran. Its subs keep their numbers."""
    rest = evolve(whole, subs=[], calls=[], stacks=[], paths=[], compiles=[], deopts=[])
    total = _Sum(evolve(rest, sources=dict(whole.sources)))
    total.add(whole, 1, 1)
    total.add(evolve(part, compiles=[]), -1, -1)
    rest = total.profile
    rest.wall_seconds = max(whole.wall_seconds - part.wall_seconds, 0)
    rest.threads = list(whole.threads)
    for index, less in enumerate(part.threads or [Thread("", part)] if whole.threads else ()):
        own = whole.threads[index]
        waited = max(own.waiting_seconds - less.waiting_seconds, 0)
        rest.threads[index] = Thread(own.name, without(own.profile, less.profile), waited)
    rest.samples -= part.samples
    rest.lost_samples -= part.lost_samples
    rest.compiles = [event for event in whole.compiles if event not in part.compiles]
    rest.deopts = [event for event in rest.deopts if event.count]
    for call in rest.calls:  # how tail calls share their time depends on all that has run
        call.ticks, call.outer_ticks = max(call.ticks, 0), max(call.outer_ticks, 0)
    rest.calls = [call for call in rest.calls if call != Call(*call.key)]
    for node in rest.paths:  # and so does how a path's time is split into tiers
        if min(node.ticks) < 0:
            left = [max(ticks, 0) for ticks in node.ticks]
            node.ticks = split(sum(node.ticks), [ticks / max(sum(left), 1) for ticks in left])
    return rest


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
        self._stacks, self._paths = Tree(profile.stacks), Tree(profile.paths)
        self._calls: dict[tuple[int, ...], Call] = {}
        self._deopts: dict[tuple[object, ...], Deopt] = {}

    def add(self, part: Profile, sign: int, scale: float) -> None:
        """Counts are multiplied by `sign`, and ticks by `scale`."""
        self._sign, self._scale = sign, scale
        subs = {ROOT: ROOT, CUT: CUT} | dict(enumerate(self._add_subs(part)))
        for call in calls_of(part):
            self._add_call(evolve(call, caller=subs[call.caller], callee=subs[call.callee]))
        self._add_nodes(self._stacks, part.stacks, subs)
        self._add_nodes(self._paths, part.paths, subs)
        self.profile.compiles += (
            evolve(event, sub=subs[event.sub], inlined=[subs[each] for each in event.inlined])
            for event in part.compiles
        )
        for deopt in part.deopts:
            self._add_deopt(evolve(deopt, sub=subs[deopt.sub], count=sign * deopt.count))

    def _add_subs(self, part: Profile) -> Iterable[int]:
        files = {file: self._add_source(file, text) for file, text in part.sources.items()}
        seen = Counter[object]()
        for sub in part.subs:
            blank = _without_costs(sub, files)
            code = tuple((op.text, op.file, op.line, op.column) for op in blank.ops)
            identity = sub.qualified_name, blank.file, sub.line, code
            seen[identity] += 1  # twins in one profile stay apart
            index = self._subs.setdefault((identity, seen[identity]), len(self._subs))
            if index == len(self.profile.subs):
                self.profile.subs.append(blank)
            for total, op in zip(self.profile.subs[index].ops, sub.ops, strict=True):
                total.count += self._sign * op.count
                total.allocated += self._sign * op.allocated
                self._add_ticks(total.ticks, op.ticks)
            yield index

    def _add_source(self, file: str, text: str) -> str:
        sources = self.profile.sources
        return next(name for name in _variants(file) if sources.setdefault(name, text) == text)

    def _add_call(self, call: Call) -> None:
        key = call.key
        if key not in self._calls:
            self._calls[key] = Call(*key)
            self.profile.calls.append(self._calls[key])
        total = self._calls[key]
        total.calls += self._sign * call.calls
        total.ops += self._sign * call.ops
        total.outer_ops += self._sign * call.outer_ops
        total.outer_ticks += self._scaled(call.outer_ticks)
        total.ticks += self._scaled(call.ticks)

    def _add_nodes(self, tree: Tree, nodes: list[StackNode], subs: dict[int, int]) -> None:
        moved = {ROOT: ROOT}
        for index, node in enumerate(nodes):
            moved[index] = tree.child(moved[node.parent], subs[node.sub], node.op)
            total = tree.nodes[moved[index]]
            total.ops += self._sign * node.ops
            self._add_ticks(total.ticks, node.ticks)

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
        return round(ticks * self._scale)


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
