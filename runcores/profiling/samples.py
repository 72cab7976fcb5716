"""Turns the sampler's raw stacks into a profile's tree, its ops' ticks and its calls' ticks."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import count

from interp.heap.state import COMPILED, RUNNING_BUILTIN, RUNNING_COLLECTOR
from interp.native import address
from interp.native.types import read_rows, size_of
from interp.runtime.loader import CALLS
from interp.runtime.state import Site
from jit.records import Place
from jit.worker import Jit
from profiler.model import CUT, NO_OP, ROOT, Call, Node, Profile, Tier
from profiler.stacks import sampled_calls, split
from runcores.profiling.counting import LAST_LEVEL
from runcores.profiling.places import Places, name_of, op_of
from runcores.profiling.sampler import ACTIVITY_BITS, LEFT_OUT, RUNNING_HOST, Leaf, State
from runcores.profiling.table import RECORDS_OFFSET, Record, records


class SampleReader:
    def __init__(self, profile: Profile, places: Places, jit: Jit | None) -> None:
        self.profile, self.places, self.jit = profile, places, jit
        self.nodes: dict[tuple[int, int, int], int] = {}  # indexes in `profile.stacks`

    def read(self, state: State) -> None:
        callers: dict[int, int | None] = {0: ROOT}  # by the sampler's node; None if torn
        calling = cache(self._calling)  # there are many nodes, and few steps
        first = address(state.nodes) + RECORDS_OFFSET
        rows = read_rows(Record(first), state.nodes.count, "a b")
        for node, (below, step) in zip(count(first, size_of(Record)), rows):
            parent, frame = callers[below], calling(step)
            callers[node] = None if parent is None or not frame else self._node(parent, *frame)
        self.profile.lost_samples = state.lost
        for leaf in records(state.leaves, Leaf):
            top, tier = self._top_of(leaf)
            index = self._push(callers[leaf.a], top)
            if index is None:
                self.profile.lost_samples += leaf.samples
            elif index != ROOT:  # or else the host was between calls
                self._charge(self.profile.stacks[index], tier, leaf)

    def _top_of(self, leaf: Leaf) -> tuple[Sequence[Place | None], Tier]:
        """The logical frames that go on top of the leaf's node, and what they were doing."""
        progress, activity = divmod(leaf.c, 1 << ACTIVITY_BITS)
        pc, unit = leaf.b, 0
        top: list[Place | None] = []
        if pc & COMPILED:
            site = Site(pc - COMPILED)
            top = [self.places.at(address(site.steps[level])) for level in range(site.inlined + 1)]
            unit = address(site.unit)
        elif pc:
            published, since = self.places.at(pc), self.places.at(progress)
            top = [since if since and published and since.sub is published.sub else published]
        # Compiled code publishes only its calls. The machine's pc knows where it has got to since.
        if found := self.jit and self.jit.position_at(progress):
            compilation, (places, _, unshown) = found
            recurses = unshown and top != [compilation.entry]
            same_frame = compilation.unit == unit and not recurses
            return (places if same_frame else [*top, *places]), Tier.COMPILED
        if activity == RUNNING_COLLECTOR:
            return top, Tier.COLLECTOR
        # The activity outlasts a built-in's call back into guest code, so check it with the step.
        calling = activity == RUNNING_BUILTIN and top and top[-1] and name_of(top[-1]) in CALLS
        if calling or activity == RUNNING_HOST or not top:
            return top, Tier.BUILTIN
        return top, Tier.COMPILED if unit else Tier.INTERPRETED

    def _calling(self, step: int) -> tuple[int, int] | None:
        """The sub and op of a frame under the top one. Only a call can have a frame above it."""
        if step == LEFT_OUT:
            return CUT, NO_OP
        place = self.places.at(step)
        return (place.sub.number, op_of(place)) if place and name_of(place) in CALLS else None

    def _push(self, node: int | None, frames: Sequence[Place | None]) -> int | None:
        for depth, place in enumerate(frames, 1):
            if node is None or place is None:
                return None
            if name_of(place) not in CALLS and depth < len(frames):
                return None
            if (op := op_of(place)) != NO_OP:  # the moment spent in an empty sub is its caller's
                node = self._node(node, place.sub.number, op)
        return node

    def _node(self, parent: int, sub: int, op: int) -> int:
        index = self.nodes.setdefault((parent, sub, op), len(self.nodes))
        if index == len(self.profile.stacks):
            self.profile.stacks.append(Node(parent, sub, op))
        return index

    def _charge(self, node: Node, tier: Tier, leaf: Leaf) -> None:
        if node.sub == CUT:
            self.profile.lost_samples += leaf.samples
            return
        self.profile.samples += leaf.samples
        node.ticks[tier] += leaf.nanoseconds
        self.profile.subs[node.sub].ops[node.op].ticks[tier] += leaf.nanoseconds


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
