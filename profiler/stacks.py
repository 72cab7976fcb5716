"""Trees of stacks: folding them, and for older dumps, working out what they lack."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter
from itertools import accumulate, pairwise
from typing import NamedTuple

from profiler.model import MAX_DEPTH, Call, Profile, StackNode
from profiler.terms import CUT, NO_OP, ROOT

_MAX_PATHS = 32  # to one sub in an estimated tree; a call graph can have exponentially many


class FlameNode(NamedTuple):
    """A node of a flame graph. A parent comes before its children."""

    parent: int
    sub: int
    op: int
    cost: Sequence[int]  # with this frame on top: ticks by tier, or ops alone


class Folded(NamedTuple):
    """A stack with its recursion folded, as `StackNode` describes."""

    base: int = ROOT  # the node of the latest frame to be its sub's outermost
    subs: int = 0  # a bit for each that is running
    top: tuple[int, int] | None = None  # the top frame's sub and op, unless that is `base`

    def has(self, sub: int) -> bool:
        return sub != CUT and bool(self.subs >> sub & 1)


class Tree:
    """Adds folded stacks to a list of nodes."""

    def __init__(self, nodes: list[StackNode]) -> None:
        self.nodes = nodes
        self._indexes: dict[tuple[int, int, int], int] = {}

    def push(self, stack: Folded, frame: tuple[int, int]) -> Folded:
        sub = frame[0]
        if stack.has(sub):
            return Folded(stack.base, stack.subs, frame)
        subs = stack.subs if sub == CUT else stack.subs | 1 << sub
        return Folded(self.child(self._index(stack), *frame), subs)

    def top(self, stack: Folded) -> StackNode:
        return self.nodes[self._index(stack)]

    def child(self, parent: int, sub: int, op: int) -> int:
        index = self._indexes.setdefault((parent, sub, op), len(self._indexes))
        if index == len(self.nodes):
            self.nodes.append(StackNode(parent, sub, op))
        return index

    def _index(self, stack: Folded) -> int:
        if stack.top is None:
            return stack.base
        base = self.nodes[stack.base]
        return self.child(base.parent if base.sub == stack.top[0] else stack.base, *stack.top)


def frames(profile: Profile, weight: str) -> list[FlameNode]:
    """The tree of stacks, weighted by "time" or "ops". Its costs sum to the profile's total."""
    if is_estimated(profile, weight):
        return _estimated_frames(profile, weight)
    nodes = profile.paths if weight == "ops" or profile.tick_method == "exact" else profile.stacks
    return [
        FlameNode(n.parent, n.sub, n.op, [n.ops] if weight == "ops" else n.ticks) for n in nodes
    ]


def weights(profile: Profile) -> list[str]:
    return ["time", "ops"] if profile.counted else ["time"]


def whole_stacks(profile: Profile, weight: str) -> Iterator[tuple[list[tuple[int, int]], int]]:
    """Each that has a cost: its subs and ops from the root up, and that cost."""
    tree = frames(profile, weight)
    for top in tree:
        if cost := sum(top.cost):
            node, stack = top, [(top.sub, top.op)]
            while node.parent != ROOT:
                node = tree[node.parent]
                stack.append((node.sub, node.op))
            yield stack[::-1], cost


def cut_share(profile: Profile, weight: str) -> float:
    """The part of the tree's cost that lies above frames that were left out."""
    tree, is_cut = frames(profile, weight), {ROOT: False}
    for index, node in enumerate(tree):
        is_cut[index] = node.sub == CUT or is_cut[node.parent]
    cut = sum(sum(node.cost) for index, node in enumerate(tree) if is_cut[index])
    return cut and cut / sum(sum(node.cost) for node in tree)


def is_estimated(profile: Profile, weight: str) -> bool:
    return not profile.folded and (weight == "ops" or not profile.stacks)


def calls_of(profile: Profile) -> list[Call]:
    return profile.calls if profile.counted or profile.calls else sampled_calls(profile)


def sampled_calls(profile: Profile) -> list[Call]:
    """The edges of the sampled tree, with their levels and inclusive ticks."""
    nodes = profile.stacks
    totals = [sum(node.ticks) for node in nodes] + [0]  # the last is ROOT's
    for index in reversed(range(len(nodes))):
        totals[nodes[index].parent] += totals[index]

    edges = defaultdict[tuple[int, ...], int](int)
    frames = {ROOT: (ROOT, 0, NO_OP)}  # each node's sub, level and op
    for index, node in enumerate(nodes):
        below = node.parent
        while below != ROOT and nodes[below].sub != node.sub:
            below = nodes[below].parent
        level = 0 if below == ROOT else frames[below][1] + 1
        frames[index] = node.sub, level, node.op
        edges[*frames[node.parent], node.sub, level] += totals[index]
    return [Call(*edge, ticks=ticks) for edge, ticks in edges.items()]  # type: ignore[misc]


def _estimated_frames(profile: Profile, weight: str) -> list[FlameNode]:
    """Share each sub's own cost among the paths to it, by what each caller spent in it.

    Recursion is folded. Each sub's cost stays exact; only its split between paths is a guess.
    """
    tree = [FlameNode(ROOT, CUT, NO_OP, [0])]  # the parent of the paths that are not kept
    depths = {ROOT: 0, 0: 1}
    shares = {ROOT: {ROOT: 1.0}}  # for each sub, the part of its cost at each of its frames
    callers = _acyclic_callers(profile, weight)
    for sub in TopologicalSorter(callers).static_order():
        if sub == ROOT:
            continue
        spent = callers[sub].total()
        parents = {} if spent else {ROOT: 1.0}
        for caller, cost in callers[sub].items():
            parents |= {frame: share * cost / spent for frame, share in shares[caller].items()}
        for rank, parent in enumerate(sorted(parents, key=lambda frame: -parents[frame])):
            if rank >= _MAX_PATHS or depths[parent] >= MAX_DEPTH:
                parents[0] = parents.get(0, 0) + parents.pop(parent)

        ops = profile.subs[sub].ops
        own = [[op.count] if weight == "ops" else op.ticks for op in ops]
        parts = [split(sum(tier), list(parents.values())) for tier in zip(*own, strict=True)]
        shares[sub] = {}
        for rank, (parent, share) in enumerate(parents.items()):
            shares[sub][len(tree)] = share
            depths[len(tree)] = depths[parent] + 1
            tree.append(FlameNode(parent, sub, NO_OP, [part[rank] for part in parts]))
    return tree


def _acyclic_callers(profile: Profile, weight: str) -> dict[int, Counter[int]]:
    """What each caller spent in each sub, without the edges that would close a cycle."""
    callees = defaultdict[int, Counter[int]](Counter)
    for call in profile.calls:
        if call.callee_level == 0:
            # A cheap edge still counts: it may lead to a costly tail call.
            spent = call.ops if weight == "ops" else call.ticks
            callees[call.caller][call.callee] += max(spent, 1)

    callers = {sub: Counter[int]() for sub in range(len(profile.subs))}
    seen = {ROOT}
    path: dict[int, Iterator[tuple[int, int]]] = {ROOT: iter(callees[ROOT].most_common())}
    while path:
        caller = next(reversed(path))
        for callee, cost in path[caller]:
            if callee not in path:
                callers[callee][caller] = cost
            if callee not in seen:
                seen.add(callee)
                path[callee] = iter(callees[callee].most_common())
                break
        else:
            path.popitem()
    return callers


def split(whole: int, shares: list[float]) -> list[int]:
    """Whole numbers in the given proportions, that sum to `whole`."""
    marks = [min(round(whole * mark), whole) for mark in accumulate(shares[:-1])]
    return [end - start for start, end in pairwise([0, *marks, whole])]
