"""Gives a profile its tree of sampled stacks, its ops' ticks and its calls' ticks."""

from collections import defaultdict
from functools import reduce

from profiler.model import CUT, NO_OP, ROOT, Call, Node, Profile
from profiler.stacks import sampled_calls, split
from runcores.profiling.counting import LAST_LEVEL
from runcores.profiling.samples import Frame, Samples


def add_stacks(profile: Profile, samples: Samples) -> None:
    indexes: dict[tuple[int, Frame], int] = {}  # in `profile.stacks`

    def child(parent: int, frame: Frame) -> int:
        index = indexes.setdefault((parent, frame), len(indexes))
        if index == len(profile.stacks):
            profile.stacks.append(Node(parent, *frame))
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

    A stack doesn't show who called a frame that came by a tail call, or that follows a cut. That
    time is shared, by their ops, among the calls that it may have been.
    """
    edges = {_key(call): call for call in profile.calls}
    into = defaultdict[tuple[int, int], list[Call]](list)
    for call in profile.calls:
        into[call.callee, call.callee_level].append(call)
    for seen in sampled_calls(profile):
        if seen.callee == CUT or seen.callee_level > LAST_LEVEL:
            continue
        if edge := edges.get(_key(seen)):
            edge.ticks += seen.ticks
        elif maybe := into[seen.callee, seen.callee_level]:
            if seen.caller != CUT:
                maybe = [call for call in maybe if _is_tail_call(profile, call)] or maybe
            total = sum(call.ops + 1 for call in maybe)
            shares = split(seen.ticks, [(call.ops + 1) / total for call in maybe])
            for call, share in zip(maybe, shares, strict=True):
                call.ticks += share


def _key(call: Call) -> tuple[int, ...]:
    level = min(call.caller_level, LAST_LEVEL)
    return call.caller, level, call.site, call.callee, call.callee_level


def _is_tail_call(profile: Profile, call: Call) -> bool:
    return call.site != NO_OP and profile.subs[call.caller].ops[call.site].text.startswith("tail_")
