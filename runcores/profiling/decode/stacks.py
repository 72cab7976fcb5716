"""Gives a profile its trees of stacks: the sampled one, and the counted one."""

from collections import Counter
from collections.abc import Iterator
from functools import cache, reduce
from itertools import pairwise

from jit.records import Place
from profiler.model import Profile
from profiler.stacks import Folded, Tree, split
from profiler.terms import CUT, NO_OP
from runcores.profiling.decode.calls import Calls, calls_from
from runcores.profiling.decode.counts import Counts
from runcores.profiling.decode.places import op_of
from runcores.profiling.decode.samples import SampledStack, Samples
from runcores.profiling.native.calls import LAST_LEVEL
from runcores.profiling.native.counting import Context, Link
from runcores.profiling.record.tables import records


def add_stacks(profile: Profile, samples: Samples) -> list[Calls]:
    """Also gives the ops their ticks. The result is the time of all calls."""
    tree, stacks, calls = Tree(profile.stacks), {0: Folded()}, list(samples.calls())

    @cache
    def frame(place: Place | None) -> tuple[int, int]:
        return (place.sub.number, op_of(place)) if place else (CUT, NO_OP)

    for node, (parent, step, _) in samples.nodes.items():
        stacks[node] = tree.push(stacks[parent], frame(samples.places.at(step)))
    for sample in samples.taken:
        under = stacks[sample.node]
        top = tree.top(reduce(tree.push, map(frame, sample.above), under))
        top.ticks[sample.tier] += sample.nanoseconds
        profile.subs[top.sub].ops[top.op].ticks[sample.tier] += sample.nanoseconds
        calls += _calls_on_top(samples, sample, under)
    return calls


def _calls_on_top(samples: Samples, sample: SampledStack, under: Folded) -> Iterator[Calls]:
    """Those of the frames that only the machine's pc tells of, since they were inlined.

    If one's sub is also further down than the compiled code's own, its level is taken to be 1.
    """
    if len(sample.above) == sample.walked:
        return
    last = samples.places.at(samples.nodes[sample.node][1]) if sample.node else None
    frames, level = [last, *sample.above], sample.level
    known = frames[sample.walked]
    running = Counter({known.sub: level + 1} if known else {})
    for index in range(sample.walked + 1, len(frames)):
        site, callee = frames[index - 1], sample.above[index - 1].sub
        caller_level, level = level, running[callee] or int(under.has(callee.number))
        running[callee] = level + 1
        edge = _line(site), callee
        is_nested = bool(level) and any(
            frame and (_line(below), frame.sub) == edge
            for below, frame in _pairs(samples, sample.node, frames[:index])
        )
        levels = min(caller_level, LAST_LEVEL), level, is_nested
        yield calls_from(site, callee.number, levels, 0, 0, sample.nanoseconds)


def _pairs(
    samples: Samples, node: int, on_top: list[Place | None]
) -> Iterator[tuple[Place | None, Place | None]]:
    """Each caller and its callee, as far as the stack has kept them."""
    yield from pairwise(on_top)
    while node:
        node, step, follows_gap = samples.nodes[node]
        if node and not follows_gap:
            yield samples.places.at(samples.nodes[node][1]), samples.places.at(step)


def _line(place: Place | None) -> object:
    return place and (place.sub, place.sub.position(place.index))


def add_paths(profile: Profile, counts: Counts) -> None:
    """What a link costs is its target's, and not its source's."""
    clock, tree = counts.tallies.clock, Tree(profile.paths)
    stacks = dict.fromkeys(counts.tallies.roots, Folded())
    for context, (below, code) in records(clock.folded, Context, "a b"):
        stacks[context] = tree.push(stacks[below], (counts.places.numbers.get(code, CUT), NO_OP))
    for context, (folded,) in records(clock.whole, Context, "folded"):
        stacks[context] = stacks[folded]
    own_ops, own_ticks = Counter[Folded](), Counter[Folded]()
    for _, (source, ops, ticks, target) in records(clock.links, Link, "a ops ticks target"):
        for own, cost in (own_ops, ops), (own_ticks, ticks):
            if cost:
                own[stacks[source]] -= cost
                own[stacks[target]] += cost

    @cache
    def tiers(sub: int) -> list[float]:
        spent = [
            sum(tier) for tier in zip(*(op.ticks for op in profile.subs[sub].ops), strict=True)
        ]
        return [each / sum(spent) for each in spent] if any(spent) else []

    for stack in own_ops | own_ticks:  # which drops the root, whose cost is below 0
        node = tree.top(stack)
        node.ops += own_ops[stack]
        if own_ticks[stack] and (shares := tiers(node.sub)):
            for tier, ticks in enumerate(split(own_ticks[stack], shares)):
                node.ticks[tier] += ticks
