"""The saved log: a header, a JSON object a line, and a checksum. See docs/specialization.md."""

import json
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO, TypeVar

from profiler.support import schema

FORMAT, VERSION = "interp-speshlog", 1
OPTIONAL = {"column": 0, "plain_name": ""}  # fields that are left out when they have these values
LONGEST_HEADER, LONGEST_LINE = 1 << 16, 1 << 29  # bytes


class LogError(Exception):
    """The file can't be read as a log."""


@dataclass
class Record:
    kind: str


@dataclass
class Header(Record):
    format: str
    version: int
    program: str
    ending: str
    switches: str
    dropped: int  # entries refused while the quota was spent


@dataclass
class Source(Record):
    file: str
    text: str


@dataclass
class Located(Record):
    sub: str  # its qualified name
    sub_id: int  # names aren't unique
    file: str
    line: int
    column: int


@dataclass
class Sub(Located):
    bytecode: str
    plain_name: str  # if it differs


@dataclass
class Entry(Located):
    step: int
    op: str
    name: str
    value: str
    activation: int
    signature: int
    unit: int


@dataclass
class Decision(Located):
    unit: int  # the number of its plan. Its own sub differs from the plan's if it was inlined.


@dataclass
class Plan(Decision):
    loop: bool
    specialisation: str
    reason: str
    types: dict[str, str]
    skipped: str  # why it wasn't compiled, if it wasn't


@dataclass
class Compile(Decision):
    error: str
    seconds: float
    size: int
    entered: int
    specialised: str
    llvm: str
    assembly: str


@dataclass
class Guard(Decision):
    expected: str
    removed: bool


@dataclass
class Inline(Decision):
    callee: str
    builtin: bool
    refusal: str


@dataclass
class Allocation(Decision):
    op: str


@dataclass
class Deopt(Decision):
    expected: str
    came: str
    count: int


ENTRY_KINDS = "entry parameter type static shape invoke return reach hot osr first_deopt".split()
ENTRY_KINDS += "install discard invalidate".split()
CLASSES: dict[str, type[Record]] = {
    **dict.fromkeys(ENTRY_KINDS, Entry),
    **{each.__name__.lower(): each for each in (Source, Sub, Plan, Compile)},
    **{each.__name__.lower(): each for each in (Guard, Inline, Allocation, Deopt)},
}
_READERS = {of: schema.reader(of, markers={}) for of in {Header, *CLASSES.values()}}
R = TypeVar("R", bound=Record)


@dataclass
class Log:
    header: Header
    records: list[Record] = field(default_factory=list)
    complete: bool = True

    def all(self, of: type[R], **wanted: object) -> list[R]:
        """The records of a class whose fields have these values."""
        return [
            record
            for record in self.records
            if isinstance(record, of) and wanted.items() <= vars(record).items()
        ]

    def sources(self) -> dict[str, list[str]]:
        return {source.file: source.text.split("\n") for source in self.all(Source)}


def encode(record: Record) -> str:
    fields = vars(record).items()
    return json.dumps({name: value for name, value in fields if OPTIONAL.get(name) != value})


def lines(log: Log) -> Iterator[str]:
    checksum = 0
    for line in map(encode, [log.header, *log.records]):
        checksum = zlib.crc32(line.encode(), checksum)
        yield line
    if log.complete:
        yield json.dumps({"kind": "end", "crc32": checksum})


def read(stream: BinaryIO) -> Log:
    """A log that has lost its end is read as far as it goes. Any other damage is a LogError."""
    first = stream.readline(LONGEST_HEADER).removeprefix(BOM_UTF8).rstrip(b"\r\n")
    log, checksum = Log(_header(first), complete=False), zlib.crc32(first)
    for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), b""), 2):
        if line.isspace():
            continue
        found = _parse(line)
        if log.complete:
            raise LogError(f"the log is damaged: line {number} comes after its end")
        if found is None and _is_cut_short(line):
            break
        if found is None:
            raise LogError(f"the log is damaged: line {number} is not a JSON object")
        kind = found.get("kind")
        if kind == "end":
            if found.get("crc32") != checksum:
                raise LogError("the log is damaged: it has changed since it was written")
            log.complete = True
        elif isinstance(kind, str) and kind in CLASSES:
            log.records.append(_build(CLASSES[kind], found, number))
            checksum = zlib.crc32(line.rstrip(b"\r\n"), checksum)
        else:
            raise LogError(f"the log is damaged: line {number} is of no known kind")
    return log


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        found = json.loads(line.decode())
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None


def _is_cut_short(line: bytes) -> bool:
    """Whether this could be the start of a record. Those are written in printable ASCII."""
    start, text = b'{"kind": "', line.rstrip(b"\r").decode("latin-1")
    plausible = start.startswith(line[: len(start)]) and text.isascii() and text.isprintable()
    return plausible and len(line) < LONGEST_LINE and _parse(line[:-1]) is None


def _header(line: bytes) -> Header:
    found = _parse(line) or {}
    if found.get("format") != FORMAT:
        raise LogError("not a specialization log: make one with --runcore speshlog --output FILE")
    version = found.get("version")
    if type(version) is not int or version < 1:
        raise LogError("the log is damaged: it has no valid version")
    if version > VERSION:
        raise LogError(f"the log is version {version}, and this reads {VERSION}: upgrade interp")
    return _build(Header, found, 1)


def _build(of: type[R], found: dict[str, Any], number: int) -> R:
    """Fields that the class doesn't have are passed over."""
    try:
        fields = {name: found.get(name, OPTIONAL.get(name)) for name in of.__match_args__}
        record: R = _READERS[of](fields, "")
    except schema.Mismatch as mismatch:
        name = mismatch.where.removeprefix(".")
        raise LogError(f"the log is damaged: line {number} has no valid {name!r}") from None
    return record
