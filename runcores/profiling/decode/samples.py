"""Decodes the sampler's raw stacks: which op each sample found running, and in which tier."""

from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

from interp.lowering import address
from interp.lowering.types import read_rows, size_of
from interp.native.heap.state import COMPILED, Activity
from interp.native.state.units import DeoptPoint
from jit.backend.code_map import CodeMap
from jit.records import Place
from profiler.terms import CUT, NO_OP, Tier
from runcores.profiling.decode.places import Places, op_of, step_op
from runcores.profiling.native.sampling import ACTIVITY_BITS, LEFT_OUT, Leaf
from runcores.profiling.native.table import TableRow
from runcores.profiling.record.sampler import Sampler
from runcores.profiling.record.tables import first_record

OpPosition = tuple[int, int]  # a sub and an op, as a profile numbers them


class SampledStack(NamedTuple):
    """The samples that found one stack: the sampler's `node`, with the frames `above` it."""

    node: int
    above: list[OpPosition]
    sub: int  # of the top frame, wherever that is
    tier: Tier
    nanoseconds: int


class Samples:
    def __init__(self, sampler: Sampler, places: Places, code: CodeMap) -> None:
        self._places, self._code, state = places, code, sampler.state
        self.calling = cache(self._calling)  # there are many nodes, and few steps
        self._site, top_of = cache(self._places_of_site), cache(self._top)
        first = first_record(state.nodes)
        rows = read_rows(TableRow(first), state.nodes.count, "a b")
        # Each node's parent and step. A parent comes first, and the root is 0.
        self.nodes = dict(zip(count(first, size_of(TableRow)), rows))
        self.rate, self.count, self.lost = sampler.rate, 0, state.lost
        self.taken: list[SampledStack] = []
        self.leaves: dict[int, tuple[int, Tier]] = {}  # by address, each one's sub and tier
        torn = self._torn_nodes()
        fields = "a b c samples nanoseconds"
        leaves = read_rows(Leaf(first_record(state.leaves)), state.leaves.count, fields)
        addresses = count(first_record(state.leaves), size_of(Leaf))
        for at, (node, pc, progress, samples, nanoseconds) in zip(addresses, leaves, strict=False):
            above, tier = top_of(pc, progress)
            if above is None or node in torn:
                self.lost += samples
            elif above or node:  # or else the host was between calls
                owner = above[-1] if above else self.calling(self.nodes[node][1])
                if owner and owner[0] != CUT:
                    self.count += samples
                    self.leaves[at] = owner[0], tier
                    self.taken.append(SampledStack(node, above, owner[0], tier, nanoseconds))
                else:
                    self.lost += samples

    def _torn_nodes(self) -> set[int]:
        torn: set[int] = set()
        if not all(map(self.calling, {step for _, step in self.nodes.values()})):
            for node, (parent, step) in self.nodes.items():
                if parent in torn or not self.calling(step):
                    torn.add(node)
        return torn

    def _calling(self, step: int) -> OpPosition | None:
        """A frame under the top one. Only a call can have a frame above it."""
        if step == LEFT_OUT:
            return CUT, NO_OP
        place = self._places.at(step)
        return (place.sub.number, op_of(place)) if place and step_op(place).is_call else None

    def _places_of_site(self, site: DeoptPoint) -> tuple[list[Place | None], int, bool]:
        steps = (site.steps[level] for level in range(site.inlined + 1))
        places = [self._places.at(address(step)) for step in steps]
        return places, address(site.unit), bool(site.in_builtin)

    def _top(self, pc: int, where: int) -> tuple[list[OpPosition] | None, Tier]:
        """The logical frames that go on top of a leaf's node, and what they were doing."""
        progress, activity = divmod(where, 1 << ACTIVITY_BITS)
        top: list[Place | None] = []
        unit, in_builtin = 0, False
        if pc & COMPILED:
            top, unit, in_builtin = self._site(DeoptPoint(pc - COMPILED))
        elif pc:
            recorded, since = self._places.at(pc), self._places.at(progress)
            top = [since if since and recorded and since.sub is recorded.sub else recorded]
        # Compiled code records only its calls. The machine's pc knows where it has got to since.
        if found := self._code.at(progress):
            compilation, (places, _, unrecorded) = found
            recurses = unrecorded and top != [compilation.entry]
            same_frame = compilation.unit == unit and not recurses
            return _frames(places if same_frame else [*top, *places]), Tier.COMPILED
        if activity == Activity.COLLECTOR:
            return _frames(top), Tier.COLLECTOR
        # The activity outlasts a built-in's call back into guest code, so check it with the step.
        calling = activity == Activity.BUILTIN and top and top[-1] and step_op(top[-1]).is_call
        if calling or in_builtin or activity == Activity.HOST or not top:
            return _frames(top), Tier.BUILTIN
        return _frames(top), Tier.COMPILED if unit else Tier.INTERPRETED


def _frames(places: Sequence[Place | None]) -> list[OpPosition] | None:
    """None if they can't be a stack."""
    frames = []
    for depth, place in enumerate(places, 1):
        if place is None or (depth < len(places) and not step_op(place).is_call):
            return None
        if (op := op_of(place)) != NO_OP:  # the moment spent in an empty sub is its caller's
            frames.append((place.sub.number, op))
    return frames
