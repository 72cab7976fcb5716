"""What the specialization log says of each sub, step by step."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from interp.lowering.types import read_rows, size_of
from interp.machine.machine import Machine
from interp.machine.subs import LoadedSub
from interp.native.state.code import MAX_TARGETS, Step
from interp.native.state.log import LOG_SIZE, Event
from jit.feedback.shapes import Shapes
from jit.records import Place

FIELDS = "step detail activation kind position type signature"  # of an Entry


class LoggedEvent(NamedTuple):
    """A decoded entry. `signature` numbers the argument types of its activation, from 1."""

    place: Place
    detail: int
    activation: int
    kind: int
    position: int
    type: int
    signature: int


class Feedback:
    """What one step has seen."""

    __slots__ = ("callees", "reached", "shapes", "types")

    def __init__(self) -> None:
        self.reached = False
        self.types: dict[int, int] = defaultdict(int)  # input, parameter or slot -> type mask
        self.shapes: list[int] = []
        self.callees: list[tuple[int, int]] = []  # (type, address) pairs

    @property
    def is_megamorphic(self) -> bool:
        return len(self.shapes) + len(self.callees) > MAX_TARGETS

    def summary(self) -> tuple[int, ...]:
        """Changes when the step sees something new."""
        return self.types[0], self.types[1], self.types[2], len(self.shapes), len(self.callees)


class Statistics:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.steps: dict[LoadedSub, list[Feedback]] = {}
        self.shapes = Shapes(machine)
        self._places: dict[int, Place] = {}

    def of(self, sub: LoadedSub) -> list[Feedback]:
        if sub not in self.steps:
            self.steps[sub] = [Feedback() for _ in sub.steps]
        return self.steps[sub]

    def at(self, place: Place) -> Feedback:
        return self.of(place.sub)[place.step]

    def read_log(self) -> Iterator[LoggedEvent]:
        """Take in what has been logged since the last time, which frees its room in the log."""
        tc, size = self.machine.thread, LOG_SIZE
        start, end = tc.log.read, tc.log.written
        while start < end:
            count = min(end - start, size - start % size)
            entries = read_rows(tc.log.entries + start % size, count, FIELDS)
            tc.log.read = start = start + count
            for step, *fields in entries:
                record = LoggedEvent(self._places.get(step) or self._locate(step), *fields)
                self._add(record)
                yield record

    def _locate(self, step: int) -> Place:
        sub = self.machine.subs[Step(step).info.code.number]
        for number in range(len(sub.steps)):
            self._places[sub.first + number * size_of(Step)] = Place(sub, number)
        return self._places[step]

    def _add(self, record: LoggedEvent) -> None:
        seen, kind = self.at(record.place), record.kind
        if kind == Event.REACH or kind == Event.ENTRY:
            seen.reached = True
        elif kind in (Event.TYPE, Event.RETURN, Event.PARAMETER):
            seen.types[record.position] |= 1 << record.type
        elif kind == Event.SHAPE:
            seen.shapes.append(record.detail)
        elif kind == Event.INVOKE:
            seen.callees.append((record.type, record.detail))
