"""Gives a profile its tree of sampled stacks, its ops' ticks and its calls' ticks."""

from collections import Counter, defaultdict
from functools import cache, reduce

from profiler.model import Call, Profile, StackNode
from profiler.stacks import sampled_calls, split
from profiler.terms import CUT, NO_OP, ROOT
from runcores.profiling.decode.samples import OpPosition, Samples
from runcores.profiling.native.counting import LAST_LEVEL


def add_stacks(profile: Profile, samples: Samples) -> None:
    indexes: dict[tuple[int, OpPosition], int] = {}  # in `profile.stacks`

    def child(parent: int, frame: OpPosition) -> int:
        index = indexes.setdefault((parent, frame), len(indexes))
        if index == len(profile.stacks):
            profile.stacks.append(StackNode(parent, *frame))
        return index

    found = {0: ROOT}  # by the sampler's node, unless it is torn
    for node, (parent, step) in samples.nodes.items():
        if parent in found and (frame := samples.calling(step)):
            found[node] = child(found[parent], frame)
    for sample in samples.taken:
        top = profile.stacks[reduce(child, sample.above, found[sample.node])]
        top.ticks[sample.tier] += sample.nanoseconds
        profile.subs[top.sub].ops[top.op].ticks[sample.tier] += sample.nanoseconds


def time_calls(profile: Profile) -> None:
    """Give each counted call its inclusive ticks, from the sampled stacks.

    A stack doesn't show whether a frame came by a tail call, or who called the one after a cut.
    That time is shared, by their ops, among the calls that it may have been.
    """
    edges = {_key(call): call for call in profile.calls}
    into = defaultdict[tuple[int, int], list[Call]](list)
    for call in profile.calls:
        into[call.callee, call.callee_level].append(call)
    tails = _TailCalls(profile)
    for seen in sampled_calls(profile):
        if seen.callee == CUT or seen.callee_level > LAST_LEVEL:
            continue
        direct, possible = edges.get(_key(seen)), into[seen.callee, seen.callee_level]
        parts = [(call, 1.0 if call is direct else tails.part(call, seen)) for call in possible]
        maybe = [(call, part) for call, part in parts if part] or [(it, 1.0) for it in possible]
        weights = [(call.ops + 1) * part for call, part in maybe]
        shares = split(seen.ticks, [weight / sum(weights) for weight in weights])
        for (call, _), share in zip(maybe, shares, strict=False):
            call.ticks += share


class _TailCalls:
    """Works out which ordinary calls a tail call's frame can take the place of."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.into = defaultdict[int, list[Call]](list)
        for call in profile.calls:
            self.into[call.callee].append(call)
        self.origins = cache(self._origins)

    def is_one(self, call: Call) -> bool:
        site = call.site != NO_OP and self.profile.subs[call.caller].ops[call.site]
        return bool(site and site.text.startswith("tail_"))

    def part(self, call: Call, seen: Call) -> float:
        """How much of `call` is made in a frame that began at the site of `seen`."""
        if not self.is_one(call):
            return 0.0
        origins = self.origins(call.caller)
        return origins[seen.caller, seen.site] / max(origins.total(), 1)

    def _origins(self, sub: int) -> Counter[tuple[int, int]]:
        """The calls from each site that lead to the sub, directly or through tail calls."""
        found, pending, visited = Counter[tuple[int, int]](), [sub], {sub}
        while pending:
            for call in self.into[pending.pop()]:
                if not self.is_one(call):
                    found[call.caller, call.site] += call.calls
                elif call.caller not in visited:
                    visited.add(call.caller)
                    pending.append(call.caller)
        return found


def _key(call: Call) -> tuple[int, ...]:
    level = min(call.caller_level, LAST_LEVEL)
    return call.caller, level, call.site, call.callee, call.callee_level
