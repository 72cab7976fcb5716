"""Decodes the sampler's raw stacks: which op each sample found running, and in which tier."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from interp.lowering import address
from interp.native.heap.state import COMPILED, Activity
from interp.native.state.units import DeoptPoint
from jit.backend.code_map import CodeMap
from jit.records import Place
from profiler.terms import NO_OP, Tier
from runcores.profiling.decode.calls import Calls, calls_from
from runcores.profiling.decode.places import Places, op_of, step_op
from runcores.profiling.native.calls import LEVEL_BITS, Cost, read_levels
from runcores.profiling.native.sampling import ACTIVITY_BITS, Leaf
from runcores.profiling.native.table import TableRow
from runcores.profiling.record.sampler import Sampler
from runcores.profiling.record.tables import records


class SampledStack(NamedTuple):
    """The samples that found one stack: the sampler's `node`, with the frames `above` it."""

    node: int
    above: list[Place]
    walked: int  # how many of those the sampler knew of, and timed the calls to: 0 or 1
    level: int  # of the last frame that it knew of
    sub: int  # of the top frame, wherever that is
    tier: Tier
    nanoseconds: int


class Samples:
    def __init__(self, sampler: Sampler, places: Places, code: CodeMap) -> None:
        self.places, self._code, state = places, code, sampler.state
        self._site, top_of = cache(self._places_of_site), cache(self._top)
        # Each node's parent, step and gap. A parent comes first, and the root is 0.
        self.nodes = dict(records(state.nodes, TableRow, "a b c"))
        self._calls = records(state.calls, Cost, "a b c ticks")
        self.rate, self.count, self.lost = sampler.rate, 0, state.lost
        self.taken: list[SampledStack] = []
        self.leaves: dict[int, tuple[int, Tier]] = {}  # by address, each one's sub and tier
        leaves = records(state.leaves, Leaf, "a b c samples nanoseconds")
        for at, (node, pc, where, samples, nanoseconds) in leaves:
            where, activity = divmod(where, 1 << ACTIVITY_BITS)
            progress, level = divmod(where, 1 << LEVEL_BITS)
            above, tier = top_of(pc, progress, activity)
            if above is None:  # the frame is still where it said it was
                above, tier = top_of(pc, 0, activity)
            above = above or []
            owner = above[-1] if above else node and places.at(self.nodes[node][1])
            if owner:  # or else the host was between calls
                self.count += samples
                self.leaves[at] = top = owner.sub.number, tier
                known = int(bool(pc and above)), level
                self.taken.append(SampledStack(node, above, *known, *top, nanoseconds))

    def calls(self) -> Iterator[Calls]:
        """The time of the calls that the sampler saw for itself. This can be read once."""
        for _, (site, code, levels, ticks) in self._calls:
            callee = self.places.numbers[code]
            yield calls_from(self.places.at(site), callee, read_levels(levels), 0, 0, ticks)

    def _places_of_site(self, site: DeoptPoint) -> tuple[list[Place | None], int, bool]:
        steps = (site.steps[level] for level in range(site.inlined + 1))
        places = [self.places.at(address(step)) for step in steps]
        return places, address(site.unit), bool(site.in_builtin)

    def _top(self, pc: int, progress: int, activity: int) -> tuple[list[Place] | None, Tier]:
        """The logical frames that go on top of a leaf's node, and what they were doing."""
        top: list[Place | None] = []
        unit, in_builtin = 0, False
        if pc & COMPILED:
            top, unit, in_builtin = self._site(DeoptPoint(pc - COMPILED))
        elif pc:
            recorded, since = self.places.at(pc), self.places.at(progress)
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


def _frames(places: Sequence[Place | None]) -> list[Place] | None:
    """None if they can't be a stack."""
    frames = []
    for depth, place in enumerate(places, 1):
        if place is None or (depth < len(places) and not step_op(place).is_call):
            return None
        if op_of(place) != NO_OP:  # the moment spent in an empty sub is its caller's
            frames.append(place)
    return frames
