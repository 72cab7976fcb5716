"""pprof's format: a gzipped protocol buffer, whose field numbers are those of `profile.proto`."""

import gzip
from collections.abc import Iterable
from functools import cache

from profiler.formats import text
from profiler.report import Report
from profiler.stacks import weights, whole_stacks
from profiler.support.wording import printable
from profiler.terms import NO_OP

UNITS = {"time": "nanoseconds", "ops": "count"}
# The fields of a Profile
SAMPLE_TYPE, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING = 1, 2, 3, 4, 5, 6
DURATION, COMMENT, DEFAULT_SAMPLE_TYPE = 10, 13, 14


def render(report: Report, weight: str) -> bytes:
    writer, profile, kinds = _Writer(), report.profile, weights(report.profile)
    add, string = writer.add, writer.string
    for kind in kinds:
        add(SAMPLE_TYPE, _message(string(kind), string(UNITS[kind])))
    # It says that it has functions, files and lines, so that no reader looks for a binary.
    add(MAPPING, _message(1, 0, 0, 0, string(profile.program), 0, 1, 1, 1))
    for name, own in [(thread.name, own) for thread, own in report.threads] or [("", report)]:
        label = _message(string("thread"), string(name)) if name else 0
        for kind in kinds:
            for stack, cost in whole_stacks(own.profile, kind):
                amount = round(own.seconds(cost) * 1e9) if kind == "time" else cost
                locations = _packed(writer.location(own, *frame) for frame in reversed(stack))
                values = _packed(amount * (each == kind) for each in kinds)
                add(SAMPLE, _message(locations, values, label))
    caveats = [text.graph_caveat(report, kind) for kind in kinds]
    for comment in filter(None, [text.method(profile), text.failure(report), *caveats]):
        add(COMMENT, string(comment))
    add(DURATION, round(profile.wall_seconds * 1e9))
    add(DEFAULT_SAMPLE_TYPE, string(weight))
    return gzip.compress(writer.data, mtime=0)


class _Writer:
    """Adds each string, function and location when it is first wanted, and gives its number."""

    def __init__(self) -> None:
        self.data = bytearray()
        self._strings: dict[str, int] = {}
        self._functions = self._locations = 0
        self.function, self.location = cache(self._function), cache(self._location)
        self.string("")

    def add(self, number: int, value: int | bytes) -> None:
        self.data += _field(number, value)

    def string(self, text: str) -> int:
        if text not in self._strings:
            self._strings[text] = len(self._strings)
            self.add(STRING, printable(text).encode())
        return self._strings[text]

    def _function(self, name: str, file: str, line: int) -> int:
        """It has no system name, or else pprof would strip from it what looks like C++."""
        self._functions += 1
        self.add(FUNCTION, _message(self._functions, self.string(name), 0, self.string(file), line))
        return self._functions

    def _location(self, report: Report, sub: int, op: int) -> int:
        (file, line), start = report.position(sub, op), report.position(sub, NO_OP)[1]
        place = _message(self.function(report.name(sub), file, start), line, report.column(sub, op))
        self._locations += 1
        self.add(LOCATION, _message(self._locations, 1, 0, place))
        return self._locations


def _message(*values: int | bytes) -> bytes:
    """Its fields, numbered from 1. A 0 is left out."""
    return b"".join(_field(number, value) for number, value in enumerate(values, 1) if value)


def _field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _packed([number << 3, value])
    return _packed([number << 3 | 2, len(value)]) + value


def _packed(numbers: Iterable[int]) -> bytes:
    """Seven bits to a byte, the lowest first."""
    data = bytearray()
    for number in numbers:
        while number > 127:
            data.append(number & 127 | 128)
            number >>= 7
        data.append(number)
    return bytes(data)
