"""What each sub has seen, step by step, and the log of its requests."""

from collections import defaultdict
from collections.abc import Iterator
from ctypes import c_int64
from itertools import starmap
from typing import NamedTuple

from interp.lowering.types import read_rows, size_of
from interp.machine.machine import Machine
from interp.machine.natives import natives
from interp.machine.subs import LoadedSub
from interp.native.state.code import MAX_TARGETS, TYPE_BITS, Step
from interp.native.state.log import LOG_SIZE, RESULT, Event
from interp.native.types import Type, TypeSet
from jit.feedback.shapes import Shapes
from jit.records import Place

FIELDS = "step detail time activation kind position type signature"  # of an Entry
FEEDBACK = "reached seen_a seen_b seen_c seen_result targets"  # of a StepInfo


class LoggedEvent(NamedTuple):
    """A decoded entry. `signature` numbers the argument types of its activation, from 1."""

    place: Place
    detail: int
    time: int
    activation: int
    kind: int
    position: int
    type: int
    signature: int


class Feedback:
    """What one step has seen."""

    __slots__ = ("callees", "reached", "shapes", "types")

    def __init__(self, reached: int, a: int, b: int, c: int, result: int, targets: int) -> None:
        self.reached, self.types = bool(reached), (a, b, c, result)  # by position
        self.shapes: list[int] = []
        self.callees: list[tuple[int, int]] = []  # (type, address) pairs
        if targets:
            count = c_int64.from_address(targets).value
            natives.fence()  # the count is written last
            for word in (c_int64 * count).from_address(targets + 8):
                target, type = divmod(word, 1 << TYPE_BITS)
                if type == Type.INSTANCE and target:
                    self.shapes.append(target)
                else:
                    self.callees.append((type, target))

    @property
    def is_megamorphic(self) -> bool:
        return len(self.shapes) + len(self.callees) > MAX_TARGETS

    def summary(self) -> tuple[int, ...]:
        """Changes when the step sees something new."""
        return *self.types[:RESULT], len(self.shapes), len(self.callees)


class Statistics:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.shapes = machine, Shapes(machine)
        # At `enter` and `loop`, the types that each parameter or live slot has had
        self.variables: dict[Place, dict[int, TypeSet]] = defaultdict(lambda: defaultdict(int))
        self._copies: dict[LoadedSub, list[Feedback]] = {}
        self._places: dict[int, Place] = {}

    def of(self, sub: LoadedSub) -> list[Feedback]:
        """A copy, which lasts until the log is next read, so that it holds through a compile."""
        if sub not in self._copies:
            rows = read_rows(sub.step(0).info, len(sub.steps), FEEDBACK)
            self._copies[sub] = list(starmap(Feedback, rows))
        return self._copies[sub]

    def at(self, place: Place) -> Feedback:
        return self.of(place.sub)[place.step]

    def read_log(self) -> Iterator[LoggedEvent]:
        """Take in what has been logged since the last time, which frees its room in the log."""
        self._copies.clear()
        tc, size = self.machine.thread, LOG_SIZE
        start, end = tc.log.read, tc.log.written
        while start < end:
            natives.fence()  # an entry is whole once it is counted...
            count = min(end - start, size - start % size)
            entries = read_rows(tc.log.entries + start % size, count, FIELDS)
            natives.fence()  # ...and may be overwritten once it is read
            tc.log.read = start = start + count
            for step, *fields in entries:
                record = LoggedEvent(self._places.get(step) or self._locate(step), *fields)
                if record.kind == Event.PARAMETER:
                    self.variables[record.place][record.position] |= 1 << record.type
                yield record

    def _locate(self, step: int) -> Place:
        sub = self.machine.subs[Step(step).info.code.number]
        place = self._places[step] = Place(sub, (step - sub.first) // size_of(Step))
        return place
