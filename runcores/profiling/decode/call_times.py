"""Puts sampled times on counted calls."""

from collections import Counter, defaultdict
from functools import cache

from profiler.model import Call, Profile
from profiler.stacks import split


def time_calls(profile: Profile, sampled: list[Call]) -> None:
    """A stack doesn't show whether a frame came by a tail call, so that time is shared, by their
    ops, among the calls that it may have been.
    """
    exactly = {call.key: call for call in profile.calls}
    roughly = {(call.caller, call.site, call.callee): call for call in profile.calls}
    tails, by_tail = _TailCalls(profile), defaultdict[tuple[int, int], list[Call]](list)
    for call in filter(profile.is_tail_call, profile.calls):
        by_tail[call.callee, call.callee_level].append(call)
    for seen in sampled:
        direct, others = exactly.get(seen.key), by_tail[seen.callee, seen.callee_level]
        parts = [(call, tails.part(call, seen)) for call in others if call is not direct]
        maybe = [(call, part) for call, part in [*parts, (direct, 1.0)] if call and part]
        if maybe := maybe or [(call, 1.0) for call in others]:
            weights = [(call.ops + 1) * part for call, part in maybe]
            shares = [weight / sum(weights) for weight in weights]
            costs = zip(split(seen.ticks, shares), split(seen.outer_ticks, shares), strict=True)
            for (call, _), (ticks, outer_ticks) in zip(maybe, costs, strict=True):
                call.ticks += ticks
                call.outer_ticks += outer_ticks
        elif seen.callee_level and (like := roughly.get((seen.caller, seen.site, seen.callee))):
            like.outer_ticks += seen.outer_ticks  # its level was a guess
        else:
            profile.calls.append(seen)


class _TailCalls:
    """Works out which ordinary calls a tail call's frame can take the place of."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.into = defaultdict[int, list[Call]](list)
        for call in profile.calls:
            self.into[call.callee].append(call)
        self.origins = cache(self._origins)

    def part(self, call: Call, seen: Call) -> float:
        """How much of a tail call is made in a frame that began at the site of `seen`."""
        origins = self.origins(call.caller)
        return origins[seen.caller, seen.site] / max(origins.total(), 1)

    def _origins(self, sub: int) -> Counter[tuple[int, int]]:
        """The calls from each site that lead to the sub, directly or through tail calls."""
        found, pending, visited = Counter[tuple[int, int]](), [sub], {sub}
        while pending:
            for call in self.into[pending.pop()]:
                if not self.profile.is_tail_call(call):
                    found[call.caller, call.site] += call.calls
                elif call.caller not in visited:
                    visited.add(call.caller)
                    pending.append(call.caller)
        return found
